import lightgbm
import numpy as np
import pandas as pd
import polars as pl
import pytest
import xgboost
from catboost import CatBoostRegressor
from sklearn.compose import TransformedTargetRegressor
from sklearn.ensemble import HistGradientBoostingRegressor, RandomForestClassifier

from swift_spark import SWIFTMonitor
from swift_spark.errors import ConfigError, DataError
from tests import support
from tests.performance import outcomes
from tests.performance.outcomes import TASKS, assert_realised, by_metric, oracle

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")

NUMBERS = ["x", "n"]


def expected_of(task, rows):
    known = rows[rows.y.notna()]
    return oracle(task, known.y, outcomes.predict(task, known))


@pytest.mark.parametrize("logged", [False, True])
@pytest.mark.parametrize("task", TASKS)
def test_realised_metrics_are_those_of_scikit_learn(task, logged):
    monitor, rng = outcomes.monitor(task, logged=logged), np.random.default_rng(0)
    for seed, n in enumerate([400, 3000, 140_000]):  # The last is large enough to be sampled.
        rows = outcomes.table(task, n, seed + 1, shift=rng.normal(), changed=rng.random() / 2)
        rows["y"] = rows.y.where(rng.random(n) < 0.7)
        found = by_metric(monitor.test(rows))
        assert_realised(found.realised, expected_of(task, rows))
        assert found.labelled_share.tolist() == [rows.y.notna().mean()] * len(found)
    assert_realised(found.reference, expected_of(task, outcomes.table(task, 28_000, days=56)))


@pytest.mark.parametrize("task", TASKS)
def test_every_engine_and_any_sum_of_summaries_agree_to_the_bit(task, on_spark):
    monitor, rows = outcomes.monitor(task, logged=task == "binary"), outcomes.table(task, 3000, 1)
    rows["y"] = rows.y.where(rows.n > 0)
    summary = monitor.summarize(rows)
    assert monitor.summarize(on_spark(rows).repartition(5)) == summary
    assert monitor.summarize(pl.from_pandas(rows)) == summary
    added = sum(monitor.summarize(rows[first::3]) for first in range(3))
    assert added == summary
    assert_realised(by_metric(monitor.test(added)).realised, expected_of(task, rows))


@pytest.mark.parametrize("task", ["binary", "regression"])
def test_a_fit_on_spark_gives_that_on_pandas(task, on_spark):
    rows, later = outcomes.table(task, 3000, days=20), outcomes.table(task, 500, 1, shift=1)
    found = (
        SWIFTMonitor(outcomes.model(task)).fit(each, "ts", label_col="y").test(later).performance()
        for each in (rows, on_spark(rows).repartition(3))
    )
    pd.testing.assert_frame_equal(*found)


def test_features_in_a_vector_and_a_fit_by_week(on_spark):
    def packed(rows):
        return rows[["ts", "y"]].assign(features=list(rows[NUMBERS].to_numpy(float)))

    training, reference, rows = (outcomes.table("regression", 2000, seed) for seed in range(3))
    model = support.train(training[NUMBERS], training.y)
    monitor = SWIFTMonitor(model, features_col="features")
    monitor.fit(on_spark(packed(reference)), "ts", "week", label_col="y")
    found = by_metric(monitor.test(on_spark(packed(rows)))).realised
    assert_realised(found, oracle("regression", rows.y, model.predict(rows[NUMBERS])))


def test_each_window_and_slice_has_its_own_metrics():
    rows = pd.concat([outcomes.day("binary", i, changed=i / 4) for i in range(3)])
    found = outcomes.monitor("binary").track(rows, slice_by=["shop"]).performance()
    by_cell = found.dropna(subset="slice_key").groupby(["window_start", "slice_value"])
    for (_, own), (_, cell) in zip(rows.groupby([rows.ts.dt.date, "shop"]), by_cell, strict=True):
        assert_realised(cell.set_index("metric").realised, expected_of("binary", own))
        assert cell.mean_observed.tolist() == pytest.approx([own.y.mean()] * 5)
        assert cell.mean_predicted.tolist() == pytest.approx([own.p.mean()] * 5)


