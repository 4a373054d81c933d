"""A year of monthly runs on the flight data, on each table format with its real jars."""

import sys
from datetime import date

import pandas as pd
import pyspark
import pytest
from chispa import assert_df_equality
from pyspark.sql import SparkSession

from swift_spark import SWIFTMonitor
from swift_spark.app.config import load_config
from swift_spark.app.jobs import Job
from tests import support
from tests.slow.processes import LOOPBACK, started, wait_for

ZONE = "America/New_York"
KINDS = ["parquet", "delta"]
if pyspark.__version__.startswith("3.5."):  # Iceberg publishes no runtime for the newest Spark.
    JARS = "io.delta:delta-spark_2.12:3.2.0,org.apache.iceberg:iceberg-spark-runtime-3.5_2.12:1.7.1"
    KINDS.append("iceberg")
else:
    JARS = f"io.delta:delta-spark_{pyspark.__version__[:3]}_2.13:4.5.0"


@pytest.fixture(scope="module")
def lake(tmp_path_factory):
    folder = tmp_path_factory.mktemp("lake")
    settings = LOOPBACK | {
        "spark.master": "local[2]",
        "spark.driver.memory": "2g",
        "spark.jars.packages": JARS,
        "spark.jars.excludes": "io.unitycatalog:*",  # Delta needs it for Unity Catalog alone.
        "spark.sql.extensions": "io.delta.sql.DeltaSparkSessionExtension",
        "spark.sql.catalog.spark_catalog": "org.apache.spark.sql.delta.catalog.DeltaCatalog",
        "spark.sql.catalog.ice": "org.apache.iceberg.spark.SparkCatalog",
        "spark.sql.catalog.ice.type": "hadoop",
        "spark.sql.catalog.ice.cache-enabled": "false",
        "spark.sql.catalog.ice.warehouse": str(folder),
        "spark.sql.warehouse.dir": str(folder / "warehouse"),
        "spark.sql.shuffle.partitions": "2",
        "spark.databricks.delta.snapshotPartitions": "1",
    }
    with SparkSession.builder.config(map=settings).getOrCreate() as spark:
        yield spark, folder, settings


@pytest.fixture(scope="module")
def monitor(flights, tmp_path_factory):
    path = tmp_path_factory.mktemp("monitor") / "monitor.json"
    timing = {"time_col": "departure", "time_zone": ZONE, "slice_by": ["origin"]}
    SWIFTMonitor(flights.model).fit(flights.reference, **timing).save(path)
    return path


class Tables:
    """The input, counts and results of one monitor, all in one format."""

    def __init__(self, lake, monitor, kind, name, source=None, in_catalog=False):
        self.spark, self.folder, self.settings = lake
        self.kind, self.name, self.in_catalog = kind, f"{kind}_{name}", in_catalog
        self.source = source or self.place("input")
        self.config = support.write_config(
            self.folder / f"{self.name}.yaml",
            name="flights' `delay`/../; --",
            monitor=monitor,
            time={"column": "departure", "zone": ZONE},
            slice_by=["origin"],
            input=self.source,
            tracking={"window": "week", "baseline": 2, "counts": self.place("counts")},
            results=self.place("results"),
            spark=self.settings,
        )

    def place(self, role):
        if self.kind == "iceberg":
            return {"table": f"ice.{self.name}.{role}", "format": self.kind}
        if self.in_catalog:
            return {"table": f"{self.name}_{role}", "format": self.kind}
        return {"path": str(self.folder / self.name / role), "format": self.kind}

    def land(self, rows):
        frame = self.spark.read.parquet(support.write_parquet(rows, self.folder / "new.parquet"))
        writer = frame.write.format(self.kind).mode("append")
        if "path" in self.source:
            writer.save(self.source["path"])
        else:
            writer.saveAsTable(self.source["table"])

    def run(self, as_of):
        return Job(load_config(self.config)).run(as_of=as_of)

    def read(self, role):
        place = self.place(role)
        if "table" in place:
            return self.spark.table(place["table"])
        return self.spark.read.load(place["path"], self.kind)

    def files(self, role=""):
        return set((self.folder / self.name / role).rglob("*"))

    def kill_a_run_as_it_writes(self, as_of):
        before = self.files("counts")
        command = [sys.executable, "-m", "swift_spark", "run", "--config", self.config]
        with started(*command, "--as-of", as_of, log=self.folder / "killed.log") as process:

            def is_writing():
                assert process.poll() is None, (self.folder / "killed.log").read_text()
                try:
                    return any(
                        "window_date" in str(p) or self.kind == "delta"
                        for p in self.files("counts") - before
                    )
                except FileNotFoundError:  # Spark removed a folder under our feet.
                    return False

            wait_for(is_writing)
        assert process.returncode == -9


def assert_same(first, second):
    for role in ("counts", "results"):
        assert first.read(role).count() > 0
        assert_df_equality(
            first.read(role), second.read(role), ignore_row_order=True, ignore_nullable=True
        )


@pytest.mark.parametrize("kind", KINDS)
def test_twelve_runs_leave_the_tables_of_one_backfill(lake, monitor, flights, kind):
    rows = flights.rows
    day = rows.departure.dt.tz_convert(ZONE).dt.day
    arrives_in = rows.month + ((day > 24) & (rows.index % 5 == 0) & (rows.month < 12))
    monthly = Tables(lake, monitor, kind, "monthly")
    for month in range(1, 13):
        monthly.land(rows[arrives_in == month])
        as_of = date(2013 + month // 12, month % 12 + 1, 1)
        if month != 6:
            report = monthly.run(as_of)
            continue
        earlier = "window_start < '2013-05-01'"
        before = monthly.read("results").where(earlier).count()
        monthly.kill_a_run_as_it_writes(as_of)
        assert monthly.read("results").where(earlier).count() == before > 0

    backfill = Tables(lake, monitor, kind, "backfill", monthly.source)
    backfill.run(as_of)
    assert_same(monthly, backfill)
    expected = SWIFTMonitor.load(monitor).track(rows, None, "week", ["origin"], 2, as_of=as_of)
    pd.testing.assert_frame_equal(report.to_pandas(), expected.to_pandas())

    before = monthly.files()
    monthly.run(as_of)
    assert monthly.files() == before


def test_delta_tables_of_the_catalog(lake, monitor, flights):
    rows = flights.rows
    stepwise = Tables(lake, monitor, "delta", "stepwise", in_catalog=True)
    for month in (1, 2):
        stepwise.land(rows[rows.month == month])
        stepwise.run(date(2013, month + 1, 1))
    at_once = Tables(lake, monitor, "delta", "at_once", stepwise.source, in_catalog=True)
    at_once.run(date(2013, 3, 1))
    assert_same(stepwise, at_once)
