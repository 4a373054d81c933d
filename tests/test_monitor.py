import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.pipeline import make_pipeline

from swift_spark import SwiftError, SWIFTMonitor
from tests import support


def test_a_shift_that_moves_the_model_is_flagged_and_no_other():
    result = support.monitor().test(support.table(5000, 1, shift=0.3).assign(idle=1e6))
    assert result.drifted_features == ["x"]
    assert result["x"].shift == pytest.approx(result["x"].swift_score, rel=0.01)
    assert (result["idle"].swift_score, result["idle"].p_value) == (0, 1)
    assert result["idle"].out_of_range_share == 1
    assert not support.monitor().test(support.table(5000, 1)).has_drift


def test_aggregates_and_shifts_follow_their_definitions():
    monitor, window = support.monitor(), support.table(3000, 1, shift=-0.5)
    result = monitor.test(window)
    scores = list(monitor.score(window).values())
    after, before = (
        monitor.transform(x)[support.FEATURES] for x in (window, support.table(16_800))
    )
    shifts = after.mean() - before.mean()
    assert [each.shift for each in result.feature_results] == pytest.approx(shifts.tolist())
    assert result.net_shift == pytest.approx(shifts.sum())
    assert (result.swift_max, result.swift_mean) == pytest.approx((max(scores), np.mean(scores)))
    weighted = np.average(scores, weights=monitor.features_.mean_abs_shap)
    assert result.swift_weighted == pytest.approx(weighted)


def test_two_tables_are_compared_from_the_first_to_the_second():
    low, high = support.table(2000, 1, shift=1), support.table(900, 2, shift=2)
    monitor = support.monitor()
    assert monitor.test(low, X_compare=high)["x"].shift > 0 > monitor.test(high, low)["x"].shift
    assert not monitor.test(low, support.table(2000, 3, shift=1)).has_drift


def test_summaries_add_and_stand_in_for_frames():
    monitor, rows = support.monitor(timed=True), support.table(3000, 1, days=7)
    parts = [monitor.summarize(rows[i::3]) for i in range(3)]
    assert sum(parts) == parts[0] + parts[1] + parts[2] == monitor.summarize(rows)
    assert monitor.test(sum(parts)).table.equals(monitor.test(rows).table)
    assert (sum(parts).n_rows, len(sum(parts).periods)) == (3000, 7)
    assert sum(parts).bucket_counts("z")[0] == rows.z.isna().sum()

    q = [0, 0.013, 0.5, 0.9, 1]
    expected = np.quantile(monitor.transform(rows).x, q, method="inverted_cdf")
    np.testing.assert_array_equal(sum(parts).quantiles("x", q), expected)


def test_summaries_of_different_fits_never_mix():
    rows = support.table(500, 5)
    ours, other = support.monitor(), SWIFTMonitor(support.model()).fit(rows)
    with pytest.raises(SwiftError, match="another fit"):
        ours.summarize(rows) + other.summarize(rows)
    with pytest.raises(SwiftError, match="another fit"):
        ours.test(other.summarize(rows))


