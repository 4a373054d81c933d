"""The three jobs, which a notebook can call as the command line does."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from datetime import UTC, datetime, timedelta
from functools import cached_property
from typing import Any

import pyarrow as pa
from pyspark.sql import DataFrame, SparkSession

from swift_spark import files, limits
from swift_spark.app.config import Config, Source, Tracking
from swift_spark.app.session import get_session
from swift_spark.app.sources import explaining, read_source
from swift_spark.errors import ConfigError, DataError
from swift_spark.frames.scan import slice_keys
from swift_spark.monitor import SWIFTMonitor, time_column
from swift_spark.periods import Calendar, Moment
from swift_spark.results import DriftReport, SWIFTResult
from swift_spark.rows import Status
from swift_spark.settings import VerdictSettings
from swift_spark.storage import incremental, mlflow_runs, monitor_file
from swift_spark.storage.series import COUNTS, RESULTS, Series, digest, read_history, summary_digest
from swift_spark.storage.tables import LakeTable
from swift_spark.storage.target import Target
from swift_spark.tracking.baseline import parse_baseline
from swift_spark.tracking.history import check_granularity, scan_history

Progress = Callable[[str], AbstractContextManager[Any]]


def needs_action(findings: SWIFTResult | DriftReport) -> bool:
    """Whether a scheduled job should fail: on drift, and when there is nothing to judge."""
    if isinstance(findings, SWIFTResult):
        return findings.status != Status.OK
    return not findings.alarms().empty or not findings.history.cells


class Job:
    """Runs what a config describes. Spark starts only once the config and monitor have passed."""

    def __init__(
        self, config: Config, progress: Progress = nullcontext, verbose: bool = False
    ) -> None:
        self.config, self._progress, self._verbose = config, progress, verbose
        self._calendar = Calendar(time_zone=config.time.zone if config.time else "UTC")
        if config.mlflow and config.mlflow.tracking_uri:
            with mlflow_runs.using_mlflow() as mlflow:
                mlflow.set_tracking_uri(config.mlflow.tracking_uri)

    @cached_property
    def spark(self) -> SparkSession:
        return get_session(self.config.spark, self._calendar.time_zone, self._verbose)

    @cached_property
    def monitor(self) -> SWIFTMonitor:
        """The saved monitor, under the config's verdict settings."""
        config = self.config
        if files.is_remote(config.monitor):
            _ = self.spark
        monitor = SWIFTMonitor.load(config.monitor)
        if config.prediction_col not in (None, monitor.fit_.prediction_col):
            raise ConfigError(
                f"The monitor was fitted without {config.prediction_col!r}. Fit again."
            )
        given = config.settings.model_fields_set & set(VerdictSettings.model_fields)
        return monitor.set_params(**config.settings.model_dump(include=given))

    def fit(self) -> SWIFTMonitor:
        """Fit a monitor on the reference, and save it."""
        config, time = self.config, self.config.time
        config.require("fit", "model", "reference")
        timing = (time.column, time.granularity, time.zone, time.format) if time else ()
        monitor = SWIFTMonitor(config.model, **dict(config.settings))
        with self._reading(config.reference, "Fitting on") as rows:
            monitor.fit(
                rows, *timing, slice_by=config.slice_by, prediction_col=config.prediction_col
            )
        monitor.save(config.monitor)
        vars(self).pop("monitor", None)
        return monitor

    def run(
        self,
        start: Moment | None = None,
        end: Moment | None = None,
        as_of: Moment | None = None,
        *,
        scan: bool = True,
    ) -> SWIFTResult | DriftReport:
        """Test the input or, with tracking, bring the stored history up to date."""
        config = self.config
        config.require("run", "input")
        first, last = (None if t is None else self._calendar.instant(t) for t in (start, end))
        now = self._calendar.instant(as_of or datetime.now(UTC))
        if now > self._calendar.instant(datetime.now(UTC) + timedelta(days=1)):
            raise ConfigError("--as-of lies in the future: windows would be stored as empty.")
        findings: SWIFTResult | DriftReport
        if config.tracking:
            findings, fresh = self._track(config.tracking, first, last, now, scan=scan, write=True)
        elif start or end or not scan:
            raise ConfigError(
                "--start, --end and --no-scan need the section tracking in the config."
            )
        else:
            findings = self._test()
            fresh = findings.table
            self._store_test(findings, now)
        self._publish(findings, fresh)
        return findings

    def report(self, path: files.Location | None = None) -> SWIFTResult | DriftReport:
        """Write the page. With tracking it comes from the stored tables, with no scan."""
        config = self.config
        config.require("report", "input", *([] if path else ["report"]))
        findings: SWIFTResult | DriftReport
        if config.tracking:
            findings, _ = self._track(config.tracking, None, None, 0, scan=False, write=False)
        else:
            findings = self._test()
        with self._progress("Writing the report"):
            findings.to_html(path or config.report)
        return findings

    def _test(self) -> SWIFTResult:
        monitor = self.monitor
        with self._reading(self.config.input, "Testing") as rows:
            return monitor.test(rows)

    def _store_test(self, result: SWIFTResult, now: int) -> None:
        """Store a test under what it counted, so that a rerun replaces it and no other does."""
        if (target := self.config.results) is None:
            return
        settings = incremental.verdict_settings(self.monitor.judge())
        evaluation_id = digest(settings, summary_digest(result.comparison.current))
        series, size = self._series(evaluation_id), len(result.table)
        day = self._calendar.local(now).date()
        with self._storing(target):
            table = LakeTable(self.spark, target, RESULTS, series.id, journal=False)
            table.check()
            table.replace(series.results(result.table, [evaluation_id] * size, [day] * size))

    def _track(
        self,
        tracking: Tracking,
        start: int | None,
        end: int | None,
        now: int,
        *,
        scan: bool,
        write: bool,
    ) -> incremental.Evaluation:
        config, judge = self.config, self.monitor.judge()
        time, source, target, layout = config.time, config.input, config.results, judge.fit.layout
        assert time and source and target  # The config's own checks see to these.
        column = time_column(
            judge.fit, time.column, tracking.window or time.granularity, time.zone, time.format
        )
        calendar, keys = column.calendar, slice_keys(config.slice_by)
        check_granularity(judge.fit, calendar.granularity)
        first = calendar.instant(tracking.start) if tracking.start else None
        if first is not None and start is not None and start < calendar.start(first):
            raise ConfigError("--start lies before tracking.start. Move that back in the config.")
        series = self._series(column, sorted(keys), source.columns, source.filter)

        spark = self.spark
        with self._storing(tracking.counts, "Reading"):
            counts = LakeTable(spark, tracking.counts, COUNTS, series.id, journal=True)
            if write:
                counts.repair()
            history = read_history(
                incremental.since(counts.read(), first, calendar), layout, calendar, keys
            )
        with self._storing(target, "Reading"):
            results = LakeTable(spark, target, RESULTS, series.id, journal=False)
            if write:
                results.repair()
            stored = results.read()

        if start is None:
            start = first if end else incremental.resume_at(history, first, tracking.look_back, now)
        elif start >= now:
            raise ConfigError("--start must lie before --as-of, which is now unless given.")
        if scan and (start is None or start < now):
            with self._reading(source, "Scanning") as rows:
                scanned = scan_history(judge.fit, rows, column, keys, start, end, now)
            history, dates = incremental.merge(history, scanned)
            with self._storing(tracking.counts):
                counts.replace(series.counts(history, layout, dates))
        if not history.windows:
            raise DataError(
                f"{tracking.counts} holds no counts for this monitor and fit. Run the job first, "
                "and check that tracking.start lies in the past."
            )

        with self._progress("Judging the windows"):
            n_baseline = parse_baseline(tracking.baseline)
            evaluation = incremental.bring_up_to_date(judge, history, n_baseline, series, stored)
        if write:
            with self._storing(target):
                results.replace(evaluation.fresh)
        return evaluation

    def _publish(self, findings: SWIFTResult | DriftReport, fresh: pa.Table) -> None:
        config = self.config
        experiment = config.mlflow and config.mlflow.experiment
        if not config.report and not experiment:
            return
        with self._progress("Writing the report"):
            page = findings.to_html(config.report)
        if experiment:
            with self._progress("Logging to MLflow"):
                monitor = files.read_bytes(config.monitor, limits.MONITOR_BYTES)
                artifacts = {"report.html": page.encode(), "monitor.json": monitor}
                mlflow_runs.log_run(experiment, config.name, fresh, artifacts)

    def _series(self, *way_of_counting: Any) -> Series:
        return Series.of(self.config.name, monitor_file.fit_id(self.monitor.fit_), *way_of_counting)

    @contextmanager
    def _reading(self, source: Source | None, verb: str) -> Iterator[DataFrame]:
        assert source  # Each job requires its source first.
        spark = self.spark
        with self._progress(f"{verb} {source}"):
            with explaining(f"read {source}"):
                rows = read_source(spark, source, self._calendar.time_zone)
            with explaining(f"read {source}", source, rows.columns):
                yield rows

    @contextmanager
    def _storing(self, target: Target, verb: str = "Writing") -> Iterator[None]:
        with self._progress(f"{verb} {target}"), explaining(f"use {target}"):
            yield
