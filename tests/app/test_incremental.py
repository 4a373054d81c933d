"""Scheduled runs on plain Parquet. The slow suite repeats them on Delta and Iceberg."""

import shutil

import pandas as pd
import pytest

from swift_spark import SWIFTMonitor
from swift_spark.errors import FormatError, StorageError
from swift_spark.storage.tables import LakeTable
from tests import support
from tests.app.lake import Lake, assert_same_tables, exit_code


@pytest.fixture
def lake(spark, tmp_path):
    return Lake(tmp_path / "my lake")


def statuses(report):
    rows = report.to_pandas()
    return rows[rows.slice_key.isna() & (rows.feature_name == "x")].status.tolist()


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
    assert statuses(lake.run(24, **changes)) == ["ok", "ok", "new drift", "ongoing drift"]
    rows += [lake.add(24, 4, shift=1), lake.add(28, 7), lake.add(20, 1, n=40, shift=1)]
    report = lake.run(35, **changes)
    assert statuses(report)[3:] == ["ongoing drift", "recovered"]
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


def test_a_stopped_feed_fails_the_job_until_it_is_backfilled(lake):
    lake.add(0, 7)
    command = ["run", "--config", lake.config(), "--fail-on-drift", "--as-of", "2024-05-13"]
    assert exit_code(*command) == 3
    lake.add(7, 35, n=8000)  # Far more than the look-back.
    assert exit_code(*command) == 0
    assert statuses(lake.run(42, scan=False)) == ["ok"] * 6


def test_old_windows_are_neither_read_again_nor_lost_with_their_rows(lake):
    lake.add(0, 28, n=4000)
    n_rows = lake.run(28).to_pandas().n_rows.tolist()
    lake.add(25, 1, n=50)  # All that retention has left of the last week.
    lake.add(0, 1, n=300, shift=9)  # Later than the look-back allows.
    (lake.folder / "input" / "1.parquet").unlink()
    assert lake.run(28).to_pandas().n_rows.tolist() == n_rows
    backfilled = lake.run(28, start="2024-04-01", end="2024-04-15")
    assert statuses(backfilled) == ["new drift", "recovered", "ok", "ok"]


def test_a_gap_that_a_backfill_leaves_is_read_by_the_next_run(lake):
    lake.add(0, 42, n=8000)
    lake.run(7)
    assert len(statuses(lake.run(42, start="2024-05-06"))) == 2
    assert statuses(lake.run(42, tracking={"look_back": 0})) == ["ok"] * 6


def test_new_settings_judge_the_history_again_without_the_rows(spark, lake):
    lake.add(0, 14, shift=1)
    assert statuses(lake.run(14)) == ["new drift", "ongoing drift"]
    shutil.rmtree(lake.folder / "input")
    assert statuses(lake.run(14, scan=False, settings={"min_effect": 50})) == ["ok", "ok"]
    _, results = lake.tables(spark)
    assert {row.status for row in results.collect()} == {"ok"}
    page = lake.folder / "page.html"
    assert exit_code("report", "--config", lake.config(), "--output", page) == 0
    assert "ongoing drift" in page.read_text()


def test_monitors_and_fits_share_tables_and_never_mix(spark, lake):
    lake.add(0, 7)
    lake.run(7)
    lake.run(7, name="another")
    SWIFTMonitor(support.model()).fit(support.table(2000, shift=1), "ts").save(
        lake.folder / "monitor.json"
    )
    assert statuses(lake.run(7)) == ["new drift"]
    counts, _ = lake.tables(spark)
    found = counts.where("slice_key IS NULL").collect()
    assert [row.n_rows for row in found] == [1500] * 3
    assert (len({row.fit_id for row in found}), len({row.monitor_name for row in found})) == (2, 2)


@pytest.mark.parametrize("victim", ["counts", "results"])
def test_a_write_cut_off_between_delete_and_rename_is_repaired(spark, lake, monkeypatch, victim):
    lake.add(0, 14)
    lake.run(14)
    lake.add(7, 14)
    overwrite = LakeTable._overwrite

    def cut_off(table, frame, rows):
        if not table.target.path.endswith(victim):
            return overwrite(table, frame, rows)
        shutil.rmtree(next((lake.folder / victim).glob("series_id=*/window_date=2024-04-08")))
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(LakeTable, "_overwrite", cut_off)
        with pytest.raises(KeyboardInterrupt):
            lake.run(21)
    expected = backfill_of(lake, 21)
    shutil.rmtree(lake.folder / "input")  # The repair needs no rows.
    lake.run(21, scan=False)
    assert_same_tables(spark, lake, expected)


def test_tables_that_are_foreign_newer_or_damaged_are_refused(spark, lake):
    import pyarrow as pa
    import pyarrow.parquet as pq

    lake.add(0, 7)
    shutil.copytree(lake.folder / "input", lake.folder / "other")
    with pytest.raises(StorageError, match="holds other data"):
        lake.run(7, results={"path": lake.folder / "other"})
    lake.run(7)
    file = next((lake.folder / "counts").glob("series_id=*/*/*.parquet"))
    next(file.parent.glob(".*.crc")).unlink()
    stored = pq.ParquetFile(file).read()
    for name, value, message in [("format_version", 2, "Upgrade"), ("counts", b"x", "damaged")]:
        column = pa.array([value] * len(stored), stored[name].type)
        edited = stored.set_column(stored.column_names.index(name), name, column)
        pq.write_table(edited, file, use_deprecated_int96_timestamps=True)
        with pytest.raises(FormatError, match=message):
            lake.run(7)
