"""What the model's output and a logged prediction share: buckets, and a reference's optimism."""

from __future__ import annotations

import numpy as np
from scipy.stats import wasserstein_distance

from swift_spark.base.arrays import Floats
from swift_spark.bucketing import build_buckets
from swift_spark.counts.lookup import NULL_BUCKET
from swift_spark.types import BucketSet

# In standard deviations, chance gives a gap of up to this over the root of the number of rows.
_BY_CHANCE = 1.6


def score_buckets(values: Floats, name: str, n_quantiles: int) -> BucketSet:
    """Return buckets whose levels lie close to any value in them, seen in the reference or not."""
    values = in_order(values)
    centres = _centres(values, n_quantiles)
    # Cuts lie halfway, since rounding would carry across a cut any frequent value that sat on it.
    halfway = centres[:-1] + np.diff(centres) / 2
    buckets = build_buckets(np.maximum(halfway, np.nextafter(centres[:-1], np.inf)), name)
    found, levels = buckets.lookup.locate(values, name), np.append(np.nan, centres)
    sizes = np.bincount(found, minlength=len(levels))
    np.divide(np.bincount(found, values, len(levels)), sizes, out=levels, where=sizes > 0)
    # A missing prediction has no value of its own; at the mean it moves the score, not the shift.
    levels[NULL_BUCKET] = values.mean()
    return buckets.with_levels(levels[None])


def _centres(values: Floats, n_quantiles: int) -> Floats:
    """Return quantiles of sorted values, and a grid in the gaps between them and on either side."""
    seen = np.unique(values)
    if len(seen) > n_quantiles:
        seen = np.unique(values[np.linspace(0, len(values) - 1, n_quantiles).astype(int)])
    # At 256 quantiles, steps are 1/64 sd near the mean, and a sixth of the way at 11,000 sd out.
    steps = np.sinh(np.sinh(np.linspace(-3, 3, n_quantiles * 3 // 2 + 1)))
    grid = values.mean() + (values.std() or 1) * steps
    room = np.abs(grid[:, None] - seen).min(axis=1)
    return np.union1d(seen, grid[room > np.gradient(grid) / 2])


def in_order(values: Floats) -> Floats:
    """Return the finite values, sorted so that sums do not depend on the order of the rows."""
    return np.sort(values[np.isfinite(values)])


def optimism(seen: Floats, unseen: Floats, spread: float) -> float:
    """Return the largest W1 between scores of `Examples.seen_and_unseen`, unless it is slight."""
    gap = max(map(wasserstein_distance, seen, unseen))
    return float(f"{gap:.3g}") if gap > _BY_CHANCE * spread / np.sqrt(seen.shape[1]) else 0.0
