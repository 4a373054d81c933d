"""The scan: rows in, counts per window, slice and bucket out."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from swift_spark.base.arrays import Bools, Floats, Ints
from swift_spark.base.limits import CELLS, COUNTS, WINDOWS
from swift_spark.counts.lookup import Intervals, as_numbers
from swift_spark.scan.worker.inputs import Batch, Input, bucket_indices
from swift_spark.scan.worker.partials import NO_SLICE, PERIODS, RANGES, Partial, Place, in_parts
from swift_spark.scan.worker.slices import SliceValues
from swift_spark.scan.worker.times import NO_TIME, OUT_OF_RANGE, Clock

_BUFFER_BYTES = 32 * 2**20
_COUNTS_AT_ONCE = 5 * 2**20
_EVERYWHERE: Place = (NO_TIME, NO_SLICE, None)


class _Located(NamedTuple):
    """Rows as small integers. `outside` has only the columns with values beyond their range."""

    buckets: list[Ints]
    outside: dict[int, Bools]
    windows: Ints
    periods: Ints
    slices: list[Ints]

    @property
    def nbytes(self) -> int:
        columns = (*self.buckets, *self.outside.values(), *self.slices)
        return sum(column.nbytes for column in columns) + 32 * len(self.windows)

    @classmethod
    def joined(cls, parts: Sequence[_Located]) -> _Located:
        buckets, outside, windows, periods, slices = zip(*parts, strict=True)

        def beyond(j: int) -> Bools:
            return np.concatenate([x.outside.get(j, np.zeros(len(x.windows), bool)) for x in parts])

        return cls(
            list(map(np.concatenate, zip(*buckets, strict=True))),
            {j: beyond(j) for j in set().union(*outside)},
            np.concatenate(windows),
            np.concatenate(periods),
            list(map(np.concatenate, zip(*slices, strict=True))),
        )


class Counter:
    """Counts one partition. With slices it leaves out the whole table, which is their sum."""

    def __init__(
        self,
        inputs: Sequence[Input],
        clock: Clock | None = None,
        slice_keys: Sequence[str] = (),
        *,
        find_ranges: bool = False,
    ) -> None:
        self.inputs, self.clock, self.slice_keys = inputs, clock, slice_keys
        self.find_ranges = find_ranges
        self.starts = np.cumsum([0, *(each.lookup.size for each in inputs)])
        self.size = int(self.starts[-1]) + len(inputs)

    def count(self, batches: Iterable[Batch]) -> Iterator[Partial]:
        """Yield partial counts. Memory stays bounded, however many rows and cells there are."""
        slices = list(map(SliceValues, self.slice_keys))
        # Lowest values and negated highest ones, so that both merge by the minimum.
        ranges = np.full((len(self.inputs), 2), np.inf)
        located = (self._locate(each, slices, ranges) for each in batches if len(each.values[0]))
        seen: set[Place] = set()
        for rows in _gathered(located):
            if not self.clock and not slices:
                yield from in_parts(_EVERYWHERE, self._bin(rows, slice(None), None, 1)[0])
                continue
            for cell_of, places in _cells(rows, slices):
                seen.update(places)
                CELLS.check(len(seen), "The table")
                COUNTS.check(len(seen) * self.size, "The table")
                found = (self._tally(rows, cell_of, places), _periods(rows, cell_of, places))
                yield from (x for partials in found for x in partials if x.window != OUT_OF_RANGE)
        if self.find_ranges:
            yield Partial.of(_EVERYWHERE, RANGES, ranges)

    def _locate(self, batch: Batch, slices: list[SliceValues], ranges: Floats) -> _Located:
        buckets, outside = [], {}
        for j, (each, values) in enumerate(zip(self.inputs, batch.values, strict=True)):
            if isinstance(each.lookup, Intervals):
                values = as_numbers(values, each.name)
                lowest, highest = np.fmin.reduce(values), np.fmax.reduce(values)
                if self.find_ranges:
                    ranges[j] = np.fmin(ranges[j], [lowest, -highest])
                elif lowest < each.low or highest > each.high:
                    outside[j] = (values < each.low) | (values > each.high)
            buckets.append(bucket_indices(each, values))
        if self.clock:
            windows, periods = self.clock.read(batch.times)
        else:
            windows = periods = np.broadcast_to(np.int64(NO_TIME), len(buckets[0]))
        numbers = [
            known.read(values, windows == OUT_OF_RANGE)
            for known, values in zip(slices, batch.slices, strict=True)
        ]
        return _Located(buckets, outside, windows, periods, numbers)

    def _tally(self, rows: _Located, cell_of: Ints, places: list[Place]) -> Iterator[Partial]:
        at_once = max(_COUNTS_AT_ONCE // self.size, 1)
        for first in range(0, len(places), at_once):
            some = places[first : first + at_once]
            chosen: Ints | slice = slice(None)
            if len(some) < len(places):
                chosen = np.flatnonzero((cell_of >= first) & (cell_of < first + at_once))
            owners = cell_of[chosen] - first if len(some) > 1 else None
            for place, counts in zip(some, self._bin(rows, chosen, owners, len(some)), strict=True):
                yield from in_parts(place, counts)

    def _bin(self, rows: _Located, chosen: Ints | slice, owners: Ints | None, cells: int) -> Ints:
        """Return the chosen rows' counts, as (cells, size of the layout). `owners` gives cells."""
        counts = np.zeros((cells, self.size), np.int32)
        for j, each in enumerate(self.inputs):
            slots, size = rows.buckets[j][chosen], each.lookup.size
            if owners is not None:
                slots = owners * size + slots
            found = np.bincount(slots, minlength=cells * size).reshape(cells, size)
            counts[:, self.starts[j] : self.starts[j + 1]] = found
        for j, outside in rows.outside.items():
            beyond = np.flatnonzero(outside[chosen])
            tally = len(beyond) if owners is None else np.bincount(owners[beyond], minlength=cells)
            counts[:, self.starts[-1] + j] = tally
        return counts


