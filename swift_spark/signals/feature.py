"""The model's features, each scored in SHAP space."""

from __future__ import annotations

import numpy as np

from swift_spark.base.arrays import Bools, Floats, Ints
from swift_spark.base.settings import VerdictSettings
from swift_spark.counts.statistics import BUCKETS
from swift_spark.counts.summary import Summary
from swift_spark.signals.bucketed import Bucketed
from swift_spark.signals.explanation import explain
from swift_spark.signals.profile import Profile
from swift_spark.signals.signal import Learned
from swift_spark.stats.pairs import Pairs
from swift_spark.stats.significance import correct


class Features(Bucketed):
    kind = "feature"

    def __init__(self, profile: Profile, learned: Learned) -> None:
        super().__init__(profile, learned)
        self.columns, self.spread = profile.feature_columns, profile.output_sd
        self.names, self.classes = profile.layout.names[self.columns], profile.classes

    def significant(self, p_values: Floats, settings: VerdictSettings) -> Bools:
        """A feature that no tree uses cannot drift, so it costs the others no power."""
        found, used = np.zeros(len(p_values), bool), self.profile.used
        found[used] = correct(p_values[used], settings)
        return found

    def rate_moves(self, pairs: Pairs) -> tuple[Floats, Floats]:
        """Return the log of the factor by which each moves a rare outcome, and its error."""
        if self.profile.rates is None:
            return np.zeros((len(pairs.per_row), 1)), np.zeros((len(pairs.per_row), 1))
        moves, errors = self._rate_moves(pairs)[:2]
        clearest = _clearest(moves, errors)[:, None]
        moves, errors = (np.take_along_axis(x, clearest, axis=1)[:, 0] for x in (moves, errors))
        return moves, errors

    def rate_sentence(self, baseline: Summary, current: Summary, position: int) -> str:
        """Say how one feature moved the mean probability of a rare outcome."""
        rates = self.profile.rates
        assert rates is not None
        moves, errors, *means = (
            x[0, :, position] for x in self._rate_moves(Pairs.of(baseline, current, 1))
        )
        outcome = int(_clearest(moves[None], errors[None])[0])
        found = explain(
            baseline, current, position, outcome, rates.names[outcome], None, rates.levels
        )
        before, after = (f"{100 * each[outcome]:#.2g}%" for each in means)
        return f"{found.sentence} (from about {before} to {after})"

    def _rate_moves(self, pairs: Pairs) -> tuple[Floats, Floats, Floats, Floats]:
        """Return the moves, their errors and both means, as (pairs, outcomes, names)."""
        rates = self.profile.rates
        assert rates is not None
        starts = pairs.layout.ranking.of(self.columns).starts
        (before, var_a), (after, var_b) = (
            rates.means(starts, x[BUCKETS]) for x in (pairs.before, pairs.after)
        )
        n, m = pairs.n_before[:, None, None], pairs.n_after[:, None, None]
        # A side that happens to lack the rare rows must not look certain.
        pooled = (n * var_a + m * var_b) / (n + m)
        error = np.sqrt(np.maximum(var_a, pooled) / n + np.maximum(var_b, pooled) / m)
        moves, gap = np.abs(np.log(after / before)), np.abs(after - before)
        return (
            moves,
            error * np.divide(moves, gap, out=1 / before, where=moves > 1e-9),
            before,
            after,
        )

    def headline(self, n_in_alarm: int) -> str:
        return f"{n_in_alarm:,} of {len(self.names):,} feature{'s' * (len(self.names) != 1)}"

    def aggregates(self, scores: Floats) -> dict[str, Floats]:
        """Sum up each row of scores."""
        weights = self.profile.importance
        return {
            "swift_max": scores.max(axis=1),
            "swift_mean": scores.mean(axis=1),
            "swift_weighted": (scores * weights).sum(axis=1) / (weights.sum() or 1),
        }


def _clearest(moves: Floats, errors: Floats) -> Ints:
    """Return the outcome whose move stays largest when three errors are taken off."""
    return np.asarray((moves - 3 * errors).argmax(axis=1))
