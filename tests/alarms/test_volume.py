"""The number of rows, and the window that is still open."""

import numpy as np
import pandas as pd
import pytest

from swift_spark import SwiftError, SWIFTMonitor
from tests import support
from tests.alarms.traffic import (
    NEW,
    ONGOING,
    after,
    column,
    days,
    share_of_windows,
    track,
    volume,
    week_of,
    weeks,
)


def daily(sizes, **settings):
    return track(days(*((0, int(n)) for n in sizes)), granularity="day", **settings)


@pytest.mark.parametrize("n_rows", [40, 5_000, 20_000])
def test_ten_thousand_rows_a_day_that_fall_or_double_are_an_alarm(n_rows):
    report = daily([10_000] * 14 + [n_rows] * 3 + [10_000], as_of=after(18))
    assert volume(report)[:18] == ["ok"] * 14 + [NEW, ONGOING, ONGOING, "recovered"]
    assert volume(report, "explanation")[14] == (
        f"{n_rows:,} rows came, where about 10,000 were expected"
    )
    assert volume(report, "shift")[14] == pytest.approx(np.log(n_rows / 10_000), abs=0.02)


def test_rows_that_lose_their_time_are_an_alarm():
    rows = weeks(0, 0, 0, 0)
    rows.loc[(week_of(rows) == 3) & (rows.index % 10 > 0), "ts"] = pd.NaT
    report = track(rows, as_of=after(28))
    assert report.alarms().kind.tolist() == ["volume"]
    assert report.verdict == "Drift in the week of 2024-04-22: volume."


def test_a_reference_that_is_a_sample_says_nothing_of_volume():
    assert set(volume(track(weeks(*[(0, 20_000)] * 4)))) == {"ok"}
    result = support.monitor(timed=True).test(weeks((0, 40)))
    assert (result.volume, result.has_drift) == (None, False)
    with pytest.raises(SwiftError, match="Only tracked windows have a volume"):
        result["row_count"]


def test_weekends_and_steady_growth_are_expected_but_a_weekend_on_a_tuesday_is_not():
    day = np.arange(86)
    sizes = 400 * 1.02**day * np.where(day % 7 > 4, 0.3, 1)
    sizes[-1] *= 0.3
    found = volume(daily(np.random.default_rng(0).poisson(sizes), as_of=after(86)))
    assert found[:86] == ["ok"] * 85 + [NEW]


def pages(statuses):
    return [i for i, status in enumerate(statuses) if status == NEW]


def test_a_shop_that_is_shut_on_sundays_is_missed_on_other_days_alone():
    def when_open(rows):
        return rows[(rows.shop == "a") | ((rows.ts.dt.weekday < 6) & (rows.ts < after(31)))]

    monitor = SWIFTMonitor(support.model())
    monitor.fit(when_open(support.table(16_800)), "ts", slice_by=["shop"])
    report = track(when_open(days(*[0] * 32)), monitor, "day", slice_by=["shop"])
    assert pages(volume(report, value="b")) == [31]


def test_a_new_weekly_rhythm_pages_twice_and_is_then_learned():
    sizes = [60 if day % 7 == 6 and day > 21 else 600 for day in range(56)]
    assert pages(volume(daily(sizes))) == [27, 34]


@pytest.mark.parametrize("day", [0, 1, 4])
@pytest.mark.parametrize("n_rows", [200, 1800])
def test_an_odd_day_in_the_first_week_is_not_taken_for_the_rule(day, n_rows):
    sizes = [n_rows if i == day else 600 for i in range(28)]
    assert pages(volume(daily([*sizes, 250]))) == [28]


def test_an_outage_does_not_hide_its_repeat_a_week_later():
    assert pages(volume(daily([600] * 20 + [0] + [600] * 6 + [0, 600]))) == [20, 27]


@pytest.mark.parametrize("n_left", [0, 10])
def test_a_slice_that_dies_stays_in_alarm(n_left):
    rows = weeks(*[0] * 12)
    rows["shop"] = np.where(rows.index % 3, "a", "b")
    kept = rows.groupby([week_of(rows), "shop"]).cumcount() < n_left
    report = track(
        rows[(rows.shop == "a") | (week_of(rows) < 4) | kept], slice_by=["shop"], as_of=after(84)
    )
    assert volume(report, value="b")[:12] == ["ok"] * 4 + [NEW] + [ONGOING] * 7
    assert ("b", "volume") in set(
        zip(report.alarms().slice_value, report.alarms().kind, strict=True)
    )
    assert report.verdict.startswith(("Drift", "Missing data"))


