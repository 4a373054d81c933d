"""The sum of the features' shifts, since many small ones can add up."""

from __future__ import annotations

import math

import numpy as np

from swift_spark.base.arrays import Floats
from swift_spark.base.settings import VerdictSettings
from swift_spark.counts.statistics import BUCKETS
from swift_spark.counts.summary import Summary
from swift_spark.signals.explanation import format_effect
from swift_spark.signals.profile import Profile
from swift_spark.signals.signal import Learned, Move, Moves, Signal
from swift_spark.stats.pairs import Pairs


class NetShift(Signal):
    """Its row is the model's own, and also carries what is said of a cell as a whole."""

    kind = "model"
    names = ("net_shift",)
    follows_features = True

    def __init__(self, profile: Profile, learned: Learned) -> None:
        super().__init__(profile, learned)
        self.spread, self.classes = profile.output_sd, profile.classes

    def measure(self, pairs: Pairs) -> Moves:
        net = pairs.shifts[:, :, self.profile.feature_columns].sum(axis=2, keepdims=True)
        return Moves(np.abs(net), net)

    def p_values(self, pair: Pairs, moves: Moves, settings: VerdictSettings) -> Floats:
        """Return a two-sided normal p-value for the largest net shift over the model's outputs.

        Counts do not say how features vary together, so that factor comes from the fit sample.
        """
        layout, scores = self.profile.layout, moves.scores[0, :, 0]
        *starts, end = layout.ranking.of(self.profile.feature_columns).starts
        n, m = int(pair.n_before[0]), int(pair.n_after[0])
        shares = (pair.before[BUCKETS][0, :end] + pair.after[BUCKETS][0, :end]) / (n + m)
        levels = layout.ranking.levels[:, :end]
        means = np.add.reduceat(levels * shares, starts, axis=1)
        variances = (levels * levels * shares).sum(axis=1) - np.square(means).sum(axis=1)
        output = scores.argmax()
        variance = self.profile.covariation[output] * variances[output] * (1 / n + 1 / m)
        if variance <= 0:
            return np.array([float(scores[output] == 0)])
        return np.array([min(len(scores) * math.erfc(scores[output] / math.sqrt(2 * variance)), 1)])

    def noise(self, pairs: Pairs) -> Floats:
        return np.linalg.norm(pairs.noise()[:, self.profile.feature_columns], axis=1, keepdims=True)

    def sentence(self, baseline: Summary, current: Summary, move: Move) -> str:
        verb, unit = "raise" if move.shift > 0 else "lower", self.unit(move.output)
        return f"all features together {verb} the {unit} by {format_effect(move.shift)}"

    def label(self, index: int) -> str:
        return "net shift"
