"""Scheduled runs on plain Parquet. The slow suite repeats them on Delta and Iceberg."""

import shutil
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from swift_spark import SWIFTMonitor
from swift_spark.app import passes
from swift_spark.app.tracker import Tracker
from swift_spark.counts.cells import WHOLE
from tests import support
from tests.app.lake import DAILY, LIVE, Lake, assert_same_tables, day, exit_code, of_x

pytestmark = pytest.mark.study


def backfill_of(lake, day, **changes):
    other = Lake(lake.folder.with_name("backfill"))
    shutil.copytree(lake.folder / "input", other.folder / "input", dirs_exist_ok=True)
    other.run(day, **changes)
    return other


@pytest.mark.parametrize("in_catalog", [False, True])
def test_runs_with_late_rows_leave_the_tables_of_one_backfill(spark, tmp_path, in_catalog):
    places = [{"table": f"{name}_1", "format": "parquet"} for name in ("counts", "results")]
    lake, changes = Lake(tmp_path / "lake", *places * in_catalog), {"tracking": {"baseline": 2}}
    rows = [lake.add(0, 14), lake.add(14, 10, shift=1)]
    assert of_x(lake.run(24, **changes)) == ["ok", "ok", "new drift", "ongoing drift"]
    rows += [lake.add(24, 4, shift=1), lake.add(28, 7), lake.add(20, 1, n=40, shift=1)]
    report = lake.run(35, **changes)
    assert of_x(report)[3:] == ["ongoing drift", "recovered"]
    expected = support.monitor(timed=True).track(pd.concat(rows), "ts", "week", ["shop"], 2)
    assert report.table.equals(expected.table)
    assert_same_tables(spark, lake, backfill_of(lake, 35, **changes))


def test_a_rerun_changes_no_file_and_still_fails_on_drift(lake, capsys):
    lake.add(0, 7, shift=1)
    command = ["run", "--config", lake.config(), "--as-of"]
    assert exit_code(*command, "2024-04-08") == 0
    before = lake.files()
    assert exit_code(*command, "2024-04-08", "--fail-on-drift") == 3
    assert exit_code(*command, "2024-04-03", "--fail-on-drift") == 3
    assert lake.files() == before
    assert "new drift" in capsys.readouterr().out


@pytest.mark.classic
def test_a_stopped_feed_fails_the_job_until_it_is_backfilled(lake):
    lake.add(0, 7)
    command = ["run", "--config", lake.config(), "--fail-on-drift", "--as-of", "2024-05-13"]
    assert exit_code(*command) == 3
    lake.add(7, 35, n=8000)  # Far more than the look-back.
    assert exit_code(*command) == 0
    assert of_x(lake.run(42, scan=False)) == ["ok"] * 6


@pytest.mark.classic
def test_old_windows_are_neither_read_again_nor_lost_with_their_rows(lake):
    lake.add(0, 28, n=4000)
    n_rows = lake.run(28).to_pandas().n_rows.tolist()
    lake.add(25, 1, n=50)  # All that retention has left of the last week.
    lake.add(0, 1, n=300, shift=9)  # Later than the look-back allows.
    (lake.folder / "input" / "1.parquet").unlink()
    assert lake.run(28).to_pandas().n_rows.tolist() == n_rows
    backfilled = lake.run(28, start="2024-04-01", end="2024-04-15")
    assert of_x(backfilled) == ["new drift", "recovered", "ok", "ok"]


@pytest.mark.classic
def test_a_gap_that_a_backfill_leaves_is_read_by_the_next_run(lake):
    lake.add(0, 42, n=8000)
    lake.run(7)
    assert len(of_x(lake.run(42, start="2024-05-06"))) == 2
    assert of_x(lake.run(42, tracking={"look_back": 0})) == ["ok"] * 6


@pytest.mark.classic
def test_new_settings_judge_the_history_again_without_the_rows(spark, lake):
    lake.add(0, 14, shift=1)
    assert of_x(lake.run(14)) == ["new drift", "ongoing drift"]
    shutil.rmtree(lake.folder / "input")
    assert of_x(lake.run(14, scan=False, settings={"min_effect": 50})) == ["ok", "ok"]
    _, results = lake.tables(spark)
    assert {row.status for row in results.collect()} == {"ok"}
    page = lake.folder / "page.html"
    assert exit_code("report", "--config", lake.config(), "--output", page) == 0
    assert "ongoing drift" in page.read_text()


