"""Compares the estimates with the labels, over the reference's own stretches of time."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
from scipy.special import ndtri, stdtrit

from swift_spark.base.arrays import Floats, widen
from swift_spark.base.periods import Calendar
from swift_spark.counts.cells import WHOLE, Slice
from swift_spark.counts.summary import Summary
from swift_spark.signals.performance.figures import Backtested, stacked
from swift_spark.signals.performance.signal import Performance

_LENGTHS = {"hour": (1, 24, 168, 672), "day": (1, 7, 28), "week": (1, 4), "month": (1,)}
_LEAST_STRETCHES = 4
# An estimate is of use if its error is at most this part of that of assuming no change.
_USEFUL = 0.95
# Before the backtest, the part of a change that does not come true is 0, give or take this. The
# backtest speaks for changes of up to so many of its standard deviations.
_IDLE_SD, _REACH = 0.5, 2


@np.errstate(divide="ignore", invalid="ignore")
def gaps(signal: Performance, summary: Summary) -> tuple[Floats, Floats]:
    """Return by how much some rows' labels beat their estimates, and the variance of that."""
    counted = signal.gauge.read(stacked([summary], signal.statistics))
    found = signal.estimator.metrics(counted)
    variance = found.variance_of_gap(counted.share)
    return np.nan_to_num(found.realised - found.estimated)[0], np.nan_to_num(variance, nan=1)[0]


def track_records(
    signal: Performance,
    calendar: Calendar | None,
    by_slice: Mapping[Slice, Mapping[int | None, Summary]],
    offsets: Floats,
) -> Iterator[list[Any]]:
    """Yield each slice with its `TrackRecord`, as JSON values, given the whole table's offsets."""
    layout = signal.profile.layout
    of_all, _ = gaps(signal, Summary.total(layout, [*by_slice[WHOLE].values()]))
    for where, periods in by_slice.items():
        gap, variance = gaps(signal, Summary.total(layout, [*periods.values()]))
        # A slice keeps what its gap has beyond the table's, less what chance explains.
        own = (gap - of_all) ** 3 / np.maximum((gap - of_all) ** 2 + variance, 1e-300)
        timed = [periods[start] for start in sorted(each for each in periods if each is not None)]
        lengths = _LENGTHS[calendar.granularity] if calendar and timed else ()
        tests = [x for n in lengths if (x := _backtest(signal, timed, n, of_all + own))]
        yield [*where, (offsets + own).tolist(), [list(each) for each in tests]]


@np.errstate(divide="ignore", invalid="ignore")
def _backtest(
    signal: Performance, periods: list[Summary], length: int, offsets: Floats
) -> Backtested | None:
    if (n_stretches := len(periods) // length) < _LEAST_STRETCHES:
        return None
    each = stacked(periods[-n_stretches * length :], signal.statistics)
    sums = {k: widen(x).reshape(n_stretches, length, -1).sum(axis=1) for k, x in each.items()}
    counted = signal.gauge.read(sums)
    found, is_judged = signal.estimator.metrics(counted), signal.trust.are_enough(counted)
    if (n := int(is_judged.sum())) < _LEAST_STRETCHES:
        return None
    errors = found.realised - found.estimated - offsets
    weights = counted.n_labelled * (is_judged & ~np.isnan(errors))

    def mean(values: Floats) -> Floats:
        return np.asarray((weights * np.nan_to_num(values)).sum(axis=0) / weights.sum(axis=0))

    noise = found.variance_of_gap(counted.share)
    # Both were fitted to these stretches, which costs each a degree of freedom.
    squares = mean(errors**2) * n / (n - 1)
    beyond = np.nan_to_num(squares - mean(noise)).clip(0)
    unchanged = mean(np.abs(found.realised - mean(found.realised)))
    change = found.estimated - mean(found.estimated)
    moved = np.nan_to_num(mean(change**2))
    idle = np.nan_to_num(-mean(errors * change) / (moved + squares / (n * _IDLE_SD**2))).clip(0, 1)
    return Backtested(
        length,
        (np.sqrt(beyond) * stdtrit(n - 1, 0.975) / ndtri(0.975)).tolist(),
        (~(mean(np.abs(errors)) > _USEFUL * unchanged)).tolist(),
        idle.tolist(),
        (_REACH * np.sqrt(moved)).tolist(),
    )
