"""Finds a fit's columns in a user's table."""

from __future__ import annotations

import sys
from collections.abc import Mapping, Sequence
from importlib import import_module
from typing import Any, NamedTuple

import pandas as pd
import pyarrow as pa
from pandas.api import types

from swift_spark.base import limits
from swift_spark.base.names import as_name, bind, loosely
from swift_spark.counts.lookup import Label, Labels, Lookup
from swift_spark.errors import ConfigError, SchemaError
from swift_spark.scan.frame import Frame
from swift_spark.scan.on_arrow import ArrowFrame
from swift_spark.scan.on_pandas import PandasFrame
from swift_spark.scan.worker.inputs import Input
from swift_spark.types import BucketSet


class Vector(NamedTuple):
    """A column that may hold all features at once, and the codes that stand there for labels."""

    column: str | None = None
    codes: Mapping[str, Mapping[Label, float]] = {}


def as_frame(table: Any) -> Frame:
    """Wrap a user's table. Polars and PySpark are imported only for one of their own."""
    if isinstance(table, pd.DataFrame):
        return PandasFrame(table)
    if isinstance(table, pa.Table | pa.RecordBatch):
        return ArrowFrame(table)
    polars = sys.modules.get("polars")
    if polars and isinstance(table, polars.DataFrame | polars.LazyFrame):
        from swift_spark.scan.on_polars import PolarsFrame

        return PolarsFrame(table)
    if any(kind.__module__.startswith("pyspark.sql") for kind in type(table).__mro__) and hasattr(
        type(table), "mapInArrow"
    ):
        from swift_spark.scan.on_spark import SparkFrame

        return SparkFrame(table)
    raise SchemaError(
        "Expected a Polars, pandas or Spark DataFrame or an Arrow table, not a "
        f"{type(table).__name__}. Columns bind to features by name, so put the values in one."
    )


def converted(table: Any, library: str) -> Any:
    """Return a table that is not Spark's as a DataFrame of "pandas" or of "polars"."""
    if hasattr(type(table), "mapInArrow"):
        raise ConfigError(
            f"set_output asks for {library}, which would bring a whole Spark DataFrame to the "
            "driver. Use set_output(transform='default'), or collect the rows first."
        )
    if hasattr(type(table), "collect"):
        table = table.collect()
    if library == "polars":
        return import_module("polars").DataFrame(table)
    return table if isinstance(table, pd.DataFrame) else table.to_pandas()


def bind_columns(frame: Frame, columns: Sequence[BucketSet]) -> list[Input]:
    """Find columns by their names."""
    positions = bind([column.feature_name for column in columns], frame.columns)
    return [
        Input(column.feature_name, position, None, column.lookup)
        for column, position in zip(columns, positions, strict=True)
    ]


def bind_inputs(
    frame: Frame, features: Sequence[BucketSet], vector: Vector, others: Sequence[BucketSet] = ()
) -> list[Input]:
    """Find the features, in the frame's vector if it has one, and after them other columns."""
    if not frame.has(vector.column):
        return bind_columns(frame, [*features, *others])
    position = frame.position(str(vector.column))
    names = [feature.feature_name for feature in features]
    element = _elements(names, frame.vector_names(position) or [])

    def by_code(column: BucketSet) -> Lookup:
        lookup, codes = column.lookup, vector.codes.get(column.feature_name)
        if not isinstance(lookup, Labels) or codes is None:
            return lookup
        return Labels({codes[label]: b for label, b in lookup.buckets.items()}, lookup.size)

    return [
        Input(name, position, element[name], by_code(feature))
        for name, feature in zip(names, features, strict=True)
    ] + bind_columns(frame, others)


def _elements(features: list[str], recorded: list[str]) -> dict[str, int]:
    """Return each feature's place in a vector: by the names that it records, or else in order."""
    places = {loosely(name): i for i, name in enumerate(recorded)}
    moved = [name for i, name in enumerate(features) if places.get(loosely(name), i) != i]
    if not moved or recorded == features:
        return {name: i for i, name in enumerate(features)}
    if sorted(map(loosely, recorded)) != sorted(map(loosely, features)):
        raise SchemaError(
            f"The features column holds {moved[:5]} at other places than the model, and not all "
            "of its names are the model's. Assemble it in the order of training."
        )
    return dict(zip(features, bind(features, recorded), strict=True))


def slice_keys(slice_by: Any) -> tuple[str, ...]:
    """Return the slice columns and expressions, each once."""
    if slice_by is None:
        return ()
    given = slice_by if types.is_list_like(slice_by) else [slice_by]
    keys = [as_name(key, "Each of slice_by, unless it is an expression in text,") for key in given]
    limits.SLICE_COLUMNS.check(len(keys), "slice_by")
    return tuple(dict.fromkeys(keys))
