"""What a window is compared with."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from swift_spark.alarms.fitted import Fit
from swift_spark.alarms.thresholds import PEERS, POOLED, last
from swift_spark.counts.cells import Slice
from swift_spark.counts.peers import phases
from swift_spark.counts.summary import Summary

ACCEPTED, FIRST_TABLE = "accepted state", "first table"


class Baseline(NamedTuple):
    """Rows to compare with, their name, and the kind of backtest that stands for the comparison.

    Attributes
    ----------
    widening
        How much more than in that backtest a healthy window differs from it.
    knows_season
        Whether it shows what is healthy at the window's time of year.
    """

    summary: Summary
    name: str
    kind: str
    widening: float = 1.0
    knows_season: bool = False

    @classmethod
    def of_reference(cls, fit: Fit, where: Slice, current: Summary) -> Baseline:
        """Return the peers of some rows in a slice's reference or, with none, all of it."""
        # Where a whole year showed no seasons, any peers will do for any time of year.
        is_timeless = fit.thresholds.has_year and not fit.thresholds.matching.season
        peers = fit.peers.get(where)
        if peers is None or fit.time is None:
            return cls(fit.reference[where], "reference", POOLED, 1, is_timeless)
        groups = peers.matches(phases(fit.time.calendar, current.periods))
        if not any(peers.matching) or not groups.any():
            return cls(peers.total(fit.layout), "reference", POOLED, 1, is_timeless)
        name = "reference" if groups.all() else f"reference ({peers.matching})"
        knows_season = is_timeless or peers.matching.season > 0
        return cls(peers.total(fit.layout, groups), name, PEERS, 1, knows_season)

    @classmethod
    def of_windows(cls, earlier: Sequence[Summary]) -> Baseline:
        """Return some earlier windows, pooled."""
        if len(earlier) == 1:
            return cls(earlier[0], "previous", last(1))
        name = last(len(earlier))
        return cls(Summary.total(earlier[0].layout, earlier), name, name)

    @classmethod
    def of_accepted(cls, fit: Fit, windows: Sequence[Summary]) -> Baseline:
        """Return a state that was accepted. It has its own windows' quirks, and their weekdays."""
        total = Summary.total(windows[0].layout, windows)
        uneven = fit.thresholds.imbalance(max(len(total.periods), 1), POOLED)
        return cls(total, ACCEPTED, POOLED, (1 + uneven) * (1 + 1 / len(windows)) ** 0.5)
