"""Adds to a fit what the reference shows over time, and puts the unusual into words."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import replace

from swift_spark.alarms.backtest import Periods, backtest
from swift_spark.alarms.exposure import rhythm_of
from swift_spark.alarms.fitted import Fit
from swift_spark.alarms.outages import Outage, trends
from swift_spark.alarms.thresholds import LEAST_STRETCHES
from swift_spark.base.periods import Calendar
from swift_spark.base.words import counted, listed, window_label
from swift_spark.counts.cells import WHOLE, Slice
from swift_spark.counts.summary import Summary
from swift_spark.signals.explanation import format_effect
from swift_spark.signals.registry import Signals

_MOST_NOTES = 5


def calibrated(
    fit: Fit, by_slice: Mapping[Slice, Mapping[int | None, Summary]], least_rows: int
) -> Fit:
    """Return a fit with its peers, thresholds and rhythms, given each slice's counts by period."""
    if fit.time is None:
        return fit
    timed = {k: {at: x for at, x in each.items() if at is not None} for k, each in by_slice.items()}
    calendar = fit.time.calendar
    signals = fit.signals.relearned([each for _, each in sorted(timed[WHOLE].items())])
    thresholds, peers, outages = backtest(signals, calendar, timed, least_rows)
    sizes = {k: {at: x.n_rows for at, x in each.items()} for k, each in timed.items()}
    rhythms = {k: x for k, each in sizes.items() if (x := rhythm_of(calendar, each)) is not None}

    notes = _about_outages(signals, calendar, outages)
    if not thresholds.usual:
        notes.append(
            f"The reference has rows in {counted(thresholds.n_periods, calendar.granularity)}. A "
            f"backtest needs {LEAST_STRETCHES} with enough rows, so the thresholds know nothing "
            "of ordinary variation."
        )
    elif not thresholds.matching.season:
        left_out = {start for each in outages[WHOLE] for start in each.periods}
        notes += _about_trends(
            signals, {k: x for k, x in timed[WHOLE].items() if k not in left_out}
        )
    return replace(
        fit,
        signals=signals,
        notes=(*fit.notes, *notes),
        thresholds=thresholds,
        peers=peers,
        rhythms=rhythms,
        last_period=max(timed[WHOLE], default=None),
        shares={where: _least_share(each, sizes[WHOLE]) for where, each in sizes.items()},
    )


def _least_share(own: Mapping[int, int], whole: Mapping[int, int]) -> float:
    """A slice that began or ended within the reference is not expected to be there."""
    starts, n = sorted(whole), math.ceil(len(whole) / LEAST_STRETCHES)
    parts = [some for some in (starts[:n], starts[-n:], starts) if some]
    shares = (sum(own.get(at, 0) for at in x) / sum(whole[at] for at in x) for x in parts)
    return round(min(shares, default=0.0), 6)


def _about_outages(
    signals: Signals, calendar: Calendar, outages: Mapping[Slice, list[Outage]]
) -> list[str]:
    notes = []
    for where, found in outages.items():
        for position, periods in found:
            first, last = (window_label(calendar, periods[i]) for i in (0, -1))
            notes.append(
                f"The reference has an outage or rare event in {signals.keys[position][1]}"
                f"{f' where {where}' * (where != WHOLE)} from {first} to {last}. Windows are not "
                "compared with that time, so a repeat is an alarm."
            )
    if len(notes) > _MOST_NOTES:
        notes[_MOST_NOTES - 1 :] = [f"It has {len(notes) - _MOST_NOTES + 1:,} more outages."]
    return notes


def _about_trends(signals: Signals, periods: Periods) -> list[str]:
    found = sorted(trends(signals, periods).items(), key=lambda each: -abs(each[1]))
    if not found:
        return []
    names = listed(
        [f"{signals.keys[i][1]} ({'-+'[int(x > 0)]}{format_effect(x)})" for i, x in found]
    )
    return [
        f"The reference has a trend in {names}, from its first eighth to its last. That widens the "
        "threshold of drift, though not that of a break. A later or shorter reference is stricter."
    ]
