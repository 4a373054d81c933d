"""What the backtest found, as plain data, and the thresholds that follow for any budget."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

import numpy as np

from swift_spark.base.arrays import Floats
from swift_spark.base.settings import MIN_EFFECT
from swift_spark.counts.cells import WHOLE, Slice
from swift_spark.counts.peers import Matching

# The kinds of comparison that are backtested. Those with earlier windows are named by `last`.
POOLED, PEERS, BREAK = "pooled", "peers", "break"
# A stretch is backtested only where the reference holds this many of its length.
LEAST_STRETCHES = 8
# With so few stretches that lie apart, a tail's slope is taken as twice what they show.
_FEW_STRETCHES = 10
# Peaks are kept twice: of all moves, and of those that reach the default `min_effect`.
FLOORS = (0.0, MIN_EFFECT)

# By the number of periods in a stretch, and then by the kind of comparison.
ByComparison = dict[int, dict[str, Floats]]


def last(n_windows: int) -> str:
    """Name the comparison with some earlier windows."""
    return f"last {n_windows}"


@dataclass(frozen=True)
class Thresholds:
    """How far the reference's own stretches of time move.

    Attributes
    ----------
    n_periods
        The number of periods that were backtested.
    usual
        For each slice, the centre and the spread of the readings beyond their noise, as
        (2, measures and the score of order 2, names).
    peaks
        For each slice key, and None for the whole table, each stretch's highest readings in
        spreads above their centres, as (integrity and the two orders, `FLOORS`, stretches). A
        monitor of format 1 has none, and its centres are finished thresholds.
    matching, n_phases
        What the backtest found that peers should share, and the periods in one such cycle.
    has_year
        Whether the reference covers every season.
    """

    n_periods: int = 0
    usual: Mapping[Slice, ByComparison] = field(default_factory=dict)
    peaks: Mapping[str | None, ByComparison] = field(default_factory=dict)
    matching: Matching = field(default_factory=Matching)
    n_phases: int = 1
    has_year: bool = False

    def length_for(self, n_periods: int, where: Slice = WHOLE) -> int | None:
        """Return the backtested length that stands for a window. None for half the reference."""
        known = self.usual.get(where) or self.usual.get(WHOLE)
        is_known = known and 0 < 2 * n_periods <= self.n_periods
        return _closest(known, n_periods) if known and is_known else None

    def usual_in(self, where: Slice, length: int, n_periods: int, kind: str, order: int) -> Floats:
        """Return the centres and spreads, as (2, measures, names), by a backtested length.

        Six days lack the balance of a week, so they also get a part of how single days differ.
        """
        extra = max(self.imbalance(n_periods, kind) - self.imbalance(length, kind), 0)
        found = self._closest(where, length, kind)
        if extra:
            found += extra * self._closest(where, self.length_for(1, where) or 0, POOLED)
        found[:, 0] = found[:, 0 if order == 1 else -1]
        return found[:, :-1]

    def peaks_in(
        self, keys: Iterable[str], length: int, kinds: Iterable[str], order: int, floor: float
    ) -> Floats:
        """Return each stretch's peaks of score and of integrity, in the table and some keys."""
        by_key = [x for key in (None, *keys) if (x := self.peaks.get(key, {}).get(length))]
        found = [each[closest_kind(each, kind)] for kind in kinds for each in by_key]
        return np.max(found, axis=0)[[order, 0], int(floor >= FLOORS[1])].astype(float)

    def _closest(self, where: Slice, length: int, kind: str) -> Floats:
        own = self.usual.get(where, {}).get(length) or self.usual[WHOLE][length]
        return own[closest_kind(own, kind)].astype(float)

    def imbalance(self, n_periods: int, kind: str) -> float:
        """Return the share of a window whose weekdays or hours its baseline does not match."""
        cycle, rest = self.n_phases, n_periods % self.n_phases
        is_matched = kind == PEERS and n_periods <= cycle
        return 0 if is_matched else rest * (cycle - rest) / (cycle * n_periods)


def multiple(peaks: Floats, rate: float, n_apart: float) -> float:
    """Return the number of spreads that a share `rate` of the peaks would pass.

    A reference has too few stretches to show a rare peak, so their upper half is continued as an
    exponential tail. The fewer of them lie apart, the more they understate that tail.
    """
    median, high = np.quantile(peaks, [0.5, 0.9])
    slope, beyond = max((high - median) / math.log(5), 0.3), math.log(0.1 / rate)
    return max(high + slope * (beyond + max(beyond, 0) * (_FEW_STRETCHES / n_apart) ** 2), 2)


def closest_kind(known: Iterable[str], kind: str) -> str:
    """Return the kind of comparison among some that is most like another."""
    if kind in known:
        return kind
    if kind == PEERS:
        return POOLED
    numbers = [int(each.split()[1]) for each in known if each.startswith("last")]
    return last(_closest(numbers, 1 if kind == BREAK else int(kind.split()[1])))


def _closest(known: Iterable[int], wanted: int) -> int:
    return min(sorted(known), key=lambda each: max(each / wanted, wanted / each))
