"""How often the rows in each bucket of a predicted probability turn out positive."""

from __future__ import annotations

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit

from swift_spark.base.arrays import Floats

# Beyond these log-odds, as in a forest's votes of 0 and 1, surer means nothing.
_SUREST = 10
_KNOTS = (0.1, 0.3, 0.5, 0.7, 0.9)
# One over the prior variance of the intercept, of the slope, and of each bend.
_STIFFNESS = np.array([0.01, 0.1, *[10.0] * len(_KNOTS)])


def chances(logits: Floats, outcomes: Floats) -> Floats:
    """Fit a line in log-odds that bends where the labels insist, given (2, buckets) counts.

    Unlike an isotonic fit, it has little noise, and goes on beyond the reference's range.
    """
    x, (negatives, positives) = logits.clip(-_SUREST, _SUREST), outcomes
    sizes = negatives + positives
    # Each class has half the say, so that the knots lie where a rare one is.
    weights = (outcomes / np.maximum(outcomes.sum(axis=1, keepdims=True), 1)).sum(axis=0)
    knots = np.interp(_KNOTS, weights.cumsum() / weights.sum(), x)
    basis = np.column_stack([np.ones(len(x)), x, np.abs(x[:, None] - knots) / 2])

    def cost(bends: Floats) -> tuple[float, Floats]:
        z = x + basis @ bends
        loss = sizes @ np.logaddexp(0, z) - positives @ z + _STIFFNESS @ bends**2 / 2
        return loss, (sizes * expit(z) - positives) @ basis + _STIFFNESS * bends

    def curvature(bends: Floats) -> Floats:
        p = expit(x + basis @ bends)
        return np.asarray(basis.T * (sizes * p * (1 - p)) @ basis + np.diag(_STIFFNESS))

    found = minimize(cost, 0 * _STIFFNESS, jac=True, hess=curvature, method="trust-exact")
    return np.asarray(expit((x + basis @ found.x).clip(-20, 20)))
