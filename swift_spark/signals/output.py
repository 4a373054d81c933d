"""The distribution of the model's own raw output, worked out from the buckets."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from swift_spark.base.arrays import Floats, Ints
from swift_spark.base.names import hashed
from swift_spark.base.settings import VerdictSettings
from swift_spark.bucketing import build_buckets
from swift_spark.counts.layout import Layout
from swift_spark.counts.statistics import BUCKETS, Statistics, draws_per_row
from swift_spark.counts.summary import Summary
from swift_spark.scan.worker.derived import OutputBuckets
from swift_spark.signals.examples import Examples
from swift_spark.signals.explanation import explain
from swift_spark.signals.profile import Profile
from swift_spark.signals.scores import optimism, score_buckets
from swift_spark.signals.signal import Learned, Move, Moves, Signal
from swift_spark.stats.pairs import Pairs
from swift_spark.stats.psi import Bins
from swift_spark.stats.significance import permutation_p_values

# Many classes share these quantiles, since every cell keeps their counts.
_QUANTILES, _LEAST_QUANTILES = 192, 48
# In standard deviations. The lookalikes of held-out rows stayed under this.
_CLEAR_OPTIMISM = 0.1


class Output(Signal):
    """It has a column of buckets for each model output, and is scored as a feature is."""

    kind = "output"
    names = ("output",)
    follows_features = is_beyond_noise = True

    def __init__(self, profile: Profile, learned: Learned) -> None:
        super().__init__(profile, learned)
        self.spread, self.classes = profile.output_sd, profile.classes
        self.optimism = float(learned["optimism"])
        columns = []
        for cuts, levels, _ in zip(
            learned["cuts"], learned["levels"], profile.require_trees().base, strict=True
        ):
            buckets = build_buckets(cuts, "output")
            columns.append(
                buckets.with_levels(np.array(levels, float).reshape(1, len(buckets.buckets)))
            )
        self._layout = Layout(columns)
        self._bins: Bins | None = None
        self._name = f"output {hashed(profile.trees_id, self._layout.meaning)}"
        self.sampled = [OutputBuckets(self._name, [each.lookup for each in columns])]

    @classmethod
    def learn(cls, profile: Profile, examples: Examples) -> Learned | None:
        if profile.trees is None:
            return None
        n_quantiles = max(_QUANTILES // len(examples.outputs), _LEAST_QUANTILES)
        columns = [score_buckets(each, "output", n_quantiles) for each in examples.outputs]
        return {
            "cuts": [each.decision_points.tolist() for each in columns],
            "levels": [each.levels[0].tolist() for each in columns],
            "optimism": optimism(*examples.seen_and_unseen, profile.output_sd),
        }

    @classmethod
    def notes(cls, profile: Profile, examples: Examples) -> Iterator[str]:
        if profile.trees is not None and is_optimistic(examples):
            gap = optimism(*examples.seen_and_unseen, profile.output_sd) / profile.output_sd
            yield (
                f"The reference seems to hold the model's training rows: on rows much like them, "
                f"its output differs by {gap:.2f} standard deviations. Comparisons of outputs "
                "and predictions with it allow for that. Held-out rows would be stricter."
            )

    def measure(self, pairs: Pairs) -> Moves:
        own = self._pairs(pairs)
        return Moves(own.distances.swapaxes(1, 2), own.shifts.swapaxes(1, 2))

    def p_values(self, pair: Pairs, moves: Moves, settings: VerdictSettings) -> Floats:
        """Test the output that moved most, and correct for their number."""
        before, after = ({BUCKETS: self._draws(each)} for each in (pair.before, pair.after))
        highest, n_outputs = int(moves.scores.argmax()), moves.scores.size
        own = Pairs(self._layout, before, after, pair.order)
        found = permutation_p_values(own, slice(highest, highest + 1), n_outputs, settings)
        return np.minimum(found * n_outputs, 1)

    def noise(self, pairs: Pairs) -> Floats:
        own = self._pairs(pairs)
        per_a = 1 / (own.n_before[:, None] * draws_per_row(pairs.before))
        per_b = 1 / (own.n_after[:, None] * draws_per_row(pairs.after))
        return np.asarray(
            own.noise().max(axis=1, keepdims=True) / own.per_row * np.sqrt(per_a + per_b)
        )

    def sentence(self, baseline: Summary, current: Summary, move: Move) -> str:
        before, after = (
            Summary.of_counts(self._layout, each.statistics[self._name])
            for each in (baseline, current)
        )
        return explain(before, after, move.output, 0, self.unit(move.output), None).sentence

    def psi(self, reference: Summary, before: Summary, after: Summary) -> float | None:
        """Return the highest over the model's outputs."""
        if not all(self._name in each.statistics for each in (before, after)):
            return None
        self._bins = self._bins or Bins(self._layout, reference.statistics[self._name])
        return float(self._bins.psi(*(x.statistics[self._name] for x in (before, after))).max())

    def label(self, index: int) -> str:
        return "model output"

    def _pairs(self, pairs: Pairs) -> Pairs:
        before, after = ({BUCKETS: each[self._name]} for each in (pairs.before, pairs.after))
        return pairs.once(
            (self.kind, pairs.order), lambda: Pairs(self._layout, before, after, pairs.order)
        )

    def _draws(self, statistics: Statistics) -> Ints:
        """Return the counts of as many independent rows as the sample is worth."""
        counts, share = statistics[self._name][0], draws_per_row(statistics)[0]
        columns = np.split(counts, self._layout.starts[1:-1])
        rounded = [np.diff(np.round(each.cumsum() * share), prepend=0) for each in columns]
        return np.concatenate(rounded).astype(np.int64)[None]


def is_optimistic(examples: Examples) -> bool:
    """Whether the model is clearly surer of the reference's rows than of rows much like them."""
    spread = examples.profile.output_sd
    return optimism(*examples.seen_and_unseen, spread) > _CLEAR_OPTIMISM * spread
