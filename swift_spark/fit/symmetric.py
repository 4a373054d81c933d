"""SHAP values of symmetric trees, in which all nodes of a level ask the same question.

A row's leaf there tells its answer at every node, so its SHAP values depend on the leaf alone. They
are worked out once for each leaf, and a row then costs a lookup per level, not a visit per node.
"""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from swift_spark.base.arrays import Floats, Ints
from swift_spark.base.compiling import compiled
from swift_spark.fit.extraction import BucketForest
from swift_spark.fit.splits import Splits
from swift_spark.fit.treeshap import BLOCK, interval_goes_left, interval_rule
from swift_spark.models.forest import LEAF


class Levels(NamedTuple):
    """The levels of a forest of symmetric trees.

    Attributes
    ----------
    nodes
        One node of each level, with shape (trees, levels). `LEAF` below a tree's last split.
    slots
        In that shape, the first level of the tree that splits on the same feature.
    by_leaf
        The forest's splits, with slots for features and leaf numbers for buckets. Bit k of a leaf's
        number is set if it lies to the right at level k.
    """

    nodes: Ints
    slots: Ints
    by_leaf: Splits


def levels_of(forest: BucketForest, depth: int) -> Levels | None:
    """Return the levels of trees that are at most this deep, or None unless all are symmetric."""
    splits, n_trees = forest.splits, len(forest.roots)
    nodes = np.full((n_trees, depth), LEAF)
    slots = np.zeros_like(nodes)
    slot_of, level_of = np.full_like(splits.feature, LEAF), np.zeros_like(splits.feature)
    reached, owners = forest.roots, np.arange(n_trees)
    for level in range(depth):
        first = reached[np.searchsorted(owners, owners)]
        if (splits.feature[reached] != splits.feature[first]).any():
            return None
        reached, owners, first = (
            x[splits.feature[first] != LEAF] for x in (reached, owners, first)
        )
        if not _ask_alike(forest, reached, first):
            return None
        nodes[owners, level] = first
        features = splits.feature[nodes[:, : level + 1]]
        slots[:, level] = (features == features[:, -1:]).argmax(axis=1)
        slot_of[reached], level_of[reached] = slots[owners, level], level
        reached = np.column_stack([splits.left[reached], splits.right[reached]]).ravel()
        owners = owners.repeat(2)
    goes_left = (np.arange(2**depth) >> np.arange(depth)[:, None] & 1) == 0
    by_leaf = splits._replace(
        feature=slot_of, route_start=level_of << depth, routes=goes_left.ravel()
    )
    return Levels(nodes, slots, by_leaf)


def _ask_alike(forest: BucketForest, ours: Ints, theirs: Ints) -> bool:
    """Return whether each pair of splits on one feature sends every bucket the same way."""
    splits = forest.splits
    starts, other_starts = splits.route_start[ours], splits.route_start[theirs]
    flips = splits.flip_start, splits.flip_end
    rules = splits.first_right, *flips, splits.missing_left, splits.route_start < 0
    if any((rule[ours] != rule[theirs]).any() for rule in rules):
        return False
    sizes = [partition.buckets.num_buckets for partition in forest.partitions]
    pairs = np.column_stack([starts, other_starts, np.take(sizes, splits.feature[ours])])
    return all(
        np.array_equal(splits.routes[one : one + size], splits.routes[other : other + size])
        for one, other, size in pairs[starts != other_starts].tolist()
    )


@compiled(nogil=True)
def add_from_table(
    splits: Any,
    nodes: Ints,
    slots: Ints,
    table: Floats,
    trees: Ints,
    outputs: Ints,
    buckets: Ints,
    shap: Floats,
) -> None:
    """Do what `add_shap` does, from a `table` with shape (trees, slots, leaves)."""
    routes, leaves = splits.routes, np.zeros(BLOCK, np.int32)
    for tree in trees:
        depth = 0
        while depth < nodes.shape[1] and nodes[tree, depth] >= 0:
            depth += 1
        for block in range(len(buckets)):
            leaves[:] = 0
            for level in range(depth):
                node, bit = nodes[tree, level], np.int32(1 << level)
                column, start = buckets[block, splits.feature[node]], splits.route_start[node]
                if start >= 0:
                    for row in range(BLOCK):
                        leaves[row] |= 0 if routes[np.uint64(start + column[row])] else bit
                else:
                    rule = interval_rule(splits, node)
                    for row in range(BLOCK):
                        leaves[row] |= 0 if interval_goes_left(column[row], rule) else bit
            for level in range(depth):
                if slots[tree, level] == level:
                    values = table[tree, level]
                    totals = shap[block, outputs[tree], splits.feature[nodes[tree, level]]]
                    for row in range(BLOCK):
                        totals[row] += values[np.uint32(leaves[row])]
