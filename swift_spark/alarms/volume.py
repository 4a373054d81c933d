"""Judges a slice's number of rows by its tracked windows, since a reference may be a sample."""

from __future__ import annotations

import math
from typing import NamedTuple

from scipy.special import ndtr, ndtri, stdtrit

from swift_spark.alarms.exposure import Exposure
from swift_spark.alarms.traffic import LEAST_CHANGE, PRIOR_WINDOWS, Traffic

# The least change where the forecast rests on the reference, and not on like windows.
_GUESSED_CHANGE = math.log(5)
# Loads are often a day or two behind, so silence counts beyond this many days' worth of rows.
_SILENT_DAYS = 3
# Rows come in bursts, so errors have long tails however many windows have shown their spread.
_MOST_FREEDOM = 8


class Count(NamedTuple):
    """The verdict on one window's rows.

    Attributes
    ----------
    error
        The log of the rows over those expected.
    is_lull
        Whether it was expected to be too small to judge, as other windows are not.
    """

    n_rows: int
    expected: float
    error: float
    threshold: float
    p_value: float
    is_drifted: bool
    is_silent: bool
    is_lull: bool


Verdict = tuple[Count | None, Traffic]


class Judge(NamedTuple):
    """Judges one cell, with this `chance` of a false alarm."""

    exposure: Exposure
    chance: float
    min_rows: int

    def first(self, whole: Traffic, share: float, window: int, n_rows: int) -> Verdict:
        """Judge a slice that has no past: it must not lack its share in the reference."""
        if whole.n_windows and share:
            guess = Traffic.at(whole.level + math.log(share), self.exposure.n_slots)
            sure = self._replace(exposure=self.exposure._replace(has_rhythm=True))
            count, after = sure.next(guess._replace(n_windows=1), window, n_rows)
            if count and count.is_drifted and count.error < 0:
                return count, after
        return self.next(Traffic(), window, n_rows)

    def next(self, traffic: Traffic, window: int, n_rows: int) -> Verdict:
        """Return the verdict on a window, if there is a forecast for it, and what it leaves."""
        exposure = self.exposure
        if not exposure.worth + exposure.silent or not (traffic.n_windows or n_rows):
            return None, traffic
        log_rate = math.log((n_rows + 0.5) / (exposure.worth or exposure.silent))
        if not traffic.n_windows:
            return None, Traffic.at(log_rate, exposure.n_slots).learning(exposure, 0, 0)

        traffic = traffic.seeing(exposure.slot, log_rate)
        is_guess = traffic.offsets[exposure.slot] is None or not exposure.is_complete
        count = self._count(traffic, n_rows, _GUESSED_CHANGE if is_guess else LEAST_CHANGE)
        if self._is_launch(traffic, count):
            return self.next(Traffic(), window, n_rows)
        # The forecast follows a steady collapse, so the rows are also held to its former height.
        former = traffic._replace(level=traffic.high, growth=0)
        fall = self._count(former, n_rows, _GUESSED_CHANGE)
        if traffic.since is None and fall.is_drifted and fall.error < 0 and not count.is_drifted:
            traffic, count = former, fall
        # Without a rhythm, a few rows may be a weekend. None at all are worth telling.
        can_guess = exposure.has_rhythm or exposure.n_days >= 7 or not n_rows or count.is_silent
        if traffic.since is None and is_guess and not can_guess:
            return None, traffic.learning(exposure, count.error, count.expected)
        if not count.is_drifted and (traffic.since is None or self._has_ended(traffic, count)):
            calm = traffic.calming(exposure.slot)
            return count, calm.learning(exposure, count.error, count.expected)
        if traffic.since is None:
            traffic = traffic.opening(window, count.threshold, count.expected)
        # Rows that stopped within the window will be none in the next, which `accept` must know.
        has_stopped = exposure.silent > 1 and count.error < 0
        return count, traffic.enduring(_ratio(0, count.expected)[0] if has_stopped else count.error)

    def _count(self, traffic: Traffic, n_rows: int, least_change: float) -> Count:
        exposure, rate, least_rows = self.exposure, traffic.rate(self.exposure.slot), self.min_rows
        is_silent = not exposure.is_complete and exposure.silent > _SILENT_DAYS
        is_silent &= rate * exposure.silent >= least_rows
        expected = rate * (exposure.worth + exposure.silent * is_silent)
        error, noise = _ratio(n_rows, expected)
        freedom = min(traffic.n_errors + PRIOR_WINDOWS, _MOST_FREEDOM)
        usual = stdtrit(freedom, self.chance / 2) * traffic.spread
        threshold = max(least_change, math.hypot(usual, ndtri(self.chance / 2) * noise))
        is_drifted = is_silent or (abs(error) > threshold and max(n_rows, expected) >= least_rows)
        is_lull = exposure.n_slots > 1 and expected < 1.5 * least_rows <= traffic.busiest(exposure)
        p_value = float(2 * ndtr(-abs(error) / noise))
        return Count(n_rows, expected, error, threshold, p_value, is_drifted, is_silent, is_lull)

    def _is_launch(self, traffic: Traffic, count: Count) -> bool:
        """Whether the rows only now begin in earnest: after a part of a window, or a trickle."""
        if traffic.since is not None or traffic.accepted is not None or count.error <= LEAST_CHANGE:
            return False
        was_trickle = count.is_drifted and traffic.busiest(self.exposure) < self.min_rows
        return traffic.n_windows == 1 or was_trickle

    def _has_ended(self, traffic: Traffic, count: Count) -> bool:
        """Whether a window is halfway back, and has the rows to tell health from the fault."""
        if abs(count.error) > count.threshold / 2:
            return False
        error, noise = _ratio(count.n_rows, count.expected * math.exp(max(traffic.errors, key=abs)))
        return max(count.n_rows, count.expected) >= self.min_rows or abs(error) > 2 * noise


def _ratio(n_rows: int, expected: float) -> tuple[float, float]:
    """Return the log of their ratio, and its Poisson noise: of the rows, and of a forecast."""
    rows, expected = n_rows + 0.5, expected + 0.5
    return math.log(rows / expected), 2.5 / (math.sqrt(rows) + math.sqrt(expected))
