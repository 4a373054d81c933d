"""The three jobs, which a notebook can call as the command line does."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from datetime import UTC, datetime, timedelta
from functools import partial
from typing import Any

import pyarrow as pa

from swift_spark.app.config import Config, required
from swift_spark.app.tracker import Tracker
from swift_spark.app.workspace import ShowStep, Workspace
from swift_spark.base import files, outputs
from swift_spark.base.periods import Moment
from swift_spark.errors import ConfigError, StorageError
from swift_spark.monitor import SWIFTMonitor
from swift_spark.results import DriftReport, SWIFTResult
from swift_spark.storage import mlflow_runs, monitor_file
from swift_spark.storage.redaction import redacted
from swift_spark.storage.series import RESULTS, Series, evaluation_id, fit_id, summary_id
from swift_spark.storage.tables.rows import SeriesRows, open_table

Findings = SWIFTResult | DriftReport


class PublishError(StorageError):
    """The page or the MLflow run failed, after the `findings` were reached and stored."""

    findings: Findings


def needs_action(findings: Findings) -> bool:
    """Whether a scheduled job should fail: on drift, and when there is nothing to judge."""
    return findings.needs_action


class Job:
    """Runs what a config describes."""

    def __init__(
        self, config: Config, progress: ShowStep = nullcontext, verbose: bool = False
    ) -> None:
        self.config, self._workspace = config, Workspace(config, progress, verbose)

    def fit(self) -> SWIFTMonitor:
        """Fit a monitor on the reference, and save it."""
        config, time = self.config, self.config.time
        monitor = SWIFTMonitor(required(config.model, "model"), **dict(config.settings))
        self._check(outputs.MONITOR, config.monitor)
        self._point_mlflow()
        given: dict[str, Any] = config.model_dump(
            include={"slice_by", "prediction_col", "label_col"}
        )
        if time:
            given |= {"time_col": time.column, "granularity": time.granularity}
            given |= {"time_zone": time.zone, "time_format": time.format}
        with self._workspace.reading(required(config.reference, "reference"), "Fitting on") as rows:
            monitor.fit(rows, **given)
        monitor.save(config.monitor)
        return monitor

    def run(
        self,
        start: Moment | None = None,
        end: Moment | None = None,
        as_of: Moment | None = None,
        *,
        scan: bool = True,
    ) -> Findings:
        """Test the input or, with tracking, bring the stored history up to date."""
        calendar = self._workspace.calendar
        first, last = (None if t is None else calendar.instant(t) for t in (start, end))
        now = calendar.instant(as_of or datetime.now(UTC))
        if now > calendar.instant(datetime.now(UTC) + timedelta(days=1)):
            raise ConfigError("--as-of lies in the future: windows would be stored as empty.")
        self._check(outputs.REPORT, self.config.report)
        if not self.config.tracking and (start or end or not scan):
            raise ConfigError(
                "--start, --end and --no-scan need the section tracking in the config."
            )
        self._point_mlflow()
        monitor = self._workspace.load_monitor()
        if not self.config.tracking:
            result = self._test_and_store(monitor, now)
            return self._publish(monitor, result, lambda: nullcontext(result.table))
        tracker = Tracker(self._workspace, monitor)
        if scan:
            tracker.scan(first, last, now)
        report = tracker.report()
        return self._publish(monitor, report, partial(tracker.logging, report))

    def report(self, path: files.Location | None = None) -> Findings:
        """Write the page. With tracking it comes from the stored tables, with no scan."""
        path = path or required(self.config.report, "report")
        self.config.check_places(path)
        self._check(outputs.REPORT, path)
        monitor = self._workspace.load_monitor()
        findings: Findings
        if self.config.tracking:
            findings = Tracker(self._workspace, monitor, read_only=True).report()
        else:
            findings = self._test(monitor)
        with self._workspace.progress("Writing the report"):
            findings.to_html(path)
        return findings

    def _check(self, output: outputs.Output, path: files.Location | None) -> None:
        """Refuse before the scan what the write would refuse after it."""
        if path:
            if files.is_remote(path):
                _ = self._workspace.spark
            output.check(path)

    def _test(self, monitor: SWIFTMonitor) -> SWIFTResult:
        with self._workspace.reading(required(self.config.input, "input"), "Testing") as rows:
            return monitor.test(rows)

    def _test_and_store(self, monitor: SWIFTMonitor, now: int) -> SWIFTResult:
        """Store a test under what it counted, so that a rerun replaces it and no other does."""
        if (target := self.config.results) is None:
            return self._test(monitor)
        with self._workspace.using(target, "Checking") as spark:
            table = open_table(spark, target, RESULTS)
            table.check()
        result = self._test(monitor)
        evaluation = evaluation_id(monitor.policy(), summary_id(result.summary))
        series = Series.of(self.config.name, fit_id(monitor.fit_), evaluation)
        day = self._workspace.calendar.day(now)
        rows = series.stamp(RESULTS, result.table, evaluation_id=evaluation, window_date=day)
        with self._workspace.using(target, "Writing"):
            SeriesRows(table, series.id).replace(rows)
        return result

    def _point_mlflow(self) -> None:
        if settings := self.config.mlflow:
            mlflow_runs.point_at(settings.tracking_uri, settings.experiment)

    def _publish(
        self,
        monitor: SWIFTMonitor,
        findings: Findings,
        unlogged: Callable[[], AbstractContextManager[pa.Table]],
    ) -> Findings:
        config, progress = self.config, self._workspace.progress
        experiment = config.mlflow and config.mlflow.experiment
        try:
            if config.report or experiment:
                with progress("Writing the report"):
                    page = findings.to_html(config.report)
            if experiment:
                copy = monitor_file.encode(redacted(monitor.fit_), monitor.settings())
                artifacts = {"report.html": page.encode(), "monitor.json": copy}
                with progress("Logging to MLflow"), unlogged() as rows:
                    mlflow_runs.log_run(experiment, config.name, rows, artifacts)
        except StorageError as error:
            failure = PublishError(str(error))
            failure.findings = findings
            raise failure from error
        return findings
