"""A forecast of a slice's rows: Holt and Winters', on the log of the rows of an average day."""

from __future__ import annotations

import math
from collections.abc import Sequence
from statistics import fmean, median
from typing import NamedTuple

from swift_spark.alarms.exposure import Exposure

# The least change that counts, in either direction: good and bad days stay under it.
LEAST_CHANGE = math.log(1.5)
# Until windows show it, healthy volume is taken to vary by this much, on the word of so many.
_PRIOR_SPREAD, PRIOR_WINDOWS = 0.1, 4
# What the level, an offset and the growth take from each error, and how many errors are recalled.
_LEVEL_GAIN, _OFFSET_GAIN, _GROWTH_GAIN, _RECALL = 0.2, 0.3, 0.1, 30
# A fall of up to so much a day is a trend, however long it lasts.
_DAILY_FALL = 0.01


class Traffic(NamedTuple):
    """What one slice's windows have shown so far.

    Attributes
    ----------
    level, growth, offsets
        The parts of the forecast. Each slot of the week has an offset once it has been seen.
    high
        The highest level so far, less the loss that time allows.
    n_windows, n_errors, square
        The windows since its first rows, those that tested a forecast, and their mean square error.
    since, errors
        When an open alarm began, and its last errors.
    accepted
        The entry of `accept` that last moved the level.
    rivals
        For some slots another offset, and whether it is a former one or only that of an alarm.
    """

    n_windows: int = 0
    level: float = 0.0
    growth: float = 0.0
    offsets: tuple[float | None, ...] = ()
    high: float = 0.0
    n_errors: int = 0
    square: float = 0.0
    since: int | None = None
    errors: tuple[float, ...] = ()
    accepted: int | None = None
    rivals: Sequence[tuple[int, float, bool]] = ()

    @classmethod
    def at(cls, level: float, n_slots: int) -> Traffic:
        """Return a forecast that has only a level."""
        return cls(0, level, 0, (None,) * n_slots, level)

    @property
    def spread(self) -> float:
        """How far healthy windows miss the forecast, beyond their noise."""
        known = self.n_errors * max(self.square, 0) + PRIOR_WINDOWS / 2 * _PRIOR_SPREAD**2
        return math.sqrt(known / (self.n_errors + PRIOR_WINDOWS / 2))

    def rate(self, slot: int) -> float:
        """Return the rows that an average day's worth of the next window should have."""
        return math.exp(self.level + self.growth + (self.offsets[slot] or 0))

    def busiest(self, exposure: Exposure) -> float:
        """Return about the most rows that any such window of the week has."""
        return math.exp(self.high + max(each or 0 for each in self.offsets)) * exposure.n_days

    def seeing(self, slot: int, log_rate: float) -> Traffic:
        """Return this with the slot's offset that fits best, of those that may be healthy.

        An offset that one window set may be a holiday's, and a new rhythm may give way to the old.
        """
        if (own := self.offsets[slot]) is None:
            return self
        others = [offset for at, offset, is_former in self.rivals if at == slot and is_former]
        if self.n_windows < 2 * len(self.offsets):
            others.append(median(each for each in self.offsets if each is not None))
        nearest = min([own, *others], key=lambda each: abs(log_rate - self.level - each))
        return self._with_offset(slot, nearest)

    def learning(self, exposure: Exposure, error: float, expected: float) -> Traffic:
        """Return this after a healthy window."""
        found, level, growth = self, self.level + self.growth, self.growth
        if (offset := self.offsets[exposure.slot]) is not None:
            found = self._with_error(error, expected)
            sure = error * expected / (expected + _PRIOR_SPREAD**-2)  # A few rows say little.
            level += _LEVEL_GAIN * sure
            growth += max(1 / (found.n_errors + 1), _GROWTH_GAIN) * sure / exposure.n_slots
        high = max(self.high - _DAILY_FALL * exposure.n_days, level)
        offset = error if offset is None else offset + _OFFSET_GAIN * error
        return found._with_offset(exposure.slot, offset)._replace(
            n_windows=self.n_windows + 1,
            level=round(level, 4),
            growth=round(growth, 6),
            high=round(high, 4),
        )

    def opening(self, window: int, threshold: float, expected: float) -> Traffic:
        """Return this as an alarm opens. That may be a long tail, so the spread takes note."""
        return self._with_error(threshold, expected)._replace(since=window)

    def enduring(self, error: float) -> Traffic:
        """Return this after a window in alarm. Growth goes on, but nothing is learned."""
        n_slots = len(self.offsets)
        return self._replace(
            n_windows=self.n_windows + 1,
            level=round(self.level + self.growth, 4),
            growth=round(self.growth * (1 - _GROWTH_GAIN / n_slots), 6),
            errors=(*self.errors, round(error, 3))[-max(4, n_slots // 2) :],
        )

    def calming(self, slot: int) -> Traffic:
        """End any alarm. A short one that also came a week before is the new rhythm."""
        found, n_slots = self, len(self.offsets)
        rivals = {at: (x, is_former) for at, x, is_former in self.rivals if is_former or at != slot}
        is_short = len(self.errors) < n_slots // 2
        for back, error in enumerate(reversed(self.errors) if is_short else (), 1):
            at = (slot - back) % n_slots
            usual = self.offsets[at] or 0
            seen = round(usual + error, 3)
            is_repeat = at in rivals and abs(rivals[at][0] - seen) < LEAST_CHANGE
            found = found._with_offset(at, seen) if is_repeat else found
            rivals[at] = (usual, True) if is_repeat else (seen, False)
        kept = tuple((at, *each) for at, each in sorted(rivals.items()))
        return found._replace(since=None, errors=(), rivals=kept)

    def accepting(self, entry: int) -> Traffic:
        """Return this with the volume of the alarm's last windows as the usual one."""
        alike = [
            each for each in self.errors[-4:] if abs(each - self.errors[-1]) < LEAST_CHANGE / 2
        ]
        level = round(self.level + fmean(alike), 4)
        return self._replace(level=level, high=level, since=None, errors=(), accepted=entry)

    def _with_offset(self, slot: int, offset: float) -> Traffic:
        offsets = list(self.offsets)
        offsets[slot] = round(offset, 3)
        return self._replace(offsets=tuple(offsets))

    def _with_error(self, error: float, expected: float) -> Traffic:
        n_errors = min(self.n_errors + 1, _RECALL)
        beyond_noise = (error**2 - 1.3 / (expected + 0.5)) * expected / (expected + 10)
        square = self.square + (beyond_noise - self.square) / n_errors
        return self._replace(n_errors=n_errors, square=round(square, 6))
