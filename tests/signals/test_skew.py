"""Logged predictions that are not the monitored model's."""

from functools import cache

import lightgbm
import numpy as np
import pytest
import xgboost
from scipy.special import expit

from swift_spark import SWIFTMonitor
from tests import support


def table(seed, n=4000):
    return support.table(n, seed, days=4)[["ts", "x", "z", "n"]]


def inputs(rows):
    return rows[["x", "z", "n"]]


@cache
def model(seed=0, n_classes=2):
    rows = table(90 + seed)
    score = rows.x + rows.z.fillna(1) + np.random.default_rng(seed).logistic(size=len(rows))
    target = np.digitize(score, np.linspace(-1, 1, n_classes - 1)) * 10
    return lightgbm.LGBMClassifier(n_estimators=30, num_leaves=8, verbose=-1).fit(
        inputs(rows), target
    )


def probability(rows, seed=0):
    return model(seed).predict_proba(inputs(rows))[:, 1]


def skew_of(fitted, predict, later=None, rows=None):
    reference, rows = table(0), table(1) if rows is None else rows
    monitor = SWIFTMonitor(fitted).fit(reference.assign(p=predict(reference)), prediction_col="p")
    return monitor.test(rows.assign(p=(later or predict)(rows))).skew


def fallback(rows):
    return np.where(np.arange(len(rows)) % 20, probability(rows), 0.5)


@pytest.mark.parametrize(
    ("served", "least", "most"),
    [
        (lambda rows: probability(rows, seed=1), 0.9, 1),
        (lambda rows: probability(rows.assign(x=rows.x * 1.8 + 0.32)), 0.7, 1),
        (fallback, 0.049, 0.05),
    ],
    ids=["another version", "transformed twice", "a fallback"],
)
def test_it_flags_what_the_model_did_not_give(served, least, most):
    found = skew_of(model(), probability, served)
    assert found.is_drifted
    assert least <= found.swift_score <= most
    assert found.explanation.startswith("p is not what the monitored model gives")


@pytest.mark.parametrize(
    "stored",
    [np.float32, lambda p: p.round(4), lambda p: [float(f"{x:.4g}") for x in p]],
    ids=["float32", "four decimals", "four digits"],
)
def test_rounding_is_no_skew_in_the_window_or_in_the_reference(stored):
    def rounded(rows):
        return stored(probability(rows))

    assert skew_of(model(), probability, rounded).swift_score == 0
    assert skew_of(model(), rounded, probability).swift_score == 0


LINKS = {
    "log-odds": (2, lambda m, x: m.predict(x, raw_score=True)),
    "the other class": (2, lambda m, x: m.predict_proba(x)[:, 0]),
    "calibrated": (2, lambda m, x: expit(0.6 * m.predict(x, raw_score=True) - 1)),
    "steps": (2, lambda m, x: (m.predict_proba(x)[:, 1] * 10).round()),
    "points": (2, lambda m, x: (600 - 50 * m.predict(x, raw_score=True)).round()),
    "a decision": (2, lambda m, x: m.predict_proba(x)[:, 1] > 0.8),
    "one of three classes": (3, lambda m, x: m.predict_proba(x)[:, 1]),
    "all but one class": (3, lambda m, x: 1 - m.predict_proba(x)[:, 0]),
    "the confidence": (3, lambda m, x: m.predict_proba(x).max(axis=1)),
    "the class": (3, lambda m, x: m.predict(x)),
}


@pytest.mark.parametrize("link", LINKS)
def test_the_link_is_learned_and_holds_under_drift(link):
    n_classes, predict = LINKS[link]
    own, other = (
        lambda x, seed=seed: predict(model(seed, n_classes), inputs(x)) for seed in (0, 1)
    )
    drifted = table(1).eval("x = 2 * x + 1")
    assert skew_of(model(0, n_classes), own, rows=drifted).swift_score < 0.001
    assert skew_of(model(0, n_classes), own, other).is_drifted


def test_a_rare_decision_that_loses_its_alerts_is_skew():
    rows = table(0)
    fitted = support.train(inputs(rows), rows.x**3 + rows.n, rounds=60, min_data_in_leaf=2)
    limit = np.quantile(fitted.predict(inputs(rows)), 0.998)

    def alerts(rows):
        return fitted.predict(inputs(rows)) > limit

    later = table(1, 40_000)
    assert not skew_of(fitted, alerts, rows=later).is_drifted
    assert skew_of(fitted, alerts, lambda rows: False, later).is_drifted


def test_float32_sums_far_from_zero_are_no_skew():
    rows = table(5)
    fitted = xgboost.XGBRegressor(n_estimators=200, max_depth=3).fit(
        inputs(rows), 1e5 + 100 * rows.x
    )
    assert skew_of(fitted, lambda rows: fitted.predict(inputs(rows))).swift_score == 0


def test_missing_predictions_are_left_to_their_own_signal():
    found = skew_of(
        model(), probability, lambda rows: np.where(rows.x > 0, np.nan, probability(rows))
    )
    assert (found.swift_score, found.is_drifted) == (0, False)


def test_the_fit_reports_a_link_that_does_not_hold():
    with pytest.warns(
        UserWarning, match="does not follow from this model's output, so skew is not"
    ):
        assert skew_of(model(), lambda rows: probability(rows, seed=1)) is None
    with pytest.warns(UserWarning, match="In 5% of the reference's rows.*takes as usual"):
        assert not skew_of(model(), fallback).is_drifted


def test_a_saved_monitor_tracks_it_on_spark_as_on_pandas(on_spark, tmp_path):
    reference, rows = table(0), table(1)
    SWIFTMonitor(model()).fit(reference.assign(p=probability(reference)), prediction_col="p").save(
        tmp_path / "m.json"
    )
    monitor = SWIFTMonitor.load(tmp_path / "m.json")
    rows["p"] = np.where(rows.ts.dt.day == 3, probability(rows, seed=1), probability(rows))
    report = monitor.track(on_spark(rows), "ts")
    assert report.table == monitor.track(rows, "ts").table
    found = report.to_pandas(model_rows=True).query("kind == 'skew'")
    assert found.status.tolist() == ["ok", "ok", "new drift", "recovered"]
