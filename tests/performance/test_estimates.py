import re

import lightgbm
import numpy as np
import pandas as pd
import pytest
import xgboost
from sklearn.ensemble import RandomForestRegressor

from swift_spark import SWIFTMonitor
from swift_spark.signals.performance.figures import NO_BACKTEST, NO_BETTER, ROSY, SELECTED
from tests import support
from tests.performance import outcomes
from tests.performance.outcomes import TASKS, by_metric, oracle

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


def weekly(task, seed, n=1500, **options):
    rows = outcomes.table(task, n, seed, days=7, **options)
    return rows.drop(columns="y"), pd.Series(oracle(task, rows.y, outcomes.predict(task, rows)))


@pytest.mark.parametrize("task", TASKS)
def test_the_estimate_follows_the_inputs_and_its_interval_holds(task):
    monitor, frames = outcomes.monitor(task), []
    for seed, shift in enumerate(np.linspace(-1.2, 1.2, 20), 1):
        rows, truth = weekly(task, seed, shift=shift)
        frames.append(by_metric(monitor.test(rows)).assign(truth=truth))
    found = pd.concat(frames)
    ours, unchanged = ((found[x] - found.truth).abs() for x in ("estimated", "reference"))
    ratios = ours.groupby("metric").mean() / unchanged.groupby("metric").mean()
    assert (ratios.drop("roc_auc", errors="ignore") < 0.5).all()  # A shift hardly moves the AUC.
    assert found.truth.between(found.low, found.high).mean() >= 0.9
    assert ((found.high - found.low) < 0.45 * found.estimated).mean() > 0.9
    assert (found.realised.isna().all(), found.labelled_share.max()) == (True, 0)


@pytest.mark.parametrize("task", TASKS)
def test_a_drifted_features_sentence_gives_its_part(task):
    rows, _ = weekly(task, 1, n=20_000)
    rows["x"] = rows.x / 3 + 0.3 * (task == "regression") - (task == "multiclass") / 9
    result = outcomes.monitor(task).test(rows)
    first = result.performance().iloc[0]
    verb, metric, part = re.search(
        r"that (\w+) the estimated (\w+) by about ([\d.]+)$", result["x"].explanation
    ).groups()
    part = float(part) * {"raises": 1, "lowers": -1}[verb]
    assert (metric, part) == (first.metric, pytest.approx(first.estimated - first.reference, 0.3))


def test_the_interval_widens_by_the_backtest_which_also_says_when_estimates_are_no_use():
    def estimate(changed, shifts):
        days = [
            outcomes.day("binary", i, changed=changed * (i % 3 == 0), shift=shifts * (i % 4 - 1.5))
            for i in range(24)
        ]
        monitor = SWIFTMonitor(outcomes.model("binary")).fit(pd.concat(days), "ts", label_col="y")
        return by_metric(monitor.test(outcomes.day("binary", 30, 3000))).loc["accuracy"]

    by_inputs, by_outcomes = estimate(0, 1), estimate(0.6, 0)
    assert by_outcomes.high - by_outcomes.low > 4 * (by_inputs.high - by_inputs.low)
    assert (pd.isna(by_inputs.note), by_outcomes.note) == (True, NO_BETTER)


def test_a_reference_whose_labels_are_early_or_chosen_is_not_taken_at_its_word():
    rows, (later, truth) = outcomes.table("binary", 12_000, days=24), weekly("binary", 1, 20_000)
    monitor = SWIFTMonitor(outcomes.model("binary"))
    with pytest.warns(UserWarning, match="In 9 of the reference's periods, labels seem"):
        monitor.fit(
            rows.assign(y=rows.y.mask((rows.ts.dt.day > 15) & (rows.y == 0))), "ts", label_col="y"
        )
    assert by_metric(monitor.test(later)).estimated.tolist() == pytest.approx(
        truth.tolist(), abs=0.02
    )
    monitor.fit(rows.assign(y=rows.y.where(rows.p < 0.6)), "ts", label_col="y")
    assert all(SELECTED in note for note in monitor.test(later).performance().note)


def test_a_slice_keeps_the_gap_that_it_had_in_the_reference():
    def table(n, seed):
        rows, others = (outcomes.table("binary", n, seed, changed=x) for x in (0, 0.6))
        return rows.assign(y=rows.y.where(rows.shop == "a", others.y))

    monitor = SWIFTMonitor(outcomes.model("binary"))
    monitor.fit(table(12_000, 0), "ts", "week", slice_by="shop", label_col="y")
    report = monitor.track(table(8000, 1).assign(ts=outcomes.LIVE), slice_by=["shop"])
    found = report.performance().query("metric == 'roc_auc'")
    assert np.ptp(found.realised.to_numpy()) > 0.15
    assert found.estimated.tolist() == pytest.approx(found.realised.tolist(), abs=0.03)
    assert set(found.status) == {"ok"}


@pytest.mark.parametrize(
    ("task", "model"),
    [
        ("binary", lightgbm.LGBMClassifier(n_estimators=10, verbose=-1)),
        ("binary", xgboost.XGBClassifier(n_estimators=10)),
        ("regression", RandomForestRegressor(4, max_depth=9, random_state=0)),
    ],
)
def test_training_rows_give_no_rosy_estimate_in_silence(task, model):
    training, held_out = (outcomes.table(task, 3000, seed).fillna(0) for seed in (0, 1))
    model.fit(training[["x", "z", "n"]], training.y)
    for rows, notes in ((training, f"{ROSY}; {NO_BACKTEST}"), (held_out, NO_BACKTEST)):
        monitor = SWIFTMonitor(model).fit(rows, label_col="y")
        result = monitor.test(held_out)
        assert set(result.performance().note) == {notes}
        assert ("whose labels it has learned" in str(monitor.notes_)) == (rows is training)
        assert ("may be too good" in " ".join(repr(result).split())) == (rows is training)


@pytest.mark.parametrize("task", TASKS)
def test_a_saved_monitor_estimates_alike(task, tmp_path):
    monitor, rows = outcomes.monitor(task), outcomes.table(task, 900, 1, shift=1, days=2)
    monitor.save(tmp_path / "monitor.json")
    loaded = SWIFTMonitor.load(tmp_path / "monitor.json")
    assert (
        loaded.track(rows, slice_by=["shop"]).table == monitor.track(rows, slice_by=["shop"]).table
    )


def test_rows_without_a_prediction_are_not_called_sound():
    result = outcomes.monitor("binary", logged=True).test(outcomes.day("binary", 0).assign(p=None))
    assert set(result.performance().status) == {"no data"}


def test_a_model_that_flags_nothing_has_no_precision():
    monitor = SWIFTMonitor(outcomes.model("binary"), decision_threshold=0.9999)
    monitor.fit(outcomes.table("binary", 3000, days=20), "ts", label_col="y")
    result = monitor.test(outcomes.day("binary", 0))
    found = by_metric(result)
    assert found.loc["precision", ["reference", "estimated", "realised"]].isna().all()
    assert (found.realised["recall"], result.has_drift) == (0, False)
    assert "precision" in repr(result)


def test_labels_change_no_verdict_on_features():
    rows = outcomes.table("regression", 2000, 1, shift=0.3)
    fits = (
        SWIFTMonitor(support.model()).fit(outcomes.table("regression", 3000), label_col=name)
        for name in (None, "y")
    )
    pd.testing.assert_frame_equal(
        *(x.test(rows).to_pandas().drop(columns="explanation") for x in fits)
    )
