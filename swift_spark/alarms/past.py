"""Which earlier windows, and which part of the reference, a cell is compared with."""

from __future__ import annotations

from collections.abc import Iterable, Mapping

from swift_spark.alarms.baselines import Baseline
from swift_spark.alarms.memory import Alarm, Memory
from swift_spark.alarms.policy import Policy
from swift_spark.base.periods import Calendar
from swift_spark.counts.cells import Cell
from swift_spark.counts.summary import Summary

Windows = tuple[int, ...]

# So many windows stand in for a reference: a slice's last ones, or those of an accepted alarm.
OWN_WINDOWS = 4


class Past:
    """A cell's baselines, from its slice's memory before the window or after it.

    Attributes
    ----------
    earlier
        The windows of a moving baseline. With none, the baseline is the reference.
    previous, recent
        The last window that was judged, and the two that a break must differ from. Where peers
        share the weekday or hour, the first of those is the last window that shares it too.
    accepted
        By name, the windows that stand in for its reference.
    """

    def __init__(
        self,
        policy: Policy,
        calendar: Calendar,
        cell: Cell,
        memory: Memory,
        counts: Mapping[Cell, Summary],
    ) -> None:
        self._policy, self._where, self._counts = policy, cell.slice, counts
        window = cell.start or 0
        judged = tuple(each for each in memory.judged if each < window)
        n_earlier = policy.choice.n_windows or (0 if policy.knows(cell.slice) else OWN_WINDOWS)
        self.earlier = judged[-n_earlier:] if n_earlier else ()
        self.previous, self.recent = judged[-1:], judged[:-3:-1]
        if cycle := policy.fit.thresholds.matching.cycle(calendar.seconds):
            like = (each for each in judged if abs(window - cycle - each) < calendar.seconds / 2)
            self.recent = (*like, *self.previous)
        self.accepted = {k: x.windows for k, x in memory.accepted.items() if x.windows[-1] < window}

    @staticmethod
    def depth(policy: Policy, calendar: Calendar) -> int:
        """Return how many judged windows a memory keeps: its own, and all that it needed."""
        cycle = policy.fit.thresholds.matching.cycle(calendar.seconds) or 0
        own = OWN_WINDOWS if policy.accept or policy.slice_by else 2
        return 1 + max(own, policy.choice.n_windows or 0, round(cycle / calendar.seconds))

    def recent_since(self, changed: int | None) -> Windows:
        """Return the recent windows, unless one of them is from before a name's last change."""
        return self.previous if changed and changed > min(self.recent, default=0) else self.recent

    def counts(self, windows: Iterable[int]) -> list[Summary]:
        return [self._counts[Cell(window, self._where)] for window in windows]

    def reference(self, current: Summary) -> Baseline | None:
        """Return the peers of some rows, if the reference has their slice."""
        fit = self._policy.fit
        if not self._policy.knows(self._where):
            return None
        return Baseline.of_reference(fit, self._where, fit.in_own_periods(current))

    def baseline(self, position: int, alarm: Alarm | None, current: Summary) -> Baseline | None:
        """Return what a name's row tells of: the baseline of its alarm, or else the chosen one."""
        if windows := self.earlier if alarm is None else alarm.told_against:
            return Baseline.of_windows(self.counts(windows))
        if position in self.accepted:
            return Baseline.of_accepted(self._policy.fit, self.counts(self.accepted[position]))
        return self.reference(current)
