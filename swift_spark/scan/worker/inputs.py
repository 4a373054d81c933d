"""The monitored columns of a frame, and batches of their values."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from swift_spark.base.arrays import Floats, Ints
from swift_spark.counts.lookup import Lookup


class Input(NamedTuple):
    """A monitored column: where a frame holds it, and its buckets."""

    name: str
    position: int
    element: int | None  # Its place in the vector, if the frame's column is one.
    lookup: Lookup


class Batch(NamedTuple):
    """Some rows: for each input its numbers or text, then the times and the slice values."""

    n_rows: int
    values: Sequence[Floats | pa.Array]
    times: pa.Array | None = None
    slices: Sequence[pa.Array] = ()

    def part(self, rows: slice) -> Batch:
        return Batch(
            rows.stop - rows.start,
            [each[rows] for each in self.values],
            None if self.times is None else self.times[rows],
            [each[rows] for each in self.slices],
        )


def bucket_indices(each: Input, values: Floats | pa.Array) -> Ints:
    """Return the bucket of each value, in as few bytes as the buckets allow."""
    return each.lookup.locate(values, each.name).astype(np.min_scalar_type(each.lookup.size - 1))
