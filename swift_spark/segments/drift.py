"""One feature's counts in a table, beside those of its baseline."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from swift_spark.base.arrays import Bools, Floats, Ints
from swift_spark.scan.worker.conditions import Column
from swift_spark.scan.worker.sketching import Sketch
from swift_spark.signals.explanation import Explanation
from swift_spark.types import BucketSet

_SURE = 3  # Standard errors.


class Drift(NamedTuple):
    """A feature's move in the model output where it is largest, and a sample of some columns."""

    buckets: BucketSet
    output: int
    compared_with: str
    before: Ints
    sketch: Sketch
    columns: Sequence[Column]
    explanation: Explanation

    @property
    def offsets(self) -> Floats:
        """How far each bucket's level lies from the baseline's mean level."""
        levels = self.buckets.levels[self.output]
        return levels - self.before @ levels / self.before.sum()

    def grown(self) -> Bools:
        """Return which buckets lie in a part of the explanation that grew beyond noise."""
        found = np.zeros(len(self.before), bool)
        n_before, n_after = int(self.before.sum()), int(self.sketch.counts.sum())
        for part in self.explanation.parts:
            pooled = (part.share_before * n_before + part.share_after * n_after) / (
                n_before + n_after
            )
            error = np.sqrt(max(pooled * (1 - pooled), 0) * (1 / n_before + 1 / n_after))
            # Categories are joined because each of them rose, which noise alone makes add up.
            luck = np.sqrt(len(part.buckets) - 1) if self.buckets.is_categorical else 0
            growth = part.share_after - part.share_before
            found[list(part.buckets)] = growth > (_SURE + luck) * error + 1e-12
        return found
