"""What one cell's counts show, against each baseline that its verdict may need."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np
from scipy.special import stdtrit

from swift_spark.alarms.baselines import Baseline
from swift_spark.alarms.comparison import Comparison
from swift_spark.alarms.memory import Alarm, Pace
from swift_spark.alarms.past import Past, Windows
from swift_spark.alarms.policy import Occasion, Policy
from swift_spark.alarms.readings import MOVES, NOISE_SD
from swift_spark.alarms.thresholds import BREAK
from swift_spark.base.settings import MIN_EFFECT
from swift_spark.counts.summary import Summary

# Until a slice's steps show its pace, that is taken as `MIN_EFFECT`, on the word of so many steps.
_PRIOR_STEPS = 4
_RECALLED_STEPS = 30


class Evidence:
    """A cell that has enough rows. The constructor does the costly work, so threads can share it.

    Attributes
    ----------
    has_baseline
        False in the first window of a slice that the reference lacks.
    pace
        The slice's pace before the window, which only becomes known in its turn.
    """

    def __init__(self, policy: Policy, past: Past, current: Summary, occasion: Occasion) -> None:
        self.past, self.current, self.occasion, self._policy = past, current, occasion, policy
        self._pooled: dict[Windows, Comparison] = {}
        self._nearest: dict[Windows, Comparison] = {}
        self._home: Comparison | None = None
        self.pace = Pace()
        self.has_baseline = bool(self.tested(past.earlier) if past.earlier else self.home())
        self.jump({})

    def home(self) -> Comparison | None:
        """Compare with the window's peers in the reference, or with what was accepted."""
        past = self.past
        if self._home is None and (reference := past.reference(self.current)):
            found = self._compare(reference, is_tested=not past.earlier)
            for windows in sorted({*past.accepted.values()}):
                accepted = Baseline.of_accepted(self._policy.fit, past.counts(windows))
                names = np.array([past.accepted.get(i) == windows for i in range(len(found.score))])
                found = found.but(names, self._compare(accepted, is_tested=not past.earlier))
            self._home = found
        return self._home

    def against(self, windows: Windows) -> Comparison:
        """Compare with some windows pooled or, with none, as `home` does."""
        found = self._against_pooled(windows) if windows else self.home()
        assert found is not None
        return found if self._policy.knows(self.occasion.where) else self._paced(found)

    def tested(self, windows: Windows) -> Comparison:
        """Compare with some windows pooled, with p-values."""
        if windows not in self._pooled or np.isnan(self._pooled[windows].p_value).all():
            baseline = Baseline.of_windows(self.past.counts(windows))
            self._pooled[windows] = self._compare(baseline, is_tested=True)
        return self._pooled[windows]

    def holding(self, alarm: Alarm) -> Comparison:
        """Ask an alarm's question again."""
        if alarm.is_break:
            return self._paced(self._against_nearest(alarm.anchor))
        return self.against(alarm.anchor)

    def jump(self, changed: Mapping[int, int]) -> Comparison | None:
        """Compare with the nearest recent window, of those since each name last `changed`."""
        past = self.past
        if not past.recent:
            return None
        found = self._against_nearest(past.recent)
        if stale := [k for k, when in changed.items() if past.recent_since(when) != past.recent]:
            names = np.isin(np.arange(len(found.score)), stale)
            found = found.but(names, self._against_pooled(past.previous))
        return self._paced(found)

    def pace_after(self) -> Pace:
        """Return the pace with this window's step, which counts for no more than its threshold."""
        if self._policy.is_backtested(self.occasion) or not self.past.previous:
            return self.pace
        step = self._paced(self._against_pooled(self.past.previous))
        sizes = np.nan_to_num(np.minimum(step.values, step.limits)[MOVES])
        n_steps, squares = (
            min(self.pace.n_steps + 1, _RECALLED_STEPS),
            np.array(self.pace.squares or 0.0),
        )
        beyond_noise = sizes**2 - (step.noise[MOVES] / NOISE_SD) ** 2
        return Pace(n_steps, (squares + (beyond_noise - squares) / n_steps).round(5).tolist())

    def _compare(self, baseline: Baseline, *, is_tested: bool = False) -> Comparison:
        occasion = self.occasion
        if n_periods := len(self._policy.fit.in_own_periods(baseline.summary).periods):
            # A baseline that is shorter than the window varies as much as a window that short.
            occasion = occasion._replace(length=min(occasion.length, n_periods))
        return self._policy.compare(baseline, self.current, occasion, is_tested=is_tested)

    def _against_pooled(self, windows: Windows) -> Comparison:
        if windows not in self._pooled:
            self._pooled[windows] = self._compare(Baseline.of_windows(self.past.counts(windows)))
        return self._pooled[windows]

    def _against_nearest(self, windows: Windows) -> Comparison:
        if windows not in self._nearest:
            counts = self.past.counts(windows)
            lengths = [len(each.periods) for each in (self.current, *counts)]
            # The backtest of breaks speaks only for two windows that are as long as this one.
            if len(windows) == 2 and min(lengths) >= 0.8 * max(lengths):
                some = [self._compare(Baseline(each, "previous", BREAK)) for each in counts]
            else:
                some = [self._against_pooled((each,)) for each in windows]
            self._nearest[windows] = some[0].or_nearer(some[-1])
        return self._nearest[windows]

    def _paced(self, found: Comparison) -> Comparison:
        """Where no backtest tells how far windows move, make room for the steps seen so far."""
        if self._policy.is_backtested(self.occasion):
            return found
        n_steps, squares = self.pace
        known = n_steps * np.maximum(squares or 0, 0) + _PRIOR_STEPS / 2 * MIN_EFFECT**2
        times = -stdtrit(n_steps + _PRIOR_STEPS, self._policy.chance(self.occasion))
        return found.raised(times * np.sqrt(known / (n_steps + _PRIOR_STEPS / 2)))
