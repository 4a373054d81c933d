"""Which spans of time a run scans, and in how many passes."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from swift_spark.alarms.evaluation import check_size
from swift_spark.alarms.policy import Policy
from swift_spark.alarms.tracking import set_aside
from swift_spark.base import limits
from swift_spark.base.periods import Calendar, TimeColumn
from swift_spark.counts.history import LONGEST_PAUSE
from swift_spark.errors import DataError
from swift_spark.scan.binding import as_frame
from swift_spark.scan.scanning import survey
from swift_spark.scan.worker.times import Clock
from swift_spark.storage.progress import Progress, Span

# The driver holds a pass's counts by period, which can be many times those of its windows.
_COUNTS_A_PASS = 4 * 10**8
_COUNTS_A_CELL = 1_000  # What the objects around a cell's counts weigh.


def resume_at(progress: Progress, calendar: Calendar, first: int, look_back: int) -> int:
    """Return where a scheduled run starts to read again.

    That is `look_back` closed windows before the last rows that were seen, so a feed that stops is
    picked up where it stopped.
    """
    if progress.last_rows is None:
        return first
    settled = min(
        calendar.end(calendar.start(progress.last_rows)), calendar.start(progress.read[-1][1])
    )
    return max(progress.before(calendar, settled, look_back), first)


class Passes:
    """Cuts spans of whole windows into passes whose counts fit the driver."""

    def __init__(self, policy: Policy, column: TimeColumn, slice_by: Sequence[str]) -> None:
        self._policy, self._column, self._slice_by = policy, column, slice_by
        self._period = policy.fit.period_for(column.calendar)
        self._most_cells = max(_COUNTS_A_PASS // (policy.fit.layout.n_buckets + _COUNTS_A_CELL), 1)
        self.strays: dict[int, int] = {}

    def of(self, rows: Any, start: int | None, end: int) -> list[Span]:
        """Return the passes from `start`, or else from the first rows, to `end`.

        Where that is not plain, a pass over the times and slices alone finds it out.
        """
        calendar = self._column.calendar
        if start is not None:
            limits.WINDOWS.check(calendar.steps(start, end), "The history")
            n_periods = self._period.steps(start, end)
            most_cells = n_periods * (1 + len(self._slice_by) * (limits.SLICE_VALUES.most + 1))
            if most_cells <= self._most_cells and n_periods <= limits.WINDOWS.most:
                return [(start, end)]

        clock = Clock(self._column, calendar.granularity, self._period.granularity, start, end)
        cells = survey(as_frame(rows), clock, self._slice_by)
        n_rows, n_cells = Counter[int](), Counter[int]()
        for (window, where), (size, periods) in cells.items():
            if window is not None:
                n_rows[window] += size * (where.key in (None, *self._slice_by[:1]))
                n_cells.update(periods.tolist())
        check_size(self._policy, sum(cell.start is not None for cell in cells))
        limits.COUNTS.check(len(cells) * self._policy.fit.layout.n_buckets, "The table")
        if start is None:
            start = self._first_window(n_rows, end)
        return list(self._cut({at: n for at, n in n_cells.items() if at >= start}, start, end))

    def has_rows_before(self, rows: Any, instant: int) -> bool:
        """Whether the week before an instant has rows, which shows that retention is not there."""
        unit = self._period.granularity
        clock = Clock(self._column, unit, unit, instant - 7 * 86_400, instant)
        return any(cell.start is not None for cell in survey(as_frame(rows), clock, ()))

    def _first_window(self, n_rows: Mapping[int, int], end: int) -> int:
        calendar = self._column.calendar
        self.strays = set_aside(self._policy, n_rows, None, end)
        windows = sorted(n_rows.keys() - self.strays.keys()) or [calendar.start(end - 1)]
        if end - windows[-1] > LONGEST_PAUSE:
            raise DataError(
                f"The latest time in {self._column.name!r} is {calendar.day(windows[-1])}. Check "
                "its unit and format or, if it is right, set tracking.start."
            )
        limits.WINDOWS.check(calendar.steps(windows[0], end), "The history")
        return windows[0]

    def _cut(self, n_cells: Mapping[int, int], start: int, end: int) -> Iterator[Span]:
        held = n_periods = 0
        for period in sorted(n_cells):
            if held and (
                held + n_cells[period] > self._most_cells or n_periods == limits.WINDOWS.most
            ):
                # Whole windows where they fit, since a migrated window is only replaced whole.
                window = self._column.calendar.start(period)
                cut = window if window > start else period
                yield start, cut
                start, held = cut, sum(n for at, n in n_cells.items() if cut <= at < period)
                n_periods = sum(cut <= at < period for at in n_cells)
            held, n_periods = held + n_cells[period], n_periods + 1
        yield start, end
