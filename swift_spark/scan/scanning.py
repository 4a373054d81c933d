"""Binds a frame to a model's features, and gathers its counts into summaries."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from swift_spark.base import limits
from swift_spark.base.arrays import Floats, Ints
from swift_spark.base.names import bind, loosely
from swift_spark.counts.lookup import Label, Labels, Lookup
from swift_spark.counts.summary import WHOLE, Cell, Layout, Slice, Summary
from swift_spark.errors import ConfigError, SchemaError
from swift_spark.scan.frame import Frame
from swift_spark.scan.on_pandas import PandasFrame
from swift_spark.scan.worker.counting import Counter
from swift_spark.scan.worker.inputs import Input
from swift_spark.scan.worker.partials import NO_SLICE, PERIODS, RANGES
from swift_spark.scan.worker.slices import check_values
from swift_spark.scan.worker.times import NO_TIME, Clock
from swift_spark.types import BucketSet


class Vector(NamedTuple):
    """A column that may hold all features at once, and the codes that stand there for labels."""

    column: str | None = None
    codes: Mapping[str, Mapping[Label, float]] = {}


class Scan(NamedTuple):
    """The summary of every cell that has rows."""

    layout: Layout
    cells: dict[Cell, Summary]

    def total(self, of: Slice = WHOLE) -> Summary:
        """Return a slice's summary over all windows."""
        parts = [summary for cell, summary in self.cells.items() if cell.slice == of]
        return Summary.total(self.layout, parts)


def as_frame(table: Any) -> Frame:
    """Wrap a pandas or Spark DataFrame. Only the latter imports PySpark."""
    if isinstance(table, pd.DataFrame):
        return PandasFrame(table)
    if any(kind.__module__.startswith("pyspark.sql") for kind in type(table).__mro__) and hasattr(
        type(table), "mapInArrow"
    ):
        from swift_spark.scan.on_spark import SparkFrame

        return SparkFrame(table)
    raise SchemaError(
        f"Expected a pandas or Spark DataFrame, not a {type(table).__name__}. "
        "Columns bind to features by name, so put the values in a DataFrame."
    )


def bind_inputs(
    frame: Frame, columns: Sequence[BucketSet], n_features: int, vector: Vector
) -> list[Input]:
    """Find the features, and after them any prediction column, among a frame's columns."""
    names = [column.feature_name for column in columns]
    from_vector = n_features if frame.has(vector.column) else 0
    positions = bind(names[from_vector:], frame.columns)
    plain = [
        Input(column.feature_name, position, None, column.lookup)
        for column, position in zip(columns[from_vector:], positions, strict=True)
    ]
    if not from_vector:
        return plain

    position = frame.position(str(vector.column))
    element = _elements(names[:n_features], frame.vector_names(position) or [])

    def by_code(column: BucketSet) -> Lookup:
        lookup, codes = column.lookup, vector.codes.get(column.feature_name)
        if not isinstance(lookup, Labels) or codes is None:
            return lookup
        return Labels({codes[label]: b for label, b in lookup.buckets.items()}, lookup.size)

    return [
        Input(column.feature_name, position, element[column.feature_name], by_code(column))
        for column in columns[:n_features]
    ] + plain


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


def slice_keys(slice_by: str | Sequence[str] | None) -> tuple[str, ...]:
    """Return the slice columns and expressions, each once."""
    keys = [slice_by] if isinstance(slice_by, str) else list(slice_by or ())
    if not all(isinstance(key, str) for key in keys):
        raise ConfigError("slice_by must list column names or expressions, as text.")
    limits.SLICE_COLUMNS.check(len(keys), "slice_by")
    return tuple(dict.fromkeys(keys))


def scan(
    frame: Frame,
    inputs: Sequence[Input],
    layout: Layout | Sequence[BucketSet],
    clock: Clock | None = None,
    keys: Sequence[str] = (),
) -> Scan:
    """Count a frame in one pass. Given buckets in place of a layout, it finds their ranges too."""
    if isinstance(layout, Layout):
        inputs = [
            each._replace(low=low, high=high)
            for each, (low, high) in zip(inputs, layout.ranges.tolist(), strict=True)
        ]
    partials = frame.count(Counter(inputs, clock, keys, find_ranges=not isinstance(layout, Layout)))

    ranges: Floats = np.full(2 * len(inputs), np.inf)
    counts: dict[Cell, dict[int, Ints]] = defaultdict(dict)
    for partial in partials:
        if partial.part == RANGES:
            ranges = partial.array
            continue
        where = WHOLE if partial.key == NO_SLICE else Slice(keys[partial.key], partial.value)
        window = None if partial.window == NO_TIME else partial.window
        counts[Cell(window, where)][partial.part] = partial.array
    if not isinstance(layout, Layout):
        layout = Layout(layout, ranges.reshape(-1, 2) * [1, -1] + 0.0)  # Adding zero drops a -0.

    cells = {}
    for cell, parts in counts.items():
        periods = np.sort(parts.pop(PERIODS, np.zeros(0, np.int64)))
        cells[cell] = Summary(layout, np.concatenate([parts[i] for i in sorted(parts)]), periods)
    check_size(list(cells), layout)
    by_window = defaultdict(list)
    for cell, summary in cells.items():
        if keys and cell.slice.key == keys[0]:
            by_window[cell.window].append(summary)
    cells |= {Cell(window): Summary.total(layout, each) for window, each in by_window.items()}
    return Scan(layout, cells)


def check_size(cells: Sequence[Cell], layout: Layout) -> None:
    """Refuse more slices, windows or counts than the driver is meant to hold."""
    values = defaultdict(set)
    for cell in cells:
        values[cell.slice.key].add(cell.slice.value)
    for key, seen in values.items():
        check_values(key, seen)
    limits.WINDOWS.check(len({cell.window for cell in cells} - {None}), "The table")
    limits.CELLS.check(len(cells), "The table")
    limits.COUNTS.check(len(cells) * layout.size, "The table")
