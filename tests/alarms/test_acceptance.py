"""Accepting a drift."""

import numpy as np
import pytest

from swift_spark import SwiftError, SWIFTMonitor
from tests import support
from tests.alarms.traffic import NEW, ONGOING, after, column, days, track, volume, week_of, weeks

pytestmark = pytest.mark.study


def entry(date, signal="x", **more):
    return [{"signal": signal, "date": date, "reason": "New prices", **more}]


def test_an_accepted_drift_passes_and_a_further_change_alarms_again():
    rows, accept = weeks(0, 1, 1, 1, 1, 2, 2, 1), entry("2024-04-23")
    report = track(rows, accept=accept)
    assert column(report) == [
        *["ok", NEW, "accepted", "accepted", "accepted"],
        *[NEW, ONGOING, "recovered"],
    ]
    assert column(report, "compared_with")[3] == "accepted state"
    assert column(report, "explanation")[3] == "accepted on 2024-04-23: New prices"
    passing = track(rows[week_of(rows) < 5], accept=accept)
    assert passing.alarms().empty
    assert passing.verdict.startswith("No new drift")
    assert "New prices" in repr(passing)
    assert "New prices" in passing.to_html()


@pytest.mark.parametrize(("n_weeks", "used"), [(2, [1, 2]), (6, [3, 4, 5, 6])])
def test_the_baseline_is_the_last_four_windows_of_the_alarm_at_most(n_weeks, used):
    rows = weeks(0, *[1] * (n_weeks + 1))
    report = track(rows, accept=entry(str(after(7 * n_weeks + 8).date())))
    week = week_of(rows)
    expected = support.monitor().score(rows[week.isin(used)], rows[week == n_weeks + 1])["x"]
    assert column(report, "n_baseline_rows")[-1] == 3000 * len(used)
    assert column(report, "swift_score")[-1] == pytest.approx(expected)


def test_a_sudden_return_to_the_reference_is_news_too():
    assert column(track(weeks(0, 1, 1, 1, 0), accept=entry("2024-04-23")))[-1] == NEW


def test_other_signals_stay_in_alarm_unless_all_are_accepted():
    rows = weeks(0, 1, 1, 1)
    rows.loc[week_of(rows) > 0, "z"] += 1
    assert "z" in set(track(rows, accept=entry("2024-04-23")).alarms().feature_name)
    assert "x" not in set(track(rows, accept=entry("2024-04-23")).alarms().feature_name)
    assert track(rows, accept=entry("2024-04-23", "all")).alarms().empty


def test_an_alarm_that_begins_after_the_date_is_not_accepted():
    assert column(track(weeks(0, 0, 0, 1, 1), accept=entry("2024-04-16")))[3:] == [NEW, ONGOING]


def test_one_slice_is_accepted_without_the_others():
    report = track(
        weeks(0, 1, 1, 1), slice_by=["shop"], accept=entry("2024-04-23", slice={"shop": "a"})
    )
    assert [column(report, value=x)[-1] for x in ("a", "b", None)] == ["accepted", ONGOING, ONGOING]


def test_a_shop_that_has_closed_is_retired_and_its_return_is_news():
    rows = weeks(*[0] * 9)
    rows = rows[(rows.shop == "a") | ~week_of(rows).between(3, 7)]
    accept = entry("2024-05-07", "all", slice={"shop": "b"})
    report = track(rows, slice_by=["shop"], accept=accept, as_of=after(63))
    assert volume(report, value="b")[:9] == ["ok"] * 3 + [NEW] + ["accepted"] * 4 + [NEW]
    assert track(rows, slice_by=["shop"], accept=accept, as_of=after(56)).alarms().empty


def test_an_accepted_feature_that_loses_its_feed_alarms():
    rows = weeks(0, 1, 1, 1, 1)
    rows.loc[week_of(rows) == 4, "x"] = np.nan
    assert column(track(rows, accept=entry("2024-04-23")))[-2:] == ["accepted", NEW]


@pytest.mark.parametrize("date", ["2024-04-23", "2024-04-30", "2024-05-07"])
def test_a_change_that_began_midweek_is_accepted_whole(date):
    rows = weeks(*[0] * 9)
    report = track(rows.assign(x=rows.x + (rows.ts >= after(9))), accept=entry(date))
    assert column(report)[-4:] == ["accepted"] * 4


def test_a_shop_that_closed_midweek_is_retired_at_once():
    rows = weeks(*[0] * 7)
    rows, accept = rows[(rows.shop == "a") | (rows.ts < after(24))], entry("2024-04-30", "volume")
    report = track(rows, slice_by=["shop"], accept=accept)
    assert volume(report, value="b")[3:] == ["accepted"] * 4


def test_an_accepted_drift_allows_for_weekends():
    def with_weekends(rows):
        return rows.assign(x=rows.x + (rows.ts.dt.weekday > 4))

    monitor = SWIFTMonitor(support.model()).fit(with_weekends(support.table(50_000)), "ts")
    rows = with_weekends(days(*[0] * 7, *[1.2] * 30, -1.5))
    for date in ("2024-04-12", "2024-04-14", "2024-04-17"):
        assert column(monitor.track(rows, accept=entry(date)))[17:] == ["accepted"] * 20 + [NEW]


def test_an_alarm_of_the_open_window_can_be_accepted_by_name_but_not_by_all():
    rows = weeks(0, 0, 1)
    by_name, by_all = (
        track(rows[rows.ts < after(18)], accept=entry("2024-04-19", x), as_of=after(18))
        for x in ("x", "all")
    )
    assert (column(by_name)[-1], column(by_all)[-1]) == ("accepted", NEW)
    assert by_name.alarms().empty
    assert "accept for all on 2024-04-19 has found no alarm." in repr(by_all)
    assert "found no alarm" not in repr(by_name)


@pytest.mark.parametrize(
    ("accept", "message"),
    [
        (entry("2024-04-23", "citty"), "'citty' is not monitored.*city"),
        (entry("23/04/2024"), "is not a time"),
        (entry("2024-04-23", slice={"town": "a"}), "'town' is not one of"),
        ([{"signal": "x", "date": "2024-04-23"}], "reason"),
        (entry("2024-04-23", why="?"), "why"),
    ],
)
def test_mistakes_name_their_cause(accept, message):
    with pytest.raises(SwiftError, match=message):
        track(weeks((0, 50)), slice_by=["shop"], accept=accept)
