"""A config's stored history: the counts table, the results table, and the steps between them."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa

from swift_spark.alarms.acceptance import Acceptances
from swift_spark.alarms.record import Record
from swift_spark.alarms.tracking import LeftOut, whole_windows
from swift_spark.app.config import required
from swift_spark.app.labels import fingerprints, spans_of
from swift_spark.app.passes import Passes, resume_at
from swift_spark.app.sources import explaining
from swift_spark.app.workspace import Workspace
from swift_spark.base.names import hashed
from swift_spark.base.periods import DAY, earliest
from swift_spark.base.words import counted, listed, window_label
from swift_spark.counts.cells import WHOLE, Cell, Slice
from swift_spark.counts.labelled import n_labels
from swift_spark.counts.statistics import LABELS
from swift_spark.counts.summary import Summary
from swift_spark.errors import ConfigError, ConflictError, DataError, StorageError
from swift_spark.monitor import SWIFTMonitor
from swift_spark.results import DriftReport
from swift_spark.scan.binding import slice_keys
from swift_spark.scan.worker.times import Clock
from swift_spark.storage.finding import find_counts, find_results
from swift_spark.storage.progress import Progress, Span, View
from swift_spark.storage.restating import Stretch
from swift_spark.storage.results_table import ResultsTable
from swift_spark.storage.series import COUNTS, RESULTS, Counting, fit_id
from swift_spark.storage.tables.rows import SeriesRows, open_table
from swift_spark.storage.target import Target


class Tracker:
    """Opens both tables. Counts are always written before the results that follow from them."""

    def __init__(
        self, workspace: Workspace, monitor: SWIFTMonitor, *, read_only: bool = False
    ) -> None:
        config = workspace.config
        self._workspace, self._read_only = workspace, read_only
        self._tracking, time = required(config.tracking, "tracking"), required(config.time, "time")
        self._source, self._keys = required(config.input, "input"), slice_keys(config.slice_by)
        self._policy = monitor.policy(self._tracking.baseline, self._keys, config.accept)
        window = self._tracking.window or time.granularity
        self._column = monitor.fit_.time_column(time.column, window, time.zone, time.format)
        self._calendar = self._column.calendar
        Acceptances(self._policy, self._calendar)  # A mistake there must not wait for the scan.
        self._period = monitor.fit_.period_for(self._calendar)
        self._start = None
        if self._tracking.start:
            self._start = self._calendar.start(self._calendar.instant(self._tracking.start))
        self._left_out, self._shrunk, self._kept = LeftOut(), list[int](), list[int]()
        self._recent: pa.Table | None = None
        self._horizon, self._labels = 0, dict[int, int]()

        target = required(config.results, "results")
        source, keys = self._source, sorted(self._keys)
        counting = Counting(config.name, self._column, keys, source.columns, source.filter)
        with workspace.using(self._tracking.counts, "Reading") as spark:
            table = open_table(spark, self._tracking.counts, COUNTS)
            self._counts = find_counts(table, counting, monitor.fit_, read_only=read_only)
        series = find_results(self._counts, fit_id(monitor.fit_), self._calendar)
        # Configs that share counts may keep their results in different places.
        self._view_key = hashed(series.id, target.seen_from(self._tracking.counts))
        with workspace.using(target, "Reading") as spark:
            table = open_table(spark, target, RESULTS)
            if self._view_key not in self._progress.views:
                table.check()
            rows = SeriesRows(table, series.id, read_only=read_only)
        self._results = ResultsTable(
            rows, series, self._counts, self._policy, self._calendar, self._keys
        )
        self._target = target

    @property
    def has_history(self) -> bool:
        """Whether a run has stored any counts that `report` can tell of."""
        read, first = self._progress.read, self._first
        return first is not None and bool(read) and first < read[-1][1]

    def scan(self, start: int | None, end: int | None, now: int) -> None:
        """Count the windows that are due, or those of a backfill, and store what changed."""
        first, is_backfill = self._first, (start, end) != (None, None)
        if start is not None and self._start is not None and start < self._start:
            raise ConfigError("--start lies before tracking.start. Move that back in the config.")
        self._revise()
        self._survey_labels(now)
        if is_backfill:
            forced_from = -(2**62) if start is None else self._period.start(start)
            start = self._start if start is None else start
            self._scan(start, earliest(end, now), now, is_revision=True, forced_from=forced_from)
            return
        due = self._start
        if first is not None and (self._start, self._progress.first) != (None, None):
            due = resume_at(self._progress, self._calendar, first, self._tracking.look_back)
            unread = list(self._progress.unread(first, min(due, now)))
            if not {*self._statistics} <= {*self._progress.statistics} and first < min(due, now):
                unread = [(first, min(due, now))]
            for gap in unread:
                self._scan(*gap, now, is_revision=True)
            self._revise()
            for span in spans_of(self._relabelled(first, min(due, now)), self._calendar):
                self._scan(*span, now, is_revision=False)
        if due is None or due < now:
            self._scan(due, now, now, is_revision=False)

    def report(self) -> DriftReport:
        """Bring the results up to date, and return them."""
        self._judge()
        if self._recent is None or (first := self._first) is None:
            raise DataError(
                f"{self._tracking.counts} holds no counts for this monitor and fit. Run the job "
                "first, and check that tracking.start lies in the past."
            )
        first = max(first, self._calendar.start(self._progress.read[0][0]))
        history = self._calendar, self._keys, first, self._recent, self._results
        return DriftReport(Record(self._policy, *history, self._left_out, self._notes()))

    @contextmanager
    def logging(self, report: DriftReport) -> Iterator[pa.Table]:
        """Yield the rows that MLflow lacks. If the block fails, the next run yields them again."""
        view = self._progress.views[self._view_key]
        since = report.record.last + 1 if view.unlogged_from is None else view.unlogged_from
        yield report.record.rows([], max(since, report.record.first))
        with self._writing(self._tracking.counts):
            self._save(view.but(unlogged_from=None))

    @property
    def _progress(self) -> Progress:
        return self._counts.progress or Progress()

    @property
    def _first(self) -> int | None:
        progress = self._progress
        if self._start is not None or not progress.read:
            return self._start
        return self._calendar.start(
            progress.read[0][0] if progress.first is None else progress.first
        )

    @property
    def _statistics(self) -> list[str]:
        return sorted(self._policy.fit.reference[WHOLE].statistics)

    def _survey_labels(self, now: int) -> None:
        """It comes before any count, so a label that lands between the two is found next time."""
        if self._policy.fit.signals.performance is None:
            return
        # From the last run, so that a job that stood still misses nothing.
        last_run = earliest(now, *(end for _, end in self._progress.read[-1:])) or now
        self._horizon = self._calendar.start(last_run - self._tracking.label_horizon * DAY)
        until, source = (
            self._calendar.end(self._calendar.start(now - 1)),
            self._workspace.config.labels,
        )
        clock = Clock(self._column, self._period.granularity, None, self._horizon, until)
        with self._workspace.reading(self._source, "Looking for new labels of") as rows:
            self._labels = fingerprints(rows, self._policy.fit, source.key if source else (), clock)

    def _relabelled(self, first: int, until: int) -> list[int]:
        """Return the periods within the horizon whose labels are not those that were counted."""
        known, first = self._progress.labels, max(first, self._horizon)
        periods = (at for at in {*known, *self._labels} if first <= at < until)
        return [at for at in periods if known.get(at) != self._labels.get(at)]

    def _labels_after(self, span: Span) -> dict[int, int]:
        """Return the checksums of the labels, once those of a span have been counted."""
        known, (start, end) = self._progress.labels, span
        kept = {at: x for at, x in known.items() if self._horizon <= at and not start <= at < end}
        return kept | {at: x for at, x in self._labels.items() if start <= at < end}

    def _scan(
        self,
        start: int | None,
        end: int | None,
        now: int,
        *,
        is_revision: bool,
        forced_from: int | None = None,
    ) -> None:
        passes = Passes(self._policy, self._column, self._keys)
        # A run reads into its present period, and one second stands for any part of that.
        present = min(now, self._period.start(now) + 1)
        progress = self._progress.but(kept=self._kept)
        asked_for = self._start if forced_from is None else start
        progress = progress.but(first=earliest(progress.first, asked_for))
        start, end = whole_windows(self._calendar, start, end)
        with self._workspace.reading(self._source, "Scanning") as rows:
            for span in passes.of(rows, start, end or now):
                stretches = self._count(rows, span)
                progress = progress.with_read([(span[0], min(span[1], present))])
                progress = progress.but(labels=self._labels_after(span))
                if (span[1] >= now and forced_from is None) or not progress.statistics:
                    progress = progress.but(statistics=self._statistics)
                with self._writing(self._tracking.counts):
                    self._shrunk += self._counts.take_in(
                        stretches,
                        span,
                        progress,
                        is_revision=is_revision,
                        forced_from=forced_from,
                        has_earlier_rows=partial(passes.has_rows_before, rows, span[0]),
                    )
                progress = self._progress
        self._kept = progress.kept
        self._left_out = self._left_out._replace(strays={**self._left_out.strays, **passes.strays})

    def _count(self, rows: Any, span: Span) -> list[Stretch]:
        clock = Clock(self._column, self._period.granularity, None, *span)
        cells = self._policy.fit.count(rows, clock, self._keys).cells
        if untimed := cells.get(Cell(None)):
            self._left_out = self._left_out._replace(null_times=untimed.n_rows)
        by_period: dict[int, dict[Slice, Summary]] = defaultdict(dict)
        for (start, where), summary in cells.items():
            if start is not None:
                by_period[start][where] = replace(summary, periods=np.array([start]))
        return [Stretch(at, self._period.end(at), by_period[at]) for at in sorted(by_period)]

    def _revise(self) -> None:
        """Judge what a setting or a backfill has changed, which raises no late alarm.

        What new rows have changed waits for the report, which has to tell of it.
        """
        view = self._progress.views.get(self._view_key)
        if view is None or view.is_revision or view.outdated_from is None:
            self._judge()

    def _judge(self) -> None:
        """Judge the windows whose stored results are missing or outdated, and store those."""
        progress, first = self._progress, self._first
        if first is None or not self.has_history:
            return
        view = progress.views.get(self._view_key)
        if self._recent is not None and view and view.outdated_from is None:
            return
        with self._workspace.progress("Judging the windows"), self._writing(self._target):
            view, self._recent = self._results.update(progress, first, view)
        mlflow = self._workspace.config.mlflow
        with self._writing(self._tracking.counts):
            self._save(view if mlflow and mlflow.experiment else view.but(unlogged_from=None))

    def _save(self, view: View) -> None:
        self._counts.save(self._progress.but(views={**self._progress.views, self._view_key: view}))

    @contextmanager
    def _writing(self, target: Target) -> Iterator[None]:
        """Where a write fails because another run is at work, say that instead."""
        try:
            with explaining(f"use {target}"):
                yield
        except ConflictError:
            raise
        except StorageError:
            with explaining(f"use {self._tracking.counts}"):
                self._counts.guard()
            raise

    def _notes(self) -> list[str]:
        def named(periods: list[int]) -> str:
            labels = [window_label(self._period, each) for each in periods]
            return f"{counted(len(periods), self._period.granularity)} ({listed(labels)})"

        notes, lost = [], "rows or labels" if self._policy.fit.signals.performance else "rows"
        if kept := self._progress.kept:
            notes.append(
                f"The input has lost {lost} of {named(kept)}, so their stored counts are kept. If "
                "you deleted some on purpose, count again from that day with --start."
            )
        if self._shrunk:
            notes.append(f"Counted {named(self._shrunk)} again, with fewer rows than before.")
        return notes + self._about_horizon()

    def _about_horizon(self) -> list[str]:
        """Tell of labels that are expected, but take longer than runs look back for them."""
        signal, first = self._policy.fit.signals.performance, self._first
        if not (signal and self._labels) or first is None or self._horizon < first:
            return []
        oldest = self._results.cells([self._horizon]).get(Cell(self._horizon))
        if oldest is None or LABELS not in oldest.statistics or n_labels(oldest):
            return []
        return [
            f"The {self._calendar.granularity} of {window_label(self._calendar, self._horizon)} "
            "still has no label, and later runs will not look. If labels take over "
            f"{counted(self._tracking.label_horizon, 'day')}, raise tracking.label_horizon."
        ]
