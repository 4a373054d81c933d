"""Whether the labels that have come can speak for all of a cell's rows."""

from __future__ import annotations

import numpy as np

from swift_spark.base.arrays import Bools, Floats
from swift_spark.signals.performance.gauge import Counted

LEAST_LABELS = 30
# Of the reference's labelled share: too little for a verdict, and enough to ask no further.
_LEAST_PART, _NEARLY_ALL = 0.1, 0.95
# Labelled rows may differ from all by so many standard errors, or standard deviations.
_BY_CHANCE, _SLIGHT = 2.5, 0.02


def are_enough(counted: Counted, usual_share: float) -> Bools:
    """Return a column with a row for each cell."""
    return (counted.n_labelled >= LEAST_LABELS) & (counted.share >= _LEAST_PART * usual_share)


def are_even(counted: Counted, usual: Counted, usual_share: float, order: Floats) -> Bools:
    """Return where the labelled rows were predicted like the others, or unlike them as usual.

    Labels of one outcome often come first, and those rows had higher or lower predictions.
    """
    (tilt, variance), (usual_tilt, usual_variance) = _tilt(counted, order), _tilt(usual, order)
    is_level = np.abs(tilt) <= np.maximum(_BY_CHANCE * np.sqrt(variance), _SLIGHT)
    room = np.maximum(_BY_CHANCE * np.sqrt(variance + usual_variance), _SLIGHT)
    is_usual = np.abs(tilt - usual_tilt) <= room
    # A weak model's predictions would not show even this.
    due = counted.n_labelled * usual.outcomes.sum(axis=2) / usual.n_labelled
    lacks_outcome = ((counted.outcomes.sum(axis=2) == 0) & (due > 5)).any(axis=1, keepdims=True)
    return (counted.share >= _NEARLY_ALL * usual_share) | ((is_level | is_usual) & ~lacks_outcome)


def _tilt(counted: Counted, order: Floats) -> tuple[Floats, Floats]:
    """Return how far the labelled rows' mean lies from that of all, and its variance by chance."""
    mean, square = (counted.predicted @ x[:, None] / counted.n_rows for x in (order, order**2))
    own = counted.outcomes.sum(axis=1) @ order[:, None] / counted.n_labelled
    variance = (1 - counted.share) / counted.n_labelled + (1 / counted.draws - 1) / counted.n_rows
    return (own - mean) / np.sqrt(np.maximum(square - mean**2, 1e-12)), variance