@pytest.mark.classic
def test_monitors_and_fits_share_tables_and_never_mix(spark, lake):
    lake.add(0, 7)
    lake.run(7)
    lake.run(7, name="another")
    SWIFTMonitor(support.model()).fit(support.table(2000, shift=1), "ts").save(
        lake.folder / "monitor.json"
    )
    assert of_x(lake.run(7)) == ["new drift"]
    _, results = lake.tables(spark)
    found = results.where("slice_key IS NULL AND kind = 'model'").collect()
    assert [row.n_rows for row in found] == [1500] * 3
    assert (len({row.fit_id for row in found}), len({row.monitor_name for row in found})) == (2, 2)


@pytest.mark.classic
def test_another_window_length_needs_no_scan(lake):
    rows = pd.concat([lake.add(0, 20, n=3000), lake.add(20, 15, n=3000, shift=1)])
    lake.run(35)
    shutil.rmtree(lake.folder / "input")
    for window in ("day", "month", "week"):
        found = lake.run(35, scan=False, tracking={"window": window})
        expected = support.monitor(timed=True).track(
            rows, "ts", window, ["shop"], as_of="2024-05-06"
        )
        assert found.table.equals(expected.table)


@pytest.mark.classic
def test_new_thresholds_and_notes_keep_the_counts(spark, lake):
    lake.add(0, 7, shift=0.15)
    assert of_x(lake.run(7)) == ["new drift"]
    shutil.rmtree(lake.folder / "input")
    monitor = support.monitor(timed=True)
    thresholds = monitor.fit_.thresholds
    usual = {7: {kind: x + 9 for kind, x in thresholds.usual[WHOLE][7].items()}}
    wide = replace(thresholds, usual={**thresholds.usual, WHOLE: usual})
    monitor.fit_ = replace(monitor.fit_, thresholds=wide, notes=("Reworded.",))
    monitor.save(lake.folder / "monitor.json")
    assert of_x(lake.run(7, scan=False)) == ["ok"]
    assert [table.select("series_id").distinct().count() for table in lake.tables(spark)] == [1, 1]


@pytest.mark.parametrize(("seed", "window", "baseline"), [(0, "day", 3), (1, "week", "previous")])
@pytest.mark.classic
def test_any_course_of_runs_gives_what_one_pass_gives(lake, seed, window, baseline):
    """Days come late, in part or never, and a slice comes and goes."""
    rng, step = np.random.default_rng(seed), {"day": 1, "week": 4}[window]
    days = [day(n, rng.choice([9, 70, 300]), rng.choice([0, 0, 1])) for n in range(16 * step)]
    rows = pd.concat([each for each in days if rng.random() < 0.85], ignore_index=True)
    age = (rows.ts - LIVE).dt.days
    rows.loc[age.between(3 * step, 6 * step) & (rows.n > 2), "shop"] = "c"
    arrives = age + 1 + rng.integers(2, size=len(rows))
    for today in [*sorted(rng.choice(np.arange(3, 16) * step, 4, replace=False)), 17 * step]:
        lake.hold(rows[arrives <= today])
        report = lake.run(today, tracking={"window": window, "baseline": baseline})
    as_of = LIVE + pd.Timedelta(days=today)
    expected = support.monitor(timed=True).track(
        rows, "ts", window, ["shop"], baseline, as_of=as_of
    )
    # Only a job can find an alarm late.
    assert report.table.drop_columns("raised_late").equals(
        expected.table.drop_columns("raised_late")
    )
    first = report.table["window_start"][0].as_py()
    assert report.explain("x", first) == expected.explain("x", first)
    assert report.result(None, "shop", "c").table.equals(expected.result(None, "shop", "c").table)


