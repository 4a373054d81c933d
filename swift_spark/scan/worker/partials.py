"""Partial totals: the rows in which a scan's results travel and are added up."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from itertools import islice
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from swift_spark.base.arrays import Ints, Numbers, narrow, widen

NO_SLICE = -1
# A cell's totals travel in parts, so that no row grows with the model.
PART_SIZE = 8192
# An accumulator's rows carry its position in the plan. These stand for what does not add.
PERIODS, EXTREMES = -1, -2
# A sample's rows: those that decide on its size, and below that its tiers.
HASHES = -3
TOTALS_AT_ONCE = 5 * 2**20

CELL = pa.schema({"start": pa.int64(), "key": pa.int32(), "value": pa.string()})
ADDRESS = pa.schema([*CELL, ("statistic", pa.int32()), ("part", pa.int32())])
SCHEMA = pa.schema([*ADDRESS, ("dtype", pa.string()), ("data", pa.binary())])

Address = tuple[int, int, str | None, int, int]

_AT_ONCE = 500
_COMBINE: dict[int, Any] = {PERIODS: np.union1d, EXTREMES: np.fmin}


def of_tier(tier: int) -> int:
    """Return the statistic that stands for one tier of a sample."""
    return HASHES - 1 - tier


def cells_of(starts: Any, key: int, values: Any) -> pa.RecordBatch:
    """Return rows that name cells: by their start, the position of a slice key, and its value."""
    columns = starts, np.full(len(starts), key), values
    return pa.record_batch(list(map(pa.array, columns, CELL.types)), schema=CELL)


def in_parts(cells: pa.RecordBatch, statistic: int, totals: Numbers) -> Iterator[pa.RecordBatch]:
    """Return totals of shape (cells, size) as partials, less the parts that are all zero."""
    for part, first in enumerate(range(0, totals.shape[1], PART_SIZE)):
        block = narrow(totals[:, first : first + PART_SIZE])
        if (kept := block.any(axis=1)).any():
            bounds = np.arange(kept.sum() + 1) * block.shape[1]
            yield partials_of(
                cells.filter(pa.array(kept)), statistic, block[kept].ravel(), bounds, part
            )


def partials_of(
    cells: pa.RecordBatch, statistic: int, data: Numbers, bounds: Ints, part: int = 0
) -> pa.RecordBatch:
    """Return a partial for each cell, whose numbers lie in `data` between two of the `bounds`."""
    offsets = pa.py_buffer((bounds * data.itemsize).astype(np.int32))
    packed = pa.Array.from_buffers(pa.binary(), len(cells), [None, offsets, pa.py_buffer(data)])
    same = pa.scalar(statistic, pa.int32()), pa.scalar(part, pa.int32()), pa.scalar(data.dtype.str)
    columns = [*cells.columns, *(pa.repeat(each, len(cells)) for each in same), packed]
    return pa.record_batch(columns, schema=SCHEMA)


class Totals(dict[Address, Numbers]):
    """Partials, added up by their address."""

    def add(self, partials: pa.RecordBatch) -> None:
        *addresses, dtypes, data = (column.to_pylist() for column in partials.columns)
        for address, array in zip(
            zip(*addresses, strict=True), map(np.frombuffer, data, dtypes), strict=True
        ):
            if (known := self.get(address)) is not None:
                array = _COMBINE.get(address[3], _add)(known, array)
            self[address] = array

    def drain(self, kept: int = 0) -> Iterator[pa.RecordBatch]:
        """Hand out all but the last `kept` totals as partials, and forget them."""
        while addresses := list(islice(self, min(max(len(self) - kept, 0), _AT_ONCE))):
            arrays = [self.pop(address) for address in addresses]
            columns = [
                *zip(*addresses, strict=True),
                [x.dtype.str for x in arrays],
                [x.tobytes() for x in arrays],
            ]
            yield pa.record_batch(list(map(pa.array, columns, SCHEMA.types)), schema=SCHEMA)


def merge(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    """Add up partials that come sorted by address. Those that stand alone pass untouched."""
    totals = Totals()
    for batch in filter(len, batches):
        joins = np.r_[True, _repeats(batch), True]  # Either end may go on in another batch.
        is_alone = ~joins[:-1] & ~joins[1:]
        if is_alone.any():
            yield batch.filter(pa.array(is_alone))
        totals.add(batch.filter(pa.array(~is_alone)))
        yield from totals.drain(kept=1)
    yield from totals.drain()


def _repeats(batch: pa.RecordBatch) -> Numbers:
    """Mark, for each row but the last, whether the next has the same address."""
    values = pc.dictionary_encode(batch.column("value"), null_encoding="encode").indices
    others = (batch.column(name) for name in ADDRESS.names if name != "value")
    return np.logical_and.reduce([np.diff(x.to_numpy()) == 0 for x in (values, *others)])


def _add(total: Numbers, more: Numbers) -> Numbers:
    return narrow(widen(total) + more)
