"""Gives each bucket a second level, in the probability of each outcome that is rare."""

from __future__ import annotations

import numpy as np

from swift_spark.base.arrays import Floats, Ints
from swift_spark.fit.shapley import AnyExplainer, raw_outputs
from swift_spark.models.forest import Forest
from swift_spark.signals.rates import Rates, outcome_name, probabilities, rare_outcomes

_TRIAL_ROWS = 1024
# No feature alone is taken to cut the mean probability to less than this part.
_LEAST_PART = 0.01


class RareEvents:
    """A row's effect is its probability, less what that would be without the feature's SHAP value.

    The mean SHAP value would not do: it hides the few rows of a bucket that hold most of the risk.
    """

    def __init__(self, explainer: AnyExplainer, forest: Forest, sample: Ints) -> None:
        self._forest, self._expected = forest, explainer.expected[:, None]
        self._outcomes = np.zeros(0, int)
        if len(probabilities(forest.scale, self._expected)):
            some = sample[:, :: sample.shape[1] // _TRIAL_ROWS + 1]
            self._outcomes = rare_outcomes(forest.scale, raw_outputs(explainer, some))
        self.n_outcomes = len(self._outcomes)

    def effects(self, shap: Floats) -> Floats:
        """Return shape (outcomes, features, rows) for SHAP values of (outputs, features, rows)."""
        if not self.n_outcomes:
            return shap[:0]
        raw = (self._expected + shap.sum(axis=1))[:, None]
        return self._chances(raw) - self._chances(raw - shap)

    def rates(
        self, summed: Floats, effects: Floats, levels: Floats, counts: Ints, starts: Ints
    ) -> Rates | None:
        """Return the rates, given each row's `summed` SHAP values and each bucket's `effects`."""
        if not self.n_outcomes:
            return None
        mean = self._chances(self._expected + summed).mean(axis=1, keepdims=True)
        if_typical = self._chances(self._expected + levels) - self._chances(self._expected)
        found = np.where(counts > 0, effects / np.maximum(counts, 1), if_typical)
        overall = np.add.reduceat(effects, starts[:-1], axis=1) / summed.shape[1]
        found += mean - overall.repeat(np.diff(starts), axis=1)
        names = (outcome_name(self._forest.classes, each) for each in self._outcomes.tolist())
        return Rates(tuple(names), np.clip(found, np.maximum(_LEAST_PART * mean, 1e-100), 1))

    def _chances(self, raw: Floats) -> Floats:
        return probabilities(self._forest.scale, raw)[self._outcomes]
