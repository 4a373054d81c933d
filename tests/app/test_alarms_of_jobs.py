"""What fails a scheduled job."""

import numpy as np
import pandas as pd
import pytest

from swift_spark.app.tracker import Tracker
from swift_spark.errors import DataError, StorageError
from swift_spark.storage.results_table import ResultsTable
from tests.app.lake import DAILY, day, of_x, text_of

pytestmark = [pytest.mark.study, pytest.mark.classic]
LATE = day(1, n=600, shift=2, seed=1)


@pytest.fixture
def two_clean_days(lake):
    lake.hold(day(0), day(1))
    assert lake.exit_code(2, **DAILY) == 0
    lake.hold(*map(day, range(5)), LATE)


@pytest.mark.usefixtures("two_clean_days")
def test_an_alarm_that_late_rows_raise_fails_the_job_until_the_next_window(spark, lake, capsys):
    assert lake.exit_code(3, **DAILY) == 3
    assert "Drift on 2024-04-02, found only now: x" in capsys.readouterr().out
    assert lake.exit_code(3.5, **DAILY) == 3  # So that a retry cannot lose it.
    report = lake.run(3.5, scan=False, **DAILY)
    assert of_x(report)[:3] == ["ok", "new drift", "recovered"]
    assert set(report.alarms().window_start.dt.day) == {2}
    assert len(lake.alert(spark)) == len(report.alarms())
    assert "On 2024-04-02, x" in report.to_html()

    assert lake.exit_code(4, **DAILY) == 0
    assert [row.n_alarms for row in lake.alert(spark)] == [0]


def test_an_alarm_between_two_runs_fails_the_job_but_one_before_the_first_does_not(lake):
    lake.hold(*(day(n, shift=2 * (n in (1, 4))) for n in range(7)))
    assert lake.exit_code(3, **DAILY) == 0
    assert lake.exit_code(7, **DAILY) == 3


@pytest.mark.usefixtures("two_clean_days")
def test_a_backfill_only_revises(lake):
    assert lake.exit_code(3, "--start", "2024-04-01", **DAILY) == 0
    assert lake.exit_code(3, **DAILY) == 0
    assert of_x(lake.run(3, scan=False, **DAILY)) == ["ok", "new drift", "recovered"]


def test_a_new_setting_only_revises(lake):
    lake.hold(*map(day, range(5)), LATE)
    assert lake.exit_code(3, settings={"min_effect": 50}, **DAILY) == 0
    assert lake.exit_code(4, **DAILY) == 0
    assert of_x(lake.run(4, scan=False, **DAILY)) == ["ok", "new drift", "recovered", "ok"]


@pytest.mark.parametrize(
    "failing", [(ResultsTable, "_store"), (Tracker, "_save")], ids=["before", "after"]
)
def test_an_alarm_that_a_failed_run_could_not_report_fails_the_next(lake, monkeypatch, failing):
    def fails_on_new_windows(*arguments):
        if scanned:
            raise StorageError("The disk is full.")
        return original(*arguments)

    lake.hold(*(day(n, shift=2 * (n == 4)) for n in range(6)))
    lake.run(4, **DAILY)
    original, count, scanned = getattr(*failing), Tracker._count, []
    with monkeypatch.context() as patch:
        patch.setattr(Tracker, "_count", lambda *x: scanned.append(1) or count(*x))
        patch.setattr(*failing, fails_on_new_windows)
        assert lake.exit_code(5, **DAILY) == 2
    assert lake.exit_code(6, **DAILY) == 3


@pytest.mark.usefixtures("two_clean_days")
def test_configs_that_share_counts_each_get_their_alarm(lake):
    elsewhere = {"results": {"path": lake.folder / "elsewhere"}, **DAILY}
    assert lake.exit_code(2, "--no-scan", **elsewhere) == 0
    assert lake.exit_code(2, **DAILY) == 3
    assert lake.exit_code(2, "--no-scan", **elsewhere) == 3


@pytest.mark.usefixtures("two_clean_days")
def test_the_alert_follows_a_start_that_moves_on_and_a_new_window_length(spark, lake):
    assert lake.exit_code(3, **DAILY) == 3
    assert lake.exit_code(4, tracking={"window": "day", "start": "2024-04-03"}) == 0
    assert [row.n_alarms for row in lake.alert(spark)] == [0]
    lake.hold(*map(day, range(10)), LATE)
    lake.run(9.5, **DAILY)
    assert len(lake.run(9.5).alarms()) == len(lake.alert(spark)) > 1


def test_a_history_begins_with_its_first_rows(lake):
    lake.hold(day(0)[:0])
    assert lake.exit_code(12, **DAILY) == 3
    lake.hold(*map(day, range(9, 13)))
    assert of_x(lake.run(13, **DAILY), "n_rows") == [300] * 4
    lake.run(13, tracking={"window": "month"})
    assert of_x(lake.run(13), "n_rows") == [1200]


def test_mistaken_times_add_no_windows_and_no_files(lake):
    strays = day(0, n=2).assign(ts=pd.to_datetime(["1970-01-01", "2099-01-01"]))
    lake.hold(day(0), day(1), strays)
    report = lake.run(2, **DAILY)
    assert of_x(report, "n_rows") == [300, 300]
    assert "Set aside 1 row dated 1970-01-01" in text_of(report)
    assert len(lake.files()) < 30


def test_times_that_are_all_mistaken_are_refused(lake):
    lake.hold(day(0).assign(ts=pd.Timestamp("1970-01-20")))
    with pytest.raises(DataError, match=r"latest time in .ts. is 1970-01-20\. Check its unit"):
        lake.run(2, **DAILY)
    assert not lake.files()


def test_an_accepted_drift_passes_from_stored_counts_until_it_changes_again(spark, lake):
    shifts = [0, 1, 1, 1, 1, 1, 1, 1, 1, 3]
    lake.hold(*(day(n, shift=shift) for n, shift in enumerate(shifts)))
    assert lake.exit_code(4, **DAILY) == 3
    accepted = {"accept": [{"signal": "x", "date": "2024-04-05", "reason": "It's new"}], **DAILY}
    assert lake.exit_code(4, "--no-scan", **accepted) == 0
    assert [row.n_alarms for row in lake.alert(spark)] == [0]
    assert lake.exit_code(4, "--no-scan", **DAILY) == 3

    lake.hold(*(day(n, shift=shift) for n, shift in enumerate(shifts) if n > 3))
    assert [lake.exit_code(n, **accepted) for n in (7, 9, 10)] == [0, 0, 3]
    report = lake.run(10, scan=False, **accepted)
    assert of_x(report)[3:10] == ["accepted"] * 6 + ["new drift"]
    assert of_x(report, "n_baseline_rows")[9] == 4 * 300


def test_an_alarm_in_the_open_window_fails_the_job(spark, lake, capsys):
    lake.hold(*map(day, range(7)), *(day(n).assign(x=np.nan) for n in (7, 8, 9)))
    assert [lake.exit_code(n) for n in (7.5, 9.5)] == [0, 3]
    assert "in the week of 2024-04-08, which is still open: x" in capsys.readouterr().out
    assert "x" in {row.feature_name for row in lake.alert(spark)}
