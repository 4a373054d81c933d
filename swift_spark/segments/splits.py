"""The condition on one column that best sets apart rows with a high score."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from swift_spark.base.arrays import Bools, Floats, Ints, Numbers
from swift_spark.segments.axes import Axis

_LEAST_ROWS = 10  # On either side of a split.
_MOST_LABELS = 20  # In one condition, which must stay readable.
# What an edge or a label must add to a split's squared z, since the best of many is lucky.
LUCK = 12
LEAST_SHARPNESS = 0.4  # Below it, a border is that of a trend and not of a fault.


class Tally(NamedTuple):
    """For each code of an axis, some rows' number and summed scores, and the scores' variance."""

    sizes: Numbers
    sums: Numbers
    variance: float

    def centred(self) -> Floats:
        return self.sums - self.sizes * self.sums.sum() / max(self.sizes.sum(), 1)

    def ranks(self) -> Floats:
        """Return the share of the rows that lie below the middle of each code."""
        return (self.sizes.cumsum() - self.sizes / 2) / max(self.sizes.sum(), 1)

    def strength(self, sizes: Floats, excess: Floats) -> Floats:
        """Return the squared z of groups against the other rows, or 0 if they are low or tiny."""
        others = self.sizes.sum() - sizes
        counts = (np.minimum(sizes, others) >= _LEAST_ROWS) & (excess > 0)
        return counts * excess**2 * self.sizes.sum() / np.maximum(sizes * others, 1) / self.variance


class Split(NamedTuple):
    """The `chosen` codes of an axis, and the evidence that their rows stand apart."""

    axis: Axis
    chosen: Bools
    strength: float

    def rows(self) -> Bools:
        return self.chosen.take(self.axis.codes)


def best_split(axis: Axis, tally: Tally) -> Split:
    """Return the best of the missing values and of all ranges, or sets of labels."""
    excess, chosen = tally.centred(), np.zeros(axis.size, bool)
    codes, strength = (_best_range if axis.is_ordered else _best_labels)(axis, tally, excess)
    of_missing = float(tally.strength(tally.sizes[-1], excess[-1])) - LUCK
    chosen[codes if strength > of_missing else -1] = True
    return Split(axis, chosen, max(strength, of_missing))


def _best_range(axis: Axis, tally: Tally, excess: Floats) -> tuple[Ints, float]:
    sizes, sums = (np.append(0, each[:-1].cumsum()) for each in (tally.sizes, excess))

    def strength(low: int | slice, high: int | slice) -> Floats:
        edges = np.maximum((sizes[low] > 0) * 1 + (sizes[high] < sizes[-1]), 1)
        return tally.strength(sizes[high] - sizes[low], sums[high] - sums[low]) - LUCK * edges

    # From the end of the steepest climb, each edge in turn moves to its best place.
    high = int((sums - np.minimum.accumulate(sums)).argmax())
    for _ in range(2):
        low = int(strength(slice(None), high).argmax())
        high = int(strength(low, slice(None)).argmax())
    return np.arange(low, high), float(strength(low, high))


def _best_labels(axis: Axis, tally: Tally, excess: Floats) -> tuple[Ints, float]:
    alone = tally.strength(tally.sizes[:-1], excess[:-1]) * axis.nameable
    order = np.flatnonzero(alone)
    if not len(order):
        return order, -np.inf
    # By their means, less what small labels owe to luck.
    means = excess[order] / tally.sizes[order] - 2 * np.sqrt(tally.variance / tally.sizes[order])
    order = order[np.argsort(-means, kind="stable")[:_MOST_LABELS]]
    together = tally.strength(tally.sizes[order].cumsum(), excess[order].cumsum())
    together -= LUCK * np.arange(1, len(order) + 1)
    return order[: together.argmax() + 1], float(together.max())


def sharpness(split: Split, tally: Tally) -> float:
    """Return the step at a split's border, as a share of the contrast between its two sides.

    A fault ends at its border, which gives 1. A column that merely goes with the feature has rows
    just outside that are much like those just inside, which gives little.
    """
    sizes, sums, chosen = tally.sizes, tally.sums, split.chosen
    inside, outside = (np.flatnonzero(side & (sizes > 0)) for side in (chosen, ~chosen))
    if not len(inside) or not len(outside):
        return 0.0
    strip = max(min(sizes[inside].sum(), sizes[outside].sum()) / 4, 3 * _LEAST_ROWS)

    def mean(codes: Ints, n_rows: float = np.inf) -> float:
        codes = codes[: np.searchsorted(sizes[codes].cumsum(), n_rows) + 1]
        return float(sums[codes].sum() / sizes[codes].sum())

    def nearest(labels: Ints, sign: int) -> Ints:
        doubt = 3 * np.sqrt(tally.variance / sizes[labels])
        return labels[np.argsort(sign * sums[labels] / sizes[labels] + doubt, kind="stable")]

    contrast = mean(inside) - mean(outside)
    if split.axis.is_ordered and not chosen[-1]:
        below = outside[outside < inside[0]]
        above = outside[(outside > inside[-1]) & (outside < len(sizes) - 1)]
        borders = (inside, below[::-1]), (inside[::-1], above)
        steps = [mean(near, strip) - mean(far, strip) for near, far in borders if len(far)]
    elif split.axis.is_ordered:
        steps = []
    else:
        steps = [mean(nearest(inside, 1), strip) - mean(nearest(outside, -1), strip)]
    return min(max(steps, default=contrast) / contrast, 1.0) if contrast > 0 else 0.0
