"""The verdicts on some rows against a baseline."""

from __future__ import annotations

from enum import StrEnum
from typing import NamedTuple

import numpy as np

from swift_spark.alarms.readings import MOVES, SCORE
from swift_spark.base.arrays import Bools, Floats, Ints, Numbers

_TINY = 1e-12
_BY_MEASURE = "values", "effects", "noise", "centres", "limits"


class Rule(StrEnum):
    """What set a threshold."""

    MIN_EFFECT = "min_effect"
    USUAL = "usual level"
    NOISE = "sampling noise"
    TRAINING_ROWS = "training rows in the baseline"
    TOO_FEW_PERIODS = "min_effect (too few reference periods)"


class Comparison(NamedTuple):
    """Each array ends in an axis of names. From `values` on they count in each name's spread.

    Attributes
    ----------
    values, effects, noise
        The `Readings`, by measure.
    centres, limits
        By measure, the value of a typical healthy window, and the highest that is still healthy.
    floors
        By measure, the least effect that counts.
    rules
        The `Rule` of the score's limit, and of its floor.
    """

    baselines: Numbers
    score: Floats
    shift: Floats
    output: Ints
    p_value: Floats
    is_significant: Bools
    spreads: Floats
    values: Floats
    effects: Floats
    noise: Floats
    centres: Floats
    limits: Floats
    floors: Floats
    rules: Numbers

    @property
    def is_counted(self) -> Bools:
        """False where one side was counted before the fit had that signal."""
        return ~np.isnan(self.score)

    @property
    def threshold(self) -> Floats:
        return np.maximum(self.limits[SCORE], self.floors[SCORE]) * self.spreads

    @property
    def rule(self) -> Numbers:
        return np.where(self.limits[SCORE] > self.floors[SCORE], self.rules[0], self.rules[1])

    @property
    def excess(self) -> Floats:
        """By measure, how far along the way from typical to alarming it is: 1 at the threshold."""
        unusual = (self.values - self.centres) / np.maximum(self.limits - self.centres, _TINY)
        return np.minimum(unusual, self.effects / np.maximum(self.floors, _TINY))

    @property
    def fired(self) -> Bools:
        """By measure, whether it is past its threshold, in a move that is significant."""
        return (self.excess > 1) & self.is_significant

    @property
    def is_drifted(self) -> Bools:
        return np.logical_or.reduce(self.fired)

    def but(self, names: Bools, other: Comparison) -> Comparison:
        """Return this comparison, with another one's verdicts on some names."""
        return Comparison(*(np.where(names, x, y) for x, y in zip(other, self, strict=True)))

    def or_nearer(self, other: Comparison) -> Comparison:
        """Return, for each name and measure, the lower readings of two comparisons."""
        is_nearer = other.values < self.values
        return self._replace(
            **{k: np.where(is_nearer, getattr(other, k), getattr(self, k)) for k in _BY_MEASURE}
        )

    def raised(self, level: Floats) -> Comparison:
        """Return this comparison with room for the rows to move by so much more."""
        limits, rules = self.limits.copy(), self.rules.copy()
        limits[MOVES], rules[0] = np.hypot(limits[MOVES], level), Rule.USUAL.value
        return self._replace(limits=limits, rules=rules)
