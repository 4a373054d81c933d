"""The job that finds the rows behind one feature's drift. It writes nothing."""

from __future__ import annotations

import time
from contextlib import nullcontext
from typing import NamedTuple

import pandas as pd
from pyspark.sql import DataFrame

from swift_spark.alarms.record import Record
from swift_spark.alarms.table import starts
from swift_spark.app.config import Config, required
from swift_spark.app.tracker import Tracker
from swift_spark.app.workspace import ShowStep, Workspace
from swift_spark.base.periods import Moment, TimeColumn
from swift_spark.base.words import baseline_name, during
from swift_spark.counts.cells import WHOLE
from swift_spark.errors import ConfigError, DataError, StorageError
from swift_spark.monitor import SWIFTMonitor
from swift_spark.scan.on_spark import SparkFrame
from swift_spark.scan.one_window import rows_during
from swift_spark.scan.scanning import survey
from swift_spark.scan.shipping import executor_errors
from swift_spark.scan.worker.times import Clock
from swift_spark.segments.inquiry import Inquiry, NoRowsError

_ROWS_SHOWN = 3


class Account(NamedTuple):
    """What moved a feature.

    Attributes
    ----------
    scope, sentence
        Which rows were compared with which, and how the feature moved.
    predicate, n_behind, examples
        Of the rows in the ranges that grew: their SQL, their number, and a few as text.
    is_of_window
        Whether the predicate only holds among the window's rows, which SQL cannot pick.
    """

    scope: str
    sentence: str
    segments: pd.DataFrame
    predicate: str
    is_of_window: bool
    n_behind: int
    examples: pd.DataFrame


class ExplainJob:
    """Explains a feature in a config's input or, with tracking, in one window of it."""

    def __init__(
        self, config: Config, progress: ShowStep = nullcontext, verbose: bool = False
    ) -> None:
        self._config, self._workspace = config, Workspace(config, progress, verbose)

    def explain(self, feature: str, window: Moment | None = None) -> Account:
        """`window` is any time in it. By default it is the latest closed one that has rows."""
        source, monitor = required(self._config.input, "input"), self._monitor()
        monitor.fit_.signals.bucketed(feature)  # A wrong name must not wait for Spark.
        column, start, baseline = self._time_column(monitor, window), None, None
        if column and window is not None:
            start = column.calendar.start(column.calendar.instant(window))
        record = self._record(monitor) if column else None
        if record and len(cell := record.cell(WHOLE, start)):
            start = int(starts(cell)[0])
            baseline, _ = record.compared(cell, monitor.fit_.signals.find(feature))

        with self._workspace.reading(source, "Searching") as rows, executor_errors():
            when, in_window = "", None
            if column:
                start = _latest_closed(rows, column) if start is None else start
                rows, in_window = rows_during(rows, column, start)
                when = f" {during(column.calendar, start)}"
            inquiry = Inquiry(monitor.fit_, feature, monitor.settings().order, rows)
            try:
                drift = inquiry.drift(inquiry.candidates(None), baseline)
            except NoRowsError:
                remedy = "Name another --window, or check" if column else "Check"
                raise DataError(
                    f"{source} has no rows{when}. {remedy} its path and any filter."
                ) from None
            grown, counts, frame = drift.grown(), drift.sketch.counts, SparkFrame(rows)
            behind = frame.rows_in(inquiry.feature, grown)
            scope = f"{counts.sum():,} rows{when}, against the {baseline_name(drift.compared_with)}"
            return Account(
                scope + ", since no run has stored this window" * bool(column and not baseline),
                drift.explanation.sentence,
                inquiry.segments(drift),
                " AND ".join(filter(None, [in_window, frame.predicate(inquiry.feature, grown)])),
                bool(column and not in_window),
                int(counts[grown].sum()),
                _as_text(behind.limit(_ROWS_SHOWN)),
            )

    def _monitor(self) -> SWIFTMonitor:
        try:
            return self._workspace.load_monitor()
        except StorageError as error:
            raise StorageError(f"{error} If there is no monitor yet, run fit first.") from error

    def _time_column(self, monitor: SWIFTMonitor, window: Moment | None) -> TimeColumn | None:
        tracking, given = self._config.tracking, self._config.time
        if tracking and given:
            unit = tracking.window or given.granularity
            return monitor.fit_.time_column(given.column, unit, given.zone, given.format)
        if window is not None:
            raise ConfigError(
                "--window needs the section tracking in the config. Without it, narrow the rows "
                "with input.filter."
            )
        return None

    def _record(self, monitor: SWIFTMonitor) -> Record | None:
        """Return the stored history, if a run has left one."""
        tracker = Tracker(self._workspace, monitor, read_only=True)
        return tracker.report().record if tracker.has_history else None


def _latest_closed(rows: DataFrame, column: TimeColumn) -> int:
    calendar = column.calendar
    unit, present = calendar.granularity, calendar.start(int(time.time()))
    cells = survey(SparkFrame(rows), Clock(column, unit, unit, None, present), ())
    if not (windows := [cell.start for cell in cells if cell.start is not None]):
        raise DataError(
            f"The input has no rows in any {unit} that has ended. Check its path and any filter, "
            "or name the open one with --window."
        )
    return max(windows)


def _as_text(rows: DataFrame) -> pd.DataFrame:
    """Spark writes the values, so that times show in the session's zone and any type will do."""
    names = rows.columns
    numbered = rows.toDF(*(f"c{i}" for i in range(len(names))))
    texts = numbered.selectExpr(*(f"nvl(string(c{i}), 'null')" for i in range(len(names))))
    return pd.DataFrame(list(map(tuple, texts.collect())), columns=names)
