import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.tree import DecisionTreeRegressor

from swift_spark import SWIFTMonitor
from swift_spark.distance import compute_swift_scores
from swift_spark.signals.prediction import bucket_predictions
from tests import support

SHAPES = {
    "few values": lambda rng, n: rng.choice(rng.normal(size=rng.integers(2, 9)), n),
    "a rare label": lambda rng, n: 1.0 * (rng.random(n) < 0.005),
    "gappy": lambda rng, n: rng.choice([0, 3, 40], n) + rng.normal(0, 0.05, n),
    "mostly zero": lambda rng, n: rng.lognormal(3, 1, n) * (rng.random(n) < 0.1),
    "skewed": lambda rng, n: rng.lognormal(0, 2, n),
    "probabilities": lambda rng, n: rng.beta(0.2, 2, n),
    "far from zero": lambda rng, n: rng.normal(1e9, 1, n),
}
CHANGES = [
    lambda p, rng: p,
    lambda p, rng: p + p.std() * rng.uniform(-0.2, 0.2),
    lambda p, rng: p + p.std() * rng.uniform(-20, 20),
    lambda p, rng: p.mean() + (p - p.mean()) * rng.uniform(0, 3),
    lambda p, rng: p + rng.normal(0, p.std() * rng.random(), len(p)),
    lambda p, rng: np.where(rng.random(len(p)) < 0.3, rng.uniform(p.min(), p.max()), p),
]
ROUNDINGS = [lambda p: p.astype(np.float32), lambda p: p.round(4)]


@pytest.mark.parametrize("shape", SHAPES)
def test_the_score_is_close_to_the_distance_between_the_raw_values(shape):
    for seed in range(5):
        rng = np.random.default_rng(seed)
        before, later = SHAPES[shape](rng, 6000).reshape(2, -1)
        buckets = bucket_predictions(before, "p")
        assert buckets.num_buckets < 650
        for change in CHANGES:
            after = change(later, rng)
            tables = (pd.DataFrame({"p": each}) for each in (before, after))
            assert compute_swift_scores(*tables, {"p": buckets})["p"] == pytest.approx(
                stats.wasserstein_distance(before, after), rel=0.04, abs=0.02 * before.std()
            )


@pytest.mark.parametrize("rounded", ROUNDINGS)
def test_the_precision_of_a_small_trees_predictions_is_no_drift(rounded):
    rows = support.table(4000)[["x", "n"]]
    tree = DecisionTreeRegressor(max_depth=3, random_state=0).fit(rows, rows.x + rows.n / 3)
    exact, rough = rows.assign(p=tree.predict(rows)), rows.assign(p=rounded(tree.predict(rows)))
    assert (exact.p != rough.p).all()
    for reference, window in ((exact, rough), (rough, exact)):
        found = SWIFTMonitor(tree).fit(reference, prediction_col="p").test(window).prediction
        assert (found.swift_score, found.is_significant, found.is_drifted) == (0, False, False)


def test_a_move_into_a_gap_of_the_reference_is_drift():
    rows = support.table(4000).assign(p=lambda each: (each.x > 0) * 1.0)
    monitor = SWIFTMonitor(support.model()).fit(rows, prediction_col="p")
    found = monitor.test(rows.assign(p=rows.p.replace(0, 0.95))).prediction
    assert found.is_drifted
    assert found.swift_score == pytest.approx(0.95 * (rows.p == 0).mean(), rel=0.01)


@pytest.mark.parametrize(
    "values",
    [np.linspace(0, 1, 5000), np.r_[np.zeros(4995), np.ones(5)], 1 + np.arange(5) * 2.0**-52],
)
def test_levels_are_the_mean_values_of_buckets(values):
    buckets = bucket_predictions(np.append(values, np.nan), "p")
    means = pd.Series(values).groupby(buckets.lookup.locate(values, "p")).mean()
    assert len(means) >= min(256, len(set(values)))
    assert buckets.levels[0][[0, *means.index]].tolist() == pytest.approx([values.mean(), *means])
