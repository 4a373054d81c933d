"""Makes one cell's sample of the tiers that the workers counted."""

from __future__ import annotations

import numpy as np

from swift_spark.base.arrays import Ints, Numbers, narrow
from swift_spark.counts.statistics import SAMPLE, Statistics
from swift_spark.scan.worker import partials
from swift_spark.scan.worker.hashing import HASH_BINS, crowding
from swift_spark.scan.worker.sampling import COMMON, TIERS, Sampling

# One cell's totals, by their statistic and their part.
Parts = dict[tuple[int, int], Numbers]


class Tiers:
    """A cell's tiers.

    Attributes
    ----------
    first
        The tier from which the sample has its rows. It depends on the cell's rows alone.
    is_complete
        False if a worker left some of those out, since it saw fewer equal rows than the cell has.
    """

    def __init__(self, sampling: Sampling, parts: Parts) -> None:
        self._sampling, self._parts = sampling, parts
        hashes, left_out = np.split(self._sum({partials.HASHES}, HASH_BINS + TIERS), [HASH_BINS])
        self.first, self._crowding, n_rows = 0, 1.0, hashes.sum()
        if n_rows > sampling.least_rows:
            self._crowding = float(crowding(hashes))
            self.first = int(sampling.first_tier(n_rows / self._crowding))
        self.is_complete = not left_out[self.first :].any()

    def statistics(self, *, is_whole: bool) -> Statistics:
        """Return the sample's counts, scaled up to all rows."""
        wanted = self._sampling.of(is_whole=is_whole)
        size, scale = sum(each.size for each in wanted), 4**self.first
        drawn = self._sum({*map(partials.of_tier, range(self.first, COMMON))}, size)
        common = self._sum({partials.of_tier(COMMON)}, size)
        n_drawn, n_common = (x[: self._sampling.derived[0].sizes[0]].sum() for x in (drawn, common))
        n_scaled, totals, first = n_drawn * scale + n_common, drawn * scale + common, 0
        variance = round(n_scaled + n_drawn * scale * (scale - 1.0) * self._crowding)
        found = {SAMPLE: np.array([n_drawn + n_common, n_scaled, variance], float)}
        for each in wanted:
            found[each.name] = narrow(totals[first : (first := first + each.size)])
        return found

    def _sum(self, statistics: set[int], size: int) -> Ints:
        totals = np.zeros(size, np.int64)
        for (statistic, part), counts in self._parts.items():
            if statistic in statistics:
                totals[part * partials.PART_SIZE :][: len(counts)] += counts
        return totals
