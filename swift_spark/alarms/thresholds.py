"""The thresholds that a fit found, as plain data: how far the reference's own periods move."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from swift_spark.base.arrays import Floats, Ints

LEAST_PERIODS = 8
# A bucket whose share passes its ceiling by this much marks a dead or stuck feed.
STUCK_MARGIN = 0.4
# A stretch is quiet beside one that has this many times its rows.
QUIET = 2

_NOISE_SPREADS = 4  # Sampling alone takes no score past this many times its typical size.


@dataclass(frozen=True)
class Usual:
    """What stretches of one length usually look like.

    Attributes
    ----------
    against_reference, against_earlier
        The usual scores, as (orders 1 and 2, names): against the rest of the reference, and by the
        number of earlier stretches that a stretch is compared with.
    ceilings
        Each bucket's highest share in a stretch, a single outage aside, in whole percent.
    """

    against_reference: Floats
    against_earlier: dict[int, Floats]
    ceilings: Ints

    def against(self, n_earlier: int | None) -> Floats:
        """Return the scores of the closest kind of comparison that was backtested."""
        if n_earlier is None:
            return self.against_reference
        return self.against_earlier[_closest(self.against_earlier, n_earlier)]


@dataclass(frozen=True)
class Thresholds:
    """What is usual in one slice, by the number of periods in a stretch."""

    n_periods: int
    by_length: dict[int, Usual]

    def for_length(self, length: int) -> Usual | None:
        """Return what is usual for a window. None if the reference holds too few of its length."""
        if not length or length * LEAST_PERIODS > self.n_periods or not self.by_length:
            return None
        return self.by_length[_closest(self.by_length, length)]


def without_excess_noise(scores: Floats, noise: Floats, excess: Floats | float) -> Floats:
    """Take out of W1 and W2 scores the noise of having too few rows.

    `excess` is the part of ``1/n + 1/m`` to be taken out. Left in, the noise of a reference's quiet
    periods would hide drift in busy ones.
    """
    reach = _NOISE_SPREADS * noise * np.sqrt(np.maximum(excess, 0))
    explained = reach / np.maximum(np.maximum(scores[0], reach), 1e-300)
    return scores * np.sqrt(1 - explained**2)


def _closest(known: Iterable[int], wanted: int) -> int:
    return min(sorted(known), key=lambda each: max(each / wanted, wanted / each))
