"""The counts of a table by window and slice."""

from __future__ import annotations

from collections.abc import Mapping
from itertools import pairwise
from typing import NamedTuple

from swift_spark.base.periods import Calendar
from swift_spark.counts.cells import Cell
from swift_spark.counts.summary import Summary

YEAR = 366 * 86_400
# No model's traffic pauses for this long.
LONGEST_PAUSE = 20 * YEAR


class History(NamedTuple):
    """Some windows in order, with rows or without, and the counts of the cells that have rows.

    `period` is the unit of the summaries' periods. The cells may include earlier windows, for
    baselines.

    Attributes
    ----------
    open_windows
        The windows that have not ended. Only their `completed` counts are judged.
    reaches
        For a window whose rows cannot be expected to fill it, up to when they can.
    completed
        For the cells of open windows, the counts of the periods that have ended.
    """

    calendar: Calendar
    period: Calendar
    slice_by: tuple[str, ...]
    windows: list[int]
    open_windows: frozenset[int]
    cells: Mapping[Cell, Summary]
    reaches: Mapping[int, int] = {}
    completed: Mapping[Cell, Summary] = {}

    def judged(self, cell: Cell) -> Summary | None:
        """Return the counts that a cell is judged on, if it has any."""
        return (self.completed if cell.start in self.open_windows else self.cells).get(cell)


def strays(n_rows: Mapping[int, int], least_rows: int) -> list[int]:
    """Return the windows of mistaken times, such as 1970 or 2099, given each window's rows.

    They lie at either end, over a year from the others, and hold next to no rows. Past
    `LONGEST_PAUSE`, any number of rows is a mistake.

    >>> strays({0: 1, 40 * YEAR: 800, 40 * YEAR + 86_400: 700, 42 * YEAR: 900}, 30)
    [0]
    """
    windows = sorted(n_rows)
    breaks = [i for i, (a, b) in enumerate(pairwise(windows), 1) if b - a > YEAR]
    runs = [windows[a:b] for a, b in pairwise([0, *breaks, len(windows)])]

    def size(run: list[int]) -> int:
        return sum(n_rows[window] for window in run)

    weights = [(len(run), size(run)) for run in runs]
    main = weights.index(max(weights))
    if weights.count(weights[main]) > 1:  # Nothing tells which times are the right ones.
        return []
    few = max(least_rows, size(runs[main]) / 100)
    found = []
    for outwards in (runs[main:], runs[main::-1]):
        kept = 0
        for i, (inner, run) in enumerate(pairwise(outwards), 1):
            if max(run[0] - inner[-1], inner[0] - run[-1]) > LONGEST_PAUSE:
                break
            kept = i if size(run) >= few else kept
        found += [window for run in outwards[kept + 1 :] for window in run]
    return sorted(found)
