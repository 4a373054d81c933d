"""The model's own output, and references that the model was trained on."""

import lightgbm
import numpy as np
import pandas as pd
import pytest
import xgboost
from scipy import stats
from sklearn.ensemble import RandomForestClassifier

from swift_spark import SWIFTMonitor
from tests import support


def raw(rows):
    return support.model().predict(support.model_inputs(rows))


@pytest.mark.parametrize("order", [1, 2])
def test_the_score_is_the_distance_between_the_librarys_outputs(order):
    rows = support.table(3000, 1, shift=0.5)
    before, after = raw(support.table(16_800)), raw(rows)
    found = support.monitor(order=order).test(rows).output
    assert found.swift_score == pytest.approx(support.wasserstein(before, after, order), rel=0.01)
    assert found.shift == pytest.approx(after.mean() - before.mean(), rel=0.01)
    assert (found.is_drifted, found.n_sampled_rows) == (True, 3000)
    assert found.explanation.startswith("output above")


def test_with_classes_it_names_the_one_that_moved_most():
    rows, later = (support.table(4000, seed)[["x", "z"]] for seed in (0, 1))
    target = np.select([rows.x > 0.5, rows.z > 0.5], ["high", "wide"], "plain")
    model = lightgbm.LGBMClassifier(n_estimators=10, verbose=-1).fit(rows, target)
    later["x"] += 1
    outputs = (model.predict(each, raw_score=True).T for each in (rows, later))
    distances = [*map(stats.wasserstein_distance, *outputs)]
    found = SWIFTMonitor(model).fit(rows).test(later).output
    assert found.class_name == model.classes_[np.argmax(distances)]
    assert found.swift_score == pytest.approx(max(distances), rel=0.02)


def test_features_that_begin_to_move_together_widen_the_output():
    rows = support.table(5000, 1)
    rows["x"] = np.sort(rows.x)[rows.z.fillna(2).argsort().argsort()]
    result = support.monitor().test(rows)
    assert (result.drifted_features, result.model.is_drifted) == ([], False)
    assert (result.output.is_drifted, result.has_drift) == (True, True)


def noisy(n, seed):
    rng = np.random.default_rng(seed)
    rows = pd.DataFrame(rng.normal(size=(n, 6))).add_prefix("x")
    return rows, rows.x0 + rows.x1 / 2 > rng.logistic(size=n)


MODELS = {
    "lightgbm": lambda: lightgbm.LGBMClassifier(verbose=-1),
    "xgboost, subsampled": lambda: xgboost.XGBClassifier(n_estimators=50, subsample=0.8),
    "forest": lambda: RandomForestClassifier(15, random_state=0),
}


@pytest.mark.parametrize("name", MODELS)
def test_a_reference_of_training_rows_raises_no_false_alarm(name):
    rows, target = noisy(2000, 0)
    model = MODELS[name]().fit(rows, target)

    def logged(rows):
        return rows.assign(p=model.predict_proba(rows)[:, 1])

    with pytest.warns(UserWarning, match="seems to hold the model's training rows"):
        monitor = SWIFTMonitor(model).fit(logged(rows), prediction_col="p")
    for seed in range(1, 6):
        result = monitor.test(logged(noisy(5000, seed)[0]))
        assert not result.has_drift
        assert result.prediction.is_significant  # Which is why it used to alarm.
        assert result.output.threshold_rule == "training rows in the baseline"
    assert monitor.test(logged(noisy(5000, 1)[0].eval("x0 = x0 + 2"))).output.is_drifted
    held_out = SWIFTMonitor(model).fit(logged(noisy(2000, 9)[0]), prediction_col="p")
    assert not [note for note in held_out.notes_ if "training rows" in note]


def test_held_out_rows_of_features_that_go_together_are_not_taken_for_training_rows():
    rng = np.random.default_rng(0)
    first = rng.normal(size=(10_000, 8))
    rows = pd.DataFrame(np.hstack([first, first + 0.4 * rng.normal(size=first.shape)])).add_prefix(
        "x"
    )
    model = support.train(
        rows[:5000], (rows.iloc[:5000, 8:] - first[:5000]).sum(axis=1), rounds=200
    )
    result = SWIFTMonitor(model).fit(rows[5000:]).test(rows[5000:])
    assert result.output.threshold_rule == "min_effect"


@pytest.mark.filterwarnings("ignore:The reference seems")
@pytest.mark.study
def test_tracking_from_the_training_days_into_later_ones_is_no_break():
    rows, target = noisy(9000, 0)
    model = MODELS["forest"]().fit(rows[:6000], target[:6000])
    rows["ts"] = support.START + pd.to_timedelta(np.arange(9000) // 500, unit="D")
    report = SWIFTMonitor(model).fit(rows[:6000], "ts").track(rows, baseline="previous")
    outputs = report.to_pandas(model_rows=True).query("kind == 'output'")[1:]
    assert set(outputs.status) == {"ok"}
    allows = outputs.threshold_rule == "training rows in the baseline"
    assert (allows.iloc[11], allows.iloc[12:].any()) == (True, False)
