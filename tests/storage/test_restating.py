"""Stored counts, when the input no longer holds the rows that they came from."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from swift_spark.counts.cells import WHOLE
from swift_spark.storage.restating import Stretch, restate
from tests import support
from tests.app.lake import DAILY, LIVE, day, of_x, text_of

pytestmark = pytest.mark.classic


@pytest.mark.parametrize("days_kept", [3, 1])
def test_a_restated_day_is_judged_though_it_has_fewer_rows(lake, days_kept):
    lake.hold(*map(day, range(3)))
    lake.run(3, **DAILY)
    faulty = day(2).assign(x=lambda rows: rows.x + 2)[1:]
    lake.hold(*map(day, range(3 - days_kept, 2)), faulty)
    report = lake.run(3, **DAILY)
    assert (of_x(report), of_x(report, "n_rows")) == (["ok", "ok", "new drift"], [300, 300, 299])
    assert "1 day (2024-04-03) again, with fewer rows" in text_of(report)


def test_the_first_day_that_is_read_again_is_no_edge_of_retention_while_older_rows_are_there(lake):
    lake.hold(*map(day, range(5)))
    lake.run(5, **DAILY)
    lake.hold(day(2), day(3, n=140, shift=3), day(4))
    assert of_x(lake.run(5, **DAILY))[3] == "new drift"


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


def test_start_on_the_day_itself_takes_even_the_oldest_rows(lake):
    lake.hold(*map(day, range(7)))
    lake.run(7)
    lake.hold(day(2)[:100], *map(day, range(3, 7)))
    assert of_x(lake.run(7, start="2024-04-03"), "n_rows") == [1900]


def stretches(*days):
    summarize = support.monitor(timed=True).summarize
    starts = (int(rows.ts.min().floor("D").timestamp()) for rows in days)
    return [
        Stretch(at, at + 86_400, {WHOLE: summarize(x)}) for at, x in zip(starts, days, strict=True)
    ]


def as_one_week(days, *, may_end_early):
    """A migrated week, of which format 1 did not say which days have rows."""
    start = int(LIVE.timestamp())
    whole = support.monitor(timed=True).summarize(pd.concat(days))
    cells = {WHOLE: replace(whole, periods=start + 86_400 * np.arange(7))}
    return Stretch(start, start + 7 * 86_400, cells, may_end_early)


def test_new_days_join_a_migrated_week_of_unknown_reach():
    week = as_one_week([*map(day, range(3))], may_end_early=True)
    found = restate([week], stretches(*(day(n, shift=2) for n in (4, 5, 6))), None, bool)
    assert [each.whole.n_rows for each in found.stretches] == [900, 300, 300, 300]
    assert found.stretches[0].end == found.stretches[1].start


def test_a_migrated_week_with_empty_days_can_be_restated():
    week = as_one_week([*map(day, range(5))], may_end_early=False)
    scanned = stretches(*(day(n, shift=2) for n in range(5)))
    assert restate([week], scanned, None, bool).stretches == scanned
    assert restate([week], scanned[1:], None, bool).stretches == [week]
