"""The reference over time, and the stretches of it that a backtest compares."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np
from scipy.sparse import csr_array

from swift_spark.alarms.readings import MEASURES, Readings, read, score
from swift_spark.base.arrays import Bools, Ints
from swift_spark.base.periods import DAY, Calendar
from swift_spark.base.threads import spans
from swift_spark.counts.peers import SEASON_REACH, Matching, phases
from swift_spark.counts.summary import Summary
from swift_spark.signals.registry import Signals
from swift_spark.stats.pairs import Pairs

# Sets of periods, a row each, as weights of running totals: -1 where a run begins, 1 at its end.
Selection = Any


class Stretches:
    """Runs of so many periods. They slide, which gives steadier figures than calendar windows."""

    def __init__(self, calendar: Calendar, starts: Ints, length: int, most: int) -> None:
        self.length, self._starts, self._phases = length, starts, phases(calendar, starts)
        self._seconds = length * calendar.seconds
        n_possible = len(starts) - length + 1
        # An even step could land on one weekday or hour every time.
        steps = np.arange(min(most, n_possible, max(4 * n_possible // length, 1)))
        jitter = steps * 0.618 % 1
        self.firsts = np.unique(((steps + jitter) * n_possible / len(steps)).astype(int))
        self._own = self._runs(self.firsts, length)

    def own(self) -> Selection:
        return _selection(self._own)

    def before(self, steps: int, n_stretches: int = 1) -> Selection:
        """Select what begins so many stretches earlier."""
        return _selection(self._runs(self.firsts - steps * self.length, n_stretches * self.length))

    def like(self, matching: Matching) -> Selection:
        """Select the stretch one cycle earlier or, with no cycle, the one before the previous."""
        if (cycle := matching.cycle(self._seconds)) is None:
            return self.before(2)
        wanted = self._starts[self.firsts] - cycle - 1800
        firsts = np.minimum(
            np.searchsorted(self._starts, wanted - 3600 * (cycle > DAY)), self.firsts - self.length
        )
        return _selection(
            self._runs(np.where(wanted < self._starts[0] - 1800, -1, firsts), self.length)
        )

    def peers(self, matching: Matching) -> Selection:
        slots = matching.slots(self._phases)
        distinct, slot_of = np.unique(slots, axis=0, return_inverse=True)
        pairs = (matching.pairs(self._phases[own], distinct).any(axis=0) for own in self._own)
        found = np.stack([*pairs])[:, slot_of.ravel()] & ~self._own
        if matching.season:
            # A later window has no peers in its own year, so they go wherever other years serve.
            apart = np.abs(self._starts - self._starts[self.firsts, None])
            far = found & (apart > self._seconds + 2 * SEASON_REACH * DAY)
            found = np.where(
                3 * far.sum(axis=1, keepdims=True) > found.sum(axis=1, keepdims=True), far, found
            )
        return _selection(found)

    def apart(self) -> Bools:
        """Return which pairs of stretches share no period."""
        return np.abs(self.firsts - self.firsts[:, None]) >= self.length

    def _runs(self, firsts: Ints, length: int) -> Bools:
        offsets = np.arange(len(self._starts)) - firsts[:, None]
        return (offsets >= 0) & (offsets < length) & (firsts[:, None] >= 0)


def _selection(chosen: Bools) -> Selection:
    return csr_array(-np.diff(chosen.astype(np.int8), prepend=0, append=0).astype(np.int32))


class Timeline:
    """One slice's running totals over some periods, in which it need not have rows."""

    def __init__(
        self, signals: Signals, starts: Ints, periods: Mapping[int, Summary], least_rows: int
    ) -> None:
        self._signals, self._least_rows, self._totals = signals, least_rows, {}
        found = [periods.get(start) for start in starts.tolist()]
        self._rows = np.cumsum([0, *(each.n_rows if each else 0 for each in found)])
        self._n_periods = np.cumsum([0, *(each is not None for each in found)])
        whole_numbers = np.int32 if self._rows[-1] < 2**30 else np.int64
        for name, first in next(iter(periods.values())).statistics.items():
            kind = float if first.dtype.kind == "f" else whole_numbers
            self._totals[name] = totals = np.zeros((len(found) + 1, len(first)), kind)
            for i, each in enumerate(found):
                totals[i + 1] = totals[i] + each.statistics[name] if each else totals[i]

    def rows(self, selection: Selection) -> Ints:
        """Return the number of rows in each set of periods."""
        return selection @ self._rows

    def read(self, baselines: Selection, windows: Selection, both_orders: bool = True) -> Readings:
        """Return the readings, with any score of order 2 as a last measure. Few rows give NaN."""
        signals, layout = self._signals, self._signals.profile.layout
        n_rows = np.minimum(self.rows(baselines), self.rows(windows))
        usable = np.flatnonzero(n_rows >= self._least_rows)
        found = np.full((4, len(n_rows), len(MEASURES) + both_orders, signals.n_compared), np.nan)
        for some in spans(len(usable), max(2**18 // layout.n_buckets, 1)):
            at = usable[some]
            before, after = (
                {k: each[at] @ x for k, x in self._totals.items()} for each in (baselines, windows)
            )
            pairs = Pairs(layout, before, after, 1, windows[at] @ self._n_periods)
            found[:, at, : len(MEASURES)] = read(signals, pairs, score(signals, pairs).scores)
            if both_orders:
                found[:2, at, -1] = score(signals, pairs.in_order(2)).scores / signals.spreads
                found[2:, at, -1] = found[2:, at, 0]
        found[:, usable] = np.nan_to_num(found[:, usable])  # Slices do not count every signal.
        return Readings(*found)
