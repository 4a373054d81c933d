"""A sample whose rows have scores, and what a column's values usually tell of those."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from swift_spark.base.arrays import Bools, Floats, Ints
from swift_spark.segments.axes import Axis
from swift_spark.segments.splits import LEAST_SHARPNESS, Split, Tally, best_split, sharpness

Segment = tuple[Split, ...]

_GROUPS = 16  # The ranges in which an ordered axis foretells scores.
_TRENDS = 3  # How many columns that go with the feature are taken off the scores.
_PRIOR_ROWS = 20  # Draws the means of small groups towards that of all rows.


class Usual(NamedTuple):
    """For each code of an axis, its rows' number, and their mean score less that of all rows."""

    sizes: Floats
    means: Floats

    @property
    def spread(self) -> float:
        """The standard deviation of the scores that the axis accounts for."""
        return float(np.sqrt((self.sizes * self.means**2).sum() / max(self.sizes.sum(), 1)))


class Part:
    """Some rows of the sample."""

    def __init__(self, weights: Floats, scores: Floats, rows: Bools) -> None:
        self._rows = np.flatnonzero(rows & (weights > 0))
        self._weights, scores = weights[self._rows], scores[self._rows]
        self._sums, self.size = self._weights * scores, float(self._weights.sum())
        self.mean = float(self._sums.sum()) / max(self.size, 1)
        squares = float((self._sums * scores).sum()) / max(self.size, 1)
        self.variance = max(squares - self.mean**2, 1e-6)

    def tally(self, axis: Axis) -> Tally:
        codes = axis.codes.take(self._rows).astype(np.intp)
        sizes, sums = (np.bincount(codes, x, axis.size) for x in (self._weights, self._sums))
        return Tally(sizes, sums, self.variance)


class Scored:
    """All rows of the sample, each with a weight and a score."""

    def __init__(self, weights: Floats, scores: Floats) -> None:
        self.weights, self.scores, self._totals = weights, scores, dict[Axis, Tally]()
        self.whole = self.part(weights > 0)

    def part(self, rows: Bools) -> Part:
        return Part(self.weights, self.scores, rows)

    def total(self, axis: Axis) -> Tally:
        if axis not in self._totals:
            self._totals[axis] = self.whole.tally(axis)
        return self._totals[axis]

    def usual(self, axis: Axis, left_out: Tally | None = None) -> Usual:
        """Return what goes with an axis, in all rows or outside some."""
        total = tally = self.total(axis)
        if left_out is not None:
            tally = Tally(total.sizes - left_out.sizes, total.sums - left_out.sums, total.variance)
        groups: Ints = np.arange(axis.size)
        if axis.is_ordered:
            groups = np.append(total.ranks()[:-1] * _GROUPS, _GROUPS + 1).astype(np.intp)
        sizes, sums = (np.bincount(groups, each) for each in (tally.sizes, tally.centred()))
        return Usual(tally.sizes, (sums / (sizes + _PRIOR_ROWS))[groups])

    def detrended(self, axes: Sequence[Axis]) -> Scored:
        """Return the scores less what goes with the columns that foretell them with no border."""
        blunt = [
            axis
            for axis in axes
            if sharpness(best_split(axis, self.total(axis)), self.total(axis)) < LEAST_SHARPNESS
        ]
        scored = self
        for _ in range(min(_TRENDS, len(blunt))):
            trend = scored.telling(blunt)[0]
            scored = Scored(self.weights, scored.scores - scored._smooth(trend)[trend.codes])
        return scored

    def telling(self, axes: Sequence[Axis]) -> list[Axis]:
        """Return some axes, those that foretell the scores best first."""
        return sorted(axes, key=lambda axis: -self.usual(axis).spread)

    def narrowing(self, axis: Axis, part: Part) -> Split:
        """Return the best split of a part, net of what goes with the axis outside it too."""
        inside = part.tally(axis)
        expected = inside.sizes * self.usual(axis, inside).means
        return best_split(axis, inside._replace(sums=inside.sums - expected))

    def contexts(self, segment: Segment) -> list[tuple[Split, Part]]:
        """Return each condition with the rows that it splits: those that meet any other."""
        if len(segment) == 1:
            return [(segment[0], self.whole)]
        return [(split, self.part(other.rows())) for split, other in (segment, segment[::-1])]

    def _smooth(self, axis: Axis) -> Floats:
        """Return each code's usual score, without the steps that would pass for borders."""
        means = self.usual(axis).means
        if axis.is_ordered and axis.size > _GROUPS:
            ranks, middles = self.total(axis).ranks()[:-1], (np.arange(_GROUPS) + 0.5) / _GROUPS
            means[:-1] = np.interp(ranks, middles, np.interp(middles, ranks, means[:-1]))
        return means


def rows_of(segment: Segment) -> Bools:
    return np.logical_and.reduce([split.rows() for split in segment])
