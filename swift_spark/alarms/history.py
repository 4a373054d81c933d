"""The counts of a table by window and slice, and what each cell is compared with."""

from __future__ import annotations

import time
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from swift_spark.alarms.baselines import Baseline
from swift_spark.alarms.fitted import Fit
from swift_spark.alarms.policy import Policy
from swift_spark.base.periods import GRANULARITIES, Calendar, TimeColumn
from swift_spark.counts.cells import WHOLE, Cell, Slice
from swift_spark.counts.summary import Summary
from swift_spark.errors import ConfigError
from swift_spark.scan.worker.times import Clock


@dataclass(frozen=True, eq=False)
class History:
    """Counts by cell. `windows` lists every window that was scanned, with rows or without."""

    calendar: Calendar
    slice_by: tuple[str, ...]
    windows: list[int]
    open_windows: frozenset[int]
    cells: dict[Cell, Summary]
    null_times: int = 0

    @cached_property
    def by_window(self) -> dict[int | None, dict[Slice, Summary]]:
        """For each window with rows, its slices in order."""
        found: dict[int | None, dict[Slice, Summary]] = {}
        for cell in sorted(self.cells, key=lambda each: each.slice.rank):
            found.setdefault(cell.start, {})[cell.slice] = self.cells[cell]
        return found

    @cached_property
    def windows_with_rows(self) -> dict[Slice, list[int]]:
        """For each slice, the windows in which it has rows, in order."""
        found = defaultdict(list)
        for cell, summary in self.cells.items():
            if cell.start is not None and summary.n_rows:
                found[cell.slice].append(cell.start)
        return {where: sorted(windows) for where, windows in found.items()}


def baseline_of(policy: Policy, history: History, window: int, where: Slice) -> Baseline:
    """Return a slice's last windows that had enough rows, or the reference."""
    windows, earlier = history.windows_with_rows[where], list[Summary]()
    position = bisect_left(windows, window)
    while position and len(earlier) < (policy.choice.n_windows or 0):
        position -= 1
        summary = history.cells[Cell(windows[position], where)]
        earlier += [summary] * (summary.n_rows >= policy.settings.min_rows)
    return policy.baseline(where, earlier)


def check_granularity(fit: Fit, granularity: str) -> None:
    """Refuse windows that are shorter than the periods that the fit calibrated on."""
    fitted = fit.time.calendar.granularity if fit.time else granularity
    if GRANULARITIES.index(granularity) < GRANULARITIES.index(fitted):
        raise ConfigError(
            f"The monitor was fitted by {fitted}, so it cannot judge windows of one {granularity}. "
            f"Fit it with granularity {granularity!r}."
        )


def scan_history(
    fit: Fit,
    table: Any,
    column: TimeColumn,
    slice_by: Sequence[str],
    start: int | None = None,
    end: int | None = None,
    as_of: int | None = None,
) -> History:
    """Count, in one pass, each window that touches ``[start, end)`` and began before `as_of`."""
    calendar = column.calendar
    check_granularity(fit, calendar.granularity)
    until = min((each for each in (end, as_of) if each is not None), default=None)
    if start is not None and until is not None and start >= until:
        raise ConfigError(
            f"The start, {calendar.local(start)}, must lie before the end, {calendar.local(until)}."
        )
    first = None if start is None else calendar.start(start)
    last = None if until is None else calendar.end(calendar.start(until - 1))
    period = fit.time.calendar.granularity if fit.time else None
    clock = Clock(column, calendar.granularity, period, first, last)
    cells = fit.count(table, clock, slice_by).cells

    untimed = cells.get(Cell(None, WHOLE))
    seen = sorted({cell.start for cell in cells if cell.start is not None})
    if last is None:
        last = seen[-1] + 1 if seen else first and first + 1
    if first is None:
        first = seen[0] if seen else last and last - 1
    windows = [] if first is None or last is None else calendar.windows(first, last)
    now = time.time() if as_of is None else as_of
    return History(
        calendar,
        tuple(slice_by),
        windows,
        frozenset(window for window in windows if calendar.end(window) > now),
        {cell: summary for cell, summary in cells.items() if cell.start is not None},
        untimed.n_rows if untimed else 0,
    )
