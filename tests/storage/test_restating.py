"""Stored counts, when the input no longer holds the rows that they came from."""

import pandas as pd
import pytest

from tests import support
from tests.app.lake import DAILY, LIVE, day, of_x, text_of


@pytest.mark.parametrize("days_kept", [3, 1])
def test_a_restated_day_is_judged_though_it_has_fewer_rows(lake, days_kept):
    lake.hold(*map(day, range(3)))
    lake.run(3, **DAILY)
    faulty = day(2).assign(x=lambda rows: rows.x + 2)[1:]
    lake.hold(*map(day, range(3 - days_kept, 2)), faulty)
    report = lake.run(3, **DAILY)
    assert (of_x(report), of_x(report, "n_rows")) == (["ok", "ok", "new drift"], [300, 300, 299])
    assert "1 day (2024-04-03) again, with fewer rows" in text_of(report)


def test_the_days_of_a_week_add_up_and_it_says_what_it_lacks(lake):
    early, late = [*map(day, range(3))], [day(n, shift=2) for n in range(4, 7)]
    lake.hold(*early)
    lake.run(3)
    lake.hold(*late)
    report = lake.run(7)
    expected = support.monitor(timed=True).track(pd.concat(early + late), "ts", "week", ["shop"])
    assert report.table.equals(expected.table)
    assert (of_x(report), of_x(report, "n_rows")) == (["new drift"], [1800])
    for findings in (report, lake.run(7, scan=False)):
        assert "The week of 2024-04-01 has no rows for 2024-04-04." in text_of(findings)
        assert "lost rows of 3 days (2024-04-01, 2024-04-02 and 2024-04-03)" in text_of(findings)


@pytest.mark.parametrize("start", [None, "2024-04-07", "2024-04-01"])
def test_retention_takes_nothing_from_a_stored_week(lake, start):
    rows = pd.concat(map(day, range(7)))
    lake.hold(rows)
    before = lake.run(7).table
    late = day(5, n=3, seed=1)
    lake.hold(rows[rows.ts > LIVE + pd.Timedelta(days=5.5)], late)
    report = lake.run(7, start=start)
    assert report.table.equals(before)
    assert "lost rows of 6 days" in text_of(report)


def test_rows_that_were_deleted_on_purpose_go_with_a_backfill(lake):
    bad = day(1, shift=3, seed=1)
    lake.hold(day(0), day(1), bad)
    assert of_x(lake.run(2, **DAILY)) == ["ok", "new drift"]
    lake.hold(day(0), day(1))
    report = lake.run(2, **DAILY)
    assert (of_x(report), "with --start" in text_of(report)) == (["ok", "new drift"], True)
    report = lake.run(2, start="2024-04-02", **DAILY)
    assert (of_x(report), "lost rows" in text_of(report)) == (["ok", "ok"], False)
