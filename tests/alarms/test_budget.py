"""One budget of false alarms, over all signals and slices."""

import numpy as np
import pandas as pd
import pytest

from swift_spark import SWIFTMonitor
from tests import support
from tests.alarms.traffic import LIVE, NEW, ONGOING, column, share_of_windows, track, week_of

pytestmark = pytest.mark.study


def in_shops(rows):
    return rows.assign(shop=np.random.default_rng(0).integers(50, size=len(rows)).astype(str))


@pytest.fixture(scope="module")
def reference():
    return in_shops(support.table(91 * 2_000, days=91))


@pytest.fixture(scope="module")
def half_year():
    return in_shops(support.table(182 * 2_000, 1, start=LIVE, days=182))


@pytest.mark.parametrize("time_col", ["ts", None])
def test_fifty_healthy_slices_seldom_alarm_and_a_shift_in_one_does(reference, half_year, time_col):
    monitor = SWIFTMonitor(support.model()).fit(reference, time_col, slice_by=["shop"])
    report = track(half_year, monitor, time_col="ts", slice_by=["shop"])
    assert share_of_windows(report, NEW, ONGOING) <= 2 / 26
    rows = half_year[week_of(half_year) < 4]
    rows = rows.assign(x=rows.x + 0.7 * ((rows.shop == "7") & (week_of(rows) == 3)))
    alarms = track(rows, monitor, time_col="ts", slice_by=["shop"]).alarms()
    assert set(alarms.slice_value) == {"7"}


def test_the_rate_follows_the_setting():
    def with_day_effects(rows):
        day = (rows.ts - support.START).dt.days
        effects = np.random.default_rng(0).normal(0, 0.15, (2, 1000))[:, day]
        return rows.assign(x=rows.x + effects[0], z=rows.z + effects[1])

    rows = with_day_effects(support.table(500 * 600, days=600))
    is_past = rows.ts < support.START + pd.Timedelta(days=200)
    monitor = SWIFTMonitor(support.model(), n_permutations=100).fit(rows[is_past], "ts")
    for rate in (0.02, 0.1, 0.3):
        report = monitor.set_params(false_alarm_rate=rate).track(rows[~is_past])
        assert rate / 5 < share_of_windows(report, NEW) < rate * 1.5


@pytest.mark.parametrize("key", ["city", "n > 2"])
def test_a_slice_that_the_fit_lacks_is_judged_by_its_own_past(half_year, key):
    rows = half_year[week_of(half_year) < 12]
    value = {"city": "Lima", "n > 2": "true"}[key]
    report = track(rows, slice_by=[key], end="2024-06-17")
    assert set(column(report, feature="city", value=value)[1:]) == {"ok"}
    assert column(report, "compared_with", value=value)[-1] == "last 4"
    assert not report.to_pandas().dropna(subset="slice_key").status.isin([NEW]).any()

    is_hit = (rows.city == "Lima") & (rows.n > 2) & (week_of(rows) >= 10)
    faulty = track(rows.assign(x=rows.x + 2 * is_hit), slice_by=[key])
    assert column(faulty, value=value)[-3:] == ["ok", NEW, ONGOING]


def test_slices_that_are_too_small_for_a_backtest_by_day_keep_to_the_budget(reference, half_year):
    monitor = SWIFTMonitor(support.model()).fit(reference[::4], "ts", slice_by=["shop"])
    assert "By day" in repr(monitor.backtest_)
    report = monitor.track(half_year[week_of(half_year) < 4], slice_by=["shop"])
    assert share_of_windows(report, NEW) <= 1 / 28
