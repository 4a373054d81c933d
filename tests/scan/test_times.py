"""Windows follow the configured zone, whatever the column's type or the session's zone."""

import numpy as np
import pandas as pd
import pytest

from swift_spark import SwiftError
from swift_spark.base.periods import Calendar
from tests import support

ZONE = "America/New_York"
# Around midnight on a Sunday, and around the night in which the clocks went forward.
LOCAL = ["2024-03-03 23:30", "2024-03-04 00:30", "2024-03-10 01:30", "2024-03-10 23:30"]
LOCAL += ["2024-03-11 00:30"]
UTC = [
    f"{time:%Y-%m-%dT%H:%M:%S}Z"
    for time in pd.to_datetime(LOCAL).tz_localize(ZONE).tz_convert("UTC")
]
WEEKS = {"2024-02-26 00:00-0500": 1, "2024-03-04 00:00-0500": 3, "2024-03-11 00:00-0400": 1}


def timed(times):
    return support.table(len(times)).assign(ts=times)


def rows_by_window(rows, granularity="week", **settings):
    found = support.monitor().track(rows, "ts", granularity, time_zone=ZONE, **settings).to_pandas()
    found = found[found.feature_name == "x"]
    return dict(zip(found.window_start.dt.strftime("%Y-%m-%d %H:%M%z"), found.n_rows, strict=True))


@pytest.fixture
def tokyo(spark):
    spark.conf.set("spark.sql.session.timeZone", "Asia/Tokyo")
    yield
    spark.conf.set("spark.sql.session.timeZone", "UTC")


@pytest.mark.parametrize(
    ("times", "sql"),
    [
        (UTC, "timestamp"),
        (LOCAL, "timestamp_ntz"),
        (LOCAL, "date"),
        (LOCAL, "string"),
        (UTC, "string"),
    ],
)
def test_spark_types_give_the_same_weeks(on_spark, tokyo, times, sql):
    rows = on_spark(timed(times)).selectExpr(*support.FEATURES, f"cast(ts AS {sql}) AS ts")
    assert rows_by_window(rows) == WEEKS
    assert rows_by_window(rows, start="2024-03-04", end="2024-03-11") == {
        "2024-03-04 00:00-0500": 3
    }


@pytest.mark.parametrize(
    "times",
    [
        pd.to_datetime(LOCAL),
        pd.to_datetime(UTC).tz_convert("Asia/Kolkata"),
        pd.to_datetime(LOCAL).date,
        pd.Categorical(LOCAL),
        [*LOCAL[:2], *UTC[2:]],
        [" 2024-03-04T10:00:00.123456789+05:30", "2024-03-03 21:30-08", "2024-03-04", *UTC[3:]],
    ],
)
def test_pandas_types_give_the_same_weeks(times):
    assert rows_by_window(timed(times)) == WEEKS


def test_the_hour_that_repeats_is_two_windows():
    times = pd.to_datetime(["2024-11-03 05:30Z", "2024-11-03 06:30Z", "2024-11-03 06:45Z"])
    expected = {"2024-11-03 01:00-0400": 1, "2024-11-03 01:00-0500": 2}
    assert rows_by_window(timed(times), "hour") == expected


@pytest.mark.parametrize(
    "zone", ["UTC", ZONE, "America/Sao_Paulo", "Asia/Kathmandu", "Pacific/Apia"]
)
@pytest.mark.parametrize(("granularity", "code"), [("day", "D"), ("week", "W"), ("month", "M")])
def test_windows_tile_time_as_pandas_periods_do(zone, granularity, code):
    calendar, instants = (
        Calendar(granularity, zone),
        np.arange(1_310_000_000, 1_345_000_000, 20_000),
    )
    local = pd.to_datetime(instants, unit="s", utc=True).tz_convert(zone).tz_localize(None)
    starts = [calendar.start(each) for each in instants.tolist()]
    np.testing.assert_array_equal(
        pd.factorize(np.array(starts))[0], pd.factorize(local.to_period(code))[0]
    )
    assert calendar.windows(int(instants[0]), int(instants[-1]) + 1) == sorted(set(starts))


def test_other_spellings_need_a_format(on_spark):
    rows = timed(["01-09-2018", "02-09-2018"])
    for frame in (rows, on_spark(rows)):
        with pytest.raises(SwiftError, match=r"'ts' holds '01-09-2018'.*time_format"):
            rows_by_window(frame)
        assert rows_by_window(frame, "month", time_format="%d-%m-%Y") == {
            "2018-09-01 00:00-0400": 2
        }
    with pytest.raises(SwiftError, match="'01-09-2018'"):
        rows_by_window(on_spark(rows), start="2018-01-01", end="2019-01-01")


@pytest.mark.parametrize(
    ("times", "settings", "message"),
    [
        ([20180901], {}, "holds numbers"),
        (["2018-02-30"], {}, "does not exist"),
        (["2018-09-01"], {"time_format": "%d/%m/%Y"}, "does not match"),
        (["2018-09-01", "9999-12-31"], {}, "stray dates"),
    ],
)
def test_unreadable_times_are_refused(times, settings, message):
    with pytest.raises(SwiftError, match=message):
        rows_by_window(timed(times), **settings)


def test_null_times_are_counted_and_reported(on_spark):
    rows = timed(pd.array([20240304, None, None], dtype="Int64"))
    for frame in (rows, on_spark(rows)):
        with pytest.warns(UserWarning, match="2 rows have no 'ts'"):
            report = support.monitor().track(frame, "ts", time_format="%Y%m%d", start="2024-03-04")
        assert report.null_times == 2
        assert set(report.to_pandas().n_rows) == {1}
    assert support.monitor(timed=True).test(timed([None, "2024-01-01"])).n_rows == 2


@pytest.mark.parametrize("sql", ["timestamp", "timestamp_ntz", "date", "string"])
def test_the_time_filter_reaches_the_source(spark, on_spark, tmp_path, sql):
    """An old partition is unreadable, so only a scan that skips it can succeed."""
    rows = on_spark(timed(["2020-01-01", "2024-03-05"]))
    rows.write.partitionBy("ts").parquet(str(tmp_path / "t"))
    next((tmp_path / "t" / "ts=2020-01-01").glob("*.parquet")).write_text("not Parquet")
    schema = f"x double, z double, n long, city string, idle double, ts {sql}"
    table = spark.read.schema(schema).parquet(str(tmp_path / "t"))
    assert sum(rows_by_window(table, start="2024-03-04").values()) == 1


def test_the_time_filter_keeps_dates_that_do_not_sort_as_text(on_spark):
    rows = on_spark(timed(["2024/10/5", "2024/10/15", "2024/9/30", "2024/10/06"]))
    found = rows_by_window(
        rows, "month", time_format="%Y/%m/%d", start="2024-09-01", end="2024-11-01"
    )
    assert list(found.values()) == [1, 3]


@pytest.mark.parametrize("change", ["2024-04-06T15:00Z", "2024-10-05T15:30Z"])
def test_hours_tile_the_time_where_clocks_move_by_half_an_hour(change):
    hours = Calendar("hour", "Australia/Lord_Howe")
    instants = range(hours.instant(change) - 7200, hours.instant(change) + 7200, 300)
    windows = hours.windows(instants[0], instants[-1])
    assert hours.instant(change) in windows
    assert [hours.start(t) for t in instants] == [
        max(w for w in windows if w <= t) for t in instants
    ]
