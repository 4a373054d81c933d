"""A config's stored history: the counts table, the results table, and the steps between them."""

from __future__ import annotations

import pyarrow as pa

from swift_spark.alarms.history import check_granularity, scan_history
from swift_spark.app.config import required
from swift_spark.app.workspace import Workspace
from swift_spark.errors import ConfigError, DataError
from swift_spark.monitor import time_column
from swift_spark.results import DriftReport
from swift_spark.scan.binding import slice_keys
from swift_spark.storage import incremental
from swift_spark.storage.series import COUNTS, RESULTS, read_history
from swift_spark.storage.tables import LakeTable
from swift_spark.storage.target import Target


class Tracker:
    """Opens both tables. Counts are always written before the results that follow from them."""

    def __init__(self, workspace: Workspace, *, read_only: bool = False) -> None:
        config, monitor = workspace.config, workspace.load_monitor()
        self._workspace, self._read_only = workspace, read_only
        self._tracking, time = required(config.tracking, "tracking"), required(config.time, "time")
        self._policy = monitor.policy(self._tracking.baseline)
        self._source, self._keys = required(config.input, "input"), slice_keys(config.slice_by)
        window = self._tracking.window or time.granularity
        self._column = time_column(monitor.fit_, time.column, window, time.zone, time.format)
        check_granularity(monitor.fit_, window)
        calendar = self._column.calendar
        self._first = calendar.instant(self._tracking.start) if self._tracking.start else None
        way_of_counting = (
            self._column,
            sorted(self._keys),
            self._source.columns,
            self._source.filter,
        )
        self._series = workspace.series(monitor, *way_of_counting)

        self._counts, counts = self._open(self._tracking.counts, COUNTS)
        self._results, self._stored = self._open(required(config.results, "results"), RESULTS)
        counts = incremental.since(counts, self._first, calendar)
        self._history = read_history(counts, monitor.fit_.layout, calendar, self._keys)

    def scan(self, start: int | None, end: int | None, now: int) -> None:
        """Count the windows that are due, or those of a backfill, and store what changed."""
        first, fit, is_backfill = self._first, self._policy.fit, (start, end) != (None, None)
        if start is None:
            due = incremental.resume_at(self._history, first, self._tracking.look_back, now)
            start = first if end else due
            if start is not None and start >= now:
                return
        elif first is not None and start < self._column.calendar.start(first):
            raise ConfigError("--start lies before tracking.start. Move that back in the config.")
        with self._workspace.reading(self._source, "Scanning") as rows:
            scanned = scan_history(fit, rows, self._column, self._keys, start, end, now)
        self._history, dates = incremental.merge(self._history, scanned, is_backfill=is_backfill)
        self._write(self._counts, self._series.counts(self._history, fit.layout, dates))

    def judge(self) -> tuple[DriftReport, pa.Table]:
        """Judge the windows whose stored results are missing or outdated, and store those."""
        if not self._history.windows:
            raise DataError(
                f"{self._tracking.counts} holds no counts for this monitor and fit. Run the job "
                "first, and check that tracking.start lies in the past."
            )
        with self._workspace.progress("Judging the windows"):
            evaluation = incremental.bring_up_to_date(
                self._policy, self._history, self._series, self._stored
            )
        self._write(self._results, evaluation.fresh)
        return DriftReport(self._policy, self._history, evaluation.table), evaluation.fresh

    def _open(self, target: Target, schema: pa.Schema) -> tuple[LakeTable, pa.Table]:
        with self._workspace.using(target, "Reading") as spark:
            # Results need no journal: they can always be worked out again from the counts.
            table = LakeTable(spark, target, schema, self._series.id, journal=schema is COUNTS)
            rows = table.read()
            if not self._read_only:
                table.repair()
            return table, rows

    def _write(self, table: LakeTable, rows: pa.Table) -> None:
        if len(rows) and not self._read_only:
            with self._workspace.using(table.target, "Writing"):
                table.replace(rows)
