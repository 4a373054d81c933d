"""A tracked history as reports read it: the verdicts, and the counts behind them."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from typing import Protocol

import pyarrow as pa
import pyarrow.compute as pc

from swift_spark.alarms.baselines import Baseline
from swift_spark.alarms.memory import Memory
from swift_spark.alarms.past import Past
from swift_spark.alarms.policy import Policy
from swift_spark.alarms.table import of_slice, starts
from swift_spark.alarms.thresholds import POOLED
from swift_spark.alarms.tracking import LeftOut
from swift_spark.base.periods import Calendar
from swift_spark.counts.cells import WHOLE, Cell, Slice
from swift_spark.counts.summary import Summary

RECENT_WINDOWS = 8


class Archive(Protocol):
    """Where a stored history is read when someone asks for more than its latest windows."""

    def rows(
        self,
        first: int,
        until: int,
        slices: Collection[Slice] | None,
        columns: Collection[str] | None = None,
    ) -> pa.Table:
        """Return the rows of some windows, in order, with at least these slices and columns."""

    def cells(self, windows: Collection[int]) -> Mapping[Cell, Summary]:
        """Return the counts of at least these windows: of an open one, those that were judged."""


class Held(Archive):
    """The archive of a history that is all in memory."""

    def __init__(self, table: pa.Table, cells: Mapping[Cell, Summary]) -> None:
        self._table, self._cells = table, cells

    def rows(
        self,
        first: int,
        until: int,
        slices: Collection[Slice] | None,
        columns: Collection[str] | None = None,
    ) -> pa.Table:
        return between(self._table, first, until)

    def cells(self, windows: Collection[int]) -> Mapping[Cell, Summary]:
        return self._cells


class Record:
    """The verdicts from the window `first` on.

    Attributes
    ----------
    recent
        In order, the rows of at least the last `RECENT_WINDOWS` and of all that calls for action.
    latest
        The latest closed window.
    """

    def __init__(
        self,
        policy: Policy,
        calendar: Calendar,
        slice_by: tuple[str, ...],
        first: int,
        recent: pa.Table,
        archive: Archive,
        left_out: LeftOut,
        notes: Sequence[str] = (),
    ) -> None:
        self.policy, self.calendar, self.slice_by, self.first = policy, calendar, slice_by, first
        self.recent, self._archive, self.null_times = recent, archive, left_out.null_times
        self.notes = [*notes, *left_out.notes(calendar)]
        whole = of_slice(recent, WHOLE)
        self._held_from, self.last = int(starts(whole).min()), int(starts(whole).max())
        self.latest = latest_closed(whole)

    def rows(
        self,
        slices: Collection[Slice] | None = None,
        first: int | None = None,
        columns: Collection[str] | None = None,
    ) -> pa.Table:
        """Return all rows, or at least those of the whole table and these slices and columns."""
        first = self.first if first is None else first
        held = between(self.recent, first, self.last + 1)
        if first >= self._held_from:
            return held
        return pa.concat_tables([self._archive.rows(first, self._held_from, slices, columns), held])

    def alarms(self) -> pa.Table:
        """Return the rows that call for action: since the latest closed window, or raised late."""
        rows = self.recent.filter(pc.field("needs_action"))
        is_due = starts(rows) >= (self.first if self.latest is None else self.latest)
        return rows.filter(pc.or_(pa.array(is_due, pa.bool_()), rows["raised_late"]))

    def cell(self, where: Slice, window: int | None = None) -> pa.Table:
        """Return a cell's rows, if it has counts. By default, the last closed cell that has."""
        if window is not None:
            rows = self.recent
            if self.first <= window < self._held_from:
                rows = self._archive.rows(window, window + 1, [where])
            return _counted(between(rows, window, window + 1), where)
        rows = _counted(self.recent, where)
        if pc.all(rows["is_open"], min_count=0).as_py():
            rows = _counted(self.rows([where]), where)
        closed = rows.filter(~pc.field("is_open"))
        last = int(starts(closed if len(closed) else rows).max(initial=self.first))
        return between(rows, last, last + 1)

    def compared(self, cell: pa.Table, position: int) -> tuple[Baseline, Summary]:
        """Return what one row of a cell tells of: a baseline, and the counts that were judged."""
        where = Slice(cell["slice_key"][0].as_py(), cell["slice_value"][0].as_py())
        own, memory = (
            Cell(window := int(starts(cell)[0]), where),
            Memory.from_json(cell["memory"].drop_null()[0].as_py()),
        )
        found = self._archive.cells({window, *memory.windows()})
        past = Past(self.policy, self.calendar, own, memory, found)
        baseline = past.baseline(position, memory.holders().get(position), found[own])
        whole = Baseline(self.policy.fit.reference[WHOLE], "whole reference", POOLED)
        return baseline or whole, found[own]


def between(table: pa.Table, first: int, until: int) -> pa.Table:
    """Return, of rows that are in order, those of the windows that start in ``[first, until)``."""
    low, high = starts(table).searchsorted([first, until]).tolist()
    return table[low:high]


def latest_closed(table: pa.Table) -> int | None:
    """Return the last window of some rows that has ended."""
    closed = starts(table)[~table["is_open"].to_numpy()]
    return int(closed.max()) if len(closed) else None


def _counted(table: pa.Table, where: Slice) -> pa.Table:
    return of_slice(table, where).filter(pc.field("n_rows") > 0)
