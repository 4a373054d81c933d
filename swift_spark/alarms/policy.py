"""Turns counts into comparisons, under thresholds that keep the whole monitor to its budget."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from swift_spark.alarms.baselines import ACCEPTED, Baseline
from swift_spark.alarms.comparison import Comparison, Rule
from swift_spark.alarms.fitted import Fit
from swift_spark.alarms.readings import (
    DISPLACED,
    MEASURES,
    NULLS,
    OUTCOME,
    OUTSIDE,
    PILE_UP,
    RATE,
    SCORE,
    UNSEEN,
    Readings,
    read,
    score,
)
from swift_spark.alarms.thresholds import BREAK, PEERS, last, multiple
from swift_spark.base.arrays import Bools, Floats
from swift_spark.base.periods import WEEK
from swift_spark.base.settings import MIN_EFFECT, Acceptance, BaselineChoice, VerdictSettings
from swift_spark.counts.cells import WHOLE, Slice
from swift_spark.counts.summary import Summary
from swift_spark.errors import ConfigError, UnknownKeyError
from swift_spark.signals.feature import Features
from swift_spark.signals.net_shift import NetShift
from swift_spark.signals.output import Output
from swift_spark.signals.performance.signal import Performance
from swift_spark.signals.registry import Signals
from swift_spark.stats.pairs import Pairs

REFERENCE = BaselineChoice()
# Volume is learned apart from the backtest, so it has its own part of the budget.
VOLUME_SHARE = 0.2
# The scores and the checks of integrity each get this part, since about half their alarms coincide.
_BACKTEST_SHARE = 0.6
# Labels can be noisier than any that the backtest saw. Their noise may take this part at most.
_OUTCOME_SHARE = 0.25
# With no backtest, the rise of a pile-up that counts: as from a third of the rows to four fifths.
_GROSS_PILE_UP = 1.0
# The fit's estimate of a reference's optimism can be short by this factor.
_OPTIMISM_ERROR = 1.4


class Occasion(NamedTuple):
    """Where and when rows are judged.

    Attributes
    ----------
    length
        Their number of the fit's periods, or 0 if that is not known.
    n_cells
        The cells of their window, which share its budget. None for a test.
    n_looks
        How often their window is judged while it is open.
    """

    where: Slice = WHOLE
    length: int = 0
    n_cells: int | None = None
    n_looks: int = 1


class Policy:
    """A fit, with all the settings that its verdicts depend on."""

    # Raise it with any change to what the same counts give, and stored results are judged again.
    VERSION = 6

    def __init__(
        self,
        fit: Fit,
        settings: VerdictSettings,
        choice: BaselineChoice = REFERENCE,
        slice_by: Sequence[str] = (),
        accept: Sequence[Acceptance] = (),
    ) -> None:
        self.fit, self.settings, self.choice = fit, settings, choice
        self.slice_by, self.accept = tuple(slice_by), tuple(accept)
        self.floors = _floors(fit.signals, settings.min_effect)
        self._multiples: dict[tuple[int, int, str], Floats] = {}

    def knows(self, where: Slice) -> bool:
        """Whether the reference shows what is healthy in a slice."""
        known = self.fit.reference.get(where)
        return where == WHOLE or (known is not None and known.n_rows >= self.settings.min_rows)

    def is_backtested(self, occasion: Occasion) -> bool:
        """Whether the backtest shows how far such windows of this slice move."""
        thresholds = self.fit.thresholds
        has_length = thresholds.length_for(occasion.length) is not None
        has_slice = occasion.where in thresholds.usual and self.knows(occasion.where)
        return bool(thresholds.peaks) and has_length and has_slice

    def chance(self, occasion: Occasion) -> float:
        """Return the budget of one name in one comparison, where no backtest shares it out."""
        rate = self.settings.false_alarm_rate * (1 - VOLUME_SHARE) / occasion.n_looks
        return rate / (4 * (occasion.n_cells or 1) * self.fit.signals.n_compared)

    def peaks(self, length: int, kind: str = BREAK) -> Floats:
        """Return the backtest's peaks over what every window is compared by, and one kind more."""
        kinds = last(self.choice.n_windows) if self.choice.n_windows else PEERS, BREAK, kind
        return self.fit.thresholds.peaks_in(
            self.slice_by, length, kinds, self.settings.order, self.floors.min()
        )

    def multiple(self, length: int, n_looks: int = 1, kind: str = BREAK) -> Floats:
        """Return how many spreads above their centres the thresholds of each measure lie.

        Scores have longer tails than the checks of integrity, so each have their own number.
        """
        if (length, n_looks, kind) not in self._multiples:
            rate = self.settings.false_alarm_rate * _BACKTEST_SHARE / n_looks
            n_apart = self.fit.thresholds.n_periods / length
            peaks = self.peaks(length, kind)
            of_scores, of_checks = (multiple(each, rate, n_apart) for each in peaks)
            found = [of_scores, *[of_checks] * (len(MEASURES) - 1)]
            self._multiples[length, n_looks, kind] = np.array(found)[:, None]
        return self._multiples[length, n_looks, kind]

    def compare(
        self, baseline: Baseline, current: Summary, occasion: Occasion, *, is_tested: bool = True
    ) -> Comparison:
        """Judge some rows. Unless `is_tested`, which takes far longer, nothing is significant."""
        signals, order = self.fit.signals, self.settings.order
        pair = Pairs.of(baseline.summary, self.fit.in_own_periods(current), order)
        scores = score(signals, pair)
        found = Readings(*(each[0] for each in read(signals, pair, scores.scores)))
        p_value, is_significant = (
            np.full(signals.n_compared, np.nan),
            np.zeros(signals.n_compared, bool),
        )
        for signal in signals.counted_in(pair) if is_tested else ():
            span = signals.span(type(signal))
            p_value[span] = signal.p_values(pair, signal.measure(pair), self.settings)
            is_significant[span] = signal.significant(p_value[span], self.settings)
        centres, limits, is_usual = self.limits(baseline, found, occasion)
        rules = np.full((2, signals.n_compared), Rule.MIN_EFFECT.value, object)
        rules[0] = np.where(is_usual, Rule.USUAL.value, Rule.NOISE.value)
        if occasion.length and self.fit.time and not self._length(baseline, occasion):
            rules[1] = Rule.TOO_FEW_PERIODS.value
        floors, is_optimistic = self._floors_against(baseline, found)
        rules[1, is_optimistic] = Rule.TRAINING_ROWS.value
        baselines = np.empty(signals.n_compared, object)
        baselines.fill(baseline)
        comparison = Comparison(
            baselines,
            scores.scores[0],
            scores.shifts[0],
            scores.outputs[0],
            p_value,
            is_significant,
            signals.spreads,
            found.values,
            found.effects,
            found.noise_sd,
            centres,
            limits,
            floors,
            rules,
        )
        return self._with_own_tests(comparison, pair) if is_tested else comparison

    def limits(
        self, baseline: Baseline, found: Readings, occasion: Occasion
    ) -> tuple[Floats, Floats, Bools]:
        """Return the typical and the highest healthy readings, and where the backtest set those."""
        thresholds = self.fit.thresholds
        centres, limits = np.zeros((2, *found.values.shape))
        if length := self._length(baseline, occasion):
            usual = thresholds.usual_in(
                occasion.where, length, occasion.length, baseline.kind, self.settings.order
            )
            limits, spreads = usual * baseline.widening
        by_chance = -ndtri(self.chance(occasion) / 2) * np.hypot(found.noise_mean, found.noise_sd)
        if length and thresholds.peaks:
            times = self.multiple(length, occasion.n_looks, baseline.kind)
            centres, noise = limits + found.noise_mean, times * found.noise_sd
            # Noise has short tails. In a slice it also covers for spreads that few rows hid.
            if occasion.where == WHOLE:
                noise = np.minimum(noise, by_chance - found.noise_mean)
            limits = centres + np.hypot(times * spreads, noise)
        else:
            limits[PILE_UP] = _GROSS_PILE_UP
        if baseline.name == ACCEPTED:  # At the edge of the range, any move piles up or leaves it.
            limits[[OUTSIDE, PILE_UP]] = limits[[OUTSIDE, PILE_UP]].clip(_GROSS_PILE_UP)
        by_chance *= bool(occasion.n_cells) and not self.is_backtested(occasion)
        # The score's p-value says nothing of a rate, which few rows move, or of labels.
        errors, n_cells = np.hypot(found.noise_mean, found.noise_sd), occasion.n_cells or 1
        n_metrics = len(self.fit.signals.keys[self.fit.signals.span(Performance)]) or 1
        of_labels = self.settings.false_alarm_rate * _OUTCOME_SHARE / occasion.n_looks
        for measure, chance in (
            (RATE, self.settings.alpha / (2 * len(self.fit.profile.used))),
            (OUTCOME, of_labels / (n_cells * n_metrics)),
        ):
            limits[measure] = np.maximum(limits[measure], -ndtri(chance) * errors[measure])
        return centres, np.maximum(limits, by_chance), limits[0] >= by_chance[0]

    def _with_own_tests(self, found: Comparison, pair: Pairs) -> Comparison:
        """Test nulls, unseen values and rates by themselves, since the score can hide few rows."""
        is_past, columns = found.excess > 1, self.fit.signals.columns
        is_significant = found.is_significant | is_past[RATE]
        for check, name in np.argwhere(is_past[[NULLS, UNSEEN]] & ~is_significant):
            p_value = pair.p_value_of_oddity(check, columns[name])
            is_significant[name] |= p_value <= self.settings.alpha / (2 * len(is_significant))
        return found._replace(is_significant=is_significant)

    def _floors_against(self, baseline: Baseline, found: Readings) -> tuple[Floats, Bools]:
        """Return the floors by measure, and where they make room for the model's training rows."""
        signals, noise = self.fit.signals, found.noise_mean[SCORE]
        floors = np.tile(self._floors_given(found.values[SCORE]), (len(MEASURES), 1))
        plain = floors[SCORE] + noise * signals.is_beyond_noise
        optimism = (
            _OPTIMISM_ERROR * signals.optimisms * self.fit.may_hold_reference(baseline.summary)
        )
        is_optimistic = (optimism > 0) & (optimism + noise > plain)
        floors[[SCORE, DISPLACED]] = np.where(is_optimistic, optimism + noise, plain)
        return floors, is_optimistic

    def _floors_given(self, scores: Floats) -> Floats:
        """Let the model's output move as far as features may that have a higher floor than it."""
        signals, floors = self.fit.signals, self.floors.copy()
        features = signals.span(Features)
        allowed, own = np.minimum(scores, floors)[features], floors[features]
        for span in (signals.span(NetShift), signals.span(Output)):
            for name in range(span.start, span.stop):
                floors[name] += np.nansum(allowed[own > max(floors[name], own.min())])
        return floors

    def _length(self, baseline: Baseline, occasion: Occasion) -> int | None:
        """Return the backtested length that stands for a comparison.

        A month that is left out of its season has no near peers, and so overstates how far months
        move. They move at most as far as their weeks do.
        """
        n_periods = occasion.length
        if baseline.kind == PEERS and self.fit.thresholds.matching.season and self.fit.time:
            n_periods = min(n_periods, math.ceil(WEEK / self.fit.time.calendar.seconds))
        return self.fit.thresholds.length_for(n_periods, occasion.where)


def _floors(signals: Signals, min_effect: float | Mapping[str, float]) -> Floats:
    if not isinstance(min_effect, Mapping):
        return np.full(signals.n_compared, min_effect)
    names = [name for _, name in signals.keys[:-1]]
    by_name = dict(min_effect)
    floors = np.full(
        len(names), MIN_EFFECT if "default" in names else by_name.pop("default", MIN_EFFECT)
    )
    for name, floor in by_name.items():
        try:
            floors[signals.find(name)] = floor
        except UnknownKeyError as error:
            raise ConfigError(f"Mend min_effect: {error}") from None
        except IndexError:
            raise ConfigError("Mend min_effect: the volume has none.") from None
    return floors
