"""Reads a model behind Spark stages that do more than index and assemble, over the raw columns."""

from __future__ import annotations

from dataclasses import replace

import numpy as np
import pandas as pd

from swift_spark.base.arrays import Floats
from swift_spark.errors import ConfigError
from swift_spark.models.encoders.columns import Column
from swift_spark.models.encoders.composing import compose
from swift_spark.models.encoders.outputs import as_inputs
from swift_spark.models.encoders.spark_stages import Source
from swift_spark.models.readers.stages import Stage, active_session
from swift_spark.models.reading import Hints, Reading, parsing


def read_staged(
    reading: Reading, sources: list[Source], before: list[Stage], outputs: list[str], hints: Hints
) -> Reading:
    """Restate a model whose inputs are these sources, which the stages write to `outputs`."""
    hints.refuse_vector()
    by_column = {x.column: [y for y in sources if y.column == x.column] for x in sources}
    names = dict(zip(by_column, hints.names(list(by_column), len(by_column)), strict=True))
    if given := hints.labels(list(names.values())):
        raise ConfigError(
            f"categories names {[*names.values()][min(given)]!r}, but the pipeline's stages say "
            "how it is read. Leave it out."
        )

    def column(name: str, own: list[Source]) -> Column:
        labels = [label for each in own for label in each.labels or ()]
        if all(each.labels is not None for each in own):
            return Column.of(names[name], pd.Series(labels, dtype=object), [labels])
        known = sorted({*map(float, labels), *(x for each in own for x in each.known)})
        return Column.of(names[name], pd.Series(known or [0], dtype=float), [known])

    def encode(rows: pd.DataFrame) -> Floats:
        return as_inputs(
            np.column_stack([x.numbers(rows[names[x.column]]) for x in sources]), reading
        )

    def serve(rows: pd.DataFrame) -> Floats:
        used = {stage for each in sources for stage in each.stages}
        stages = [stage for stage in before if stage in used]
        return as_inputs(_transformed(stages, rows.set_axis(list(names), axis=1), outputs), reading)

    found = compose([reading], [column(*each) for each in by_column.items()], encode, serve)
    is_strict = {names[x.column] for x in sources if x.is_strict}
    is_lenient = np.array([name not in is_strict for name in found.forest.feature_names])
    return replace(found, takes_missing=is_lenient, takes_unseen=is_lenient)


@parsing("Spark pipeline")
def _transformed(stages: list[Stage], rows: pd.DataFrame, outputs: list[str]) -> Floats:
    """Return the vectors that Spark itself makes of some raw rows."""
    from pyspark.sql import types

    # A Bucketizer has a bucket for NaN alone. All other stages take null as they take NaN.
    as_nan = {x for stage in stages if stage.kind == "Bucketizer" for x in stage.columns("input")}
    columns = {
        name: [x if x == x or name in as_nan else None for x in values.tolist()]
        for name, values in rows.items()
    }
    kinds = (
        types.StringType() if x.dtype == object else types.DoubleType() for _, x in rows.items()
    )
    schema = types.StructType(list(map(types.StructField, columns, kinds)))
    frame = active_session().createDataFrame(list(zip(*columns.values(), strict=True)), schema)
    for stage in stages:
        frame = stage.loaded.transform(frame)
    found = frame.select(*(f"`{x}`" for x in outputs)).collect()
    return np.array(
        [np.hstack([getattr(x, "toArray", lambda x=x: x)() for x in row]) for row in found], float
    )
