"""Judges the reference's own stretches of time, to choose peers and to find thresholds."""

from __future__ import annotations

import math
from collections.abc import Mapping
from itertools import product
from typing import NamedTuple

import numpy as np

from swift_spark.alarms.outages import Outage, outages
from swift_spark.alarms.readings import DISPLACED, NULLS, OUTSIDE, PILE_UP, SCORE, Readings
from swift_spark.alarms.thresholds import (
    BREAK,
    FLOORS,
    LEAST_STRETCHES,
    PEERS,
    POOLED,
    ByComparison,
    Thresholds,
    last,
)
from swift_spark.alarms.timeline import Selection, Stretches, Timeline
from swift_spark.base.arrays import Floats, Ints
from swift_spark.base.periods import Calendar
from swift_spark.base.threads import in_threads
from swift_spark.counts.cells import WHOLE, Slice
from swift_spark.counts.peers import SEASON_REACH, Matching, Peers, phases
from swift_spark.counts.summary import Summary
from swift_spark.signals.registry import Signals

Periods = Mapping[int, Summary]

_LENGTHS = {
    "hour": (1, 4, 12, 24, 72, 168, 720),
    "day": (1, 2, 4, 7, 14, 30),
    "week": (1, 2, 5),
    "month": (1, 3),
}
# The stretches of one length, and the counts that they may come to over all slices.
_STRETCHES, _MOST_COUNTS = (48, 400), 15 * 10**6
# The counts that the monitor may keep by slot, for the whole table and again for all slices.
_MOST_KEPT = 15 * 10**6
# Each thing that peers must share has to lower the product of the names' levels by this factor.
_GAIN = 1.25
# About the number of spreads at which thresholds come to lie.
_TYPICAL_MULTIPLE = 5


class Backtest(NamedTuple):
    """The thresholds, and each slice's peers and outages, which are in neither."""

    thresholds: Thresholds
    peers: dict[Slice, Peers]
    outages: dict[Slice, list[Outage]]


