"""Stored histories of the flight data, on each table format with its real jars."""

import sys
from concurrent.futures import ThreadPoolExecutor
from datetime import date
from threading import Barrier

import pandas as pd
import pyspark
import pytest
from chispa import assert_df_equality
from pyspark.sql import SparkSession
from pyspark.sql.pandas.types import from_arrow_schema

from swift_spark import SWIFTMonitor
from swift_spark.app.config import load_config
from swift_spark.app.jobs import Job
from swift_spark.app.tracker import Tracker
from swift_spark.errors import ConflictError, StorageError
from swift_spark.storage.series import COUNTS, RESULTS
from swift_spark.storage.tables.transactional import TransactionalTable
from tests import support
from tests.app.lake import DAILY, Lake, day, of_x
from tests.slow.processes import LOOPBACK, released, run, started, wait_for

ZONE = "America/New_York"
ROWS_A_DAY = 9 + 2 * 8  # The whole table, and two slices, which have no joint signal.
if pyspark.__version__.startswith("3.5."):  # Iceberg publishes no runtime for the newest Spark.
    JARS = "io.delta:delta-spark_2.12:3.2.0,org.apache.iceberg:iceberg-spark-runtime-3.5_2.12:1.7.1"
    KINDS = ["iceberg"]
else:
    JARS = f"io.delta:delta-spark_{pyspark.__version__[:3]}_2.13:4.5.0"
    KINDS = ["parquet", "delta"]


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

    def __init__(self, lake, monitor, kind, name, source=None, in_catalog=False, window="week"):
        self.spark, self.folder, self.settings = lake
        self.kind, self.name, self.in_catalog = kind, f"{kind}_{name}", in_catalog
        self.source = source or self.place("input")
        self.config = support.write_config(
            self.folder / f"{self.name} by {window}.yaml",
            name=f"flights' `delay`/../; -- {window}",
            monitor=monitor,
            time={"column": "departure", "zone": ZONE},
            slice_by=["origin"],
            input=self.source,
            tracking={"window": window, "baseline": 2, "counts": self.place("counts")},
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
        # An alarm that opens and ends between two runs is marked only by the run that finds it.
        ours, theirs = (each.read(role).drop("raised_late", "progress") for each in (first, second))
        assert_df_equality(ours, theirs, ignore_row_order=True, ignore_nullable=True)


def assert_same_report(found, expected):
    pd.testing.assert_frame_equal(
        *(x.to_pandas().drop(columns="raised_late") for x in (found, expected))
    )


# Parquet has such runs in tests/app and tests/performance.
@pytest.mark.parametrize("kind", KINDS[-1:])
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
    assert_same_report(report, expected)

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


WRITE_FORMAT_1 = """
import sys
import pandas as pd
from swift_spark import SWIFTMonitor
from swift_spark.app.config import load_config
from swift_spark.app.jobs import Job
from swift_spark.storage.tables import FORMAT_VERSION

assert FORMAT_VERSION == 1
timing = {"time_col": "departure", "time_zone": "America/New_York", "slice_by": ["origin"]}
reference = pd.read_parquet("reference.parquet")
SWIFTMonitor("model.txt").fit(reference, prediction_col="p", **timing).save("monitor.json")
for config in sys.argv[1:]:
    Job(load_config(config)).run(as_of="2013-05-16")
"""


@pytest.fixture(scope="module")
def format_1(lake, flights, tmp_path_factory):
    """For each format, a weekly and a daily series that the release wrote into the same tables."""
    folder = released(tmp_path_factory.mktemp("release"))
    rows = flights.rows.assign(p=flights.rows.distance**0.5)
    rows["day"] = rows.departure.dt.tz_convert(ZONE).dt.strftime("%Y-%m-%d")
    flights.model.save_model(folder / "model.txt")
    support.write_parquet(rows[rows.month <= 3], folder / "reference.parquet")
    source = {"path": str(folder / "input.parquet")}
    support.write_parquet(rows[rows.day.between("2013-04-15", "2013-05-15")], source["path"])
    series = {
        kind: [
            Tables(lake, folder / "monitor.json", kind, "old", source, window=w)
            for w in ("week", "day")
        ]
        for kind in KINDS
    }
    configs = [each.config for pair in series.values() for each in pair]
    run(sys.executable, "-c", WRITE_FORMAT_1, *configs, cwd=folder)
    support.write_parquet(rows[rows.day.between("2013-05-16", "2013-05-26")], source["path"])
    return (
        series,
        SWIFTMonitor.load(folder / "monitor.json"),
        rows[rows.day.between("2013-04-15", "2013-05-26")],
    )


@pytest.mark.parametrize("kind", KINDS)
def test_a_history_of_format_1_goes_on_without_its_rows(format_1, kind):
    series, monitor, rows = format_1
    weekly, daily = series[kind]
    columns = (
        weekly.read("results")
        .drop("format_version", "evaluation_id", "explanation", "fit_id")
        .drop("status", "is_drifted", "threshold", "threshold_rule")  # Today's rule sets these.
        .columns
    )

    def stored(condition):
        frame = weekly.read("results").where(condition).select(columns)
        return weekly.spark.createDataFrame(frame.collect(), frame.schema)

    closed, of_daily = (
        "window_start < '2013-05-12' AND kind != 'volume'",
        "monitor_name LIKE '%day'",
    )
    before = stored(closed)
    weekly.kill_a_run_as_it_writes("2013-05-27")
    for tables, window in ((weekly, "week"), (daily, "day")):
        versions = daily.read("results").where(of_daily).select("format_version").distinct()
        assert versions.collect() == [(1,)]  # The other series' run has left it alone.
        expected = monitor.track(rows, None, window, ["origin"], 2, as_of="2013-05-27")
        assert_same_report(tables.run("2013-05-27"), expected)
        assert_df_equality(stored(closed), before, ignore_row_order=True)
    assert before.where("swift_score > 0").count() > 1000


@pytest.fixture
def small(lake, tmp_path):
    """A lake of made-up days, in the session that has the jars."""
    return lambda name, *places: Lake(tmp_path / name, *places)


def test_a_delta_table_and_a_plain_folder_are_not_taken_for_each_other(lake, small, tmp_path):
    spark, _, _ = lake
    spark.range(3).write.format("delta").save(str(tmp_path / "delta"))
    spark.range(3).write.parquet(str(tmp_path / "plain"))
    before = set(tmp_path.glob("[dp]*/**/*"))
    for place, message in [
        ({"path": str(tmp_path / "delta")}, "is a Delta table"),
        ({"path": str(tmp_path / "delta"), "format": "delta"}, "lacks the columns"),
        ({"path": str(tmp_path / "plain"), "format": "delta"}, "is no Delta table"),
    ]:
        with pytest.raises(StorageError, match=message):
            small("lake", None, place).run(7)
    assert set(tmp_path.glob("[dp]*/**/*")) == before


def test_a_test_without_tracking_is_stored_once_on_delta(lake, small, tmp_path):
    once = small("lake", None, {"path": str(tmp_path / "results"), "format": "delta"})
    once.hold(day(0))
    for _ in range(2):
        once.run(1, tracking=None, slice_by=None)
    assert lake[0].read.load(str(tmp_path / "results"), "delta").count() == 8


def test_two_series_take_turns_on_a_clustered_delta_table(lake, small, monkeypatch):
    spark, _, _ = lake
    places = [{"table": f"clustered_{role}", "format": "delta"} for role in ("counts", "results")]
    for place, schema in zip(places, (COUNTS, RESULTS), strict=True):
        # Without what format 2 added, as a table that was made before it.
        kept = [x for x in from_arrow_schema(schema) if x.name not in ("progress", "since")]
        columns = ", ".join(f"{x.name} {x.dataType.simpleString()}" for x in kept)
        spark.sql(
            f"CREATE TABLE {place['table']} ({columns}) USING delta CLUSTER BY (fit_id, n_rows)"
        )
    lakes = {name: small(name, *places) for name in "ab"}
    together, write, attempts = Barrier(2), TransactionalTable._write, []

    def racing(*arguments):
        attempts.append(None)
        if len(attempts) <= 2:
            together.wait(300)
        return write(*arguments)

    for name, each in lakes.items():
        each.hold(*map(day, range(3)))
        each.run(1, name=name, **DAILY)
    spark.sql("OPTIMIZE clustered_counts")  # Now the two share a file.
    monkeypatch.setattr(TransactionalTable, "_write", racing)

    def run_one(name):
        return of_x(lakes[name].run(3, name=name, **DAILY), "n_rows")

    with ThreadPoolExecutor(2) as pool:
        assert list(pool.map(run_one, "ab")) == [[300] * 3] * 2
    assert len(attempts) > 2 * 3  # Each makes three writes, and one lost a race.
    assert spark.table("clustered_results").count() == 2 * 3 * ROWS_A_DAY


@pytest.mark.parametrize("kind", KINDS)
def test_two_runs_of_one_series_at_once_leave_it_whole(lake, small, kind, monkeypatch):
    _, folder, _ = lake
    named = (
        {"table": "ice.twice.{}"} if kind == "iceberg" else {"path": f"{folder}/twice_{kind}_{{}}"}
    )
    places = [
        {k: v.format(role) for k, v in named.items()} | {"format": kind} for role in ("c", "r")
    ]
    lakes = [small(name, *places) for name in "ab"]
    for each in lakes:
        each.hold(*map(day, range(4)))
    lakes[0].run(1, **DAILY)
    together, count = Barrier(2), Tracker._count
    monkeypatch.setattr(Tracker, "_count", lambda *x: (count(*x), together.wait(300))[0])
    with ThreadPoolExecutor(2) as pool:
        runs = [
            pool.submit(each.run, today, **DAILY) for each, today in zip(lakes, (3, 4), strict=True)
        ]
    assert {type(each.exception()) for each in runs} <= {type(None), ConflictError}
    monkeypatch.undo()
    assert of_x(lakes[0].run(4, **DAILY), "n_rows") == [300] * 4
    assert [*lakes[0].tables(lake[0])][1].count() == 4 * ROWS_A_DAY
