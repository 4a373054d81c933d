"""Tables on the driver, counted on its threads by the code that executors run."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from itertools import chain
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from swift_spark.base.arrays import Bools, Floats, Ints
from swift_spark.base.threads import in_threads, spans
from swift_spark.scan.frame import Frame, with_nulls
from swift_spark.scan.worker.census import Census
from swift_spark.scan.worker.coercion import as_array, as_values, as_vectors
from swift_spark.scan.worker.conditions import Kind, kind_of
from swift_spark.scan.worker.counting import Counter
from swift_spark.scan.worker.drawing import Drawing, Sample
from swift_spark.scan.worker.folds import Feature, Fold, State
from swift_spark.scan.worker.inputs import Batch, Input
from swift_spark.scan.worker.plan import ScanPlan

Rows = slice | Ints

ALL = slice(None)
_BATCH_ROWS = 2**15


class InMemoryFrame(Frame):
    """An engine supplies its columns as Arrow arrays, and puts a table together again."""

    n_rows: int

    def sample(self, drawing: Drawing, size: int, seed: int) -> Sample | None:
        if not self.n_rows:
            return None
        rows = self._drawn(size, seed)
        values, clock = self._values(drawing.inputs, rows), drawing.clock
        times = self._column(self.position(clock.column.name), rows) if clock else None
        return drawing.read(Batch(len(values[0]), values, times))

    def raw_sample(self, positions: Sequence[int], size: int, seed: int) -> pd.DataFrame:
        rows = self._drawn(size, seed)
        return with_nulls(pa.table({str(at): self._column(at, rows) for at in positions}))

    def distinct(self, positions: Sequence[int], most: int) -> list[list[Any]]:
        return [self._column(at).unique()[:most].to_pylist() for at in positions]

    def count(self, plan: ScanPlan) -> Iterator[pa.RecordBatch]:
        slices = list(map(self._slice, plan.slice_keys))
        times = self._column(self.position(plan.clock.column.name)) if plan.clock else None
        groups = Batch(self.n_rows, [], times, slices)
        plan = plan.for_rows(self.n_rows)
        shares = spans(self.n_rows, _BATCH_ROWS * (4 if len(plan.inputs) < 200 else 1))
        if (times is not None or slices) and Census(plan).could_refuse(self.n_rows):
            Counter(plan).survey(map(groups.part, shares))

        def count_rows(rows: slice) -> list[pa.RecordBatch]:
            share = groups.part(rows)._replace(values=self._values(plan.inputs, rows))
            return list(Counter(plan).count(map(share.part, spans(share.n_rows, _BATCH_ROWS))))

        return chain.from_iterable(in_threads(count_rows, shares))

    def transform(self, inputs: Sequence[Input], levels: Sequence[Floats]) -> Any:
        vectors = self._elements(inputs, ALL)

        def to_levels(j: int) -> Floats:
            each, found = inputs[j], np.empty((self.n_rows, len(levels[j])))
            values = self._value(each, vectors, ALL)
            for rows in spans(self.n_rows, _BATCH_ROWS):
                buckets = each.lookup.locate(values[rows], each.name)
                levels[j].T.take(buckets, axis=0, out=found[rows], mode="wrap")
            return found[:, 0] if len(levels[j]) == 1 else found

        names, places = self.transformed_places(inputs)
        columns = in_threads(to_levels, range(len(inputs)))
        return self._with_levels(names, dict(zip(places, columns, strict=True)))

    def kind(self, position: int) -> Kind | None:
        return kind_of(self._column(position, slice(0)).type)

    def fold(self, fold: Fold) -> State:
        return fold.merge(self.states(fold))

    def states(self, fold: Fold) -> Iterator[State]:
        """Yield the state of each batch of rows."""
        for rows in spans(self.n_rows, _BATCH_ROWS):
            values = self._values(fold.feature.inputs, rows)
            times = None if fold.time_position is None else self._column(fold.time_position, rows)
            columns = [self._column(each.position, rows) for each in fold.columns]
            yield fold.read(Batch(rows.stop - rows.start, values, times, columns))

    def rows_in(self, feature: Feature, wanted: Bools) -> Any:
        return self._filtered(self.are_in(feature, wanted))

    def are_in(self, feature: Feature, wanted: Bools) -> Bools:
        """Return whether each row lies in a wanted bucket."""
        found = np.empty(self.n_rows, bool)
        for rows in spans(self.n_rows, _BATCH_ROWS):
            batch = Batch(rows.stop - rows.start, self._values(feature.inputs, rows))
            found[rows] = wanted[feature.buckets(batch)]
        return found

    def _drawn(self, size: int, seed: int) -> Rows:
        if self.n_rows <= size:
            return ALL
        return np.sort(np.random.default_rng(seed).choice(self.n_rows, size, False))

    def _slice(self, key: str) -> pa.Array:
        position = self.slice_position(key)
        return self._evaluate(key) if position is None else self._column(position)

    def _values(self, inputs: Sequence[Input], rows: Rows) -> list[Floats | pa.Array]:
        vectors = self._elements(inputs, rows)
        return [self._value(each, vectors, rows) for each in inputs]

    def _value(self, each: Input, vectors: Floats, rows: Rows) -> Floats | pa.Array:
        if each.element is None:
            return as_values(self._column(each.position, rows), each)
        return vectors[each.element]

    def _elements(self, inputs: Sequence[Input], rows: Rows) -> Floats:
        """Return the features column as (features, rows), if the inputs come from one."""
        width = sum(each.element is not None for each in inputs)
        if not width or not self.n_rows:
            return np.zeros((width, 0))
        return self._vectors(inputs[0].position, rows, width)

    def _vectors(self, position: int, rows: Rows, width: int) -> Floats:
        return as_vectors(self._column(position, rows), self.columns[position], width)

    @abstractmethod
    def _column(self, position: int, rows: Rows = ALL) -> pa.Array:
        """Return some rows of a column, with the type that it has."""

    @abstractmethod
    def _evaluate(self, expression: str) -> pa.Array:
        """Return the value of a slice expression, written as for pandas' `eval`, in each row."""

    @abstractmethod
    def _filtered(self, kept: Bools) -> Any:
        """Return the table with some of its rows."""

    @abstractmethod
    def _with_levels(self, names: Sequence[str], levels: Mapping[int, Floats]) -> Any:
        """Return the table with levels at some positions, which may lie past its last column."""


def pick(column: pa.Array | pa.ChunkedArray, rows: Rows) -> pa.Array:
    """Return some rows of an Arrow column, in one piece."""
    return as_array(column[rows]) if isinstance(rows, slice) else as_array(column).take(rows)