def test_noisy_volume_keeps_to_the_budget():
    sizes = 300 * np.exp(np.random.default_rng(0).normal(0, 0.25, 300))
    assert volume(daily(sizes)).count(NEW) <= 3


def test_a_slice_of_the_reference_that_never_comes_is_an_alarm():
    rows = weeks(0, 0, 0, 0)
    report = track(rows[(rows.shop == "a") | (week_of(rows) == 3)], slice_by=["shop"])
    assert volume(report, value="b") == [NEW, ONGOING, ONGOING, "recovered"]


def test_a_slice_that_ended_within_the_reference_is_not_missed():
    reference = support.table(16_800)
    reference = reference[(reference.shop == "a") | (reference.ts < "2024-03-01")]
    monitor = SWIFTMonitor(support.model()).fit(reference, "ts", slice_by=["shop"])
    assert track(weeks(0, 0).assign(shop="a"), monitor, slice_by=["shop"]).alarms().empty


def test_a_steady_collapse_is_no_trend_but_a_slow_decline_is():
    collapse = volume(daily([3000] * 21 + [3000 * 0.9**day for day in range(30)]))
    assert 21 < collapse.index(NEW) < 46
    assert collapse[-1] == ONGOING
    assert pages(volume(daily([1000 * 0.992**day for day in range(200)]))) == []


def test_a_launch_after_a_few_trial_rows_is_no_alarm():
    assert pages(volume(daily([2, *[0] * 11, *[600] * 21, 100]))) == [33]


def test_a_weekday_that_was_dead_twice_returns_without_a_page():
    assert pages(volume(daily([0 if day in (22, 29) else 600 for day in range(60)]))) == [22, 29]


def test_an_open_alarm_still_calls_for_action_on_a_quiet_day():
    def on_weekdays(rows):
        return rows[rows.ts.dt.weekday < 5]

    monitor = SWIFTMonitor(support.model()).fit(on_weekdays(support.table(16_800)), "ts")
    sound, faulty = (
        monitor.track(on_weekdays(days(*[0] * 10, shift, shift)), as_of=after(14))
        for shift in (0, 2)
    )
    assert sound.alarms().empty
    assert faulty.verdict.endswith(
        "nothing was judged. Still in alarm: x, net shift and model output."
    )
    assert faulty.alarms().feature_name.tolist() == ["x", "net_shift", "output"]


class TestAnOpenWindow:
    def test_a_lost_feed_shows_in_the_verdict(self):
        rows = weeks(0, 0, 0)
        rows.loc[week_of(rows) == 2, "x"] = np.nan
        report = track(rows[rows.ts < after(17.5)], as_of=after(17.5))
        assert report.verdict.startswith("Drift in the week of 2024-04-15, which is still open: x")
        assert report.alarms().is_open.all()
        assert column(report, "reason")[-1] == "integrity"

    def test_a_silence_of_29_days_shows_in_the_verdict(self):
        report = track(days(*[0] * 92), granularity="month", as_of="2024-07-31")
        assert report.verdict == "Missing data in 2024-07, which is still open: volume."
        assert report.alarms().kind.tolist() == ["volume"]

    def test_a_load_that_is_a_day_behind_is_no_alarm(self):
        rows = weeks(0, 0, 0)
        assert track(rows[rows.ts < after(17)], as_of=after(18.5)).alarms().empty

    def test_only_its_completed_periods_are_judged(self):
        rows = weeks(0, 0, 0)
        rows.loc[rows.ts >= after(16), "x"] += 5
        report = track(rows[rows.ts < after(16.9)], as_of=after(16.9))
        assert report.alarms().empty
        assert column(report, "note", "net_shift")[-1] == "2 completed days to judge"

    def test_its_weekdays_meet_the_same_weekdays_of_the_reference(self):
        def with_weekends(rows):
            return rows.assign(x=rows.x + 2 * (rows.ts.dt.weekday > 4))

        monitor = SWIFTMonitor(support.model()).fit(with_weekends(support.table(33_600)), "ts")
        rows = with_weekends(weeks(0, 0, 0))
        for now in map(after, range(15, 21)):
            report = track(rows[rows.ts < now], monitor, as_of=now)
            assert share_of_windows(report, NEW) == 0
        assert column(track(rows, monitor, as_of=after(17)), "compared_with")[-1] == (
            "reference (same weekday)"
        )
