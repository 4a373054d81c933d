"""Holds a scan to the limits on slices, windows and counts, before it spends much on them."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

import numpy as np
import pyarrow as pa

from swift_spark.base.limits import CELLS, COUNTS, SLICE_COLUMNS, SLICE_VALUES, WINDOWS
from swift_spark.scan.worker.partials import NO_SLICE
from swift_spark.scan.worker.plan import ScanPlan
from swift_spark.scan.worker.slices import SliceValues
from swift_spark.scan.worker.times import NO_TIME


class Census:
    """The distinct cells so far, each as one number."""

    def __init__(self, plan: ScanPlan) -> None:
        self._size = plan.size
        self._slices = list(map(SliceValues, plan.slice_keys))
        self._windows = {NO_TIME: 0}
        self._cells = np.zeros(0, np.int64)

    def could_refuse(self, n_rows: int) -> bool:
        """Whether so many rows could fill too many cells."""
        most = n_rows * max(len(self._slices), 1)
        return most > CELLS.most or most * self._size > COUNTS.most

    def watch(self, partials: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        """Pass partials on, and take in their cells."""
        for batch in partials:
            self.add(batch)
            yield batch

    def add(self, cells: pa.RecordBatch) -> None:
        """Take in rows that name a cell each, and refuse once there are too many."""
        starts, start_of = np.unique(cells.column("start").to_numpy(), return_inverse=True)
        numbers = [self._windows.setdefault(s, len(self._windows)) for s in starts.tolist()]
        WINDOWS.check(len(self._windows) - 1, "The table")

        keys, values = cells.column("key").to_numpy(), np.zeros(len(cells), np.int64)
        for key in set(np.unique(keys).tolist()) - {NO_SLICE}:
            values[keys == key] = self._slices[key].read(
                cells.column("value").filter(pa.array(keys == key))
            )
        pairs = np.array(numbers, np.int64)[start_of] * (SLICE_COLUMNS.most + 1) + keys
        found = np.unique(pairs * (SLICE_VALUES.most + 1) + values)
        places = np.searchsorted(self._cells, found)
        is_new = np.searchsorted(self._cells, found, side="right") == places
        self._cells = np.insert(self._cells, places[is_new], found[is_new])
        CELLS.check(len(self._cells), "The table")
        COUNTS.check(len(self._cells) * self._size, "The table")
