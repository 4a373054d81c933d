"""What one pass over a table gathers. An engine only has to supply the batches."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from swift_spark.scan.worker.accumulators import Accumulator
from swift_spark.scan.worker.inputs import Input
from swift_spark.scan.worker.times import Clock


class ScanPlan(NamedTuple):
    """The columns to read, the cells to group the rows in, and the statistics of each cell.

    With `finds_extremes`, the scan also gives each column's lowest and highest value.
    """

    inputs: Sequence[Input]
    accumulators: Sequence[Accumulator]
    clock: Clock | None = None
    slice_keys: Sequence[str] = ()
    finds_extremes: bool = False

    @property
    def size(self) -> int:
        """The number of totals of one cell."""
        return sum(each.size for each in self.accumulators)
