"""What is measured between a baseline and a window, alike in the backtest and afterwards."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from swift_spark.base.arrays import Floats, Ints
from swift_spark.base.settings import MIN_EFFECT
from swift_spark.signals.feature import Features
from swift_spark.signals.performance.signal import Performance
from swift_spark.signals.rates import NOTABLE_FACTOR
from swift_spark.signals.registry import Signals
from swift_spark.signals.signal import Moves
from swift_spark.stats.pairs import Pairs

# The measures of each name: its score, the checks of its feed, a rare outcome's rate, and how far
# labels show a metric to be worse than its estimate.
SCORE, NULLS, UNSEEN, OUTSIDE, PILE_UP, DISPLACED, RATE, OUTCOME = MEASURES = range(8)
# Those that say how far the rows moved.
MOVES = [SCORE, DISPLACED, RATE]

# The mean and the standard deviation of a half-normal variable, which a score's noise resembles.
NOISE_MEAN, NOISE_SD = 0.8, 0.6

# Where nearly all rows share a bucket, any rare value would otherwise stand out as displaced.
_LEAST_DISPLACEMENT = 0.02


class Readings(NamedTuple):
    """Arrays of shape (pairs, measures, names). Scores and effects count in a name's spread.

    Attributes
    ----------
    values
        The score, how far the odds of each share rose, how far the values were displaced, and how
        far they moved the mean probability of a rare outcome. `OUTCOME` is NaN without labels.
    effects
        How far the model moves for that reason.
    noise_mean, noise_sd
        What sampling alone adds to the values.
    """

    values: Floats
    effects: Floats
    noise_mean: Floats
    noise_sd: Floats


class Scores(NamedTuple):
    """Each name's highest score, with its shift and the model output that has it, by pair."""

    scores: Floats
    shifts: Floats
    outputs: Ints


def score(signals: Signals, pairs: Pairs) -> Scores:
    """Return the scores. They are NaN where one side was counted before the fit had the signal."""
    shape = len(pairs.per_row), signals.n_compared
    found = Scores(np.full(shape, np.nan), np.full(shape, np.nan), np.zeros(shape, int))
    for signal in signals.counted_in(pairs):
        moves, span = signal.measure(pairs), signals.span(type(signal))
        if moves.scores.shape[1] > 1:
            found.outputs[:, span] = highest = moves.scores.argmax(axis=1)
            moves = Moves(*(np.take_along_axis(x, highest[:, None], axis=1) for x in moves))
        found.scores[:, span], found.shifts[:, span] = (x[:, 0] for x in moves)
    return found


def read(signals: Signals, pairs: Pairs, scores: Floats) -> Readings:
    """Return the readings of pairs that have these scores."""
    values, effects, noise = np.zeros((3, len(scores), len(MEASURES), signals.n_compared))
    values[:, SCORE] = effects[:, SCORE] = effects[:, DISPLACED] = scores / signals.spreads
    for signal in signals.counted_in(pairs):
        noise[:, SCORE, signals.span(type(signal))] = signal.noise(pairs)
    noise[:, SCORE] /= signals.spreads
    noise[:, NULLS:RATE] = pairs.per_row[:, None]
    rated, per_log = signals.span(Features), MIN_EFFECT / math.log(NOTABLE_FACTOR)
    moves, errors = signals.of(Features).rate_moves(pairs)
    values[:, RATE, rated] = effects[:, RATE, rated] = per_log * moves
    noise[:, RATE, rated] = per_log * errors
    if (performance := signals.performance) in signals.counted_in(pairs):
        assert performance is not None
        span, found = signals.span(Performance), performance.outcomes(pairs) / performance.spreads
        values[:, OUTCOME, span], noise[:, OUTCOME, span] = found[:2]
        effects[:, OUTCOME, span], effects[:, SCORE, span] = found[2:]

    named = np.flatnonzero(signals.columns >= 0)
    columns, shares = signals.columns[named], slice(NULLS, DISPLACED)
    before, after, apart = pairs.oddities()[..., columns]
    moved, far, far_noise = pairs.displacements()[..., columns]
    rise = _odds(after, pairs.n_after) - _odds(before, pairs.n_after)
    values[:, shares, named], values[:, DISPLACED, named] = np.maximum(rise, 0), far
    noise[:, DISPLACED, named] = np.hypot(far_noise, _LEAST_DISPLACEMENT)
    # A row whose value is lost also loses its interactions, which levels average out.
    by_row = np.maximum(apart, np.append(signals.profile.importance, 0)[columns])
    effects[:, shares, named] = np.minimum(after - before, moved[:, None]) * by_row
    effects[:, shares] /= signals.spreads
    return Readings(values, effects, NOISE_MEAN * noise, NOISE_SD * noise)


def _odds(shares: Floats, n_rows: Ints) -> Floats:
    """Return half the log-odds, which set all rows far apart from most, but not none from few."""
    return np.log((shares + 0.1) / (1 - shares + 0.5 / n_rows[:, None, None])) / 2
