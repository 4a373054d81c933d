import numpy as np
import pytest

from swift_spark import SwiftError
from swift_spark.bucketing import build_all_buckets
from swift_spark.distance import compute_swift_scores, wasserstein_1d
from tests import support


@pytest.mark.parametrize("order", [1, 2])
def test_distances_equal_the_oracles_for_any_sizes_and_ties(order):
    rng = np.random.default_rng(order)
    for _ in range(200):
        u, v = (rng.normal(size=rng.integers(1, 40)).round(rng.integers(3)) for _ in "uv")
        expected = support.wasserstein(u, v, order)
        assert wasserstein_1d(u, v, order) == pytest.approx(expected, abs=1e-12)


def test_w2_follows_the_quantile_formula():
    assert wasserstein_1d([0, 0], [0, 4], order=2) == pytest.approx(np.sqrt(8))


@pytest.mark.parametrize(
    "arguments", [([], [1], 1), ([1], [], 2), ([1], [2], 3), ([1], [2], 0), ([np.nan], [1], 1)]
)
def test_bad_samples_and_orders_are_refused(arguments):
    with pytest.raises(ValueError, match="must be"):
        wasserstein_1d(*arguments)


@pytest.mark.parametrize("order", [1, 2])
def test_scores_are_the_distances_between_transformed_samples(order):
    monitor = support.monitor(order=order)
    before, after = support.table(700, 1), support.table(450, 2, shift=0.4)
    u, v = monitor.transform(before), monitor.transform(after)
    expected = {name: support.wasserstein(u[name], v[name], order) for name in support.FEATURES}
    scores = compute_swift_scores(before, after, monitor.bucket_sets_, order)
    assert scores == pytest.approx(expected, abs=1e-12)
    assert monitor.score(before, X_compare=after) == scores
    assert scores["idle"] == 0


def test_unfitted_buckets_cannot_score():
    rows = support.table(10)
    with pytest.raises(SwiftError, match="no levels"):
        compute_swift_scores(rows, rows, build_all_buckets({"x": [0]}))
