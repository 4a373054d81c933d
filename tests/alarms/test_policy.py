"""What counts as drift."""

import lightgbm
import numpy as np
import pandas as pd
import pytest
from scipy import stats

from swift_spark import SwiftError, SWIFTMonitor
from swift_spark.alarms.comparison import Rule
from swift_spark.counts.summary import Summary


def normal_rows(n_rows, n_features, seed):
    values = np.random.default_rng(seed).normal(size=(n_rows, n_features))
    return pd.DataFrame(values).add_prefix("x")


def trained(rows, target, n_trees=40, **settings):
    settings = {"verbose": -1, "num_threads": 1, "num_leaves": 15, **settings}
    return lightgbm.train(settings, lightgbm.Dataset(rows, target), n_trees)


@pytest.fixture(scope="module")
def rows():
    return normal_rows(8_000, 4, seed=0)


@pytest.fixture(scope="module")
def model(rows):
    return trained(rows, rows.sum(axis=1), learning_rate=0.3)


@pytest.fixture(scope="module")
def wide():
    rows = normal_rows(2_000, 200, seed=0)
    target = 20 * rows["x0"] + rows.sum(axis=1)
    model = trained(rows, target, 600, feature_fraction=0.02, max_bin=7)
    monitor = SWIFTMonitor(model).fit(rows)
    assert monitor.features_["is_used"].all()
    return monitor


@pytest.mark.parametrize("correction", ["benjamini-hochberg", "bonferroni"])
@pytest.mark.parametrize("shift", [10, 0.3])
def test_a_lone_drifted_feature_is_found_among_two_hundred(wide, correction, shift):
    window = normal_rows(2_000, 200, seed=1)
    result = wide.set_params(correction=correction).test(window.assign(x0=window["x0"] + shift))
    assert result.drifted_features == ["x0"]


def test_a_tiny_shift_becomes_significant_with_many_rows_but_never_drift(model, rows):
    monitor, rng = SWIFTMonitor(model).fit(rows), np.random.default_rng(0)
    layout = monitor.fit_.layout

    def drawn(n_rows, shift):
        counts = [
            [0, *rng.multinomial(n_rows, np.diff(stats.norm.cdf(cuts, mean), prepend=0, append=1))]
            for cuts, mean in zip(
                (each.decision_points for each in layout.columns), [shift, 0, 0, 0], strict=True
            )
        ]
        return Summary.of_counts(layout, np.concatenate(counts))

    few, many = (monitor.test(drawn(n, 0), drawn(n, 0.01)) for n in (2_000, 200_000_000))
    assert not few["x0"].is_significant
    assert many["x0"].is_significant
    assert not few.has_drift
    assert not many.has_drift


def test_the_threshold_is_min_effect_deviations_of_the_raw_output(model, rows):
    result = SWIFTMonitor(model, min_effect=0.2).fit(rows).test(rows)
    assert result["x0"].threshold == pytest.approx(0.2 * model.predict(rows).std())
    assert result["x0"].threshold_rule == Rule.MIN_EFFECT


def test_min_effect_can_be_given_by_name(model, rows):
    monitor = SWIFTMonitor(model, min_effect={"x0": 0.5, "default": 0.1}).fit(rows)
    result, sd = monitor.test(rows + 0.5), model.predict(rows).std()
    assert [result[x].threshold / sd for x in ("x0", "x1")] == pytest.approx([0.5, 0.1])
    assert sorted(result.drifted_features) == ["x1", "x2", "x3"]
    assert not monitor.test(rows.assign(x0=rows["x0"] + 0.5)).has_drift
    with pytest.raises(SwiftError, match=r"Mend min_effect.*'x9'"):
        monitor.set_params(min_effect={"x9": 0.5}).test(rows)


def test_a_large_score_on_few_rows_is_not_drift(model, rows):
    result = SWIFTMonitor(model).fit(rows).test(normal_rows(40, 4, seed=1))
    assert any(each.swift_score > each.threshold for each in result.feature_results)
    assert not result.has_drift


def test_small_shifts_that_add_up_are_drift_of_the_net_shift(model, rows):
    result = SWIFTMonitor(model).fit(rows).test(rows + 0.06)
    assert result.drifted_features == []
    assert result.model.is_drifted


def test_the_net_shift_is_seldom_significant_without_drift(model):
    rng = np.random.default_rng(0)
    rows = normal_rows(20_000, 4, seed=1) * 0.5 + rng.normal(size=(20_000, 1)) * 0.8
    monitor = SWIFTMonitor(model, n_permutations=1).fit(rows)
    results = [monitor.test(rows.sample(300, replace=True, random_state=rng)) for _ in range(400)]
    assert 0.02 < np.mean([each.model.is_significant for each in results]) < 0.09


def test_a_change_of_correlation_shows_in_the_prediction_column_alone():
    rows = normal_rows(8_000, 2, seed=0)
    model = trained(rows, rows["x0"] * rows["x1"])
    together = rows.transform(np.sort)
    reference, window = (each.assign(logged=model.predict(each)) for each in (rows, together))
    result = SWIFTMonitor(model).fit(reference, prediction_col="logged").test(window)
    assert result.swift_max == 0
    assert result.prediction.is_drifted
    assert result.prediction.threshold == pytest.approx(0.05 * reference["logged"].std(ddof=0))


@pytest.mark.parametrize(
    ("name", "value"), [("alpha", 5), ("n_permutations", 0), ("order", 3), ("false_alarm_rate", 2)]
)
def test_a_senseless_setting_is_refused(model, rows, name, value):
    with pytest.raises(SwiftError, match=name):
        SWIFTMonitor(model, **{name: value}).fit(rows)
    with pytest.raises(SwiftError, match=name):
        SWIFTMonitor(model).fit(rows).set_params(**{name: value}).test(rows)


class TestWithATimeColumn:
    """In the reference, x0 swings from day to day, and the other features do not."""

    @pytest.fixture
    def reference(self, rows):
        day = np.arange(len(rows)) // 400
        time = pd.Timestamp("2024-01-01") + pd.to_timedelta(day, unit="D")
        return rows.assign(x0=rows["x0"] + 0.8 * np.sin(day * 2 * np.pi / 5), time=time)

    @pytest.fixture
    def monitor(self, model, reference):
        return SWIFTMonitor(model).fit(reference, time_col="time")

    @pytest.fixture
    def day(self):
        return normal_rows(400, 4, seed=1).assign(time=pd.Timestamp("2024-03-01"))

    def test_the_same_shift_is_drift_only_for_the_steady_feature(self, monitor, day):
        result = monitor.test(day.assign(x0=day["x0"] + 0.4, x1=day["x1"] + 0.4))
        assert result.drifted_features == ["x1"]
        assert result["x0"].is_significant
        assert result["x0"].threshold_rule == Rule.USUAL

    def test_a_stuck_feed_is_drift_though_it_scores_below_the_usual_level(self, monitor, day):
        stuck = monitor.test(day.assign(x0=day["x0"].mask(day.index % 3 > 0, 0.0)))["x0"]
        assert stuck.swift_score < stuck.threshold
        assert (stuck.is_drifted, stuck.reason) == (True, "integrity")

    def test_a_window_too_long_for_the_reference_says_so(self, monitor, reference):
        assert monitor.test(reference[:4_400])["x0"].threshold_rule == Rule.TOO_FEW_PERIODS

    def test_a_window_without_times_is_held_to_min_effect(self, monitor, day):
        assert monitor.test(day.drop(columns="time"))["x0"].threshold_rule == Rule.MIN_EFFECT
