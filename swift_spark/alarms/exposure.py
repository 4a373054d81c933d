"""How many rows a window should hold beside others, by the reference's weekly rhythm."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from swift_spark.base.arrays import Floats, Ints
from swift_spark.base.periods import DAY, Calendar
from swift_spark.counts.peers import phases

_SLOTS = {"hour": 168, "day": 7, "week": 1, "month": 1}


class Exposure(NamedTuple):
    """A window's place in the week, and its worth in average days.

    Attributes
    ----------
    n_days
        The length of its periods that have ended.
    worth
        Of those up to the last with rows or, if the window is complete, of all.
    silent
        Of those after the last with rows.
    """

    slot: int
    n_slots: int
    n_days: float
    worth: float
    silent: float
    is_complete: bool
    has_rhythm: bool

    @classmethod
    def of(
        cls,
        calendar: Calendar,
        period: Calendar,
        window: int,
        ended: Sequence[int],
        with_rows: Sequence[int],
        rhythm: Floats | None,
        *,
        is_complete: bool,
        is_first: bool,
    ) -> Exposure:
        """Weigh the periods of a window that have `ended`. A first window begins with its rows."""
        days = period.seconds / DAY
        worths = days * (np.ones(len(ended)) if rhythm is None else rhythm[_slots(period, ended)])
        first = int(np.searchsorted(ended, with_rows[0])) if is_first and len(with_rows) else 0
        until = int(np.searchsorted(ended, max(with_rows, default=window - 1), "right"))
        worth = float(worths[first : None if is_complete else until].sum())
        n_slots = _SLOTS[calendar.granularity]
        slot = int(_slots(calendar, [window])[0]) if n_slots > 1 else 0
        silent = float(worths[until:].sum())
        return cls(slot, n_slots, days * len(ended), worth, silent, is_complete, rhythm is not None)


def rhythm_of(calendar: Calendar, n_rows: Mapping[int, int]) -> Floats | None:
    """Return the rows of each weekday or hour of the week, over those of an average one."""
    n_slots = _SLOTS[calendar.granularity]
    starts = calendar.windows(min(n_rows), max(n_rows) + 1) if n_rows and n_slots > 1 else []
    if len(starts) < max(n_slots, 2):
        return None
    slots, sizes = _slots(calendar, starts), np.array([n_rows.get(each, 0) for each in starts])
    means = np.bincount(slots, sizes, n_slots) / np.bincount(slots, minlength=n_slots).clip(1)
    return np.maximum((means / means.mean()).round(3), 0.001)


def _slots(calendar: Calendar, starts: Sequence[int]) -> Ints:
    hours, weekdays, _ = phases(calendar, starts).T
    return weekdays * 24 + hours if calendar.granularity == "hour" else weekdays
