"""A window's peers: the reference's periods at the same time of year, weekday or hour."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import NamedTuple

import numpy as np

from swift_spark.base.arrays import Bools, Ints, narrow
from swift_spark.base.periods import DAY, WEEK, Calendar
from swift_spark.base.words import listed
from swift_spark.counts.codec import pack, unpack
from swift_spark.counts.layout import Layout
from swift_spark.counts.statistics import Statistics
from swift_spark.counts.summary import Summary
from swift_spark.errors import FormatError

# Days to either side: short beside a season, and long enough to hold each weekday seven times.
SEASON_REACH = 24


def phases(calendar: Calendar, starts: Iterable[int]) -> Ints:
    """Return a row for each period: the local hour, weekday and day of the year of its middle."""
    return np.array([_phase(calendar, int(start)) for start in starts], np.int16).reshape(-1, 3)


@lru_cache(maxsize=2**16)
def _phase(calendar: Calendar, start: int) -> tuple[int, int, int]:
    time = calendar.local(start + int(calendar.seconds // 2)).timetuple()
    return time.tm_hour, time.tm_wday, min(time.tm_yday - 1, 363)


class Matching(NamedTuple):
    """What peers share with a window. `season` is the number of days that are kept as one, or 0."""

    hour: bool = False
    weekday: bool = False
    season: int = 0

    def __str__(self) -> str:
        """
        >>> print(Matching(weekday=True, season=7))
        same weekday and season
        """
        return f"same {listed([name for name, is_on in self._asdict().items() if is_on])}"

    def slots(self, phases: Ints) -> Ints:
        """Return phases without what does not matter, so that equal ones can be kept as one."""
        found = phases * np.array(self, bool)
        if self.season:
            found[:, 2] += self.season // 2 - found[:, 2] % self.season
        return found

    def pairs(self, phases: Ints, slots: Ints) -> Bools:
        """Return whether each slot is a peer of each phase, as (phases, slots)."""
        hours, weekdays, days = (phases * np.array(self, bool)).T[:, :, None] - slots.T[:, None]
        return (hours == 0) & (weekdays == 0) & (np.abs((days + 182) % 364 - 182) <= SEASON_REACH)

    def cycle(self, seconds: float) -> int | None:
        """Return how far back the last window of this length lies that has the same place in it."""
        if self.hour and seconds < 0.9 * DAY:
            return DAY
        return WEEK if self.weekday and 0.9 * DAY < seconds < 0.9 * WEEK else None


@dataclass(frozen=True)
class Peers:
    """One slice's counts by slot. They stay packed until they are needed.

    Attributes
    ----------
    groups
        For each row of the counts, the slots that it holds.
    """

    matching: Matching
    groups: list[list[tuple[int, int, int]]]
    packed: bytes

    @classmethod
    def of(
        cls, matching: Matching, calendar: Calendar, periods: Mapping[int, Summary], least_rows: int
    ) -> Peers:
        """Join small slots to their neighbours, since the counts of a few rows give them away."""
        by_slot: dict[tuple[int, int, int], list[Summary]] = {}
        slots = matching.slots(phases(calendar, periods)).tolist()
        for slot, summary in zip(slots, periods.values(), strict=True):
            by_slot.setdefault(tuple(slot), []).append(summary)
        groups: list[list[tuple[int, int, int]]] = []
        n_rows = least_rows
        for slot in sorted(by_slot):
            if n_rows >= least_rows:
                groups.append([])
                n_rows = 0
            groups[-1].append(slot)
            n_rows += sum(each.n_rows for each in by_slot[slot])
        if n_rows < least_rows:
            groups[-2:] = [[slot for group in groups[-2:] for slot in group]]
        parts = ([each for slot in group for each in by_slot[slot]] for group in groups)
        totals = [Summary.total(some[0].layout, some).statistics for some in parts]
        return cls(matching, groups, pack({k: np.stack([x[k] for x in totals]) for k in totals[0]}))

    def matches(self, phases: Ints) -> Bools:
        """Return which groups hold a peer of some phases. None does if a phase has no peer."""
        firsts = np.cumsum([0, *map(len, self.groups[:-1])])
        pairs = self.matching.pairs(phases, self._slots)
        return np.logical_or.reduceat(pairs.any(axis=0), firsts) & pairs.any(axis=1).all()

    def total(self, layout: Layout, groups: Bools | slice = slice(None)) -> Summary:
        """Return the counts of some groups."""
        try:
            sums = {name: narrow(x[groups].sum(axis=0)) for name, x in self.statistics.items()}
            return Summary(layout, sums).checked()
        except (LookupError, ValueError) as error:
            raise FormatError(
                f"The monitor is damaged ({error}). Restore it, or fit again."
            ) from None

    @cached_property
    def statistics(self) -> Statistics:
        """The counts, with a row for each group."""
        return unpack(self.packed)

    @cached_property
    def _slots(self) -> Ints:
        return np.array([slot for group in self.groups for slot in group], np.int16)
