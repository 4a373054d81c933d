"""The tail bound, which replaces draws, is never below the true chance."""

import itertools

import numpy as np
import pytest
from scipy import stats

from swift_spark.stats.permutation import _tail_bound


def distances(levels, a, b, power):
    """Return the distance for each row of counts, from the two quantile functions."""
    below_a, below_b = (x.cumsum(axis=1) / x.sum(axis=1, keepdims=True) for x in (a, b))
    steps = np.sort(np.hstack([below_a, below_b]), axis=1)
    at_a, at_b = (levels[(x[:, None] < steps[..., None]).sum(axis=2)] for x in (below_a, below_b))
    return (np.diff(steps, prepend=0) * np.abs(at_a - at_b) ** power).sum(axis=1) ** (1 / power)


@pytest.mark.parametrize("power", [1, 2])
@pytest.mark.parametrize(
    ("levels", "pooled", "size"),
    [
        ([0.0, 1.0], [1_000, 1_000], 1_000),
        ([0.0, 1.0], [5_000, 20], 50),
        ([-1.0, 0.0, 0.3], [80, 150, 70], 150),
        ([0.0, 0.01, 5.0], [400, 400, 6], 30),
        ([-4.0, 0.0, 0.1, 9.0], [10, 60, 50, 3], 20),
        ([0.0, 1.0, 2.0], [30, 30, 1], 1),
    ],
)
def test_the_bound_lies_above_the_exact_tail(levels, pooled, size, power):
    levels, pooled = np.array(levels), np.array(pooled)
    drawn = np.array(list(itertools.product(*(range(min(n, size) + 1) for n in pooled[1:]))))
    drawn = np.c_[size - drawn.sum(axis=1), drawn]
    drawn = drawn[(drawn[:, 0] >= 0) & (drawn[:, 0] <= pooled[0])]
    found = distances(levels, drawn, pooled - drawn, power)
    falling = np.argsort(-found)
    tails = stats.multivariate_hypergeom(pooled, size).pmf(drawn[falling]).cumsum()

    order = np.arange(len(levels))
    bounds = np.array([_tail_bound(levels, order, pooled, size, x, power) for x in found[falling]])
    assert (bounds >= tails - 1e-300).all()


def test_the_bound_is_close_enough_to_save_draws():
    pooled, size = np.array([10**6, 10**6]), 10**6
    noise = stats.hypergeom(pooled.sum(), pooled[0], size).std() * 2 / size
    bound = _tail_bound(np.array([0.0, 1.0]), np.arange(2), pooled, size, 5 * noise, 1)
    assert 2 * stats.norm.sf(5) < bound < 2 * stats.norm.sf(4.4)
