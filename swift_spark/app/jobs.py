"""The three jobs, which a notebook can call as the command line does."""

from __future__ import annotations

from contextlib import nullcontext
from datetime import UTC, datetime, timedelta
from typing import Any

import pyarrow as pa

from swift_spark.alarms.table import Status
from swift_spark.app.config import Config, required
from swift_spark.app.tracker import Tracker
from swift_spark.app.workspace import Progress, Workspace
from swift_spark.base import files, limits, outputs
from swift_spark.base.periods import Moment
from swift_spark.errors import ConfigError
from swift_spark.monitor import SWIFTMonitor
from swift_spark.results import DriftReport, SWIFTResult
from swift_spark.storage import mlflow_runs
from swift_spark.storage.series import RESULTS, digest, summary_digest, verdict_settings
from swift_spark.storage.tables import LakeTable


def needs_action(findings: SWIFTResult | DriftReport) -> bool:
    """Whether a scheduled job should fail: on drift, and when there is nothing to judge."""
    if isinstance(findings, SWIFTResult):
        return findings.status != Status.OK
    return not findings.alarms().empty or not findings.history.cells


class Job:
    """Runs what a config describes."""

    def __init__(
        self, config: Config, progress: Progress = nullcontext, verbose: bool = False
    ) -> None:
        self.config, self._workspace = config, Workspace(config, progress, verbose)

    def fit(self) -> SWIFTMonitor:
        """Fit a monitor on the reference, and save it."""
        config, time = self.config, self.config.time
        monitor = SWIFTMonitor(required(config.model, "model"), **dict(config.settings))
        self._check(outputs.MONITOR, config.monitor)
        self._point_mlflow()
        timing: dict[str, Any] = {}
        if time:
            timing = {"time_col": time.column, "granularity": time.granularity}
            timing |= {"time_zone": time.zone, "time_format": time.format}
        with self._workspace.reading(required(config.reference, "reference"), "Fitting on") as rows:
            monitor.fit(
                rows, slice_by=config.slice_by, prediction_col=config.prediction_col, **timing
            )
        monitor.save(config.monitor)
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
        first, last = (
            None if t is None else self._workspace.calendar.instant(t) for t in (start, end)
        )
        now = self._workspace.calendar.instant(as_of or datetime.now(UTC))
        if now > self._workspace.calendar.instant(datetime.now(UTC) + timedelta(days=1)):
            raise ConfigError("--as-of lies in the future: windows would be stored as empty.")
        self._check(outputs.REPORT, self.config.report)
        self._point_mlflow()
        if self.config.tracking:
            tracker = Tracker(self._workspace)
            if scan:
                tracker.scan(first, last, now)
            report, fresh = tracker.judge()
            self._publish(report, fresh)
            return report
        if start or end or not scan:
            raise ConfigError(
                "--start, --end and --no-scan need the section tracking in the config."
            )
        monitor = self._workspace.load_monitor()
        result = self._test(monitor)
        self._store(monitor, result, now)
        self._publish(result, result.table)
        return result

    def report(self, path: files.Location | None = None) -> SWIFTResult | DriftReport:
        """Write the page. With tracking it comes from the stored tables, with no scan."""
        path = path or required(self.config.report, "report")
        self.config.check_places(path)
        self._check(outputs.REPORT, path)
        findings: SWIFTResult | DriftReport
        if self.config.tracking:
            findings = Tracker(self._workspace, read_only=True).judge()[0]
        else:
            findings = self._test(self._workspace.load_monitor())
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

    def _store(self, monitor: SWIFTMonitor, result: SWIFTResult, now: int) -> None:
        """Store a test under what it counted, so that a rerun replaces it and no other does."""
        if (target := self.config.results) is None:
            return
        counted = summary_digest(result.comparison.current)
        evaluation_id = digest(verdict_settings(monitor.policy()), counted)
        series, size = self._workspace.series(monitor, evaluation_id), len(result.table)
        day = self._workspace.calendar.local(now).date()
        with self._workspace.using(target, "Writing") as spark:
            table = LakeTable(spark, target, RESULTS, series.id, journal=False)
            table.check()
            table.replace(series.results(result.table, [evaluation_id] * size, [day] * size))

    def _point_mlflow(self) -> None:
        if settings := self.config.mlflow:
            with mlflow_runs.using_mlflow() as mlflow:  # Its absence shows before the scan.
                if settings.tracking_uri:
                    mlflow.set_tracking_uri(settings.tracking_uri)

    def _publish(self, findings: SWIFTResult | DriftReport, fresh: pa.Table) -> None:
        config = self.config
        experiment = config.mlflow and config.mlflow.experiment
        if not config.report and not experiment:
            return
        with self._workspace.progress("Writing the report"):
            page = findings.to_html(config.report)
        if experiment:
            with self._workspace.progress("Logging to MLflow"):
                monitor = files.read_bytes(config.monitor, limits.MONITOR_BYTES)
                artifacts = {"report.html": page.encode(), "monitor.json": monitor}
                mlflow_runs.log_run(experiment, config.name, fresh, artifacts)
