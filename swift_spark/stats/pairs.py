"""Pairs of a baseline and the rows that are compared with it."""

from __future__ import annotations

from collections.abc import Callable, Hashable
from copy import copy
from typing import Any, TypeVar

import numpy as np
from scipy.stats import hypergeom

from swift_spark.base.arrays import Floats, Ints, widen
from swift_spark.counts.layout import Layout
from swift_spark.counts.statistics import BUCKETS, OUTSIDE, Statistics
from swift_spark.counts.summary import Summary

Result = TypeVar("Result")


class Pairs:
    """The statistics of both sides, each with a row per pair.

    Attributes
    ----------
    n_before, n_after
        The numbers of rows.
    n_periods
        The number of periods that the later side's rows lie in, or 0 if that is not known.
    per_row
        ``sqrt(1/n + 1/m)``, the factor by which sampling noise shrinks, as a column.
    distances, shifts
        Each column's Wasserstein distance and change of mean level, as (pairs, outputs, columns).
    """

    def __init__(
        self,
        layout: Layout,
        before: Statistics,
        after: Statistics,
        order: int,
        n_periods: Ints | int = 0,
    ) -> None:
        self.layout, self.n_periods = layout, n_periods
        self.before, self.after = (
            {k: widen(x) for k, x in each.items()} for each in (before, after)
        )
        self._counts = self.before[BUCKETS], self.after[BUCKETS]
        self.n_before, self.n_after = (x[:, layout.span(0)].sum(axis=1) for x in self._counts)
        self.per_row = np.sqrt(1 / self.n_before + 1 / self.n_after)[:, None]
        self._known: dict[Hashable, Any] = {}
        self._measure(order)

    @classmethod
    def of(cls, baseline: Summary, current: Summary, order: int) -> Pairs:
        """Return a single pair."""
        before, after = ({k: x[None] for k, x in s.statistics.items()} for s in (baseline, current))
        return cls(current.layout, before, after, order, len(current.periods))

    def in_order(self, order: int) -> Pairs:
        """Return the same pairs, with distances of another order."""
        other = copy(self)
        other._measure(order)
        return other

    def once(self, key: Hashable, work: Callable[[], Result]) -> Result:
        """Return what `work` gives, which is done only once for these pairs, in whatever order."""
        if key not in self._known:
            self._known[key] = work()
        found: Result = self._known[key]
        return found

    def noise(self) -> Floats:
        """Return the size of each column's W1 from sampling alone, as (pairs, columns).

        The mean over both sides keeps a few rows in a rare bucket from looking like a lot.
        """
        from swift_spark.stats.shares import noises

        ranking, (before, after) = self.layout.ranking, self._counts
        both = self.once("noise", lambda: noises(ranking, before) + noises(ranking, after))
        return np.asarray(both / 2 * self.per_row)

    def oddities(self) -> Floats:
        """Return `shares.oddities`."""
        from swift_spark.stats.shares import oddities

        layout, outside = self.layout, (self.before[OUTSIDE], self.after[OUTSIDE])
        return oddities(layout.ranking, layout.has_labels, *self._counts, *outside)

    def p_value_of_oddity(self, check: int, column: int) -> float:
        """Return Fisher's exact p-value for the rise of one of the first pair's `oddities`."""
        sizes = np.array([self.n_before[0], self.n_after[0]])
        counts = (self.oddities()[:2, 0, check, column] * sizes).round()
        return float(hypergeom.sf(counts[1] - 1, sizes.sum(), counts.sum(), sizes[1]))

    def displacements(self) -> Floats:
        """Return `shares.displacements`."""
        from swift_spark.stats.shares import displacements

        return displacements(self.layout.starts, self.layout.has_labels, *self._counts)

    def _measure(self, order: int) -> None:
        from swift_spark.stats.transport import distances

        self.order = order
        self.distances, self.shifts = distances(self.layout.ranking, *self._counts, int(order))
