"""Reads a model behind Spark stages that do more than index and assemble, over the raw columns."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from swift_spark.base.arrays import Floats
from swift_spark.errors import ConfigError
from swift_spark.models.encoders.columns import Column
from swift_spark.models.encoders.composing import compose
from swift_spark.models.encoders.outputs import as_inputs
from swift_spark.models.encoders.spark_stages import Source
from swift_spark.models.encoders.vocabulary import Vocabulary
from swift_spark.models.readers.stages import Stage, active_session
from swift_spark.models.reading import Hints, Reading, parsing

# What a column of each of Spark's types keeps of any number.
_CASTS: dict[str, Callable[[pd.Series], pd.Series]] = {
    "string": lambda values: values,
    "double": lambda values: values,
    "float": lambda values: values.clip(-3e38, 3e38).astype(np.float32),
    "long": lambda values: values.astype(float).clip(-(2.0**62), 2.0**62) // 1,
}


def read_staged(
    reading: Reading, sources: list[Source], before: list[Stage], outputs: list[str], hints: Hints
) -> Reading:
    """Restate a model whose inputs are these sources, which the stages write to `outputs`."""
    hints.refuse_vector()
    by_column = {x.column: [y for y in sources if y.column == x.column] for x in sources}
    kinds = {name: _kind(own) for name, own in by_column.items()}
    names = dict(zip(by_column, hints.names(list(by_column), len(by_column)), strict=True))
    if given := hints.labels(list(names.values())):
        raise ConfigError(
            f"categories names {[*names.values()][min(given)]!r}, but the pipeline's stages say "
            "how it is read. Leave it out."
        )

    def column(name: str, own: list[Source]) -> Column:
        labels = [label for each in own for label in each.labels or ()]
        if kinds[name] == "string":
            return Column.of(names[name], pd.Series(labels, dtype=object), Vocabulary([labels]))
        known = sorted({*map(float, labels), *(x for each in own for x in each.known)})
        sample = pd.Series(known or [0], dtype=float).astype(
            int if kinds[name] == "long" else float
        )
        return Column.of(names[name], sample, Vocabulary([known]))

    def as_stored(rows: pd.DataFrame) -> dict[str, pd.Series]:
        return {name: _CASTS[kind](rows[names[name]]) for name, kind in kinds.items()}

    def encode(rows: pd.DataFrame) -> Floats:
        stored = as_stored(rows)
        return as_inputs(np.column_stack([x.numbers(stored[x.column]) for x in sources]), reading)

    def serve(rows: pd.DataFrame) -> Floats:
        used = {stage for each in sources for stage in each.stages}
        stages = [stage for stage in before if stage in used]
        return as_inputs(_transformed(stages, as_stored(rows), kinds, outputs), reading)

    found = compose([reading], [column(*each) for each in by_column.items()], encode, serve)
    is_strict = {names[x.column] for x in sources if x.is_strict}
    is_lenient = np.array([name not in is_strict for name in found.forest.feature_names])
    return replace(found, takes_missing=is_lenient, takes_unseen=is_lenient)


def _kind(sources: list[Source]) -> str:
    """Return the type in which the stages must get a column."""
    if all(each.labels is not None for each in sources):
        return "string"
    # A StringIndexer spells the same number as 1 or as 1.0, by the column's type.
    labels = [label for each in sources for label in each.labels or ()]
    spelled = "long" if labels and not any("." in label for label in labels) else "double"
    return next((each.kind for each in sources if each.kind != "double"), spelled)


@parsing("Spark pipeline")
def _transformed(
    stages: list[Stage], columns: dict[str, pd.Series], kinds: dict[str, str], outputs: list[str]
) -> Floats:
    """Return the vectors that Spark itself makes of some raw rows."""
    # A Bucketizer has a bucket for NaN alone. All other stages take null as they take NaN.
    as_nan = {x for stage in stages if stage.kind == "Bucketizer" for x in stage.columns("input")}

    def cells(name: str) -> list[Any]:
        values = columns[name].tolist()
        if kinds[name] == "long":
            return [int(x) if x == x else None for x in values]
        return [x if pd.notna(x) or name in as_nan else None for x in values]

    schema = ", ".join(f"c{i} {kind}" for i, kind in enumerate(kinds.values()))
    rows = list(zip(*map(cells, kinds), strict=True))
    frame = active_session().createDataFrame(rows, schema).toDF(*kinds)
    for stage in stages:
        frame = stage.loaded.transform(frame)
    found = frame.select(*(f"`{x}`" for x in outputs)).collect()
    vectors = ([x.toArray() if hasattr(x, "toArray") else x for x in row] for row in found)
    return np.array(list(map(np.hstack, vectors)), float)
