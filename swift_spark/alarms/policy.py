"""The rule: a signal has drifted when its score is significant and above its threshold."""

from __future__ import annotations

from collections.abc import Sequence
from enum import StrEnum
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from swift_spark.alarms.baselines import Baseline
from swift_spark.alarms.fitted import Fit
from swift_spark.alarms.thresholds import QUIET, STUCK_MARGIN, Usual, without_excess_noise
from swift_spark.base.arrays import Bools, Floats, Ints
from swift_spark.base.settings import BaselineChoice, VerdictSettings
from swift_spark.counts.cells import WHOLE, Slice
from swift_spark.counts.summary import Summary
from swift_spark.signals.signal import Signal
from swift_spark.stats.pairs import Pairs

REFERENCE = BaselineChoice()


class Rule(StrEnum):
    """What set a threshold."""

    MIN_EFFECT = "min_effect"
    USUAL = "usual level"
    TOO_FEW_PERIODS = "min_effect (too few reference periods)"
    WAIVED = "min_effect (usual level waived)"


class Comparison(NamedTuple):
    """The verdicts on some rows against a baseline. Each array has an entry per signal name."""

    baseline: Baseline
    current: Summary
    score: Floats
    shift: Floats
    output: Ints
    p_value: Floats
    is_significant: Bools
    threshold: Floats
    rule: NDArray[Any]

    @property
    def is_counted(self) -> Bools:
        """False where one side was counted before the fit had that signal."""
        return ~np.isnan(self.score)

    @property
    def is_drifted(self) -> Bools:
        return self.is_significant & (self.score > self.threshold)


class Policy:
    """Chooses baselines and thresholds, and so turns counts into verdicts."""

    # Raise it with any change to what the same counts give, and stored results are judged again.
    VERSION = 2

    def __init__(
        self, fit: Fit, settings: VerdictSettings, choice: BaselineChoice = REFERENCE
    ) -> None:
        self.fit, self.settings, self.choice = fit, settings, choice
        self._floors = settings.min_effect * np.array([x.spread for x, _ in fit.signals.owners])
        self._noise: dict[Slice, Floats] = {}

    def baseline(self, where: Slice = WHOLE, earlier: Sequence[Summary] = ()) -> Baseline:
        """Return the earlier windows. With none, return the slice's part of the reference."""
        if earlier:
            return Baseline.of_windows(earlier)
        home = self._home(where)
        return Baseline(
            self.fit.reference[home], "reference" if home == where else "whole reference"
        )

    def compare(self, baseline: Baseline, current: Summary, where: Slice = WHOLE) -> Comparison:
        """Judge some rows of a slice."""
        pair = Pairs.of(baseline.summary, current, self.settings.order)
        tested = zip(*(self._test(signal, pair) for signal in self.fit.signals), strict=True)
        score, shift, output, p_value, is_significant = map(np.concatenate, tested)
        thresholds = self._thresholds(baseline, current, self._home(where))
        return Comparison(
            baseline, current, score, shift, output, p_value, is_significant, *thresholds
        )

    def _home(self, where: Slice) -> Slice:
        """Return the slice of the reference that stands for `where`: itself, or the whole."""
        known = self.fit.reference.get(where)
        return where if known is not None and known.n_rows >= self.settings.min_rows else WHOLE

    def _test(self, signal: Signal, pair: Pairs) -> tuple[Floats, Floats, Ints, Floats, Bools]:
        if not all(x.name in pair.before and x.name in pair.after for x in signal.accumulators):
            unknown, zeros = np.full(len(signal.names), np.nan), np.zeros(len(signal.names), int)
            return unknown, unknown, zeros, unknown, zeros > 0
        moves = signal.measure(pair)
        highest = moves.scores[0].argmax(axis=0), np.arange(len(signal.names))
        p_values = signal.p_values(pair, moves, self.settings)
        significant = signal.significant(p_values, self.settings)
        return moves.scores[0][highest], moves.shifts[0][highest], highest[0], p_values, significant

    def _thresholds(
        self, baseline: Baseline, current: Summary, home: Slice
    ) -> tuple[Floats, NDArray[Any]]:
        rule = np.array([Rule.MIN_EFFECT.value] * len(self._floors), dtype=object)
        known, length = self.fit.thresholds.get(home), len(current.periods)
        if known is None or not length:
            return self._floors, rule
        if (usual := known.for_length(length)) is None:
            rule[:] = Rule.TOO_FEW_PERIODS.value
            return self._floors, rule
        scores, reference = usual.against(baseline.n_earlier), self.fit.reference[home]
        usual_rows = reference.n_rows * length / known.n_periods
        if (excess := 1 / usual_rows - QUIET / current.n_rows) > 0:  # As for a sampled reference.
            if home not in self._noise:
                self._noise[home] = self.fit.signals.noise(reference)
            both_sides = 1 + 1 / baseline.n_earlier if baseline.n_earlier else 1
            scores = without_excess_noise(scores, self._noise[home], excess * both_sides)
        scores = scores[self.settings.order - 1]
        higher = scores > self._floors
        stuck = _is_stuck(usual, baseline.summary, current)
        waived = np.append(stuck, False)[self.fit.signals.columns]
        rule[higher], rule[higher & waived] = Rule.USUAL.value, Rule.WAIVED.value
        return np.where(higher & ~waived, scores, self._floors), rule


def _is_stuck(usual: Usual, baseline: Summary, current: Summary) -> Bools:
    """Whether each column piles up in one bucket as never before.

    A feed that is stuck at a typical value can score less than the feature's ordinary swings do.
    """
    before, after = (each.counts / each.n_rows for each in (baseline, current))
    excess = after - np.maximum(usual.ceilings / 100, before)
    return np.maximum.reduceat(excess, current.layout.starts[:-1]) > STUCK_MARGIN
