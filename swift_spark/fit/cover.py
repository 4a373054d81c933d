"""Measures how far rows are from dividing at each split as the training data did."""

from __future__ import annotations

from collections.abc import Sequence
from inspect import unwrap
from typing import NamedTuple

import numpy as np
from scipy.special import chdtr

from swift_spark.base.arrays import Bools, Floats, Ints
from swift_spark.fit.extraction import BucketForest
from swift_spark.fit.splits import Splits
from swift_spark.models.forest import Tree

# Chance explains this many standard errors of a split's log-odds.
_CHANCE = 2.0
# A branch that stays empty should not count for more in a larger sample.
_MOST_EXCESS = 4.0
_DUE_ROWS = 10
# On other rows than the training data, a split's chi-squared is on average as expected, or more.
_N_TREES, _CLOSE, _UNLIKELY, _EXACT = 6, 0.75, 1e-4, 1e-6


class Misfit(NamedTuple):
    """Some splits, each with its feature and the share of the training data that reached it.

    `excess` is the log of the odds that rows go where a missing value goes, over the odds in
    training, less what chance explains. A split is starved if one side gets no row, where some are
    due. Unlike an excess, no weighting of the training rows can cause that.
    """

    feature: Ints
    weight: Floats
    excess: Floats
    is_starved: Bools


def misfit(forest: BucketForest, trees: Ints, buckets: Ints) -> Misfit:
    """Route rows, as bucket indices with shape (features, rows), through some of the trees."""
    splits, roots = forest.splits, forest.roots[trees]
    reached = _rows_per_node(splits, roots, buckets)
    nodes, weight = _splits_under(splits, roots)
    share = splits.left_share[nodes]
    # Half a row on each side keeps the odds finite.
    left, right = reached[splits.left[nodes]] + 0.5, reached[splits.right[nodes]] + 0.5
    due_left, due_right = reached[nodes] * share + 0.5, reached[nodes] * (1 - share) + 0.5
    gap = np.log(left / right * due_right / due_left)
    chance = _CHANCE * np.sqrt(1 / np.maximum(left, due_left) + 1 / np.maximum(right, due_right))
    excess = np.sign(gap) * (np.abs(gap) - chance).clip(0, _MOST_EXCESS)
    towards_missing = np.where(splits.missing_left[nodes], excess, -excess)
    is_starved = np.where(left < right, (left < 1) * due_left, (right < 1) * due_right) > _DUE_ROWS
    return Misfit(splits.feature[nodes], weight, towards_missing, is_starved)


def seems_trained_on(forest: BucketForest, trees: Sequence[Tree], buckets: Ints) -> bool:
    """Whether rows divide more like the training data than chance would let any others.

    The first tree is also tried alone, since later ones may have weighted their rows.
    """
    splits, cover = forest.splits, trees[0].cover
    # Where the cover counts rows, it shows how much noise the training data add of their own.
    expected = 1 + buckets.shape[1] / max(cover[0], 1) * (cover == cover.round()).all()
    for roots in (forest.roots[:1], forest.roots[:_N_TREES]):
        nodes, _ = _splits_under(splits, roots)
        reached, share = _rows_per_node(splits, roots, buckets), splits.left_share[nodes]
        variance = reached[nodes] * share * (1 - share)
        squares = (reached[splits.left[nodes]] - reached[nodes] * share) ** 2
        ratios = squares[variance > 2] / variance[variance > 2] / expected
        # Trees share splits, which would count the same luck again.
        ratios = np.r_[np.unique(ratios[ratios > _EXACT]), ratios[ratios <= _EXACT]]
        total, n = ratios.sum(), len(ratios)
        if n and total < _CLOSE * n and chdtr(n, total) < _UNLIKELY:
            return True
    return False


def _splits_under(splits: Splits, roots: Ints) -> tuple[Ints, Floats]:
    """Return the splits of some trees, and the share of the training data that reached each."""
    nodes, weight, found, weights = roots, np.ones(len(roots)), [], []
    while len(nodes):
        is_split = splits.feature[nodes] >= 0
        found.append(nodes := nodes[is_split])
        weights.append(weight := weight[is_split])
        share = splits.left_share[nodes]
        nodes = np.concatenate([splits.left[nodes], splits.right[nodes]])
        weight = np.concatenate([weight * share, weight * (1 - share)])
    return np.concatenate(found), np.concatenate(weights)


def _rows_per_node(splits: Splits, roots: Ints, buckets: Ints) -> Ints:
    from swift_spark.fit.treeshap import interval_goes_left, interval_rule

    # Uncompiled, the kernel's own rule takes arrays of nodes.
    nodes, rows = roots.repeat(buckets.shape[1]), np.tile(np.arange(buckets.shape[1]), len(roots))
    counts = np.zeros(len(splits.feature), np.int64)
    while len(nodes):
        counts += np.bincount(nodes, minlength=len(counts))
        is_split = splits.feature[nodes] >= 0
        nodes, rows = nodes[is_split], rows[is_split]
        bucket, start = buckets[splits.feature[nodes], rows], splits.route_start[nodes]
        left = unwrap(interval_goes_left)(bucket, unwrap(interval_rule)(splits, nodes))
        left[start >= 0] = splits.routes[(start + bucket)[start >= 0]]
        nodes = np.where(left, splits.left[nodes], splits.right[nodes])
    return counts
