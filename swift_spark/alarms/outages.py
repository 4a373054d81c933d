"""Finds what in a reference is no example of health: outages, and trends."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np
from scipy.ndimage import binary_dilation, find_objects, label
from scipy.stats import rankdata

from swift_spark.alarms.readings import MEASURES, NULLS, UNSEEN, score
from swift_spark.alarms.thresholds import FLOORS, LEAST_STRETCHES
from swift_spark.alarms.timeline import Stretches, Timeline
from swift_spark.base.arrays import Floats
from swift_spark.base.periods import Calendar
from swift_spark.counts.peers import Matching
from swift_spark.counts.summary import Summary
from swift_spark.signals.registry import Signals
from swift_spark.stats.pairs import Pairs

# An outage stands this many times as far out as any other period.
_CLEAR = 2
# A shorter run is a storm or a holiday.
_LEAST_PERIODS = 3
# By measure, the most runs and their share of the periods. What recurs or lasts is a column's
# nature, but nulls and unseen values get less benefit of the doubt.
_MOST = dict.fromkeys(MEASURES, (1, 0.25)) | dict.fromkeys([NULLS, UNSEEN], (3, 0.45))


class Outage(NamedTuple):
    """The periods in which one name was unlike any other time."""

    position: int
    periods: list[int]


def outages(
    signals: Signals, calendar: Calendar, periods: Mapping[int, Summary], least_rows: int
) -> Iterator[Outage]:
    """Yield each run of periods in which a column stands far from all its other periods."""
    starts = np.array(sorted(at for at, each in periods.items() if each.n_rows >= least_rows))
    if len(starts) < 2 * LEAST_STRETCHES:
        return
    each = Stretches(calendar, starts, 1, len(starts))
    timeline = Timeline(signals, starts, periods, least_rows)
    found = timeline.read(each.peers(Matching()), each.own(), both_orders=False)
    heights = found.values - found.noise_mean
    heights -= np.median(heights, axis=0)
    is_high = heights > heights.max(axis=0) / 2
    is_high &= signals.columns[:-1] >= 0
    n_high, n_runs = is_high.sum(axis=0), np.diff(is_high, axis=0, prepend=0).clip(0).sum(axis=0)
    most_runs, most_share = np.array([*_MOST.values()]).T[:, :, None]
    may_be = (n_high >= max(_LEAST_PERIODS, len(starts) // 50)) & (n_runs <= most_runs)
    may_be &= (n_high >= _LEAST_PERIODS * n_runs) & (n_high <= most_share * len(starts))
    is_told = np.zeros((len(starts), signals.n_compared), bool)
    for position, measure in np.argwhere(may_be.T).tolist():
        height, high = heights[:, measure, position], is_high[:, measure, position]
        # An outage begins and ends within a period, so those beside it count as neither.
        wider = binary_dilation(high)
        least = max(height[~wider].max(), found.noise_sd[high, measure, position].max())
        matters = found.effects[high, measure, position].min() > FLOORS[1]
        if matters and height[high].min() > _CLEAR * least and not is_told[high, position].all():
            is_told[wider, position] = True
            for (run,) in find_objects(label(wider)[0]):
                yield Outage(position, starts[run][height[run] > least].tolist())


def trends(signals: Signals, periods: Mapping[int, Summary]) -> dict[int, float]:
    """Return, for the names that move one way throughout, the shift from first to last eighth."""
    layout, starts = signals.profile.layout, sorted(periods)
    parts = [
        Summary.total(layout, [periods[start] for start in some])
        for some in np.array_split(starts, LEAST_STRETCHES)
    ]
    pairs = (Pairs.of(parts[0], each, 1) for each in parts)
    shifts: Floats = np.concatenate([score(signals, pair).shifts for pair in pairs])
    misplaced = np.abs(
        rankdata(shifts * np.sign(shifts[-1]), axis=0).T - np.arange(1, len(parts) + 1)
    )
    is_trend = (misplaced.sum(axis=1) <= 2) & (np.abs(shifts[-1]) > 2 * FLOORS[1] * signals.spreads)
    return {
        i: shifts[-1, i] for i in np.flatnonzero(is_trend & (signals.columns[:-1] >= 0)).tolist()
    }
