"""Restates a forest in the compact form that scans run and the monitor file keeps."""

from __future__ import annotations

import numpy as np

from swift_spark.base.arrays import Ints
from swift_spark.fit.extraction import BucketForest
from swift_spark.fit.splits import Splits
from swift_spark.scan.worker.trees import LEAF, BucketTrees


def bucket_trees(forest: BucketForest) -> BucketTrees:
    """Return the forest's nodes breadth first, with one rule for all splits that ask the same."""
    splits, levels = forest.splits, [forest.roots]
    while len(inner := levels[-1][splits.feature[levels[-1]] >= 0]):
        levels.append(np.column_stack([splits.left[inner], splits.right[inner]]).ravel())
    nodes = np.concatenate(levels)
    is_split = splits.feature[nodes] >= 0
    examples, rule_of = _distinct(splits, nodes[is_split])
    rules = np.full(len(nodes), LEAF)
    rules[is_split] = rule_of + 1
    sizes = np.array([each.buckets.num_buckets for each in forest.partitions])
    owners, turns = _turns(splits, examples, sizes[splits.feature[examples]])
    return BucketTrees(
        rules=rules,
        values=splits.value[nodes[~is_split]],
        outputs=forest.outputs,
        base=np.asarray(forest.base, float),
        starts=np.cumsum([0, *sizes]),
        features=splits.feature[examples].astype(int),
        n_turns=np.bincount(owners, minlength=len(examples)),
        turns=turns,
    )


def _distinct(splits: Splits, nodes: Ints) -> tuple[Ints, Ints]:
    """Return one node for each rule, and the rule of each node."""
    fields = "feature", "first_right", "flip_start", "flip_end", "missing_left", "route_start"
    keys = np.stack([getattr(splits, name)[nodes] for name in fields])
    order = np.lexsort(keys[::-1])
    is_first = np.diff(keys[:, order], prepend=-2).any(axis=0)
    rule_of = np.empty(len(nodes), int)
    rule_of[order] = is_first.cumsum() - 1
    return nodes[order[is_first]], rule_of


def _turns(splits: Splits, nodes: Ints, sizes: Ints) -> tuple[Ints, Ints]:
    """Return each change of side, as a position among the nodes and a bucket, in that order."""
    is_listed, width = splits.route_start[nodes] >= 0, int(sizes.max(initial=0)) + 1
    cuts = np.stack([splits.first_right, splits.flip_start, splits.flip_end])[:, nodes].clip(1)
    # The null bucket is the first. To go right alone, it takes a turn before it and one after.
    turns = np.vstack([cuts, np.where(splits.missing_left[nodes], 1, 0), np.ones_like(nodes)])
    found = [(np.arange(len(nodes)) * width + turns)[~is_listed & (turns < sizes)]]
    for at in np.flatnonzero(is_listed).tolist():
        goes_left = splits.routes[splits.route_start[nodes[at]] :][: sizes[at]]
        found.append(at * width + np.flatnonzero(np.diff(goes_left, prepend=True)))
    places, times = np.unique(np.concatenate(found), return_counts=True)
    return np.divmod(places[times % 2 == 1], width)  # Two turns at one bucket are none.