def test_transform_keeps_the_index_and_other_columns_and_leaves_its_input_alone():
    monitor, rows = support.monitor(), support.table(50).set_index(np.arange(50) // 2)
    untouched = rows.copy()
    found = monitor.transform(rows)
    pd.testing.assert_frame_equal(found[["ts", "shop"]], rows[["ts", "shop"]])
    for name, buckets in monitor.bucket_sets_.items():
        expected = [buckets.get_mean_shap(buckets.assign_bucket(value)) for value in rows[name]]
        assert found[name].tolist() == expected
    found.iloc[0, 1] = "changed"
    pd.testing.assert_frame_equal(rows, untouched)
    assert monitor.transform(rows[:0]).shape == (0, rows.shape[1])


def test_it_is_a_scikit_learn_estimator():
    import lightgbm

    rows = support.model_inputs(support.table(500))
    model = lightgbm.LGBMRegressor(n_estimators=3, verbose=-1).fit(rows, rows.x)
    original = SWIFTMonitor(model, alpha=0.01).fit(rows)
    copy = clone(original).set_params(order=2)
    assert (copy.get_params()["alpha"], copy.order, hasattr(copy, "bucket_sets_")) == (
        0.01,
        2,
        False,
    )
    piped = make_pipeline(copy).fit_transform(rows, rows.x)
    pd.testing.assert_frame_equal(piped, original.transform(rows))
    assert pickle.loads(pickle.dumps(original)).score(rows[:99]) == original.score(rows[:99])


@pytest.mark.parametrize(
    ("use", "message"),
    [
        (lambda m, rows: SWIFTMonitor(m.model).test(rows), "not fitted"),
        (lambda m, rows: m.test(rows[:0]), "no rows"),
        (lambda m, rows: m.score(rows, rows[:0]), "no rows"),
        (lambda m, rows: m.fit(rows[:0]), "no rows"),
        (lambda m, rows: m.test(rows.to_numpy()), "pandas or Spark DataFrame"),
        (lambda m, rows: m.fit(rows, time_col=rows.x), "time_col must be a column name"),
        (lambda m, rows: m.fit(rows, rows.ts), "time_col must be a column name"),
        (lambda m, rows: m.fit(rows, ["ts"]), "time_col must be a column name"),
        (lambda m, rows: m.fit(rows, "ts", time_col="shop"), "given twice"),
        (lambda m, rows: m.fit(rows, prediction_col=rows.x), "prediction_col must be a column"),
        (lambda m, rows: m.fit(rows, slice_by=[rows.shop]), "slice_by"),
        (lambda m, rows: m.set_output(transform="numpy"), "'pandas' or 'polars'"),
        (lambda m, rows: m.fit(rows, "tz"), "lacks the column 'tz'"),
        (lambda m, rows: m.fit(rows, "ts", "fortnight"), "granularity must be"),
        (lambda m, rows: m.fit(rows, "ts", time_zone="Europe/Olso"), "Europe/Oslo"),
        (lambda m, rows: m.fit(rows, "ts", time_format="dd-MM-yyyy"), "strptime"),
        (lambda m, rows: m.fit(rows, slice_by=["shops"]), "did you mean 'shop'"),
        (lambda m, rows: m.fit(rows, prediction_col="x"), "one of the model's features"),
        (lambda m, rows: m.fit(rows.assign(p=1), prediction_col="p"), "constant"),
        (lambda m, rows: m.fit(rows.assign(city="0", idle="1")), "none of the model's labels"),
        (lambda m, rows: m.test(rows)["X"], "did you mean 'x'"),
    ],
)
def test_mistakes_name_their_cause(use, message):
    with pytest.raises(SwiftError, match=message):
        use(support.monitor(), support.table(100))


def test_a_few_rows_are_not_called_ok():
    assert support.monitor().test(support.table(5, 1)).status == "too few rows"


@pytest.mark.parametrize(
    ("statement", "unwanted"),
    [
        ("import swift_spark", "numpy pandas pyspark sklearn"),
        ("from swift_spark import SWIFTMonitor", "lightgbm xgboost numba shap matplotlib pyspark"),
        ("import swift_spark.app.commands", "pandas pyspark"),
        ("import swift_spark.scan.binding", "sklearn polars pyspark"),
    ],
)
def test_imports_load_only_what_they_need(statement, unwanted):
    code = f"{statement}; import sys; print(*sys.modules)"
    loaded = subprocess.run(
        [sys.executable, "-c", code], capture_output=True, text=True, check=True
    )
    assert "swift_spark" in loaded.stdout
    assert not set(unwanted.split()) & set(loaded.stdout.split())


def test_a_few_baseline_rows_are_not_called_ok_either():
    result = support.monitor().test(support.table(3, 1), support.table(5000, 2))
    assert result.status == "too few rows"


@pytest.mark.parametrize("fault", [lambda p: 100 * p, lambda p: p.mask(p.index % 50 == 0, -999)])
def test_predictions_far_outside_the_reference_drift(fault):
    rows = support.table(4000).assign(p=lambda each: (each.x > 0) * 1.0)
    monitor = SWIFTMonitor(support.model()).fit(rows, prediction_col="p")
    assert monitor.test(rows.assign(p=fault(rows.p))).prediction.is_drifted
