"""The reference's counts over time."""

from __future__ import annotations

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from swift_spark.counts.codec import pack, unpack
from swift_spark.counts.layout import Layout
from swift_spark.counts.summary import Summary


class ReferencePeriods(NamedTuple):
    """One slice's periods that have rows, in order. They stay packed until they are needed.

    Attributes
    ----------
    starts
        For each group of periods that is counted together, their starts.
    """

    starts: list[list[int]]
    packed: bytes

    @classmethod
    def of(cls, periods: Mapping[int, Summary], least_rows: int) -> ReferencePeriods | None:
        """Join small periods to their neighbours, since the counts of a few rows give them away."""
        groups: list[list[int]] = []
        n_rows = least_rows
        for start in sorted(periods):
            if n_rows >= least_rows:
                groups.append([])
                n_rows = 0
            groups[-1].append(start)
            n_rows += periods[start].n_rows
        if len(groups) < 2 + (n_rows < least_rows):
            return None
        if n_rows < least_rows:
            groups[-2:] = [groups[-2] + groups[-1]]
        layout = periods[groups[0][0]].layout
        totals = [Summary.total(layout, [periods[start] for start in group]) for group in groups]
        names = totals[0].statistics
        return cls(groups, pack({k: np.stack([x.statistics[k] for x in totals]) for k in names}))

    def summaries(self, layout: Layout) -> list[Summary]:
        """Return the counts of each group."""
        statistics = unpack(self.packed)
        return [
            Summary(layout, {name: x[i] for name, x in statistics.items()}, np.array(starts))
            for i, starts in enumerate(self.starts)
        ]
