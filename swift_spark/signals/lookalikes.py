"""Makes up rows much like the reference's, which no model can have been trained on."""

from __future__ import annotations

import numpy as np
from scipy.special import ndtri

from swift_spark.base.arrays import Floats, Ints
from swift_spark.base.threads import spans
from swift_spark.signals.profile import Profile

_N_COPIES, _N_NEIGHBOURS = 2, 5
_MOST_CANDIDATES, _MOST_FEATURES = 2**14, 32
# The weight of the other row in a blend: enough to leave what a model has learned by heart.
_BLEND = 0.5


def lookalikes(profile: Profile, buckets: Ints, n_originals: int) -> Ints:
    """Return a few copies of the first rows, changed in the way that keeps them more lifelike.

    Blending suits many continuous features, and borrowing suits labels and tied values.
    """
    originals, rng = buckets[:, :n_originals], np.random.default_rng(0)
    if buckets.shape[1] < 2 * _N_NEIGHBOURS:
        return originals
    leading = np.argsort(-profile.importance, kind="stable")[:_MOST_FEATURES]
    levels = [profile.features[j].levels for j in leading]

    def covariances(rows: Ints) -> Floats:
        each = zip(levels, rows[leading], strict=True)
        return np.cov([x[np.ptp(x, axis=1).argmax()].take(column) for x, column in each])

    candidates = buckets[:, :_MOST_CANDIDATES]
    points = _as_points(candidates[leading], profile.importance[leading])
    ways = _blended(originals, rng), _borrowed(candidates, points, originals.shape[1], rng)
    return min(ways, key=lambda rows: np.square(covariances(rows) - covariances(originals)).sum())


def _blended(buckets: Ints, rng: np.random.Generator) -> Ints:
    """Blend each row's normal scores with a random row's, which keeps how the ranks correlate."""
    n_rows, in_order = buckets.shape[1], np.sort(buckets)
    scores, found = np.empty(buckets.shape), np.empty((_N_COPIES, *buckets.shape), buckets.dtype)
    order = np.argsort(buckets + rng.random(buckets.shape))
    np.put_along_axis(scores, order, ndtri((np.arange(n_rows) + 0.5) / n_rows), axis=1)
    for copy in found:
        blend = np.sqrt(1 - _BLEND**2) * scores + _BLEND * scores[:, rng.permutation(n_rows)]
        np.put_along_axis(copy, np.argsort(blend), in_order, axis=1)
    return np.hstack([*found])


def _borrowed(buckets: Ints, points: Floats, n_originals: int, rng: np.random.Generator) -> Ints:
    """Take each value from one of the row's near neighbours."""
    originals = np.tile(np.arange(n_originals), _N_COPIES)
    choices = rng.integers(_N_NEIGHBOURS, size=(len(buckets), len(originals)))
    return np.take_along_axis(buckets, _neighbours(points, n_originals)[choices, originals], axis=1)


def _as_points(buckets: Ints, importance: Floats) -> Floats:
    """Place the rows on axes that are longer for features that matter more."""
    points, lengths = buckets.T - buckets.mean(axis=1), np.sqrt(importance / (importance[0] or 1))
    # Small whole numbers, so that distances are exact, and alike on every machine.
    return np.round(points / np.maximum(points.std(axis=0), 0.1) * lengths * 32).clip(-250, 250)


def _neighbours(points: Floats, n_first: int) -> Ints:
    """Return, for each of the first points, the nearest other one in each of a few parts of all."""
    points = points.astype(np.float32)
    half_squares, found = np.square(points).sum(axis=1) / 2, np.empty((_N_NEIGHBOURS, n_first), int)
    for part, nearest in enumerate(found):
        others = np.arange(part, len(points), _N_NEIGHBOURS)
        columns = np.ascontiguousarray(points[others].T)
        for some in spans(n_first, 256):
            nearness = points[some] @ columns
            nearness -= half_squares[others]
            own = np.arange(some.start, some.stop)
            own = own[own % _N_NEIGHBOURS == part]
            nearness[own - some.start, own // _N_NEIGHBOURS] = -np.inf
            nearest[some] = others[nearness.argmax(axis=1)]
    return found
