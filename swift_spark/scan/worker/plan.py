"""What one pass over a table gathers. An engine only has to supply the batches."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from swift_spark.scan.worker.accumulators import Accumulator
from swift_spark.scan.worker.inputs import Input
from swift_spark.scan.worker.labels import Labelling
from swift_spark.scan.worker.sampling import Sampler
from swift_spark.scan.worker.times import Clock


class ScanPlan(NamedTuple):
    """The columns to read, the cells to group the rows in, and the statistics of each cell.

    With `finds_extremes`, the scan also gives each column's lowest and highest value. A `sampler`
    needs the bucket counts as the first accumulator, and the features as the first inputs. With
    `labelling`, the last input holds labels, and is not monitored.
    """

    inputs: Sequence[Input]
    accumulators: Sequence[Accumulator]
    clock: Clock | None = None
    slice_keys: Sequence[str] = ()
    finds_extremes: bool = False
    sampler: Sampler | None = None
    labelling: Labelling | None = None

    @property
    def size(self) -> int:
        """The number of totals that every cell has."""
        sampled = self.sampler.sampling.counts.size if self.sampler else 0
        return sum(each.size for each in self.accumulators) + sampled

    def up_to_tier(self, top_tier: int) -> ScanPlan:
        """Return this plan for samples that keep at least the tiers from `top_tier` on."""
        assert self.sampler is not None
        return self._replace(sampler=Sampler(self.sampler.sampling, top_tier))

    def for_rows(self, n_rows: int) -> ScanPlan:
        """Return this plan for a table of known size, whose samples then take less work."""
        if self.sampler is None:
            return self
        sampling = self.sampler.sampling
        top_tier = min(int(sampling.first_tier(n_rows)), self.sampler.top_tier)
        has_one_cell = not self.slice_keys and not (self.clock and self.clock.has_windows)
        return self._replace(sampler=Sampler(sampling, top_tier, n_rows * has_one_cell))
