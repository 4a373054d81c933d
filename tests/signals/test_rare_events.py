"""A fraud model, whose mean probability rests on a few rows."""

import re
from functools import cache

import lightgbm
import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn.ensemble import RandomForestClassifier

from swift_spark import SWIFTMonitor
from tests import support

FEATURES = ["amount", "risk", "hour", "fee"]


def table(n, seed):
    """The fee follows the amount loosely, and has no effect of its own."""
    rng = np.random.default_rng(seed)
    amount, risk, hour, noise = rng.normal(size=(4, n))
    return pd.DataFrame({"amount": amount, "risk": risk, "hour": hour, "fee": amount + noise})


MODELS = {
    "boosted": lambda: lightgbm.LGBMClassifier(
        n_estimators=60,
        num_leaves=6,
        min_child_samples=100,
        max_delta_step=2,
        reg_lambda=1,
        verbose=-1,
    ),
    "forest": lambda: RandomForestClassifier(
        10, max_depth=4, max_features=None, max_samples=0.3, min_samples_leaf=30, random_state=0
    ),
}


@cache
def monitor(name, is_flipped=False):
    rows = table(200_000, 0)
    chance = expit(-8.5 + 0.8 * rows.risk + 7 * (rows.amount > 2.7))
    target = np.random.default_rng(1).random(len(rows)) < chance
    assert 0.0008 < target.mean() < 0.0013
    return SWIFTMonitor(MODELS[name]().fit(rows, target ^ is_flipped)).fit(table(100_000, 2))


def mean_probability(fitted, rows):
    return fitted.model.predict_proba(rows[FEATURES]).mean(axis=0).min()


def heavier(rows):
    return rows.assign(amount=rows.amount.mask(rows.index % 150 == 0, 3.0))


CHANGES = {"a cap": lambda rows: rows.assign(amount=rows.amount.clip(upper=2.5)), "a tail": heavier}


@pytest.mark.parametrize("change", CHANGES)
@pytest.mark.parametrize(
    ("name", "is_flipped"), [("boosted", False), ("boosted", True), ("forest", False)]
)
def test_a_feature_that_halves_or_doubles_the_mean_probability_is_flagged(name, is_flipped, change):
    fitted, rows = monitor(name, is_flipped), CHANGES[change](table(50_000, 3))
    before, after = (mean_probability(fitted, each) for each in (table(100_000, 2), rows))
    assert not 0.5 < after / before < 2
    result = fitted.test(rows)
    assert result.drifted_features == ["amount"]
    if name == "boosted":
        found = result["amount"]
        assert (found.swift_score < found.threshold, found.reason) == (True, "drift")
        told = re.search(
            r"probability.* \(from about (\S+)% to (\S+)%\)", found.explanation
        ).groups()
        assert [float(x) / 100 for x in told] == pytest.approx([before, after], rel=0.3)
        assert "Under the threshold, but it moves a rare outcome" in repr(result)


def test_a_feature_that_only_goes_with_the_key_one_is_not_blamed():
    rows = table(50_000, 3)
    assert not monitor("boosted").test(rows.assign(fee=rows.fee.clip(upper=2))).has_drift


@pytest.mark.parametrize("n_rows", [100, 1000, 10_000])
def test_the_chance_of_a_few_risky_rows_is_no_drift(n_rows):
    results = [monitor("boosted").test(table(n_rows, seed)) for seed in range(10, 50)]
    assert sum("probability" in (x["amount"].explanation or "") for x in results) <= 1


def test_a_saved_monitor_tracks_a_cap_until_it_is_lifted(tmp_path):
    def days(n, seed, first=0):
        times = support.START + pd.to_timedelta(first + np.arange(n * 15_000) // 15_000, unit="D")
        return table(n * 15_000, seed).assign(ts=times)

    SWIFTMonitor(monitor("boosted").model).fit(days(21, 4), "ts").save(tmp_path / "m.json")
    rows = days(6, 5, first=21)
    rows.loc[30_000:59_999, "amount"] = rows.amount.clip(upper=2.5)
    found = SWIFTMonitor.load(tmp_path / "m.json").track(rows).to_pandas()
    expected = ["ok", "ok", "new drift", "ongoing drift", "recovered", "ok"]
    assert found.query("feature_name == 'amount'").status.tolist() == expected
