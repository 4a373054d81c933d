"""Finds thresholds by scoring the reference's own stretches of time."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from swift_spark.alarms.thresholds import (
    LEAST_PERIODS,
    QUIET,
    STUCK_MARGIN,
    Thresholds,
    Usual,
    without_excess_noise,
)
from swift_spark.base.arrays import Bools, Floats, Ints, Numbers, narrow
from swift_spark.base.threads import spans
from swift_spark.counts.layout import Layout
from swift_spark.counts.statistics import BUCKETS, Statistics
from swift_spark.counts.summary import Summary
from swift_spark.signals.registry import Signals
from swift_spark.stats.pairs import Pairs

_LENGTHS = {
    "hour": (1, 2, 4, 8, 16, 24, 72, 168, 336, 720),
    "day": (1, 2, 3, 5, 7, 14, 30),
    "week": (1, 2, 5),
    "month": (1, 3),
}
_EARLIER_STRETCHES = (1, 2, 4, 8)
_MOST_STRETCHES = 200
_LEAST_ROWS = 30  # Among fewer, any bucket can have a large share.


def backtest(signals: Signals, periods: Sequence[Summary], granularity: str) -> Thresholds:
    """Return the thresholds of a slice, from its reference periods that have rows, in order.

    Stretches slide rather than follow the calendar, which gives steadier scores from the same data.
    """
    longest = len(periods) // LEAST_PERIODS
    if not longest:
        return Thresholds(len(periods), {})
    pooled = Summary.total(signals.profile.layout, periods)
    totals = {name: _running(periods, name, last) for name, last in pooled.statistics.items()}
    noise, lengths = signals.noise(pooled), {min(n, longest) for n in _LENGTHS[granularity]}
    return Thresholds(len(periods), {n: _usual(signals, totals, n, noise) for n in sorted(lengths)})


def _running(periods: Sequence[Summary], name: str, pooled: Numbers) -> Numbers:
    """Return a statistic's total before each period and after the last."""
    totals = np.zeros((len(periods) + 1, len(pooled)), narrow(pooled).dtype)
    for i, period in enumerate(periods):
        totals[i + 1] = totals[i] + period.statistics[name]
    return totals


def _usual(signals: Signals, totals: Statistics, length: int, noise: Floats) -> Usual:
    layout = signals.profile.layout
    rows = totals[BUCKETS][:, layout.span(0)].sum(axis=1)
    sizes = (rows[length:] - rows[:-length]).astype(float)
    busy = sizes @ sizes / sizes.sum()  # The size of the stretch that an average row lies in.
    last = len(sizes) - 1

    def usual_scores(n_earlier: int | None) -> Floats:
        first = (n_earlier or 0) * length
        starts = np.unique(np.linspace(first, last, _MOST_STRETCHES).round().astype(int))
        found = []
        for some in spans(len(starts), max(2**20 // layout.n_buckets, 1)):
            at = starts[some]
            stretches = {name: x[at + length] - x[at] for name, x in totals.items()}
            baselines = {
                name: x[at] - x[at - first] if n_earlier else x[-1] - stretches[name]
                for name, x in totals.items()
            }
            found.append(_score(signals, baselines, stretches))
        excess = np.maximum(1 / sizes[starts] - QUIET / busy, 0)
        if n_earlier:
            n_before = rows[starts] - rows[starts - first]
            excess += np.maximum(1 / n_before - QUIET / n_earlier / busy, 0)
        scores = without_excess_noise(np.concatenate(found, axis=1), noise, excess[:, None])
        return _upper_end(scores, length)

    possible = [n for n in _EARLIER_STRETCHES if last - n * length >= 3 * length]
    ceilings = _ceilings(layout, totals[BUCKETS], length, sizes)
    return Usual(usual_scores(None), {n: usual_scores(n) for n in possible}, ceilings)


def _upper_end(scores: Floats, length: int) -> Floats:
    """Return the usual level of scores whose second axis runs over stretches.

    Short stretches get more room: one storm fills a day but not a week, so their tail is longer.
    The cap keeps one outage in the reference from hiding the next. It rests on the peak of a
    typical part of the reference, since the median score of a feature like rain is near zero.
    """
    by_spread = scores.mean(axis=1) + (3 + 2 / length) * scores.std(axis=1, ddof=1)
    parts = np.array_split(scores, min(LEAST_PERIODS, scores.shape[1]), axis=1)
    return np.minimum(by_spread, 5 * np.median([part.max(axis=1) for part in parts], axis=0))


def _score(signals: Signals, baselines: Statistics, stretches: Statistics) -> Floats:
    """Return shape (orders, stretches, names)."""
    by_order = (Pairs(signals.profile.layout, baselines, stretches, order) for order in (1, 2))
    return np.stack(
        [
            np.hstack([each.measure(pairs).scores.max(axis=1) for each in signals])
            for pairs in by_order
        ]
    )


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
