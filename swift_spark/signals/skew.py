"""Logged predictions that are not what the monitored model gives for their logged features."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy.stats import hypergeom

from swift_spark.base.arrays import Floats
from swift_spark.base.names import hashed
from swift_spark.base.settings import MIN_EFFECT, VerdictSettings
from swift_spark.counts.statistics import Statistics, draws_per_row
from swift_spark.counts.summary import Summary
from swift_spark.scan.worker.derived import AGREES, DIFFERS, Agreement, Link
from swift_spark.signals.examples import Examples
from swift_spark.signals.explanation import format_shares
from swift_spark.signals.profile import Profile
from swift_spark.signals.scores import in_order
from swift_spark.signals.signal import Learned, Move, Moves, Signal
from swift_spark.stats.pairs import Pairs

# Past these shares of the reference, the fit says so, and then gives the link up.
_NOTABLE, _MOST = 0.01, 0.25
# The default `min_effect` stands for this share of the rows or, where nearly all have the same
# prediction, for this part of the others.
_OF_ALL, _OF_OTHERS = 0.01, 0.25


class Skew(Signal):
    """The score is the rise in the share of such rows, among those that have a prediction."""

    kind = "skew"
    names = ("skew",)

    def __init__(self, profile: Profile, learned: Learned) -> None:
        super().__init__(profile, learned)
        self.spread, kept = float(learned["spread"]), dict(learned["link"])
        scores, values = np.array([kept["scores"], kept["values"]], float)
        link = Link(**{**kept, "scores": scores, "values": values})
        outputs = np.zeros((len(profile.require_trees().base), 1))
        link.allows(outputs, np.zeros(1))  # A damaged link must fail now, and not in a scan.
        self._name = f"skew {hashed(profile.trees_id, kept)}"
        self.sampled = [Agreement(self._name, link)]

    @classmethod
    def learn(cls, profile: Profile, examples: Examples) -> Learned | None:
        if profile.trees is None or profile.prediction_col is None or examples.link[1] > _MOST:
            return None
        link = examples.link[0]
        knots = {"scores": link.scores.tolist(), "values": link.values.tolist()}
        sizes = np.unique(in_order(examples.sample.predictions), return_counts=True)[1]
        least = min(_OF_ALL, _OF_OTHERS * float(1 - sizes.max() / sizes.sum()))
        return {"link": link._asdict() | knots, "spread": least / MIN_EFFECT}

    @classmethod
    def notes(cls, profile: Profile, examples: Examples) -> Iterator[str]:
        if profile.trees is None or profile.prediction_col is None:
            return
        if (share := examples.link[1]) > _NOTABLE:
            ending = "so skew is not watched" if share > _MOST else "which skew takes as usual"
            yield (
                f"In {share:.0%} of the reference's rows, {profile.prediction_col!r} does not "
                f"follow from this model's output, {ending}. Check that the reference was scored "
                "by this model, on the logged features."
            )

    def measure(self, pairs: Pairs) -> Moves:
        shifts = (self._share(pairs.after) - self._share(pairs.before))[:, None, None]
        return Moves(np.maximum(shifts, 0), shifts)

    def p_values(self, pair: Pairs, moves: Moves, settings: VerdictSettings) -> Floats:
        """Return Fisher's exact p-value for the rise."""
        if not moves.scores.any():
            return np.ones(1)
        before, after = (self._draws(each)[0].round() for each in (pair.before, pair.after))
        both = before + after
        return np.array([hypergeom.sf(after[1] - 1, max(both.sum(), 1), both[1], after.sum())])

    def noise(self, pairs: Pairs) -> Floats:
        before, after = self._draws(pairs.before), self._draws(pairs.after)
        n, m = (np.maximum(each.sum(axis=1, keepdims=True), 1) for each in (before, after))
        share = np.minimum((before + after + 0.5)[:, 1:] / (n + m), 0.5)
        return np.sqrt(share * (1 - share) * (1 / n + 1 / m))

    def sentence(self, baseline: Summary, current: Summary, move: Move) -> str:
        before, after = format_shares(*(self._share(x.statistics) for x in (baseline, current)))
        return (
            f"{self.profile.prediction_col} is not what the monitored model gives for the logged "
            f"features in {after} of rows, against {before} before"
        )

    def unit(self, output: int | None = None) -> str:
        return "share of rows"

    def label(self, index: int) -> str:
        return "serving skew"

    def _share(self, statistics: Statistics) -> Any:
        counts = statistics[self._name].astype(float)
        return counts[..., DIFFERS] / np.maximum(counts[..., AGREES:].sum(axis=-1), 1)

    def _draws(self, statistics: Statistics) -> Floats:
        return np.asarray(statistics[self._name][:, [AGREES, DIFFERS]] * draws_per_row(statistics))
