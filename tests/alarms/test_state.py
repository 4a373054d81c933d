import numpy as np
import pandas as pd
import pytest

from swift_spark import SwiftError, SWIFTMonitor
from tests import support

LIVE = pd.Timestamp("2024-04-01")


def weeks(*plans):
    """One week per plan: a shift of x, or a pair of the shift and a number of rows."""
    plans = [plan if isinstance(plan, tuple) else (plan, 3000) for plan in plans]
    return pd.concat(
        support.table(n, i + 1, start=LIVE + pd.Timedelta(weeks=i), days=7, shift=shift)
        for i, (shift, n) in enumerate(plans)
    )


def track(rows, monitor=None, **settings):
    return (monitor or support.monitor(timed=True)).track(rows, granularity="week", **settings)


def column(report, name="status", feature="x", value=None):
    rows = report.to_pandas(model_rows=True)
    in_slice = rows.slice_key.isna() if value is None else rows.slice_value == value
    return rows[in_slice & (rows.feature_name == feature)][name].tolist()


def test_an_alarm_is_followed_across_gaps_to_its_recovery():
    report = track(weeks(0, 1, (0, 0), (0, 5), 1, 0, 0))
    assert column(report) == [
        *["ok", "new drift", "no data", "too few rows"],
        *["ongoing drift", "recovered", "ok"],
    ]
    assert column(report, feature="net_shift") == column(report)
    assert pd.isna(column(report, "is_drifted")).tolist() == [False] * 2 + [True] * 2 + [False] * 3
    assert set(column(report, feature="z")) == {"ok", "no data", "too few rows"}


def test_only_the_reference_can_end_an_alarm():
    report = track(weeks(0, 1, 1, 0, 0), baseline="previous")
    assert column(report) == ["ok", "new drift", "ongoing drift", "recovered", "ok"]
    assert column(report, "is_drifted") == [False, True, False, True, False]
    assert column(report, "compared_with") == ["reference"] + 4 * ["previous"]


def test_the_last_windows_are_pooled_and_gaps_are_skipped():
    rows, monitor = weeks(0, 0.1, (0, 0), 0.2, 0.3), support.monitor(timed=True)
    report = track(rows, baseline=2)
    assert column(report, "compared_with")[3:] == ["last 2", "last 2"]
    week = (rows.ts - LIVE).dt.days // 7
    expected = monitor.test(rows[week.isin([1, 3])], rows[week == 4])["x"]
    found = [column(report, name)[-1] for name in ("swift_score", "p_value", "threshold")]
    assert found == [expected.swift_score, expected.p_value, expected.threshold]


