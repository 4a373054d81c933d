"""The population stability index, on bins that are runs of buckets. It raises no alarm."""

from __future__ import annotations

import numpy as np

from swift_spark.base.arrays import Floats, Ints
from swift_spark.counts.layout import Layout

# An empty bin counts as having this share, since the index takes its logarithm.
_LEAST_SHARE = 1e-4


class Bins:
    """Each column's null bin, and its categories or its deciles as near as its buckets allow."""

    def __init__(self, layout: Layout, reference: Ints) -> None:
        self._layout = layout
        self._own = [
            np.arange(each.num_buckets) if each.is_categorical else _deciles(reference[span])
            for each, span in zip(
                layout.columns, map(layout.span, range(len(layout.columns))), strict=True
            )
        ]
        self._firsts = np.concatenate(
            [x + s for x, s in zip(self._own, layout.starts, strict=False)]
        )
        self._starts = np.cumsum([0, *map(len, self._own[:-1])])

    def edges(self, position: int) -> Floats:
        """Return where a numeric column's bins meet. A value on an edge lies in the upper one."""
        return self._layout.columns[position].decision_points[self._own[position][2:] - 2]

    def psi(self, before: Ints, after: Ints) -> Floats:
        """Return each column's index, given the bucket counts of both sides."""
        a, b = (np.add.reduceat(x, self._firsts, dtype=float) for x in (before, after))
        a, b = (np.maximum(x / x[: len(self._own[0])].sum(), _LEAST_SHARE) for x in (a, b))
        return np.add.reduceat((b - a) * np.log(b / a), self._starts)


def _deciles(counts: Ints) -> Ints:
    """Return the first bucket of each bin, beginning with the null bucket."""
    below = counts[1:].cumsum(dtype=float)
    ends = np.flatnonzero((counts[1:] > 0) & (below < below[-1]))
    if len(ends):
        ends = ends[np.abs(below[ends, None] / below[-1] - np.arange(1, 10) / 10).argmin(axis=0)]
    return np.r_[0, 1, np.unique(ends) + 2]
