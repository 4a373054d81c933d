"""Whether the labels that have come can speak for all of a cell's rows."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from swift_spark.base.arrays import Bools, Floats
from swift_spark.signals.performance.gauge import Counted

LEAST_LABELS = 30
# A normal test needs so many rows of the kind that a metric rests on, such as positives.
LEAST_OF_A_KIND = 10
# Too little of the reference's labelled share, and too little of the rarer outcome to miss.
_SMALL_PART = 0.1
# Labelled rows may differ from all by so many standard errors, or standard deviations.
_BY_CHANCE, _SLIGHT = 2.5, 0.02


class Trust(NamedTuple):
    """Each answer is a column, with a row for each cell.

    Attributes
    ----------
    usual_share, rarest
        In the reference: the labelled share, and that of the rarer outcome (0.5 for a regressor).
    order
        A number for each bucket of the prediction, which rises with it.
    """

    usual_share: float
    rarest: float
    order: Floats

    def are_enough(self, counted: Counted) -> Bools:
        is_share = counted.share >= _SMALL_PART * self.usual_share
        return (counted.n_labelled >= LEAST_LABELS) & is_share

    def are_even(self, counted: Counted, usual: Counted | None = None) -> Bools:
        """Return where the labelled rows were predicted like the others, or unlike them as usual.

        Labels of one outcome often come first, and those rows had higher or lower predictions.
        """
        tilt, variance = self._tilt(counted)
        is_even = self._is_slight(tilt, variance)
        if usual is not None:
            usual_tilt, usual_variance = self._tilt(usual)
            is_even |= self._is_slight(tilt - usual_tilt, variance + usual_variance)
        if self.rarest < 0.5:  # A weak model's predictions would not show even this.
            fewest = counted.outcomes.sum(axis=2).min(axis=1, keepdims=True)
            is_even &= (fewest > 0) | (counted.n_labelled * self.rarest < 5)
        return is_even | (1 - counted.share <= _SMALL_PART * self.rarest)

    def _is_slight(self, tilt: Floats, variance: Floats) -> Bools:
        slight = _SLIGHT * min(4 * self.rarest, 1)  # Few rows can hold all of a rare outcome.
        return np.abs(tilt) <= np.maximum(_BY_CHANCE * np.sqrt(variance), slight)

    def _tilt(self, counted: Counted) -> tuple[Floats, Floats]:
        """Return how far the labelled rows' mean lies from that of all, and its variance."""
        order = self.order[:, None]
        mean, square = (counted.predicted @ x / counted.n_rows for x in (order, order**2))
        own = counted.outcomes.sum(axis=1) @ order / counted.n_labelled
        of_sample = (1 / counted.draws - 1) / counted.n_rows
        variance = (1 - counted.share) / counted.n_labelled + of_sample
        return (own - mean) / np.sqrt(np.maximum(square - mean**2, 1e-18)), variance
