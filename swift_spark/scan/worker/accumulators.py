"""The statistics that a scan gathers. Each merges, so results do not depend on partitioning."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from swift_spark.base.arrays import Floats, Ints, Numbers
from swift_spark.counts.statistics import BUCKETS, OUTSIDE
from swift_spark.scan.worker.labels import Labelled

Marks = Mapping[int, Numbers]


class Rows(NamedTuple):
    """One batch, with an entry for each monitored column.

    Attributes
    ----------
    values
        Numbers, with NaN for null, or labels.
    bounds
        The lowest and highest number. They are NaN for a column of labels or of nulls.
    """

    n_rows: int
    values: Sequence[Floats | pa.Array]
    buckets: Sequence[Ints]
    bounds: Floats
    labelled: Labelled | None = None


class Accumulator(ABC):
    """`size` totals of each cell's rows, which add.

    Attributes
    ----------
    name
        Stored totals are found by it, so it must change whenever their meaning does.
    dtype
        An integer type for counts, or float64 for sums.
    """

    name: str
    size: int
    dtype: type = np.int64

    @abstractmethod
    def mark(self, rows: Rows) -> Marks:
        """Return what each row adds to each total. One that is left out gets nothing."""

    def tally(self, marks: Marks, cell_of: Ints | None, n_cells: int) -> Numbers:
        """Return the totals, as (cells, size). Without `cell_of`, all rows share one cell."""
        totals: Numbers = np.zeros((n_cells, self.size), self.dtype)
        for slot, added in marks.items():
            totals[:, slot] = (
                added.sum() if cell_of is None else np.bincount(cell_of, added, n_cells)
            )
        return totals


class RowCounts(Accumulator):
    """The number of rows."""

    name, size = "rows", 1

    def mark(self, rows: Rows) -> Marks:
        return {0: np.ones(rows.n_rows, bool)}


class Checksum(Accumulator):
    """The sum of one more than each value of the first column, which holds whole numbers."""

    name, size = "checksum", 1

    def mark(self, rows: Rows) -> Marks:
        return {0: np.asarray(rows.values[0], np.int64) + 1}


class BucketCounts(Accumulator):
    """The rows in each bucket of each column."""

    name = BUCKETS

    def __init__(self, starts: Ints) -> None:
        self.starts, self.size = starts.tolist(), int(starts[-1])

    def mark(self, rows: Rows) -> Marks:
        return dict(enumerate(rows.buckets))

    def tally(self, marks: Marks, cell_of: Ints | None, n_cells: int) -> Numbers:
        counts = np.empty((n_cells, self.size), np.int32)
        for j, buckets in marks.items():
            first, width = self.starts[j], self.starts[j + 1] - self.starts[j]
            slots = buckets if cell_of is None else cell_of * width + buckets
            found = np.bincount(slots, minlength=n_cells * width)
            counts[:, first : first + width] = found.reshape(n_cells, width)
        return counts


class OutsideCounts(Accumulator):
    """For each column, the rows whose number lies outside a range."""

    name = OUTSIDE

    def __init__(self, ranges: Floats) -> None:
        self.ranges, self.size = ranges, len(ranges)

    def mark(self, rows: Rows) -> Marks:
        low, high = self.ranges.T
        columns = np.flatnonzero((rows.bounds[:, 0] < low) | (rows.bounds[:, 1] > high)).tolist()
        return {j: (rows.values[j] < low[j]) | (rows.values[j] > high[j]) for j in columns}