@pytest.mark.classic
def test_peers_volume_and_acceptance_go_on_from_run_to_run(lake):
    def with_weekends(rows):
        return rows.assign(x=rows.x + (rows.ts.dt.weekday > 4))

    monitor = SWIFTMonitor(support.model())
    monitor.fit(with_weekends(support.table(33_600)), "ts", slice_by=["shop"])
    monitor.save(lake.folder / "monitor.json")
    sizes = [0 if n % 7 == 2 and n > 7 else 300 for n in range(36)]
    rows = with_weekends(pd.concat(day(n, size, 2 * (n > 11)) for n, size in enumerate(sizes)))
    lake.hold(rows)
    accept = [{"signal": "x", "date": "2024-04-20", "reason": "New prices"}]
    for today in (11, 18, 25, 36):
        report = lake.run(today, accept=accept, **DAILY)
    expected = monitor.track(rows, slice_by=["shop"], accept=accept, as_of="2024-05-07")
    found, wanted = (each.table.drop_columns("raised_late") for each in (report, expected))
    assert found.equals(wanted)
    assert of_x(report)[35] == "accepted"


@pytest.mark.classic
def test_a_long_backfill_is_cut_into_passes(spark, lake, monkeypatch):
    lake.add(0, 21, n=3000)
    expected = backfill_of(lake, 21)
    monkeypatch.setattr(passes, "_COUNTS_A_PASS", 20 * (passes._COUNTS_A_CELL + 100))
    spans, count = [], Tracker._count
    monkeypatch.setattr(Tracker, "_count", lambda *x: spans.append(x[2]) or count(*x))
    lake.run(21)
    assert [end - start for start, end in spans] == [7 * 86_400] * 3
    assert_same_tables(spark, lake, expected)


@pytest.mark.parametrize("changes", [{}, {"start": "2024-04-11"}], ids=["as it was", "start moved"])
def test_a_run_reads_neither_old_dates_nor_other_monitors(lake, changes):
    lake.hold(*map(day, range(40)))
    lake.run(39, name="another", **DAILY)
    others = set(lake.files())
    lake.run(39, tracking={"window": "day", "baseline": 3})
    for file in lake.files():
        if file in others or ("window_date=2024-04" in str(file) and "04-30" not in str(file)):
            file.write_text("Reading this would fail.")
    report = lake.run(40, tracking={"window": "day", "baseline": 3, **changes})
    assert report.verdict.startswith("No drift on 2024-05-10")
    assert report.result().table["compared_with"][0].as_py() == "last 3"


def test_the_page_of_a_job_draws_the_stored_windows_too(lake):
    rows = pd.concat(day(n, shift=2 * (n in (1, 13))) for n in range(14) if n != 2)
    lake.hold(rows)
    lake.run(14, **DAILY)
    expected = support.monitor(timed=True).track(rows, "ts", "day", ["shop"]).to_html()
    assert lake.run(14, scan=False, **DAILY).to_html() == expected


@pytest.mark.classic
def test_slices_that_ended_before_the_start_are_dropped(lake):
    lake.hold(day(0).assign(shop="c"), *map(day, range(1, 5)))
    lake.run(4, **DAILY)
    found = lake.run(5, tracking={"window": "day", "start": "2024-04-03"}).to_pandas()
    assert str(found.window_start.min().date()) == "2024-04-03"
    assert set(found[found.window_start == found.window_start.max()].slice_value.dropna()) == {
        "a",
        "b",
    }
    assert len(of_x(lake.run(5, **DAILY))) == 5


@pytest.mark.classic
def test_hours_take_one_file_a_day(lake):
    SWIFTMonitor(support.model()).fit(support.table(3000, days=9), "ts", "hour").save(
        lake.folder / "monitor.json"
    )
    lake.add(0, 3, n=4000)
    for today in (1.5, 1.6, 3):
        report = lake.run(today, tracking={"window": "hour"}, slice_by=None)
    assert of_x(report, "n_rows") == day_by_hour(lake)
    stored = [
        file for file in lake.files() if file.suffix == ".parquet" and "_pending" not in str(file)
    ]
    assert len(stored) == 2 * 3 + 1  # The last holds the progress.


def day_by_hour(lake):
    times = pd.read_parquet(lake.folder / "input").ts
    return times.groupby([times.dt.date, times.dt.hour]).size().tolist()
