"""The verdict: a column has drifted when its score is significant and above its threshold."""

from __future__ import annotations

from dataclasses import dataclass
from enum import StrEnum
from typing import Any

import numpy as np
from numpy.typing import NDArray

from swift_spark.alarms.backtest import (
    AGAINST_REFERENCE,
    QUIET,
    STUCK_MARGIN,
    Usual,
    noise_spread,
    without_excess_noise,
)
from swift_spark.alarms.fitted import Fit
from swift_spark.base.arrays import Bools, Floats, Ints
from swift_spark.base.settings import VerdictSettings
from swift_spark.counts.summary import WHOLE, Slice, Summary
from swift_spark.distance import measure
from swift_spark.stats.significance import correct, net_shift_p_value, permutation_p_values


class Rule(StrEnum):
    """What set a threshold."""

    MIN_EFFECT = "min_effect"
    USUAL = "usual level"
    TOO_FEW_PERIODS = "min_effect (too few reference periods)"
    WAIVED = "min_effect (usual level waived)"


@dataclass(frozen=True, eq=False)
class Comparison:
    """Two summaries and the verdicts on them.

    Each array has an entry per monitored column, and a last one for the model's net shift.
    """

    baseline: Summary
    current: Summary
    score: Floats
    shift: Floats
    output: Ints
    p_value: Floats
    is_significant: Bools
    threshold: Floats
    rule: NDArray[Any]

    @property
    def is_drifted(self) -> Bools:
        return self.is_significant & (self.score > self.threshold)


class Judge:
    """Compares summaries under one fit and one set of settings."""

    def __init__(self, fit: Fit, settings: VerdictSettings) -> None:
        self.fit, self.settings = fit, settings
        self._floors = np.full(len(fit.layout.columns) + 1, settings.min_effect * fit.output_sd)
        if fit.prediction_sd is not None:
            self._floors[-2] = settings.min_effect * fit.prediction_sd

    def home(self, where: Slice) -> Slice:
        """Return the slice of the reference that stands for `where`: itself, or the whole."""
        known = self.fit.reference.get(where)
        return where if known is not None and known.n_rows >= self.settings.min_rows else WHOLE

    def compare(
        self,
        baseline: Summary,
        current: Summary,
        where: Slice = WHOLE,
        history: int = AGAINST_REFERENCE,
    ) -> Comparison:
        """Judge `current` against the reference, or against `history` earlier windows."""
        fit, settings, n_features = self.fit, self.settings, self.fit.n_features
        distances, shifts = (
            found[0]
            for found in measure(
                fit.layout, baseline.counts[None], current.counts[None], settings.order
            )
        )
        net = shifts[:, :n_features].sum(axis=1)
        distances, shifts = np.c_[distances, np.abs(net)], np.c_[shifts, net]
        output, columns = distances.argmax(axis=0), np.arange(distances.shape[1])

        p_value = np.append(
            permutation_p_values(baseline, current, int(fit.used.sum()), settings),
            net_shift_p_value(baseline, current, net, n_features, fit.covariation),
        )
        is_significant = p_value <= settings.alpha
        is_significant[:n_features][fit.used] = correct(p_value[:n_features][fit.used], settings)
        return Comparison(
            baseline,
            current,
            distances[output, columns],
            shifts[output, columns],
            output,
            p_value,
            is_significant,
            *self._thresholds(baseline, current, where, history),
        )

    def _thresholds(
        self, baseline: Summary, current: Summary, where: Slice, history: int
    ) -> tuple[Floats, NDArray[Any]]:
        rule = np.array([Rule.MIN_EFFECT.value] * len(self._floors), dtype=object)
        calibration = self.fit.calibrations.get(self.home(where))
        if calibration is None or not len(current.periods):
            return self._floors, rule
        usual = calibration.for_length(len(current.periods))
        if usual is None:
            rule[:] = Rule.TOO_FEW_PERIODS.value
            return self._floors, rule
        levels, reference = usual.against(history), self.fit.reference[self.home(where)]
        usual_rows = reference.n_rows * len(current.periods) / calibration.n_periods
        if (excess := 1 / usual_rows - QUIET / current.n_rows) > 0:  # As for a sampled reference.
            spread = noise_spread(self.fit.layout, reference.counts, self.fit.n_features)
            levels = without_excess_noise(levels, spread, excess * (1 + (history and 1 / history)))
        levels = levels[self.settings.order - 1]
        higher = levels > self._floors
        waived = np.append(_is_stuck(usual, baseline, current), False)
        rule[higher], rule[higher & waived] = Rule.USUAL.value, Rule.WAIVED.value
        return np.where(higher & ~waived, levels, self._floors), rule


def _is_stuck(usual: Usual, baseline: Summary, current: Summary) -> Bools:
    """Whether each column piles up in a bucket as never before, which can score below weather."""
    layout = current.layout
    before, after = (each.counts[: layout.n_buckets] / each.n_rows for each in (baseline, current))
    excess = after - np.maximum(usual.ceilings / 100, before)
    return np.maximum.reduceat(excess, layout.starts[:-1]) > STUCK_MARGIN
