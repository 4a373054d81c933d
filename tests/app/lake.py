"""A small lake with a fitted monitor, for tests of the jobs."""

import shutil
from pathlib import Path

import pandas as pd
from chispa import assert_df_equality

from swift_spark.app.cli import main
from swift_spark.app.config import load_config
from swift_spark.app.jobs import Job
from tests import support

LIVE = pd.Timestamp("2024-04-01")
DAILY = {"tracking": {"window": "day"}}
ALERT = Path(__file__).parents[2] / "jobs" / "databricks" / "alert.sql"


def day(number, n=300, shift=0.0, seed=0):
    """The rows of one day, so many days after `LIVE`."""
    start = LIVE + pd.Timedelta(days=number)
    return support.table(n, 1000 * seed + number + 1, start=start, days=1, shift=shift)


def of_x(report, column="status"):
    """One column of the whole table's rows on the feature x."""
    rows = report.to_pandas()
    return rows[rows.slice_key.isna() & (rows.feature_name == "x")][column].tolist()


def text_of(findings):
    return " ".join(repr(findings).split())


def exit_code(*arguments):
    try:
        main([str(each) for each in arguments])
    except SystemExit as stop:
        return stop.code
    return 0


class Lake:
    def __init__(self, folder, counts=None, results=None):
        self.folder, self.parts = folder, 0
        (folder / "input").mkdir(parents=True, exist_ok=True)
        support.monitor(timed=True).save(folder / "monitor.json")
        self.counts = counts or {"path": str(folder / "counts")}
        self.results = results or {"path": str(folder / "results")}

    def add(self, first_day, days, n=1500, shift=0.0):
        """Land a file of rows that start so many days after `LIVE`."""
        self.parts += 1
        start = LIVE + pd.Timedelta(days=first_day)
        rows = support.table(n, self.parts, start=start, days=days, shift=shift)
        support.write_parquet(rows, self.folder / "input" / f"{self.parts}.parquet")
        return rows

    def hold(self, *frames):
        """Make these rows all that the input has."""
        shutil.rmtree(self.folder / "input")
        (self.folder / "input").mkdir()
        support.write_parquet(pd.concat(frames), self.folder / "input" / "all.parquet")

    def exit_code(self, day, *arguments, **changes):
        as_of = LIVE + pd.Timedelta(days=day)
        command = ["run", "--config", self.config(**changes), "--fail-on-drift", "--as-of", as_of]
        return exit_code(*command, *arguments)

    def alert(self, spark):
        """The rows of the Databricks alert, on these results."""
        [*self.tables(spark)][1].createOrReplaceTempView("alerted")
        return spark.sql(
            ALERT.read_text().replace("main.default.drift_results", "alerted")
        ).collect()

    def config(self, tracking=(), **changes):
        values = {
            "name": "it's/../a `name`; --",
            "monitor": self.folder / "monitor.json",
            "time": {"column": "ts"},
            "slice_by": ["shop"],
            "input": {"path": self.folder / "input", "format": "parquet"},
            "tracking": None
            if tracking is None
            else {"window": "week", "counts": self.counts, **dict(tracking)},
            "results": self.results,
        }
        return support.write_config(self.folder / "config.yaml", **(values | changes))

    def run(self, day, *, start=None, end=None, scan=True, **changes):
        job = Job(load_config(self.config(**changes)))
        return job.run(start, end, LIVE + pd.Timedelta(days=day), scan=scan)

    def tables(self, spark):
        for place in (self.counts, self.results):
            if "table" in place:
                yield spark.table(place["table"])
            else:
                yield spark.read.load(place["path"], place.get("format", "parquet"))

    def files(self):
        """Every stored file with the time of its last change."""
        stored = (p for name in ("counts", "results") for p in (self.folder / name).rglob("*"))
        return {path: path.stat().st_mtime_ns for path in stored if path.is_file()}


def assert_same_tables(spark, first, second):
    for ours, theirs in zip(first.tables(spark), second.tables(spark), strict=True):
        assert ours.count() > 0
        ours, theirs = (each.drop("progress") for each in (ours, theirs))  # It names the places.
        assert_df_equality(
            ours, theirs, ignore_row_order=True, ignore_nullable=True, ignore_metadata=True
        )
