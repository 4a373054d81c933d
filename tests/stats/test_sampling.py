"""The samplers follow SciPy's laws."""

import numpy as np
import pytest
from scipy import stats

from swift_spark.stats.sampling import binomial, draw, index_rows, uniform

DRAWS = 20_000


def seeded():
    return np.full(1, 7, np.uint64)


def subsets(pooled, size, n=DRAWS):
    pooled, state = np.array(pooled, np.int64), seeded()
    firsts, guide = index_rows(pooled)
    found, spare = np.zeros((n, len(pooled)), np.int64), np.zeros_like(pooled)
    for drawn in found:
        draw(pooled, firsts, guide, size, state, drawn, spare)
    return found


def assert_follows(values, law):
    """A chi-squared test on bins that reach three standard deviations into either tail."""
    edges = np.unique(np.floor(law.mean() + law.std() * np.linspace(-3, 3, 25)))
    expected = len(values) * np.diff(law.cdf(edges), prepend=0, append=1)
    observed = np.bincount(np.searchsorted(edges, values), minlength=len(expected))
    possible = expected > 0
    assert not observed[~possible].any()
    assert stats.chisquare(observed[possible], expected[possible]).pvalue > 1e-3


def test_uniform_numbers_are_uniform_and_uncorrelated():
    state = seeded()
    values = np.array([uniform(state) for _ in range(DRAWS)])
    assert stats.kstest(values, "uniform").pvalue > 1e-3
    assert stats.pearsonr(values[1:], values[:-1]).pvalue > 1e-3


@pytest.mark.parametrize(
    ("n", "p"),
    [(3, 0.5), (19, 0.5), (20, 0.5), (1_000, 0.011), (10**6, 0.3), (10**10, 2e-10), (10**11, 0.4)],
)
def test_binomial_draws_follow_the_binomial_law(n, p):
    state = seeded()
    assert_follows([binomial(n, p, state) for _ in range(DRAWS)], stats.binom(n, p))


def test_small_subsets_follow_the_joint_hypergeometric_law():
    outcomes, observed = np.unique(subsets([3, 0, 5, 2], 5), axis=0, return_counts=True)
    expected = DRAWS * stats.multivariate_hypergeom([3, 0, 5, 2], 5).pmf(outcomes)
    assert stats.chisquare(observed, expected).pvalue > 1e-3


@pytest.mark.parametrize("size", [40, 70, 600, 1_500])
def test_counts_and_their_running_sums_are_hypergeometric(size):
    pooled = np.array([900, 30, 1_500, 70, 500])
    found = subsets(pooled, size)
    assert (found.sum(axis=1) == size).all()
    assert_follows(found[:, 1], stats.hypergeom(3_000, 30, size))
    for k in range(1, len(pooled)):
        assert_follows(found[:, :k].sum(axis=1), stats.hypergeom(3_000, pooled[:k].sum(), size))


def test_subsets_of_billions_of_rows_follow_the_limits_of_that_law():
    total, size = 10**10, 4 * 10**9
    found = subsets([3 * 10**9, 12, 7 * 10**9 - 12], size)
    assert (found.sum(axis=1) == size).all()
    assert_follows(found[:, 0], stats.norm(0.3 * size, np.sqrt(size * 0.21 * (1 - size / total))))
    assert_follows(found[:, 1], stats.binom(12, size / total))
