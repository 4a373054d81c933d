"""A feature's part in the estimated change of the leading metric, from its bucket counts."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from swift_spark.base.arrays import Floats


class Response(NamedTuple):
    """The metric of the reference's rows, with one feature drawn anew from a few tried buckets.

    The AUC compares two rows, so it is ``w @ pairs @ w / (w @ positives) / (w @ negatives)`` for
    shares `w`. A plain mean has that form too.

    Attributes
    ----------
    places
        Where each bucket lies among the tried ones, or between two.
    """

    places: Floats
    pairs: Floats
    positives: Floats
    negatives: Floats

    def at(self, counts: Floats) -> float:
        """Return the metric for rows with these bucket counts."""
        lower, upper_part = np.divmod(self.places.astype(float), 1)
        w = sum(
            np.bincount(lower.astype(int) + step, counts * part, len(self.pairs) + 1)[:-1]
            for step, part in enumerate([1 - upper_part, upper_part])
        )
        return float(w @ self.pairs @ w / (w @ self.positives) / (w @ self.negatives))
