"""Finds the exact raw numbers at which the trees begin to see something else."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import NamedTuple

import numpy as np

from swift_spark.base.arrays import Floats, Ints

# For each column's numbers, marks that are equal where no split can tell two numbers apart.
Mark = Callable[[Mapping[int, Floats]], Mapping[int, Ints]]

# A call to an encoder costs as much as thousands of rows, so few gaps get many points each.
_POINTS_A_ROUND = 2048
_MAGNITUDE = np.int64(2**63 - 1)
# Rounding can carry a function back and forth over a threshold, within this share of a number.
_JITTER = 1e-9


class TooManyCuts(Exception):
    """The marks of a column, whose position is the argument, keep changing."""


class _Gaps(NamedTuple):
    """Pairs of numbers with different marks, as ranks among all float64. Shape (gaps, 2)."""

    ranks: Ints
    marks: Ints

    @classmethod
    def among(cls, ranks: Ints, marks: Ints) -> _Gaps:
        """Return the neighbours in each row whose marks differ."""
        rows, left = np.nonzero(marks[:, 1:] != marks[:, :-1])
        pairs = rows[:, None], left[:, None] + np.arange(2)
        return cls(ranks[pairs], marks[pairs])

    @property
    def widths(self) -> Floats:
        return (self.ranks[:, 1] - self.ranks[:, 0]).view(np.uint64).astype(float)

    def points(self) -> Ints:
        """Return ranks that divide each gap evenly."""
        n_parts = int(min(max(_POINTS_A_ROUND // len(self.ranks), 2), self.widths.max()))
        offsets = self.widths[:, None] * np.arange(1, n_parts) / n_parts
        return self.ranks[:, :1] + offsets.astype(np.uint64).view(np.int64)

    def narrowed(self, points: Ints, marks: Ints) -> _Gaps:
        inner = points, marks.reshape(points.shape)
        pairs = zip(self, inner, strict=True)
        return _Gaps.among(*(np.hstack([x[:, :1], y, x[:, 1:]]) for x, y in pairs))


def find_cuts(
    grids: Mapping[int, Floats], mark: Mark, most: Mapping[int, int]
) -> dict[int, Floats]:
    """Return for each column the first number of each new mark, within its sorted grid.

    A mark is taken to hold between two neighbours that share it, as under any monotone function.
    """
    marks = mark(grids)
    gaps = {at: _Gaps.among(_ranks(grid)[None], marks[at][None]) for at, grid in grids.items()}
    while points := {at: each.points() for at, each in gaps.items() if (each.widths > 1).any()}:
        marks = mark({at: _numbers(each.ravel()) for at, each in points.items()})
        for at, each in points.items():
            gaps[at] = gaps[at].narrowed(each, marks[at])
            if len(gaps[at].ranks) > most[at]:
                raise TooManyCuts(at)
    return {at: _steady(each, grids[at]) for at, each in gaps.items()}


def _steady(gaps: _Gaps, grid: Floats) -> Floats:
    """Return the cuts, with only the last of three that cross one threshold within rounding."""
    cuts, marks = _numbers(gaps.ranks[:, 1]), gaps.marks
    is_close = cuts[2:] - cuts[:-2] <= _JITTER * np.abs(cuts[2:])
    is_close &= np.searchsorted(grid, cuts[2:]) == np.searchsorted(grid, cuts[:-2])
    is_kept = np.ones(len(cuts), bool)
    for first in np.flatnonzero(is_close & (marks[2:] == marks[:-2]).all(axis=1)):
        if is_kept[first]:
            is_kept[first : first + 2] = False
    return cuts[is_kept]


def _ranks(numbers: Floats) -> Ints:
    bits = numbers.view(np.int64)
    return np.where(bits < 0, -(bits & _MAGNITUDE), bits)


def _numbers(ranks: Ints) -> Floats:
    return np.copysign(np.abs(ranks).view(np.float64), ranks)
