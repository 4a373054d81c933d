"""A column of logged predictions, which shows what single features cannot."""

from __future__ import annotations

import numpy as np

from swift_spark.base.arrays import Floats
from swift_spark.bucketing import build_buckets
from swift_spark.counts.lookup import NULL_BUCKET
from swift_spark.errors import DataError
from swift_spark.scan.frame import Sample
from swift_spark.signals.bucketed import Bucketed
from swift_spark.signals.profile import Profile
from swift_spark.signals.signal import Learned
from swift_spark.types import BucketSet

_PREDICTION_BUCKETS = 256
_FAR_OUTSIDE = np.array([1, 4, 16, 64])  # In standard deviations.


class Prediction(Bucketed):
    kind = "prediction"

    def __init__(self, profile: Profile, learned: Learned) -> None:
        super().__init__(profile, learned)
        column = profile.layout.position(str(profile.prediction_col))
        self.columns, self.spread = slice(column, column + 1), float(learned["sd"])
        self.names = profile.layout.names[self.columns]

    @classmethod
    def learn(cls, profile: Profile, sample: Sample) -> Learned | None:
        if profile.prediction_col is None:
            return None
        return {"sd": float(_in_order(sample.predictions).std())}

    def unit(self, output: int | None = None) -> str:
        return "mean prediction"

    def headline(self, n_in_alarm: int) -> str:
        return "prediction"


def bucket_predictions(values: Floats, column: str) -> BucketSet:
    """Return quantile buckets whose levels are their mean values."""
    values = _in_order(values)
    if not len(values) or values[0] == values[-1]:
        raise DataError(
            f"The prediction column {column!r} is null or constant throughout the reference, so "
            "it gives no scale to measure drift on. Fill it in, or leave prediction_col unset."
        )
    # The largest value is a cut too, so that a rare label of a 0/1 column keeps its own bucket.
    cuts = values[np.linspace(0, len(values) - 1, _PREDICTION_BUCKETS + 1).astype(int)]
    cuts = np.unique(cuts[:-1] if cuts[-2] > cuts[-3] else cuts)
    # Values far outside the reference's range, such as a sentinel, must not pass for its extremes.
    beyond = values.std() * _FAR_OUTSIDE
    below, above = values[0] - beyond[::-1], values[-1] + beyond
    buckets = build_buckets(np.concatenate([below, cuts[1:], above]), column)
    found, size = buckets.lookup.locate(values, column), buckets.num_buckets
    levels = np.bincount(found, values, size) / np.maximum(np.bincount(found, minlength=size), 1)
    levels[1 : 1 + len(below)], levels[-len(above) :] = below, above
    # A missing prediction has no value of its own; at the mean it moves the score, not the shift.
    levels[NULL_BUCKET] = values.mean()
    return buckets.with_levels(levels[None])


def _in_order(values: Floats) -> Floats:
    """Return the finite values, sorted so that sums do not depend on the order of the rows."""
    return np.sort(values[np.isfinite(values)])