def test_a_window_gets_the_verdict_of_test_whatever_else_is_in_the_run():
    rows = weeks(0, 0.05, 0)
    alone = support.monitor(timed=True).test(rows[(rows.ts - LIVE).dt.days // 7 == 1])
    assert track(rows).result("2024-04-10").feature_results == alone.feature_results
    assert column(track(rows), "p_value")[1] == alone["x"].p_value


def test_a_stopped_feed_shows_up_to_the_as_of_time():
    report = track(weeks(0), as_of="2024-04-24")
    assert column(report) == ["ok", "no data", "no data", "no data"]
    assert column(report, "is_open") == [False, False, False, True]
    assert report.alarms().status.tolist() == ["no data"]
    assert track(weeks(0), as_of="2024-04-10").alarms().empty
    assert column(track(weeks(0)[:0], as_of="2024-04-08")) == ["no data"]
    with pytest.raises(SwiftError, match="no rows"):
        track(weeks(0)[:0])


def test_slices_are_compared_with_their_own_reference_or_say_otherwise():
    reference = support.table(16_800)
    reference["x"] += 2 * (reference.shop == "b")
    monitor = SWIFTMonitor(support.model()).fit(reference, "ts", slice_by=["shop"])
    rows = weeks(0, 0, 0)
    rows["x"] += 2 * (rows.shop == "b")
    second = (rows.ts - LIVE).dt.days // 7 == 1
    rows.loc[second & (rows.shop == "b"), "shop"] = "c"

    report = track(rows, monitor, slice_by=["shop"])
    assert column(report, value="a") == ["ok"] * 3
    assert column(report, value="b") == ["ok", "no data", "ok"]
    assert column(report, value="c") == ["new drift", "no data"]
    assert column(report, "compared_with", value="b")[0] == "reference"
    assert column(report, "compared_with", value="c")[0] == "whole reference"
    assert report.alarms()[["slice_value", "status"]].to_numpy().tolist() == [["c", "no data"]]
    other = track(rows, monitor, slice_by=["n > 2"])
    assert set(column(other, "compared_with", value="true")) == {"whole reference"}


def test_many_small_shifts_add_up_to_a_model_level_alarm():
    rng = np.random.default_rng(0)
    rows = pd.DataFrame(rng.normal(size=(40_000, 16))).add_prefix("f")
    monitor = SWIFTMonitor(support.train(rows, rows.sum(axis=1), rounds=100)).fit(rows)
    result = monitor.test(rows + 0.08)
    assert (result.drifted_features, result.model.is_drifted, result.has_drift) == ([], True, True)


def test_shares_of_null_unseen_and_out_of_range_values():
    rows = weeks((0, 1000)).reset_index(drop=True)
    rows.loc[:99, "city"], rows.loc[100:149, "city"], rows.loc[:249, "n"] = "Rome", None, 50
    report = track(rows)
    assert column(report, "unseen_share", "city") == [0.1]
    assert column(report, "null_share", "city") == [0.05]
    assert column(report, "out_of_range_share", "n") == [0.25]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"granularity": "hour"}, "fitted by day"),
        ({"baseline": "yesterday"}, "baseline must be"),
        ({"baseline": 0}, "baseline must be"),
        ({"start": "2024-05-01", "end": "2024-04-01"}, "must lie before"),
        ({"as_of": "01/05/2024"}, "is not a time"),
        ({"slice_by": ["x >"]}, "neither a column nor"),
    ],
)
def test_mistakes_name_their_cause(settings, message):
    with pytest.raises(SwiftError, match=message):
        support.monitor(timed=True).track(weeks((0, 10)), **settings)


def test_a_slice_that_dies_early_in_a_window_alarms_once_it_is_empty():
    rows = weeks(0, 0, 0, 0)
    rows = rows[(rows.shop == "a") | (rows.ts < LIVE + pd.Timedelta(days=7, hours=1))]
    alarms = [
        track(rows, slice_by=["shop"], as_of=LIVE + pd.Timedelta(weeks=n)).alarms()
        for n in (2, 3, 4)
    ]
    assert [each.slice_value.tolist() for each in alarms] == [[], ["b"], []]


@pytest.mark.parametrize(("weekday_rows", "weekend_rows"), [(2000, 2), (2000, 40), (40, 40)])
def test_quiet_reference_periods_do_not_hide_drift_in_busy_ones(weekday_rows, weekend_rows):
    reference = pd.concat(
        support.table(
            weekend_rows if day % 7 > 4 else weekday_rows,
            day,
            start=LIVE + pd.Timedelta(days=day),
            days=1,
        )
        for day in range(56)
    )
    monitor = SWIFTMonitor(support.model()).fit(reference, "ts")
    assert monitor.test(support.table(2000, 99, days=1, shift=0.25)).drifted_features == ["x"]


def test_any_plain_pandas_type_can_slice():
    rows = weeks((0, 300))
    rows = rows.assign(band=pd.cut(rows.n, [-1, 2, 9]), month=rows.ts.dt.to_period("M"))
    found = track(rows, slice_by=["band", "month"]).to_pandas().slice_value.dropna()
    assert set(found) == {"(-1, 2]", "(2, 9]", "2024-04"}
