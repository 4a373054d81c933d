"""A fall in the model's metrics: one that the inputs foretell, or one that only labels show."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from scipy.special import ndtr

from swift_spark.base.arrays import Bools, Floats
from swift_spark.base.settings import MIN_EFFECT, VerdictSettings
from swift_spark.base.words import number
from swift_spark.counts.codec import unpack_text
from swift_spark.counts.summary import Summary
from swift_spark.signals.examples import Examples
from swift_spark.signals.explanation import format_effect
from swift_spark.signals.performance.estimators import LOSSES, estimator_of
from swift_spark.signals.performance.gauge import Gauge
from swift_spark.signals.performance.parts import Response
from swift_spark.signals.performance.trust import LEAST_OF_A_KIND, Trust
from swift_spark.signals.profile import Profile
from swift_spark.signals.signal import Learned, Move, Moves, Signal
from swift_spark.stats.pairs import Pairs

# The default `min_effect` stands for this part of a metric's distance from perfect.
_NOTABLE_PART, _LEAST_DISTANCE = 0.1, 0.005
# An estimate is taken to be off by this part of the change that it foretells, as one error.
OVERREACH = 0.2


class Falls(NamedTuple):
    """By pair and metric, how much worse it got, and the standard errors.

    Attributes
    ----------
    before, realised
        The baseline's value, and the later one by its labels.
    foretold, unforeseen
        The estimated fall, and the realised one beyond that: NaN unless the labels can be trusted.
    """

    before: Floats
    realised: Floats
    foretold: Floats
    foretold_error: Floats
    unforeseen: Floats
    unforeseen_error: Floats
    share: Floats


class Performance(Signal):
    """The score is the estimated fall, so it needs no labels. `outcomes` measures the rest.

    Attributes
    ----------
    signs
        For each metric, 1 if higher is worse, and else -1.
    """

    kind = "performance"
    spread, follows_features = 1.0, True

    def __init__(self, profile: Profile, learned: Learned) -> None:
        super().__init__(profile, learned)
        self.learned, self.gauge = learned, Gauge(profile, learned["gauge"])
        self.accumulators, self.sampled = self.gauge.accumulators, self.gauge.sampled
        self.estimator = estimator_of(self.gauge, learned["estimator"])
        self.names = self.estimator.names
        self.trust = Trust(float(learned["usual_share"]), learned["rarest"], self.estimator.order())
        self.signs = np.array([1 if name in LOSSES else -1 for name in self.names])
        self._responses = dict(learned["responses"])

    @classmethod
    def learn(cls, profile: Profile, examples: Examples) -> Learned | None:
        return examples.performance

    @property
    def spreads(self) -> Floats:
        usual = np.array(self.learned["reference"] or [1] * len(self.names), float)
        distances = np.where(self.signs > 0, usual, np.maximum(1 - usual, _LEAST_DISTANCE))
        return np.where(distances > 0, distances, 1) * _NOTABLE_PART / MIN_EFFECT

    def falls(self, pairs: Pairs) -> Falls:
        return pairs.once(self.kind, lambda: self._falls(pairs))

    def measure(self, pairs: Pairs) -> Moves:
        fall = self.falls(pairs).foretold[:, None]
        return Moves(np.maximum(fall, 0), fall * self.signs)

    def noise(self, pairs: Pairs) -> Floats:
        return self.falls(pairs).foretold_error

    def p_values(self, pair: Pairs, moves: Moves, settings: VerdictSettings) -> Floats:
        """Return the lower of two one-sided normal p-values."""
        found = self.falls(pair)
        z = np.fmax(
            found.foretold / found.foretold_error, found.unforeseen / found.unforeseen_error
        )
        return np.asarray(ndtr(-np.nan_to_num(z[0])))

    def significant(self, p_values: Floats, settings: VerdictSettings) -> Bools:
        return p_values <= settings.alpha / (2 * len(p_values))

    def outcomes(self, pairs: Pairs) -> Floats:
        """Return the unforeseen fall, its error, and how much of it and of the score is real."""
        found = self.falls(pairs)
        realised = found.foretold + found.unforeseen
        # A part of the labels varies more than the backtest's whole windows did.
        weight = np.sqrt(np.minimum(found.share / self.trust.usual_share, 1))
        return np.array(
            (
                np.maximum(found.unforeseen, 0) * weight,
                found.unforeseen_error * weight,
                np.minimum(found.unforeseen, realised).clip(0),
                np.fmin(found.foretold, realised + 2 * found.unforeseen_error).clip(0),
            )
        )

    def sentence(self, baseline: Summary, current: Summary, move: Move) -> str:
        found, name = self._one(baseline, current, move.position), self.names[move.position]
        after = found.before + move.shift
        if np.isnan(found.unforeseen):
            return f"the inputs take the estimated {name} {_from_to(found.before, after)}"
        return (
            f"{name} went {_from_to(found.before, found.realised)}, and the inputs foretold "
            f"{number(float(after))}"
        )

    def outcome_sentence(
        self, baseline: Summary, current: Summary, position: int, size: float, *, is_alone: bool
    ) -> str:
        """Tell of a fall that the inputs do not explain. Its greatest `size` is in spreads."""
        found, name = self._one(baseline, current, position), self.names[position]
        if np.isnan(found.unforeseen):
            return (
                f"earlier labels showed {name} about {number(size * self.spreads[position])} worse "
                "than estimated, and none has shown a recovery yet"
            )
        foretold = found.before + found.foretold * self.signs[position]
        why = "not the inputs" if is_alone else "or a drifted input has lost its meaning"
        return (
            f"{name} went {_from_to(found.before, found.realised)}, where the inputs foretold "
            f"{number(float(foretold))}: the outcome changed, {why}"
        )

    def part_of(self, baseline: Summary, current: Summary, feature: int) -> float | None:
        """Return a feature's part in the estimated change of the first metric, if it is known."""
        if feature not in self._responses:
            return None
        response, span = (
            Response(**unpack_text(self._responses[feature])),
            self.profile.layout.span(feature),
        )
        before, after = (
            response.at(each.counts[span] / each.n_rows) for each in (baseline, current)
        )
        return after - before

    def about_part(self, baseline: Summary, current: Summary, feature: int) -> str:
        """Return the end of a feature's sentence."""
        if (part := self.part_of(baseline, current, feature)) is None:
            return ""
        if abs(part) < self.spreads[0] * MIN_EFFECT / 50:
            return f"; that hardly changes the estimated {self.names[0]}"
        verb = "raises" if part > 0 else "lowers"
        return f"; that {verb} the estimated {self.names[0]} by about {format_effect(part)}"

    def unit(self, output: int | None = None) -> str:
        return "the metric's own"

    def headline(self, n_in_alarm: int) -> str:
        return "performance"

    def _one(self, baseline: Summary, current: Summary, position: int) -> Falls:
        found = self.falls(Pairs.of(baseline, current, 1))
        return Falls(*(np.broadcast_to(x, found.before.shape)[0, position] for x in found))

    @np.errstate(divide="ignore", invalid="ignore")
    def _falls(self, pairs: Pairs) -> Falls:
        a, b = (self.gauge.read(each) for each in (pairs.before, pairs.after))
        before, after = self.estimator.metrics(a), self.estimator.metrics(b)
        # Few rows can look surer than they are, so the baseline's variance per row is the least.
        by_inputs = np.fmax(after.by_inputs, before.by_inputs * a.n_rows / b.n_rows)
        foretold = np.nan_to_num((after.estimated - before.estimated) * self.signs)
        foretold[(a.n_rows * b.n_rows)[:, 0] == 0] = np.nan
        variance = np.nan_to_num(by_inputs / b.draws + before.by_inputs / a.draws)

        has_labels = self.trust.are_enough(a) & (before.sizes >= LEAST_OF_A_KIND)
        usual_gap = np.where(has_labels, np.nan_to_num(before.realised - before.estimated), 0)
        is_trusted = self.trust.are_enough(b) & (after.sizes >= LEAST_OF_A_KIND)
        is_trusted &= self.trust.are_even(b, a)
        unforeseen = (after.realised - after.estimated - usual_gap) * self.signs
        unsure = (
            np.fmax(after.by_outcomes, after.seen) / b.share
            + by_inputs * (1 / b.share + 1 / b.draws - 2)
            + np.where(has_labels, np.fmax(before.by_outcomes, before.seen) / a.share, 0)
            + (OVERREACH * foretold) ** 2
        )
        least = (1e-6 * self.spreads) ** 2
        return Falls(
            before.estimated + usual_gap,
            after.realised,
            foretold,
            np.sqrt(variance + least),
            np.where(is_trusted, unforeseen, np.nan),
            np.where(is_trusted, np.sqrt(unsure + least), np.nan),
            b.share,
        )


def _from_to(before: Floats, after: Floats) -> str:
    return f"from {number(float(before))} to {number(float(after))}"
