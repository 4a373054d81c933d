"""Runs the Python cells of the Databricks notebooks on local Spark, with local places."""

import json
from pathlib import Path

import pytest

from swift_spark.app import demo_data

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
    assert {row.feature_name for row in fired} == {demo_data.HARMFUL, "net_shift"}
    assert len(fired) == len(names["report"].alarms())

    # The made-up feed ended long ago, which the scheduled run must notice.
    (task,) = json.loads((FOLDER / "job.json").read_text())["tasks"]
    notebook = Path(task["notebook_task"]["notebook_path"]).name + ".py"
    with pytest.raises(RuntimeError, match=r"(?i)no data|no rows"):
        execute(notebook, spark, config=str(tmp_path / "loans.yaml"))
    assert [row.status for row in spark.sql(alert).collect()] == ["no data"]
