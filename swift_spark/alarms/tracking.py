"""Counts a table by window, in one pass."""

from __future__ import annotations

import time
from collections.abc import Mapping
from typing import Any, NamedTuple

from swift_spark.alarms.policy import Policy
from swift_spark.base.periods import Calendar, TimeColumn, earliest
from swift_spark.base.words import counted, listed, window_label
from swift_spark.counts.cells import WHOLE, Cell
from swift_spark.counts.history import History, strays
from swift_spark.errors import ConfigError
from swift_spark.scan.worker.times import Clock


class LeftOut(NamedTuple):
    """The rows that are in no window: how many had no time, and the rows by mistaken window."""

    null_times: int = 0
    strays: Mapping[int, int] = {}

    def notes(self, calendar: Calendar) -> list[str]:
        notes = []
        if self.null_times:
            notes.append(f"{counted(self.null_times, 'row')} had no time, and lie in no window.")
        return notes + [self.about_strays(calendar)] * bool(self.strays)

    def about_strays(self, calendar: Calendar) -> str:
        when = listed([window_label(calendar, window) for window in self.strays])
        return (
            f"Set aside {counted(sum(self.strays.values()), 'row')} dated {when}, over a year from "
            "all others. If those times are right, give a start or an end that holds them."
        )


def whole_windows(
    calendar: Calendar, start: int | None, until: int | None
) -> tuple[int | None, int | None]:
    """Widen the time from `start` to `until` to whole windows."""
    if start is not None and until is not None and start >= until:
        raise ConfigError(
            f"The start, {calendar.local(start)}, must lie before the end, {calendar.local(until)}."
        )
    first = None if start is None else calendar.start(start)
    return first, None if until is None else calendar.end(calendar.start(until - 1))


def scan_history(
    policy: Policy,
    table: Any,
    column: TimeColumn,
    slice_by: tuple[str, ...],
    start: int | None = None,
    end: int | None = None,
    as_of: int | None = None,
) -> tuple[History, LeftOut]:
    """Count each window that touches ``[start, end)`` and began before `as_of`."""
    calendar, period = column.calendar, policy.fit.period_for(column.calendar)
    first, last = whole_windows(calendar, start, earliest(end, as_of))
    now = int(time.time()) if as_of is None else as_of
    present, under_way = period.start(now), calendar.start(now)
    clock = Clock(column, calendar.granularity, period.granularity, first, last, present)
    cells = policy.fit.count(table, clock, slice_by).cells
    completed = {c: x for c, x in cells.items() if c.start == under_way < present}
    for cell in [cell for cell in cells if cell.start == under_way + 1]:
        own = cell._replace(start=under_way)
        cells[own] = sum(filter(None, [cells.get(own)]), cells.pop(cell))

    n_rows = {
        c.start: x.n_rows for c, x in cells.items() if c.slice == WHOLE and c.start is not None
    }
    aside = set_aside(policy, n_rows, first, last)
    seen = sorted(n_rows.keys() - aside.keys())
    if last is None:
        last = seen[-1] + 1 if seen else first and first + 1
    if first is None:
        first = seen[0] if seen else last and last - 1
    windows = [] if first is None or last is None else calendar.windows(first, last)
    kept, open_windows = set(seen), frozenset(w for w in windows if calendar.end(w) > now)
    reaches = {window: max(present, window) for window in open_windows}
    if seen and (end, as_of) == (None, None) and seen[-1] not in open_windows:
        # With no end given, the table ends where its rows do.
        reach = period.end(int(cells[Cell(seen[-1])].periods[-1]))
        reaches |= {seen[-1]: reach} if reach < calendar.end(seen[-1]) else {}
    history = History(
        calendar,
        period,
        slice_by,
        windows,
        open_windows,
        {cell: summary for cell, summary in cells.items() if cell.start in kept},
        reaches,
        completed,
    )
    return history, LeftOut(cells[Cell(None)].n_rows if Cell(None) in cells else 0, aside)


def set_aside(
    policy: Policy, n_rows: Mapping[int, int], first: int | None, last: int | None
) -> dict[int, int]:
    """Return the rows by mistaken window, on each side where the user has drawn no line."""
    found = strays(n_rows, policy.settings.min_rows) if n_rows else []
    middle = min(n_rows.keys() - set(found), default=0)
    return {w: n_rows[w] for w in found if (first if w < middle else last) is None}
