"""Pairs of a baseline and the rows that are compared with it."""

from __future__ import annotations

from swift_spark.base.arrays import widen
from swift_spark.counts.layout import Layout
from swift_spark.counts.statistics import BUCKETS, Statistics
from swift_spark.counts.summary import Summary


class Pairs:
    """The statistics of both sides, each with a row per pair.

    Attributes
    ----------
    n_before, n_after
        The numbers of rows.
    distances, shifts
        Each column's Wasserstein distance and change of mean level, as (pairs, outputs, columns).
    """

    def __init__(self, layout: Layout, before: Statistics, after: Statistics, order: int) -> None:
        from swift_spark.stats.transport import distances

        self.layout = layout
        self.before, self.after = (
            {k: widen(x) for k, x in each.items()} for each in (before, after)
        )
        counts = self.before[BUCKETS], self.after[BUCKETS]
        self.n_before, self.n_after = (x[:, layout.span(0)].sum(axis=1) for x in counts)
        self.distances, self.shifts = distances(layout.ranking, *counts, int(order))

    @classmethod
    def of(cls, baseline: Summary, current: Summary, order: int) -> Pairs:
        """Return a single pair."""
        before, after = ({k: x[None] for k, x in s.statistics.items()} for s in (baseline, current))
        return cls(current.layout, before, after, order)
