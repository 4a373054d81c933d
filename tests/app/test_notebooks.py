"""Runs the Python cells of the Databricks notebooks on local Spark, with local places."""

import json
from pathlib import Path

import pandas as pd
import pytest

from swift_spark.app import demo_data
from tests import support
from tests.app.lake import LIVE, Lake

FOLDER = Path(__file__).parents[2] / "jobs" / "databricks"


def execute(notebook, spark, **places):
    header, _, text = (FOLDER / notebook).read_text().partition("\n")
    assert header == "# Databricks notebook source"
    names = {"spark": spark}
    for cell in text.split("# COMMAND ----------"):
        exec(compile(cell, notebook, "exec"), names)
        names.update(places)
    return names


def test_the_tour_leads_to_a_job_and_an_alert(spark, tmp_path):
    spark.sql("CREATE DATABASE tour")
    names = execute("tour.py", spark, folder=str(tmp_path), schema="tour", table_format="parquet")
    assert names["result"].drifted_features == [demo_data.HARMFUL]

    alert = (FOLDER / "alert.sql").read_text().replace("main.default", "tour")
    fired = spark.sql(alert).collect()
    assert {row.feature_name for row in fired} == {demo_data.HARMFUL, "net_shift", "output"}
    assert len(fired) == len(names["report"].alarms())

    # The made-up feed ended long ago, which the scheduled run must notice.
    (task,) = json.loads((FOLDER / "job.json").read_text())["tasks"]
    notebook = Path(task["notebook_task"]["notebook_path"]).name + ".py"
    with pytest.raises(RuntimeError, match=r"(?i)no data|no rows"):
        execute(notebook, spark, config=str(tmp_path / "loans.yaml"))
    fired = {(row.feature_name, row.status) for row in spark.sql(alert).collect()}
    assert fired == {("net_shift", "no data"), ("row_count", "ongoing drift")}


def test_the_alert_sees_a_slice_stop_and_a_run_without_tracking(spark, tmp_path):
    lake = Lake(tmp_path, results={"table": "alerts", "format": "parquet"})
    rows = lake.add(0, 21, n=4000)
    alive = rows[(rows.shop == "a") | (rows.ts < LIVE + pd.Timedelta(days=7, hours=1))]
    support.write_parquet(alive, tmp_path / "input" / "1.parquet")
    lake.run(21)
    lake.add(0, 1, n=3000, shift=2)
    lake.run(21, name="once", tracking=None, slice_by=None)
    alert = (FOLDER / "alert.sql").read_text().replace("main.default.drift_results", "alerts")
    fired = {
        (row.monitor_name == "once", row.slice_value, row.status)
        for row in spark.sql(alert).collect()
    }
    assert fired == {(False, "b", "ongoing drift"), (True, None, "new drift")}


def test_the_alert_has_a_row_on_a_healthy_day_too(spark, lake):
    lake.add(0, 7)
    lake.run(7)
    assert [(row.n_alarms, row.status) for row in lake.alert(spark)] == [(0, None)]
    lake.add(7, 7, shift=1)
    n_alarms = len(lake.run(14).alarms())
    assert [row.n_alarms for row in lake.alert(spark)] == [n_alarms] * n_alarms != []
