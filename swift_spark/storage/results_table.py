"""A series' stored results. It judges only the windows that are missing or outdated there."""

from __future__ import annotations

from collections.abc import Collection, Mapping

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from swift_spark.alarms.evaluation import evaluate
from swift_spark.alarms.memory import Memory
from swift_spark.alarms.policy import Policy
from swift_spark.alarms.record import RECENT_WINDOWS, Archive, between, latest_closed
from swift_spark.alarms.table import SCHEMA, in_order, memories_after, of_slice, starts
from swift_spark.base.periods import Calendar, earliest
from swift_spark.counts.cells import WHOLE, Cell, Slice
from swift_spark.counts.history import History
from swift_spark.counts.summary import Summary
from swift_spark.storage.counts_table import CountsTable
from swift_spark.storage.late_alarms import with_late_alarms
from swift_spark.storage.progress import Progress, View
from swift_spark.storage.series import RESULTS, Series, evaluation_id
from swift_spark.storage.tables.folders import by_date
from swift_spark.storage.tables.rows import SeriesRows


class ResultsTable(Archive):
    """The verdicts that one policy gives on one series of counts, in windows of one length."""

    def __init__(
        self,
        rows: SeriesRows,
        series: Series,
        counts: CountsTable,
        policy: Policy,
        calendar: Calendar,
        slice_by: tuple[str, ...],
    ) -> None:
        self._rows, self._series, self._counts = rows, series, counts
        self._policy, self._calendar, self._slice_by = policy, calendar, slice_by
        self._evaluation_id, self._signals = evaluation_id(policy), policy.fit.signals
        self._cells: dict[Cell, Summary] = {}
        self._completed: dict[Cell, Summary] = {}
        self._summed: set[int] = set()
        self._at_hand: tuple[int, pa.Table] | None = None

    def update(self, progress: Progress, first: int, view: View | None) -> tuple[View, pa.Table]:
        """Bring the results from the window `first` on up to date.

        Returns the view as it then stands, and the recent rows. Its `unlogged_from` takes in every
        window that has changed.
        """
        calendar, end = self._calendar, progress.read[-1][1]
        if view is None or first < view.first:
            view = (view or View(first=first)).outdated(first, is_revision=True)
        elif view.late_from is not None and view.late_from < first:
            first = view.first  # Until that mark has been taken off again.
        since = end
        if view.outdated_from is not None:
            since = max(calendar.start(earliest(view.outdated_from, view.late_from) or 0), first)
        lead = earliest(progress.before(calendar, end, RECENT_WINDOWS + 1), view.late_from)
        lead = max(min(lead or 0, progress.before(calendar, since, 1)), first)
        stored = self._stored(lead, end)
        if not self._is_current(between(stored, lead, since), progress, lead, since):
            view, since = view.but(is_revision=True), first
            lead, stored = first, self._stored(first, end)

        table, unlogged_from = between(stored, lead, since).select(SCHEMA.names), view.unlogged_from
        if since < end:
            judged = self._judge(progress, since, self._memories(table, first))
            judged = with_late_alarms(judged, stored, view)
            unlogged_from = earliest(unlogged_from, self._store(judged, stored, lead, since))
            table = pa.concat_tables([table, judged])
        late = starts(table.filter(pc.field("raised_late"))).tolist()
        marks = {"closed": latest_closed(table), "late_from": earliest(*late)}
        return View(first=first, unlogged_from=unlogged_from).but(**marks), table

    def rows(
        self,
        first: int,
        until: int,
        slices: Collection[Slice] | None,
        columns: Collection[str] | None = None,
    ) -> pa.Table:
        values = None if slices is None else [x.value for x in slices if x.value is not None]
        stored = self._read(first, until, values, columns).select(SCHEMA.names)
        return between(stored, first, until)

    def cells(self, windows: Collection[int]) -> Mapping[Cell, Summary]:
        return {**self._sum(windows), **self._sum_completed(self._reaches(windows))}

    def _stored(self, first: int, until: int) -> pa.Table:
        """Return the stored rows of the last dates, which only this object changes during a run."""
        if self._at_hand is None or first < self._at_hand[0]:
            self._at_hand = first, self._read(first, until)
        return self._at_hand[1]

    def _read(
        self,
        first: int,
        until: int,
        values: Collection[str] | None = None,
        columns: Collection[str] | None = None,
    ) -> pa.Table:
        dates = sorted({*map(self._calendar.day, self._calendar.windows(first, until))})
        return in_order(self._signals, self._rows.read(dates, values, columns))

    def _is_current(self, stored: pa.Table, progress: Progress, lead: int, since: int) -> bool:
        """Whether the rows of some windows are all there, and from today's rule and settings."""
        windows = [each for each in progress.windows(self._calendar, lead) if each < since]
        whole, n_names = of_slice(stored, WHOLE), len(self._signals.keys)
        are_open = [progress.is_open(self._calendar, window) for window in windows]
        return (
            np.array_equal(starts(whole), np.repeat(windows, n_names))
            and np.array_equal(whole["is_open"], np.repeat(are_open, n_names))
            and {*stored["evaluation_id"].unique().to_pylist()} <= {self._evaluation_id}
        )

    def _memories(self, earlier: pa.Table, first: int) -> dict[Slice, Memory]:
        """Return what the last of some windows leaves, less slices that ended before `first`."""
        last = int(starts(earlier).max(initial=first))
        return {
            where: memory
            for where, memory in memories_after(between(earlier, last, last + 1)).items()
            if where in self._policy.fit.reference or (memory.last_rows or first) >= first
        }

    def _judge(self, progress: Progress, since: int, memories: dict[Slice, Memory]) -> pa.Table:
        calendar, period = self._calendar, self._policy.fit.period_for(self._calendar)
        windows = progress.windows(calendar, since)
        self._cells, self._summed, self._completed = {}, set(), {}
        with_rows = {cell.slice for cell in self._sum(windows)}
        cells = self._sum(
            {w for where in with_rows & {*memories} for w in memories[where].windows()}
        )
        reaches = self._reaches(windows)
        history = History(
            calendar,
            period,
            self._slice_by,
            windows,
            frozenset(reaches),
            cells,
            reaches,
            self._sum_completed(reaches),
        )
        return evaluate(self._policy, history, memories)

    def _sum(self, windows: Collection[int]) -> Mapping[Cell, Summary]:
        self._cells |= self._counts.cells(self._calendar, {*windows} - self._summed)
        self._summed |= {*windows}
        return self._cells

    def _sum_completed(self, reaches: Mapping[int, int]) -> Mapping[Cell, Summary]:
        for window, reach in reaches.items():
            if window < reach and Cell(window) not in self._completed:
                self._completed |= self._counts.cells(self._calendar, [window], reach)
        return self._completed

    def _reaches(self, windows: Collection[int]) -> dict[int, int]:
        """Return the open ones among some windows, each with the end of its completed periods."""
        progress, calendar = self._counts.progress or Progress(), self._calendar
        period = self._policy.fit.period_for(calendar)
        return {
            window: period.start(progress.reach(calendar, window))
            for window in windows
            if progress.is_open(calendar, window)
        }

    def _store(self, judged: pa.Table, stored: pa.Table, lead: int, since: int) -> int | None:
        """Write the dates whose rows differ. Return the first window among them that was judged."""
        windows, window_of = np.unique(starts(judged), return_inverse=True)
        dates = pa.array(map(self._calendar.day, windows.tolist()), pa.date32()).take(window_of)
        fresh = judged.append_column("window_date", dates)
        fresh = self._series.stamp(RESULTS, fresh, evaluation_id=self._evaluation_id)
        after = pa.concat_tables([stored.filter(starts(stored) < since), fresh])
        before = by_date(stored)
        changed = [
            x for day, x in by_date(after).items() if day not in before or not x.equals(before[day])
        ]
        if changed and not len(stored):
            self._rows.table.check()
        if changed:
            self._rows.replace(pa.concat_tables(changed), self._counts.guard)
        self._at_hand = lead, after.filter(pc.field("window_date") >= self._calendar.day(lead))
        return max(int(starts(changed[0])[0]), since) if changed else None
