"""The files in format_1 were written by version 0.1.0. Every later version must open them."""

import shutil
from pathlib import Path

import pandas as pd
import pytest

from swift_spark import SWIFTMonitor
from swift_spark.app.config import load_config
from swift_spark.app.jobs import Job
from tests import support
from tests.app.lake import day, of_x
from tests.storage.cuts import cut_off

STORED = Path(__file__).parent / "format_1"
KEYS = ["window_start", "slice_value", "feature_name"]


def job_in(folder):
    text = (STORED / "config.yaml").read_text()
    for name in ("monitor.json", "counts}", "results}", "rows.csv"):
        text = text.replace(name, f"{folder}/{name}")
    (folder / "config.yaml").write_text(text)
    return Job(load_config(folder / "config.yaml"))


def assert_whole(found):
    """Every row of the stored results is there once, with its verdict."""
    stored = pd.read_parquet(STORED / "results").sort_values(KEYS)
    found = found[found.kind != "volume"].sort_values(KEYS)
    for name in ("status", "n_rows", "feature_name"):
        assert found[name].tolist() == stored[name].tolist()
    for name in ("swift_score", "p_value"):
        assert found[name].tolist() == pytest.approx(stored[name].tolist(), nan_ok=True)
    # The budget over all slices can only raise a threshold.
    assert not (found.threshold.to_numpy() < stored.threshold.to_numpy() - 1e-9).any()


@pytest.fixture
def folder(spark, tmp_path):
    return Path(shutil.copytree(STORED, tmp_path / "copy"))


def test_the_monitor_opens_whole(tmp_path):
    monitor, rows = (
        SWIFTMonitor.load(STORED / "monitor.json"),
        support.table(300, 2, days=1, shift=1),
    )
    result = monitor.test(rows)
    assert result.drifted_features == ["x"]
    assert (result["x"].threshold_rule, result["x"].threshold) == (
        "usual level",
        0.17396370831948957,
    )
    monitor.save(tmp_path / "monitor.json")
    assert SWIFTMonitor.load(tmp_path / "monitor.json").test(rows).table.equals(result.table)


@pytest.mark.parametrize("change", ["none", "results are gone", "the monitor was saved again"])
def test_the_history_goes_on_without_its_rows(folder, change):
    if change == "results are gone":
        shutil.rmtree(folder / "results")
    if change == "the monitor was saved again":
        SWIFTMonitor.load(folder / "monitor.json").save(folder / "monitor.json")
    day(3, shift=1).to_csv(folder / "rows.csv", index=False)
    report = job_in(folder).run(as_of="2024-04-05")
    assert of_x(report) == ["ok", "no data", "new drift", "ongoing drift"]
    stored = pd.read_parquet(folder / "results")
    assert_whole(stored[stored.window_start < "2024-04-04"])
    assert stored.series_id.nunique() == 1


def test_tables_of_the_catalog_gain_the_new_columns(spark, folder):
    text = job_in(folder).config.model_dump(exclude_defaults=True)
    for name, section in (("counts", text["tracking"]), ("results", text)):
        columns = spark.read.parquet(str(folder / name)).dtypes
        spark.sql(
            f"CREATE TABLE old_{name} ({', '.join(map(' '.join, columns))}) USING parquet "
            f"PARTITIONED BY (series_id, window_date) LOCATION '{folder / name}'"
        )
        spark.catalog.recoverPartitions(f"old_{name}")
        section[name] = {"table": f"old_{name}", "format": "parquet"}
    Job(load_config(support.write_config(folder / "c.yaml", **text))).run(
        as_of="2024-04-04", scan=False
    )
    assert_whole(pd.DataFrame([row.asDict() for row in spark.table("old_results").collect()]))
    assert spark.table("old_results").where("needs_action AND since IS NOT NULL").count() > 0


def test_a_report_reads_it_and_changes_no_file(folder, tmp_path):
    job = job_in(folder)
    before = sorted(folder.rglob("*"))
    assert_whole(job.report(tmp_path / "page.html").to_pandas(model_rows=True))
    assert sorted(folder.rglob("*")) == before


@pytest.mark.classic
def test_a_migration_that_is_cut_off_at_any_write_is_finished_by_the_next_run(folder):
    for step in range(99):
        copy = Path(shutil.copytree(folder, folder.with_name(f"cut {step}")))
        with cut_off(step) as was_cut:
            job_in(copy).run(as_of="2024-04-04", scan=False)
        job_in(copy).run(as_of="2024-04-04", scan=False)
        assert_whole(pd.read_parquet(copy / "results"))
        if not was_cut:
            break
    assert 8 < step < 98


def test_a_write_that_format_1_left_unfinished_is_carried_over(spark, folder):
    (series,) = (folder / "counts").glob("series_id=*")
    last = spark.read.parquet(str(folder / "counts")).where("window_date = '2024-04-03'")
    last.write.parquet(str(folder / "counts" / "_pending" / series.name.partition("=")[2]))
    shutil.rmtree(series / "window_date=2024-04-03")
    assert_whole(job_in(folder).run(as_of="2024-04-04", scan=False).to_pandas(model_rows=True))
