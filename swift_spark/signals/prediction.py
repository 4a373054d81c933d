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

_QUANTILES = 256
# In standard deviations from the mean. Steps are 1/64 there, and a sixth of the way at 11,000 out.
_GRID = np.sinh(np.sinh(np.linspace(-3, 3, 6 * 64 + 1)))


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
    """Return buckets whose levels lie close to any value in them, seen in the reference or not."""
    values = _in_order(values)
    if not len(values) or values[0] == values[-1]:
        raise DataError(
            f"The prediction column {column!r} is null or constant throughout the reference, so "
            "it gives no scale to measure drift on. Fill it in, or leave prediction_col unset."
        )
    centres = _centres(values)
    # Cuts lie halfway, since rounding would carry across a cut any frequent value that sat on it.
    halfway = centres[:-1] + np.diff(centres) / 2
    buckets = build_buckets(np.maximum(halfway, np.nextafter(centres[:-1], np.inf)), column)
    found, levels = buckets.lookup.locate(values, column), np.append(np.nan, centres)
    sizes = np.bincount(found, minlength=len(levels))
    np.divide(np.bincount(found, values, len(levels)), sizes, out=levels, where=sizes > 0)
    # A missing prediction has no value of its own; at the mean it moves the score, not the shift.
    levels[NULL_BUCKET] = values.mean()
    return buckets.with_levels(levels[None])


def _centres(values: Floats) -> Floats:
    """Return quantiles of sorted values, and a grid in the gaps between them and on either side."""
    seen = np.unique(values)
    if len(seen) > _QUANTILES:
        seen = np.unique(values[np.linspace(0, len(values) - 1, _QUANTILES).astype(int)])
    grid = values.mean() + values.std() * _GRID
    room = np.abs(grid[:, None] - seen).min(axis=1)
    return np.union1d(seen, grid[room > np.gradient(grid) / 2])


def _in_order(values: Floats) -> Floats:
    """Return the finite values, sorted so that sums do not depend on the order of the rows."""
    return np.sort(values[np.isfinite(values)])
