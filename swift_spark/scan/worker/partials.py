"""Partial counts: the rows in which a scan's results travel and are added up."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from functools import reduce
from itertools import groupby, islice
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from swift_spark.base.arrays import Ints, narrow
from swift_spark.scan.worker.slices import check_values

NO_SLICE = -1
# A cell's counts travel in parts, so that no row or Arrow batch grows with the model.
PART_SIZE = 8192
PERIODS, RANGES = -1, -2
SCHEMA = "window long, key int, value string, part int, dtype string, data binary"

# A window, the position of a slice key, and a slice value.
Place = tuple[int, int, str | None]

_TYPES = [pa.int64(), pa.int32(), pa.string(), pa.int32(), pa.string(), pa.binary()]
_AT_ONCE = 500
_COMBINE: dict[int, Any] = {PERIODS: np.union1d, RANGES: np.fmin}


class Partial(NamedTuple):
    """One part of what some rows add to a cell: counts, `PERIODS`, or the columns' `RANGES`."""

    window: int
    key: int
    value: str | None
    part: int
    dtype: str
    data: bytes

    @classmethod
    def of(cls, place: Place, part: int, array: Any) -> Partial:
        compact = array if part in _COMBINE else narrow(array)
        return cls(*place, part, compact.dtype.str, compact.tobytes())

    @property
    def array(self) -> Any:
        return np.frombuffer(self.data, self.dtype)


def in_parts(place: Place, counts: Ints) -> Iterator[Partial]:
    """Return a cell's counts as partials."""
    for part, start in enumerate(range(0, len(counts), PART_SIZE)):
        yield Partial.of(place, part, counts[start : start + PART_SIZE])


def merge(partials: Iterable[Partial], slice_keys: Sequence[str]) -> Iterator[Partial]:
    """Add up partials, which must come sorted by window, key, value and part."""
    for (window, key), group in groupby(partials, lambda partial: partial[:2]):
        values = set()
        for (value, part), pieces in groupby(group, lambda partial: partial[2:4]):
            if key != NO_SLICE:  # No single partition need have seen too many.
                values.add(value)
                check_values(slice_keys[key], values)
            total = reduce(_COMBINE.get(part, _add), (piece.array for piece in pieces))
            yield Partial.of((window, key, value), part, total)


def to_arrow(partials: Iterator[Partial]) -> Iterator[pa.RecordBatch]:
    """Return partials as rows of `SCHEMA`."""
    while some := list(islice(partials, _AT_ONCE)):
        columns = map(pa.array, zip(*some, strict=True), _TYPES)
        yield pa.record_batch(list(columns), names=list(Partial._fields))


def from_arrow(batches: Iterable[pa.RecordBatch]) -> Iterator[Partial]:
    """Undo `to_arrow`."""
    for batch in batches:
        for start in range(0, len(batch), _AT_ONCE):
            some = batch.slice(start, _AT_ONCE)
            yield from map(Partial, *(column.to_pylist() for column in some.columns))


def _add(total: Ints, more: Ints) -> Ints:
    return np.add(total, more, dtype=np.int64)
