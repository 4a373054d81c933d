"""What a fit learns from the reference's own stretches of time, and what it says of them."""

import numpy as np
import pandas as pd
import pytest

from swift_spark import SWIFTMonitor
from swift_spark.alarms.thresholds import multiple
from tests import support
from tests.alarms.traffic import NEW, column, days, share_of_windows, track, weeks

pytestmark = pytest.mark.filterwarnings("ignore:The reference has")
FAULTS = {"null": lambda x: np.nan, "stuck": lambda x: 0.0, "shifted": lambda x: x + 0.7}


def fitted(rows, **timing):
    return SWIFTMonitor(support.model(), max_fit_rows=5000).fit(rows, "ts", **timing)


def day_of(rows):
    return (rows.ts - support.START).dt.days


CYCLES = {
    "same weekday": lambda t: 1.0 * (t.dt.weekday > 4),
    "same season": lambda t: 1.5 * np.sin(2 * np.pi * t.dt.dayofyear / 365),
    "same hour": lambda t: np.sin(2 * np.pi * t.dt.hour / 24),
}


@pytest.mark.parametrize(
    ("peers", "n_days", "unit"),
    [("same weekday", 84, "day"), ("same season", 366, "day"), ("same hour", 14, "hour")],
)
def test_a_cycle_is_no_drift_and_hides_none(peers, n_days, unit):
    per_day = 600 if unit == "day" else 4800
    rows = support.table(per_day * (n_days + 14), days=n_days + 14)
    rows["x"] += CYCLES[peers](rows.ts)
    monitor, later = (
        fitted(rows[day_of(rows) < n_days], granularity=unit),
        rows[day_of(rows) >= n_days],
    )
    assert monitor.backtest_.peers == peers
    report = monitor.track(later)
    assert share_of_windows(report, NEW) <= 1 / 14
    assert set(column(report, "compared_with")) == {f"reference ({peers})"}

    last = later[later.ts >= later.ts.max().floor({"day": "D", "hour": "60min"}[unit])]
    assert monitor.test(last.assign(x=last.x + 0.6)).drifted_features == ["x"]
    assert monitor.score(last) == pytest.approx(monitor.score(rows[day_of(rows) < n_days], last))


def test_a_window_is_compared_with_exactly_the_rows_of_its_peers():
    rows = support.table(50_000)
    rows["x"] += CYCLES["same weekday"](rows.ts)
    monitor, monday = fitted(rows), days(0)
    peers = rows[rows.ts.dt.weekday == 0]
    assert monitor.test(monday)["x"].swift_score == pytest.approx(monitor.score(peers, monday)["x"])
    assert column(monitor.track(monday), "n_baseline_rows") == [len(peers)]


def test_without_a_gain_the_whole_reference_serves():
    monitor = fitted(support.table(100_000, days=366))
    assert (monitor.backtest_.peers, monitor.notes_) == ("whole reference", ())


@pytest.mark.parametrize("fault", FAULTS)
def test_an_outage_is_named_and_does_not_hide_its_repeat(fault):
    rows = support.table(54_000, days=90)
    clean = fitted(rows).backtest_.smallest_drift.loc["x"]
    rows["x"] = rows.x.mask(day_of(rows) >= 76, FAULTS[fault](rows.x))
    with pytest.warns(UserWarning, match="outage or rare event in x from 2024-03-17 to 2024-03-30"):
        monitor = fitted(rows)
    assert (monitor.backtest_.smallest_drift.loc["x"] < 1.5 * clean).all()
    later = days(0, 0, 0)
    later["x"] = later.x.mask(later.ts.dt.day == 3, FAULTS[fault](later.x))
    assert column(monitor.track(later)) == ["ok", "ok", NEW]


@pytest.mark.parametrize("spans", [[(10, 17), (50, 64)], [(55, 90)]])
def test_lost_feeds_are_outages_though_they_recur_or_last(spans):
    rows = support.table(54_000, days=90)
    is_lost = np.any([day_of(rows).between(a, b - 1) for a, b in spans], axis=0)
    monitor = fitted(rows.assign(x=rows.x.mask(is_lost)))
    assert len(monitor.notes_) == len(spans)
    assert monitor.test(weeks(0).assign(x=np.nan)).drifted_features == ["x"]
    assert not monitor.test(weeks(0).drop(columns="ts")).has_drift


def test_a_trend_is_named_and_does_not_hide_a_jump():
    rows = support.table(54_000, days=90)
    with pytest.warns(UserWarning, match=r"trend in x \(\+"):
        monitor = fitted(rows.assign(x=rows.x + day_of(rows) / 45 - 2))
    report = track(days(0, 0, 0, -0.7), monitor, "day")
    assert column(report) == ["ok", "ok", "ok", NEW]
    assert column(report, "reason")[-1] == "break"


def test_the_smallest_drift_is_the_threshold_of_a_like_window():
    monitor = support.monitor(timed=True)
    smallest = monitor.backtest_.smallest_drift
    for unit, n_days in {"day": 1, "week": 7}.items():
        result = monitor.test(support.table(200 * n_days, 5, days=n_days))
        found = [each.threshold for each in result.feature_results]
        assert smallest[unit].tolist() == pytest.approx(found, rel=0.1)


def test_a_short_reference_says_what_it_cannot_show():
    assert "12 weeks had one in" in (text := repr(support.monitor(timed=True).backtest_))
    assert "cannot show a rate under 8%" in text
    assert repr(support.monitor().backtest_).startswith("No backtest")
    assert "A backtest needs 8" in fitted(support.table(3000, days=5)).notes_[0]


@pytest.mark.parametrize("rate", [0.001, 0.02, 0.1])
def test_an_exponential_tail_is_continued_to_its_own_quantile(rate):
    peaks = 3 + np.random.default_rng(0).exponential(2, 100_000)
    assert multiple(peaks, rate, len(peaks)) == pytest.approx(3 - 2 * np.log(rate), rel=0.02)


def test_no_stored_count_is_of_fewer_than_min_rows():
    rows = support.table(40_000, days=366)
    rows["x"] += CYCLES["same season"](rows.ts) + CYCLES["same weekday"](rows.ts)
    rows["shop"] = pd.cut(np.arange(len(rows)) % 2000, [-1, 0, 19, 2000], labels=[*"abc"])
    fit = fitted(rows, slice_by=["shop"]).fit_
    assert {where.value for where in fit.reference} == {None, "b", "c"}
    for peers in fit.peers.values():
        sizes = peers.statistics["buckets"][:, fit.layout.span(0)].sum(axis=1)
        assert len(sizes) > 1
        assert sizes.min() >= 30