@pytest.mark.parametrize("is_of_negative_class", [False, True])
def test_the_logged_prediction_is_judged_at_the_decision_threshold(is_of_negative_class):
    def served(rows):
        chances = (rows.p**2 * 64).round() / 64  # With ties on the threshold, and with zeros.
        return rows.assign(p=1 - chances if is_of_negative_class else chances), chances

    monitor = SWIFTMonitor(outcomes.model("binary"), decision_threshold=0.25)
    monitor.fit(served(outcomes.table("binary", 3000))[0], prediction_col="p", label_col="y")
    rows, chances = served(outcomes.table("binary", 2000, 1))
    rows.loc[:99, "p"] = None
    found = by_metric(monitor.test(rows))
    assert_realised(found.realised, oracle("binary", rows.y[100:], chances[100:], 0.25))
    assert found.labelled_share.iloc[0] == 0.95


def test_a_logged_decision_gives_way_to_the_models_own_output():
    rows = outcomes.table("binary", 2000)
    rows["p"] = (rows.p > 0.5).astype(int)
    with pytest.warns(UserWarning, match="own output, since 'p' holds no probabilities"):
        monitor = SWIFTMonitor(outcomes.model("binary")).fit(
            rows, prediction_col="p", label_col="y"
        )
    assert_realised(by_metric(monitor.test(rows)).realised, expected_of("binary", rows))


@pytest.mark.parametrize(
    ("task", "model", "names"),
    [
        ("binary", RandomForestClassifier(7, max_depth=7, random_state=0), ["good", "late"]),
        ("binary", lightgbm.LGBMClassifier(n_estimators=9, verbose=-1), [False, True]),
        ("binary", lightgbm.LGBMClassifier(n_estimators=9, verbose=-1), [-1, 1]),
        ("multiclass", RandomForestClassifier(7, max_depth=4, random_state=0), ["a", "b", "c"]),
        ("multiclass", lightgbm.LGBMClassifier(n_estimators=5, verbose=-1), [10, 20, 30]),
        ("regression", HistGradientBoostingRegressor(loss="poisson", max_iter=9), None),
        ("regression", CatBoostRegressor(iterations=9, verbose=0, allow_writing_files=False), None),
    ],
)
def test_other_libraries_links_and_spellings_of_classes(task, model, names):
    def table(seed):
        rows = outcomes.table(task, 2000, seed)
        return rows, np.array(names)[rows.y.astype(int)] if names else rows.y.abs()

    (training, labels), (reference, known), (rows, later) = map(table, range(3))
    model.fit(training[NUMBERS], labels)
    monitor = SWIFTMonitor(model).fit(reference.assign(y=known), label_col="y")
    found = by_metric(monitor.test(rows.assign(y=later))).realised
    if task == "regression":
        return assert_realised(found, oracle(task, later, model.predict(rows[NUMBERS])))
    chances = model.predict_proba(rows[NUMBERS])
    return assert_realised(
        found, oracle(task, rows.y, chances[:, 1] if task == "binary" else chances)
    )


def test_a_model_that_numbers_its_classes_finds_their_names():
    rows = outcomes.table("multiclass", 2000)
    model = xgboost.XGBClassifier(n_estimators=3).fit(rows[NUMBERS][:1000], rows.y[:1000])
    named = rows.assign(y=rows.y.map({0: "high", 1: "low", 2: "mid"}))[1000:]
    with pytest.warns(UserWarning, match=r"taken as \['high', 'low', 'mid'\]"):
        monitor = SWIFTMonitor(model).fit(named, label_col="y")
    accuracy = (model.predict(named[NUMBERS]) == rows.y[1000:]).mean()
    assert by_metric(monitor.test(named)).realised["accuracy"] == pytest.approx(accuracy)

    rows = outcomes.table("binary", 2000)
    named = rows.assign(y=rows.y.map({0: "paid", 1: "default"}))
    with pytest.warns(UserWarning, match="positive class is 'default'"):
        monitor = SWIFTMonitor(outcomes.model("binary")).fit(named, label_col="y")
    assert_realised(by_metric(monitor.test(named)).realised, expected_of("binary", rows))