def _gathered(batches: Iterable[_Located]) -> Iterator[_Located]:
    """Join batches, since tallying costs as much for each cell as for a thousand rows."""
    buffer, held = [], 0
    for rows in batches:
        buffer.append(rows)
        if (held := held + rows.nbytes) > _BUFFER_BYTES:
            rows, buffer, held = _Located.joined(buffer), [], 0
            yield rows
    if buffer:
        yield _Located.joined(buffer)


def _cells(rows: _Located, slices: list[SliceValues]) -> Iterator[tuple[Ints, list[Place]]]:
    """For each slice key, or else once, yield each row's cell and the places of those cells."""
    window_of, windows = pd.factorize(rows.windows)
    WINDOWS.check(int((windows > OUT_OF_RANGE).sum()), "The table")
    if not slices:
        yield window_of, [(window, NO_SLICE, None) for window in windows.tolist()]
    for key, known in enumerate(slices):
        values = list(known.numbers)
        cell_of, found = pd.factorize(window_of * len(values) + rows.slices[key])
        pairs = zip(windows[found // len(values)].tolist(), found % len(values), strict=True)
        yield cell_of, [(window, key, values[value]) for window, value in pairs]


def _periods(rows: _Located, cell_of: Ints, places: list[Place]) -> Iterator[Partial]:
    """Yield the periods in which each cell has rows."""
    period_of, periods = pd.factorize(rows.periods)
    pairs = np.sort(pd.unique(cell_of * len(periods) + period_of))
    bounds = np.searchsorted(pairs, np.arange(1, len(places)) * len(periods))
    for place, starts in zip(places, np.split(periods[pairs % len(periods)], bounds), strict=True):
        if len(starts := starts[starts != NO_TIME]):
            yield Partial.of(place, PERIODS, starts)
