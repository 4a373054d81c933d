"""The scan: rows in, counts per window, slice and bucket out."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from datetime import UTC, datetime
from functools import reduce
from itertools import groupby
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from swift_spark.arrays import Bools, Floats, Ints, narrow
from swift_spark.frames.times import NO_TIME, OUT_OF_RANGE, Clock
from swift_spark.limits import SLICE_VALUES, WINDOWS
from swift_spark.lookup import Intervals, Lookup, as_numbers

NO_SLICE = -1
# A cell's counts travel in parts, so that no row or Arrow batch grows with the model.
PART_SIZE = 8192
PERIODS, RANGES = -1, -2
_COMBINE: dict[int, Any] = {PERIODS: np.union1d, RANGES: np.fmin}

_BUFFER_BYTES = 40 * 2**20
_COUNTS_AT_ONCE = 5 * 2**20


class Input(NamedTuple):
    """A monitored column: where a frame holds it, its buckets, and its reference range."""

    name: str
    position: int
    element: int | None  # Its place in the vector, if the frame's column is one.
    lookup: Lookup
    low: float = -np.inf
    high: float = np.inf


class Batch(NamedTuple):
    """Some rows: for each input its numbers or text, then the times and the slice values."""

    values: Sequence[Floats | pa.Array]
    times: pa.Array | None = None
    slices: Sequence[pa.Array] = ()

    def part(self, rows: slice) -> Batch:
        times = None if self.times is None else self.times[rows]
        return Batch([each[rows] for each in self.values], times, [s[rows] for s in self.slices])


class Partial(NamedTuple):
    """One part of what some rows add to a cell: counts, `PERIODS`, or the columns' `RANGES`."""

    window: int
    key: int
    value: str | None
    part: int
    dtype: str
    data: bytes

    @property
    def array(self) -> Any:
        return np.frombuffer(self.data, self.dtype)