def test_a_model_that_scores_the_class_0_is_turned_round():
    """Spark's StringIndexer trains it so, if 1 is the more frequent label."""
    rows = outcomes.table("binary", 2000)
    rows["y"] = 1 - rows.y
    for logged in (None, "p"):
        with pytest.warns(UserWarning, match="taken to score the class 0"):
            monitor = SWIFTMonitor(outcomes.model("binary")).fit(
                rows, prediction_col=logged, label_col="y"
            )
        assert_realised(
            by_metric(monitor.test(rows)).realised, oracle("binary", rows.y, 1 - rows.p)
        )
    with pytest.raises(ConfigError, match=r"decision_threshold of 0\.5\. Fit again"):
        monitor.set_params(decision_threshold=0.2).test(rows)


def test_a_transformed_target_needs_its_logged_prediction():
    rows = outcomes.table("regression", 2000)
    trees = HistGradientBoostingRegressor(max_iter=9)
    model = TransformedTargetRegressor(trees, func=np.arcsinh, inverse_func=np.sinh)
    rows["p"] = model.fit(rows[NUMBERS][:500], rows.y[:500]).predict(rows[NUMBERS])
    with pytest.raises(ConfigError, match="Give prediction_col, with the predicted value"):
        SWIFTMonitor(model).fit(rows, label_col="y")
    monitor = SWIFTMonitor(model).fit(rows, prediction_col="p", label_col="y")
    assert_realised(by_metric(monitor.test(rows)).realised, oracle("regression", rows.y, rows.p))


def test_calibration_sets_mean_predictions_beside_what_came_true():
    rows = outcomes.table("binary", 5000, 1, changed=0.5)
    found = outcomes.monitor("binary").test(rows).calibration()
    tenths = rows.groupby(pd.qcut(rows.p, 10), observed=True)
    assert found.n_rows.sum() == 5000
    assert found.mean_predicted.tolist() == pytest.approx(tenths.p.mean().tolist(), abs=0.005)
    assert found.mean_observed.tolist() == pytest.approx(tenths.y.mean().tolist(), abs=0.015)


@pytest.mark.parametrize(
    ("task", "label", "message"),
    [
        ("binary", 2, r"holds '2.0', which is none of the model's classes \[0, 1\]"),
        ("multiclass", 0.5, "none of the model's classes"),
        ("regression", np.inf, "holds inf"),
    ],
)
def test_a_label_that_the_model_cannot_have_is_refused(task, label, message, on_spark):
    rows = outcomes.table(task, 100)
    rows.loc[7, "y"] = label
    for table in (rows, on_spark(rows)):
        with pytest.raises(DataError, match=message):
            outcomes.monitor(task).test(table)


def test_a_reference_without_usable_labels_is_refused():
    rows, monitor = outcomes.table("binary", 500), SWIFTMonitor(outcomes.model("binary"))
    for labels, message in (
        (rows.n, r"two classes, but the label column 'y' holds \[0, 1, 2, 3, 4\]"),
        (None, "holds no label"),
        (rows.y[:20], "Only 20 of the 500 rows"),
    ):
        with pytest.raises(DataError, match=message):
            monitor.fit(rows.assign(y=labels), label_col="y")
    with pytest.raises(ConfigError, match="label_col 'x' is one of the model's features"):
        monitor.fit(rows, label_col="x")
    with pytest.raises(ConfigError, match="Fit the monitor with label_col"):
        support.monitor().test(rows).performance()
