"""The scan: rows in, totals per cell out."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from swift_spark.base.arrays import Floats, Ints, Numbers
from swift_spark.counts.lookup import Intervals, as_numbers
from swift_spark.scan.worker.accumulators import Marks, Rows
from swift_spark.scan.worker.census import Census
from swift_spark.scan.worker.coercion import as_plain
from swift_spark.scan.worker.inputs import Batch, bucket_indices
from swift_spark.scan.worker.labels import as_labels
from swift_spark.scan.worker.partials import (
    EXTREMES,
    NO_SLICE,
    PERIODS,
    TOTALS_AT_ONCE,
    cells_of,
    in_parts,
    partials_of,
)
from swift_spark.scan.worker.plan import ScanPlan
from swift_spark.scan.worker.sampling import Grouping
from swift_spark.scan.worker.slices import SliceValues
from swift_spark.scan.worker.times import NO_TIME, OUT_OF_RANGE

_BUFFER_BYTES = 32 * 2**20


class _Marked(NamedTuple):
    """Rows as small numbers: their times, their slices, and the marks of each accumulator.

    For a sample, they also keep their logged predictions.
    """

    starts: Ints
    periods: Ints
    slices: list[Ints]
    marks: list[Marks]
    logged: Floats = np.zeros(0)

    @property
    def nbytes(self) -> int:
        columns = [self.logged, *self.slices, *(x for marks in self.marks for x in marks.values())]
        return sum(column.nbytes for column in columns) + 32 * len(self.starts)

    @classmethod
    def joined(cls, parts: Sequence[_Marked]) -> _Marked:
        if len(parts) == 1:
            return parts[0]
        starts, periods, slices, marks, logged = zip(*parts, strict=True)

        def column(some: Sequence[Marks], slot: int) -> Numbers:
            pairs = zip(some, starts, strict=True)
            return np.concatenate(
                [m[slot] if slot in m else np.zeros(len(x), bool) for m, x in pairs]
            )

        return cls(
            np.concatenate(starts),
            np.concatenate(periods),
            list(map(np.concatenate, zip(*slices, strict=True))),
            [
                {j: column(some, j) for j in sorted(set().union(*some))}
                for some in zip(*marks, strict=True)
            ],
            np.concatenate(logged),
        )


class Counter:
    """Counts one partition. With slices, only a sample covers the whole table: the rest adds up."""

    def __init__(self, plan: ScanPlan) -> None:
        self.plan, self._census = plan, Census(plan)
        self._slices = list(map(SliceValues, plan.slice_keys))
        self._monitored = plan.inputs[: len(plan.inputs) - bool(plan.labelling)]
        # Lowest values and negated highest ones, so that both merge by the minimum.
        self._extremes = np.full((len(self._monitored), 2), np.inf)

    def count(self, batches: Iterable[Batch]) -> Iterator[pa.RecordBatch]:
        """Yield partial totals. Memory stays bounded, however many rows and cells there are."""
        for rows in _gathered(self._mark(batch) for batch in batches if batch.n_rows):
            whole, *sliced = self._cells(rows)
            if sampler := self.plan.sampler:
                yield from sampler.count([*rows.marks[0].values()], rows.logged, [whole, *sliced])
            for cell_of, cells in sliced or [whole]:
                yield from self._tally(rows, cell_of, cells)
                if self.plan.clock and self.plan.clock.notes_periods:
                    yield _periods(rows, cell_of, cells)
        if self.plan.finds_extremes:
            flat = self._extremes.ravel()
            everywhere = cells_of([NO_TIME], NO_SLICE, [None])
            yield partials_of(everywhere, EXTREMES, flat, np.array([0, len(flat)]))

    def survey(self, batches: Iterable[Batch]) -> None:
        """Refuse too many cells, from the times and slices alone."""
        for batch in batches:
            self._cells(self._group(batch))

    def _group(self, batch: Batch) -> _Marked:
        if clock := self.plan.clock:
            starts, periods = clock.read(as_plain(batch.times, clock.column.name))
        else:
            starts = periods = np.broadcast_to(np.int64(NO_TIME), batch.n_rows)
        numbers = [
            known.read(as_plain(values, known.key), starts == OUT_OF_RANGE)
            for known, values in zip(self._slices, batch.slices, strict=True)
        ]
        return _Marked(starts, periods, numbers, [])

    def _mark(self, batch: Batch) -> _Marked:
        columns, buckets, bounds = [], [], np.full(self._extremes.shape, np.nan)
        for j, (each, values) in enumerate(zip(self._monitored, batch.values, strict=False)):
            if isinstance(each.lookup, Intervals):
                values = as_numbers(values, each.name)
                bounds[j] = np.fmin.reduce(values), np.fmax.reduce(values)
            columns.append(values)
            buckets.append(bucket_indices(each, values))
        self._extremes = np.fmin(self._extremes, bounds * [1, -1])
        rows = Rows(batch.n_rows, columns, buckets, bounds)
        if labelling := self.plan.labelling:
            labels = as_labels(self.plan.inputs[-1], batch.values[-1])
            rows = rows._replace(labelled=labelling.read(labels, buckets, columns[-1]))
        marked = self._group(batch)._replace(marks=[x.mark(rows) for x in self.plan.accumulators])
        if self.plan.sampler and len(columns) > self.plan.sampler.sampling.trees.n_features:
            return marked._replace(logged=columns[-1])
        return marked

    def _cells(self, rows: _Marked) -> list[Grouping]:
        """Group the rows for the whole table and for each slice key, within the clock's range."""
        if not self.plan.clock and not self._slices:
            return [(np.broadcast_to(0, len(rows.starts)), cells_of([NO_TIME], NO_SLICE, [None]))]
        start_of, starts = pd.factorize(rows.starts)
        found = [(start_of, cells_of(starts, NO_SLICE, pa.nulls(len(starts), pa.string())))]
        for key, known in enumerate(self._slices):
            values = pa.array(known.numbers, pa.string())
            cell_of, pairs = pd.factorize(start_of * len(values) + rows.slices[key])
            start, value = np.divmod(pairs, len(values))
            found.append((cell_of, cells_of(starts[start], key, values.take(value))))
        found = [_in_range(*each) for each in found]
        for _, cells in found[1:] or found:
            self._census.add(cells)
        return found

    def _tally(
        self, rows: _Marked, cell_of: Ints, cells: pa.RecordBatch
    ) -> Iterator[pa.RecordBatch]:
        at_once = max(TOTALS_AT_ONCE // self.plan.size, 1)
        takes_all = len(cells) <= at_once and not (rows.starts == OUT_OF_RANGE).any()
        for first in range(0, len(cells), at_once):
            some = cells.slice(first, at_once)
            chosen: Ints | slice = slice(None)
            if not takes_all:
                chosen = np.flatnonzero((cell_of >= first) & (cell_of < first + len(some)))
            owners = cell_of[chosen] - first if len(some) > 1 else None
            for number, each in enumerate(self.plan.accumulators):
                marks = {slot: column[chosen] for slot, column in rows.marks[number].items()}
                yield from in_parts(some, number, each.tally(marks, owners, len(some)))


def _gathered(batches: Iterable[_Marked]) -> Iterator[_Marked]:
    """Join batches, since tallying costs as much for each cell as for a thousand rows."""
    buffer, held = [], 0
    for rows in batches:
        buffer.append(rows)
        if (held := held + rows.nbytes) > _BUFFER_BYTES:
            rows, buffer, held = _Marked.joined(buffer), [], 0
            yield rows
    if buffer:
        yield _Marked.joined(buffer)


def _in_range(cell_of: Ints, cells: pa.RecordBatch) -> Grouping:
    is_kept = cells.column("start").to_numpy() != OUT_OF_RANGE
    if is_kept.all():
        return cell_of, cells
    return np.where(is_kept, is_kept.cumsum() - 1, is_kept.sum())[cell_of], cells.take(
        np.flatnonzero(is_kept)
    )


def _periods(rows: _Marked, cell_of: Ints, cells: pa.RecordBatch) -> pa.RecordBatch:
    """Return the periods in which each cell has rows."""
    period_of, periods = pd.factorize(rows.periods, sort=True)
    cell, period = np.divmod(np.sort(pd.unique(cell_of * len(periods) + period_of)), len(periods))
    is_timed = periods[period] != NO_TIME
    bounds = np.searchsorted(cell[is_timed], np.arange(len(cells) + 1))
    return partials_of(cells, PERIODS, periods[period[is_timed]], bounds)