class _Located(NamedTuple):
    buckets: list[Ints]
    outside: dict[int, Bools]
    windows: Ints
    periods: Ints
    slices: list[Ints]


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
        names: list[dict[str | None, int]] = [{} for _ in self.slice_keys]
        # Lowest values and negated highest ones, so that both merge by the minimum.
        ranges = np.full((len(self.inputs), 2), np.inf)
        buffer: list[_Located] = []
        held = 0
        for batch in batches:
            if not len(batch.values[0]):
                continue
            buffer.append(rows := self._locate(batch, names, ranges))
            held += sum(a.nbytes for a in (*rows.buckets, *rows.outside.values(), *rows.slices))
            held += 32 * len(rows.windows)
            if held > _BUFFER_BYTES:
                yield from self._tally(buffer, names)
                buffer, held = [], 0
        if buffer:
            yield from self._tally(buffer, names)
        if self.find_ranges:
            yield _partial((NO_TIME, NO_SLICE, None), RANGES, ranges)

    def _locate(self, batch: Batch, names: list[dict[str | None, int]], ranges: Floats) -> _Located:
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
        slices = [
            _number_slices(*each, windows)
            for each in zip(self.slice_keys, batch.slices, names, strict=True)
        ]
        return _Located(buckets, outside, windows, periods, slices)

    def _tally(
        self, buffer: list[_Located], names: list[dict[str | None, int]]
    ) -> Iterator[Partial]:
        if not self.clock and not names:
            yield from _parts((NO_TIME, NO_SLICE, None), self._bin(buffer, None, 1, slice(None))[0])
            return
        window_of, windows = pd.factorize(np.concatenate([rows.windows for rows in buffer]))
        period_of, periods = pd.factorize(np.concatenate([rows.periods for rows in buffer]))
        WINDOWS.check(len(windows), "The table")
        for key, values in enumerate(map(list, names)) if names else [(NO_SLICE, [None])]:
            value_of = np.concatenate([rows.slices[key] for rows in buffer]) if names else 0
            cell_of, found = pd.factorize(window_of * len(values) + value_of)
            cells = [
                (
                    int(windows[window]),
                    key,
                    values[value] if windows[window] != OUT_OF_RANGE else None,
                )
                for window, value in zip(*np.divmod(found, len(values)), strict=True)
            ]
            yield from self._count_cells(buffer, cell_of, cells)

            owner, period = np.divmod(
                np.sort(pd.unique(cell_of * len(periods) + period_of)), len(periods)
            )
            each = np.split(periods[period], np.flatnonzero(np.diff(owner)) + 1)
            for cell, starts in zip(cells, each, strict=True):
                if len(starts := starts[starts != NO_TIME]):
                    yield _partial(cell, PERIODS, starts)

    def _count_cells(
        self, buffer: list[_Located], cell_of: Ints, cells: list[tuple[int, int, str | None]]
    ) -> Iterator[Partial]:
        at_once = max(_COUNTS_AT_ONCE // self.size, 1)
        if len(cells) > at_once:
            buffer[:] = [_joined(buffer)]
        for first in range(0, len(cells), at_once):
            some = cells[first : first + at_once]
            rows: Ints | slice = slice(None)
            if len(some) < len(cells):
                rows = np.flatnonzero((cell_of >= first) & (cell_of < first + at_once))
            counts = self._bin(buffer, cell_of[rows] - first, len(some), rows)
            for cell, row in zip(some, counts, strict=True):
                yield from _parts(cell, row)

    def _bin(
        self, buffer: list[_Located], cell_of: Ints | None, n_cells: int, rows: Ints | slice
    ) -> Ints:
        """Return the counts of these rows, with shape (cells, size of the layout)."""
        counts = np.zeros((n_cells, self.size), np.int32)
        stride = max(each.lookup.size for each in self.inputs)
        offsets = None if n_cells == 1 or cell_of is None else cell_of * stride
        for j, each in enumerate(self.inputs):
            buckets = _column(buffer, j)[rows]
            found = np.bincount(
                buckets if offsets is None else offsets + buckets, minlength=n_cells * stride
            )
            own = found.reshape(n_cells, stride)[:, : each.lookup.size]
            counts[:, self.starts[j] : self.starts[j + 1]] = own
            if (outside := _outside(buffer, j)) is not None:
                beyond = np.flatnonzero(outside[rows])
                owners = np.zeros_like(beyond) if cell_of is None else cell_of[beyond]
                counts[:, self.starts[-1] + j] = np.bincount(owners, minlength=n_cells)
        return counts

    def merge(self, partials: Iterable[Partial]) -> Iterator[Partial]:
        """Add up partials, which must come sorted by window, key, value and part."""
        for (_, key), group in groupby(partials, lambda partial: partial[:2]):
            values = set()
            for (window, _, value, part), pieces in groupby(group, lambda partial: partial[:4]):
                if key != NO_SLICE:
                    values.add(value)
                    _check_slice(self.slice_keys[key], len(values) - (None in values))
                total = reduce(_COMBINE.get(part, _add), (piece.array for piece in pieces))
                if window != OUT_OF_RANGE:
                    yield _partial((window, key, value), part, total if part < 0 else narrow(total))


def bucket_indices(each: Input, values: Floats | pa.Array) -> Ints:
    """Return the bucket of each value, in as few bytes as the buckets allow."""
    return each.lookup.locate(values, each.name).astype(np.min_scalar_type(each.lookup.size - 1))


def _column(buffer: list[_Located], j: int) -> Ints:
    pieces = [rows.buckets[j] for rows in buffer]
    return np.concatenate(pieces) if len(pieces) > 1 else pieces[0]


def _outside(buffer: list[_Located], j: int) -> Bools | None:
    if all(j not in rows.outside for rows in buffer):
        return None
    return np.concatenate(
        [rows.outside.get(j, np.zeros(len(rows.windows), bool)) for rows in buffer]
    )


def _joined(buffer: list[_Located]) -> _Located:
    columns = range(len(buffer[0].buckets))
    return _Located(
        [_column(buffer, j) for j in columns],
        {j: outside for j in columns if (outside := _outside(buffer, j)) is not None},
        np.concatenate([rows.windows for rows in buffer]),
        np.concatenate([rows.periods for rows in buffer]),
        [np.concatenate(each) for each in zip(*(rows.slices for rows in buffer), strict=True)],
    )


def _add(total: Ints, more: Ints) -> Ints:
    return np.add(total, more, dtype=np.int64)


def _partial(cell: tuple[int, int, str | None], part: int, array: Any) -> Partial:
    return Partial(*cell, part, array.dtype.str, array.tobytes())


def _parts(cell: tuple[int, int, str | None], counts: Ints) -> Iterator[Partial]:
    for part, start in enumerate(range(0, len(counts), PART_SIZE)):
        yield _partial(cell, part, narrow(counts[start : start + PART_SIZE]))


def _number_slices(key: str, values: pa.Array, known: dict[str | None, int], windows: Ints) -> Ints:
    """Return a number for each row's slice value, and add new values to `known`."""
    if pa.types.is_null(values.type):
        values = values.cast(pa.string())
    if (ignored := windows == OUT_OF_RANGE).any():
        values = values.take(pa.array(np.arange(len(values)), mask=ignored))
    encoded = values.dictionary_encode(null_encoding="encode")
    _check_slice(key, len(encoded.dictionary) - bool(encoded.dictionary.null_count))
    numbers = [known.setdefault(spell(x), len(known)) for x in encoded.dictionary.to_pylist()]
    _check_slice(key, len(known) - (None in known))
    return np.array(numbers, np.int16).take(encoded.indices.to_numpy())


def _check_slice(key: str, n_values: int) -> None:
    SLICE_VALUES.check(n_values, f"The slice column {key!r}")


def spell(value: Any) -> str | None:
    """Name a slice value alike in every engine: pandas holds 1 as 1.0 when nulls are near."""
    if value is None or value != value:
        return None
    if isinstance(value, datetime) and value.tzinfo:
        value = value.astimezone(UTC).replace(tzinfo=None)
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    return str(value).lower() if isinstance(value, bool) else str(value)