def backtest(
    signals: Signals, calendar: Calendar, by_slice: Mapping[Slice, Periods], least_rows: int
) -> Backtest:
    """Backtest the whole table and each slice, given their periods that have rows."""
    found = {WHOLE: list(outages(signals, calendar, by_slice[WHOLE], least_rows))}
    whole = _without(by_slice[WHOLE], found[WHOLE])
    if len(whole) < LEAST_STRETCHES:
        return Backtest(Thresholds(len(whole)), {}, found)
    starts, n_buckets = np.array(sorted(whole)), signals.profile.layout.n_buckets
    most = int(np.clip(_MOST_COUNTS // (n_buckets * len(by_slice)), *_STRETCHES))
    lengths = sorted(
        {min(n, len(starts) // LEAST_STRETCHES) for n in _LENGTHS[calendar.granularity]}
    )
    stretches = [Stretches(calendar, starts, length, most) for length in lengths]
    ranked = _ranked_matchings(
        calendar, starts, Timeline(signals, starts, whole, least_rows), stretches
    )
    plans: dict[Matching, list[dict[str, list[Selection]]]] = {}

    def study(where: Slice) -> tuple[list[Outage], Peers | None, ByComparison, ByComparison]:
        periods: Periods = {at: each for at, each in by_slice[where].items() if at in whole}
        own = [] if where == WHOLE else list(outages(signals, calendar, periods, least_rows))
        periods = _without(periods, own)
        if sum(each.n_rows for each in periods.values()) < least_rows:
            return own, None, {}, {}
        times = phases(calendar, periods)
        room = _MOST_KEPT // (n_buckets * (1 if where == WHOLE else len(by_slice)))
        matching = next(each for each in ranked if _is_possible(each, times, max(room, 1)))
        if matching not in plans:
            plans[matching] = [_baselines(each, matching, ranked[0]) for each in stretches]
        timeline = Timeline(signals, starts, periods, least_rows)
        usual, peaks = _study(timeline, stretches, plans[matching])
        is_pooled = not any(matching) and len(periods) == len(by_slice[where])
        return (
            own,
            None if is_pooled else Peers.of(matching, calendar, periods, least_rows),
            usual,
            peaks,
        )

    peers: dict[Slice, Peers] = {}
    usual: dict[Slice, ByComparison] = {}
    peaks: dict[str | None, ByComparison] = {}
    for where, studied in zip(by_slice, in_threads(study, list(by_slice)), strict=True):
        own, kept, levels, highest = studied
        found |= {where: own} if own else {}
        peers |= {where: kept} if kept else {}
        usual |= {where: levels} if levels else {}
        for length, by_kind in highest.items():
            known = peaks.setdefault(where.key, {}).setdefault(length, {})
            known |= {kind: np.maximum(known.get(kind, x), x) for kind, x in by_kind.items()}
    times = phases(calendar, starts)
    n_phases = len(np.unique(ranked[0].slots(times)[:, :2], axis=0))
    thresholds = Thresholds(len(starts), usual, peaks, ranked[0], n_phases, _has_year(times))
    return Backtest(thresholds, peers, found)


def _without(periods: Periods, left_out: list[Outage]) -> Periods:
    starts = {start for outage in left_out for start in outage.periods}
    return {start: each for start, each in periods.items() if start not in starts}


def _ranked_matchings(
    calendar: Calendar, starts: Ints, whole: Timeline, stretches: list[Stretches]
) -> list[Matching]:
    """Return the ways to match peers, from the one under which the table moves least."""
    unit, times = calendar.granularity, phases(calendar, starts)
    options = {False, unit == "hour"}, {False, unit in ("hour", "day")}, (0, 7, 28)
    possible = [
        each for each in map(Matching._make, product(*options)) if _is_possible(each, times)
    ]
    samples = stretches[:4:3]  # Single periods show the cycles best, and long stretches the season.

    def cost(matching: Matching) -> float:
        levels = []
        for each in samples:
            found = whole.read(each.peers(matching), each.own(), both_orders=False)
            values, _, mean, sd = (x[:, SCORE] for x in found)
            if not (is_known := ~np.isnan(values[:, 0])).any():
                continue
            beyond_noise = (values**2 - mean**2 - sd**2)[is_known].mean(axis=0)
            levels.append(np.log(np.maximum(beyond_noise, (FLOORS[1] / 3) ** 2)).sum() / 2)
        price = np.count_nonzero(matching) * math.log(_GAIN)
        return float(np.mean(levels or [math.inf])) + price

    return sorted(sorted(possible), key=cost)


def _is_possible(matching: Matching, times: Ints, most_slots: float = math.inf) -> bool:
    """Whether each slot has several peers, any season is covered, and the slots are few enough."""
    if not any(matching):
        return True
    slots, sizes = np.unique(matching.slots(times), axis=0, return_counts=True)
    if len(slots) > most_slots:
        return False
    if matching.season and not _has_year(times):
        return False
    n_peers = matching.pairs(slots[:: len(slots) // 50 + 1], slots) @ sizes
    return bool(np.median(n_peers) >= (2 if matching.season else 3))


def _has_year(times: Ints) -> bool:
    days = np.unique(times[:, 2])
    return bool(np.diff(days, append=days[0] + 364).max() <= SEASON_REACH + 7)


def _baselines(stretches: Stretches, peers: Matching, best: Matching) -> dict[str, list[Selection]]:
    """Return the baselines of each kind of comparison. Of two, the nearer one counts."""
    previous = stretches.before(1)
    return {
        POOLED: [stretches.peers(Matching())],
        **({PEERS: [stretches.peers(peers)]} if any(peers) else {}),
        last(1): [previous],
        last(4): [stretches.before(4, 4)],
        BREAK: [previous, stretches.like(best)],
    }


def _study(
    timeline: Timeline, stretches: list[Stretches], plans: list[dict[str, list[Selection]]]
) -> tuple[ByComparison, ByComparison]:
    """Return one slice's usual levels and peaks, for the lengths that it has enough of."""
    usual, peaks = {}, {}
    for each, plan in zip(stretches, plans, strict=True):
        own = each.own()
        distinct = {id(x): x for baselines in plan.values() for x in baselines}
        read = {key: timeline.read(x, own) for key, x in distinct.items()}
        found = {}
        for kind, baselines in plan.items():
            is_default = kind in (BREAK, PEERS if PEERS in plan else POOLED)
            nearest = _nearest([read[id(x)] for x in baselines])
            found[kind] = _summed_up(nearest, timeline.rows(own), each, kind, is_default)
        known = {kind: x for kind, x in found.items() if x}
        if {POOLED, last(1)} <= known.keys():
            usual[each.length] = {kind: x[0] for kind, x in known.items()}
            peaks[each.length] = {kind: x[1] for kind, x in known.items()}
    return usual, peaks


def _nearest(some: list[Readings]) -> Readings:
    first, other = some[0], some[-1]
    if first is other:
        return first
    is_nearer = first.values <= other.values
    is_nearer |= np.isnan(first.values)  # Without both, the stretch is left out.
    return Readings(*np.where(is_nearer, first, other))


def _summed_up(
    found: Readings, n_rows: Ints, stretches: Stretches, kind: str, is_default: bool
) -> tuple[Floats, Floats] | None:
    """Return the centres and spreads, and each stretch's peak by those of the other stretches."""
    is_known = ~np.isnan(found.values[:, SCORE, 0])
    # Busy stretches count most, since their noise hides least.
    weights = (
        np.vstack([stretches.apart()[is_known], np.ones(len(n_rows))])[:, is_known]
        * n_rows[is_known]
    )
    firsts = stretches.firsts[is_known]
    if len(np.unique(firsts // stretches.length)) < LEAST_STRETCHES // 2:
        return None
    weights /= weights.sum(axis=1, keepdims=True)
    values, effects, noise_mean, noise_sd = (x[is_known] for x in found)
    beyond = values - noise_mean
    means, squares = (np.tensordot(weights, x, 1) for x in (beyond, beyond**2 - noise_sd**2))
    centres, spreads = np.maximum(means, 0), np.sqrt(np.maximum(squares - means**2, 0))

    # The reference never leaves its own range. Rows that pile up will leave it together, though
    # seldom, since that takes a record.
    centres[:, OUTSIDE], spreads[:, OUTSIDE] = centres[:, PILE_UP], spreads[:, PILE_UP] / 2

    # A miss costs most where a threshold is high, so wide spreads count less and take more of the
    # budget. Only comparisons whose peaks always set the multiple can be trusted with that.
    if is_default:
        scores = spreads[:, [SCORE, -1]]
        spreads[:, [SCORE, -1]] = np.minimum(scores, np.sqrt(scores * FLOORS[1]))

    heights = (beyond - centres[:-1]) / (np.hypot(spreads[:-1], noise_sd) + 1e-9)
    # A move below the floor cannot alarm. It still counts for a part, so that the tail is smooth.
    reach = effects / FLOORS[1]
    above_floor = np.where(reach >= 1, heights, np.minimum(heights, _TYPICAL_MULTIPLE * reach))
    both = np.stack([heights, above_floor]).max(axis=3)
    peaks = np.zeros((3, len(FLOORS), len(n_rows)))
    checks = both[:, :, DISPLACED if kind == BREAK else NULLS : -1].max(axis=2)
    peaks[:, :, is_known] = np.maximum([checks, both[:, :, SCORE], both[:, :, -1]], 0)
    return _compact(np.stack([centres[-1], spreads[-1]])), _compact(peaks)


def _compact(values: Floats) -> Floats:
    return np.minimum(values, 6e4).astype(np.float16)
