"""How far the reference's own periods usually move: the *usual level* of each score."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from swift_spark.base.arrays import Bools, Floats, Ints, narrow
from swift_spark.base.threads import spans
from swift_spark.counts.summary import Layout, Summary
from swift_spark.distance import measure

LEAST_PERIODS = 8
# A bucket whose share passes its ceiling by this much marks a dead or stuck feed.
STUCK_MARGIN = 0.4
AGAINST_REFERENCE = 0
# A stretch is quiet beside one that has this many times its rows.
QUIET = 2

_LENGTHS = {
    "hour": (1, 2, 4, 8, 16, 24, 72, 168, 336, 720),
    "day": (1, 2, 3, 5, 7, 14, 30),
    "week": (1, 2, 5),
    "month": (1, 3),
}
_HISTORIES = (1, 2, 4, 8)
_MOST_STRETCHES = 200
_NOISE_SPREADS = 4  # Neither a score nor a usual level gets past this by sampling alone.
_LEAST_ROWS = 30  # Among fewer, any bucket can have a large share.


@dataclass(frozen=True)
class Usual:
    """What stretches of one length usually look like.

    Attributes
    ----------
    levels
        For each kind of comparison, the usual level with shape (2, columns + 1): by order, for
        each column and last for the net shift. The key is the number of earlier stretches that a
        stretch is compared with, or `AGAINST_REFERENCE`.
    ceilings
        Each bucket's highest share in a stretch, a single outage aside, in whole percent.
    """

    levels: dict[int, Floats]
    ceilings: Ints

    def against(self, history: int) -> Floats:
        """Return the levels of the closest kind of comparison that was calibrated."""
        if history == AGAINST_REFERENCE:
            return self.levels[history]
        return self.levels[_closest(set(self.levels) - {AGAINST_REFERENCE}, history)]


@dataclass(frozen=True)
class Calibration:
    """The usual levels of one slice, by the number of periods in a stretch."""

    n_periods: int
    by_length: dict[int, Usual]

    def for_length(self, length: int) -> Usual | None:
        """Return the levels for a window, or None if the reference holds too few of its length."""
        if not length or length * LEAST_PERIODS > self.n_periods or not self.by_length:
            return None
        return self.by_length[_closest(self.by_length, length)]


def calibrate(periods: Sequence[Summary], granularity: str, n_features: int) -> Calibration:
    """Calibrate on a slice's reference periods that have rows, given in order of time.

    Stretches slide rather than follow the calendar, which gives steadier levels from the same data.
    """
    longest = len(periods) // LEAST_PERIODS
    if not longest:
        return Calibration(len(periods), {})
    layout = periods[0].layout
    n_rows = np.array(sum(period.n_rows for period in periods))
    totals = np.zeros((len(periods) + 1, layout.n_buckets), narrow(n_rows).dtype)
    for i, period in enumerate(periods):
        totals[i + 1] = totals[i] + period.counts[: layout.n_buckets]

    ladder = _LENGTHS[granularity]
    lengths = sorted({min(length, longest) for length in ladder})
    return Calibration(len(periods), {n: _usual(layout, totals, n, n_features) for n in lengths})


def without_excess_noise(levels: Floats, spread: Floats, excess: Floats | float) -> Floats:
    """Take out of W1 and W2 scores the noise of having too few rows.

    `excess` is the part of ``1/n + 1/m`` to be taken out. Left in, the noise of a reference's quiet
    periods would hide drift in busy ones.
    """
    noise = _NOISE_SPREADS * spread * np.sqrt(np.maximum(excess, 0))
    explained = noise / np.maximum(np.maximum(levels[0], noise), 1e-300)
    return levels * np.sqrt(1 - explained**2)


def _usual(layout: Layout, totals: Ints, length: int, n_features: int) -> Usual:
    n_periods, spread = len(totals) - 1, noise_spread(layout, totals[-1], n_features)
    rows = totals[:, layout.span(0)].sum(axis=1)
    sizes = (rows[length:] - rows[:-length]).astype(float)
    busy = sizes @ sizes / sizes.sum()  # The size of the stretch that an average row lies in.
    levels = {}
    for history in (AGAINST_REFERENCE, *_HISTORIES):
        first, last = history * length, n_periods - length
        if last - first < 3 * length:
            break
        starts = np.unique(np.linspace(first, last, _MOST_STRETCHES).round().astype(int))
        found = []
        for some in spans(len(starts), max(2**20 // layout.n_buckets, 1)):
            at = starts[some]
            stretches = totals[at + length] - totals[at]
            baselines = totals[at] - totals[at - first] if history else totals[-1] - stretches
            found.append(_score(layout, baselines, stretches, n_features))
        excess = np.maximum(1 / sizes[starts] - QUIET / busy, 0)
        if history:
            excess += np.maximum(
                1 / (rows[starts] - rows[starts - first]) - QUIET / history / busy, 0
            )
        scores = without_excess_noise(np.concatenate(found, axis=1), spread, excess[:, None])
        levels[history] = _level(scores, length)
    return Usual(levels, _ceilings(layout, totals, length, sizes))


def _level(scores: Floats, length: int) -> Floats:
    """Return the usual level of scores whose second axis runs over stretches.

    Short stretches get more room: one storm fills a day but not a week, so their tail is longer.
    The cap keeps one outage in the reference from hiding the next. It rests on the peak of a
    typical part of the reference, since the median score of a feature like rain is near zero.
    """
    by_spread = scores.mean(axis=1) + (3 + 2 / length) * scores.std(axis=1, ddof=1)
    parts = np.array_split(scores, min(LEAST_PERIODS, scores.shape[1]), axis=1)
    return np.minimum(by_spread, 5 * np.median([part.max(axis=1) for part in parts], axis=0))


def noise_spread(layout: Layout, counts: Ints, n_features: int) -> Floats:
    """Return, by column and last for the net shift, the W1 that sampling gives for one row.

    For samples of n and m rows, it is smaller by the factor ``sqrt(1/n + 1/m)``.
    """
    ranking, n_rows = layout.ranking, counts[layout.span(0)].sum()
    # The shares of each column add up to 1, so the fraction of their running sum is its own.
    below = counts[ranking.order].cumsum(axis=1) % n_rows / n_rows
    steps = np.diff(ranking.ranked_levels, append=0) * np.sqrt(below * (1 - below))
    by_column = np.add.reduceat(steps, layout.starts[:-1], axis=1).max(axis=0)
    return np.append(by_column, np.linalg.norm(by_column[:n_features]))


def _score(layout: Layout, baselines: Ints, stretches: Ints, n_features: int) -> Floats:
    """Return shape (2, stretches, columns + 1)."""
    by_order = []
    for order in (1, 2):
        distances, shifts = measure(layout, baselines, stretches, order)
        net = np.abs(shifts[:, :, :n_features].sum(axis=2, keepdims=True))
        by_order.append(np.concatenate([distances, net], axis=2).max(axis=1))
    return np.stack(by_order)


def _ceilings(layout: Layout, totals: Ints, length: int, sizes: Floats) -> Ints:
    ceilings, per_row = np.zeros(layout.n_buckets), ((sizes >= _LEAST_ROWS) / sizes)[:, None]
    for some in spans(layout.n_buckets, max(2**21 // len(totals), 1)):
        shares = (totals[length:, some] - totals[:-length, some]) * per_row
        ceilings[some] = shares.max(axis=0, where=~_in_outage(shares, length), initial=0)
    return np.ceil((100 * ceilings).round(9)).astype(np.uint8)


def _in_outage(shares: Floats, length: int) -> Bools:
    """Mark, in shares by stretch and bucket, the stretches that overlap a bucket's outage.

    An outage is one unbroken run of shares that stand `STUCK_MARGIN` above the others. A peak that
    recurs, like a weekday's, or that touches half of the stretches, is the bucket's nature.
    """
    is_high = shares >= shares.max(axis=0) - STUCK_MARGIN
    first, last = is_high.argmax(axis=0), len(shares) - 1 - is_high[::-1].argmax(axis=0)
    at = np.arange(len(shares))[:, None]
    overlaps = (first - length < at) & (at < last + length)
    is_unbroken = is_high.sum(axis=0) == last - first + 1
    return overlaps & is_unbroken & (2 * overlaps.sum(axis=0) < len(shares))


def _closest(known: Iterable[int], wanted: int) -> int:
    return min(sorted(known), key=lambda each: max(each / wanted, wanted / each))
