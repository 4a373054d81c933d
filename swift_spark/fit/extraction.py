"""Stage 1: collect what the trees can tell apart, and restate every split in terms of buckets."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from swift_spark.base import limits
from swift_spark.base.arrays import Bools, Floats, Ints
from swift_spark.bucketing import build_buckets, build_category_buckets
from swift_spark.counts.lookup import NULL_BUCKET
from swift_spark.models.forest import LEAF, Feature, Forest, Tree
from swift_spark.types import BucketSet


class Splits(NamedTuple):
    """Every node of a forest, in one set of arrays.

    A numeric split sends buckets below `first_right` left, except that the null bucket and bucket
    `gap` follow `missing_left`. A categorical split reads its sides in `routes`, from
    `route_start` on.
    """

    feature: Ints
    left: Ints
    right: Ints
    left_share: Floats
    value: Floats
    first_right: Ints
    gap: Ints
    missing_left: Bools
    route_start: Ints
    routes: Bools


@dataclass(frozen=True)
class Partition:
    """One feature's buckets, and how they relate to the trees.

    Attributes
    ----------
    examples
        For each bucket, a number that the trees route as they route the whole bucket.
    twins
        For each bucket, a number that it shares with just those that every split routes alike.
    trees
        The trees that split on the feature.
    """

    buckets: BucketSet
    examples: Floats
    twins: Ints
    trees: Ints


@dataclass(frozen=True)
class BucketForest:
    """A forest whose splits look at bucket indices, with no trace of the library's rules."""

    partitions: tuple[Partition, ...]
    splits: Splits
    roots: Ints
    outputs: Ints
    base: Floats


def extract(forest: Forest) -> BucketForest:
    """Partition every feature of the forest, and compile the splits to those buckets."""
    sizes = [len(tree.feature) for tree in forest.trees]
    roots = np.cumsum([0, *sizes[:-1]])
    splits = _join(forest.trees, roots)
    cuts = np.concatenate([tree.cut for tree in forest.trees])
    by_feature = np.argsort(splits.feature.astype(np.int16), kind="stable")
    starts = np.searchsorted(splits.feature[by_feature], np.arange(len(forest.features) + 1))
    pairs = np.diff(starts) @ [len(feature.codes or ()) for feature in forest.features]
    limits.CATEGORY_ROUTES.check(int(pairs), "The model")

    partitions, routes, n_routes, n_buckets = [], [np.zeros(0, bool)], 0, 0
    for position, feature in enumerate(forest.features):
        nodes = by_feature[starts[position] : starts[position + 1]]
        owners = np.searchsorted(roots, nodes, side="right") - 1
        if feature.codes is None:
            points = _decision_points(feature, cuts[nodes])
            limits.BUCKETS.check(n_buckets + len(points) + 2, "The model")
            buckets = build_buckets(points, feature.name)
            examples, twins = _compile_numeric(feature, buckets, splits, nodes, cuts[nodes])
        else:
            places = [
                (forest.trees[t], int(n - roots[t])) for t, n in zip(owners, nodes, strict=True)
            ]
            buckets, examples, sides = _group_labels(feature, places, splits.gap[nodes] > 0)
            splits.route_start[nodes] = n_routes + np.arange(len(nodes)) * buckets.num_buckets
            routes.append(sides.ravel())
            n_routes += sides.size
            twins = _number_alike(sides)
        n_buckets += buckets.num_buckets
        partitions.append(Partition(buckets, examples, twins, np.unique(owners)))

    outputs = np.array([tree.output for tree in forest.trees])
    splits = splits._replace(routes=np.concatenate(routes))
    return BucketForest(tuple(partitions), splits, roots, outputs, forest.base)


def _join(trees: tuple[Tree, ...], roots: Ints) -> Splits:
    def left_share(tree: Tree) -> Floats:
        left, right = (tree.cover.take(side, mode="clip") for side in (tree.left, tree.right))
        return np.divide(left, left + right, out=np.full(len(left), 0.5), where=left + right > 0)

    def gap_flags(tree: Tree) -> Bools:
        flags = tree.gap_is_missing
        return np.ones(len(tree.feature), bool) if flags is None else flags

    def indices(arrays: list[Ints]) -> Ints:
        return np.concatenate(arrays, dtype=np.int32, casting="unsafe")

    feature = indices([tree.feature for tree in trees])
    return Splits(
        feature=feature,
        left=indices([tree.left + root for tree, root in zip(trees, roots, strict=True)]),
        right=indices([tree.right + root for tree, root in zip(trees, roots, strict=True)]),
        left_share=np.concatenate([left_share(tree) for tree in trees], dtype=np.float64),
        value=np.concatenate(
            [np.where(t.feature == LEAF, t.value, 0.0) for t in trees], dtype=float
        ),
        first_right=np.zeros_like(feature),
        gap=np.concatenate([gap_flags(tree) for tree in trees], dtype=np.int32),
        missing_left=np.concatenate([tree.missing_left.astype(bool) for tree in trees]),
        route_start=np.full_like(feature, -1),
        routes=np.zeros(0, bool),
    )


def _decision_points(feature: Feature, cuts: Floats) -> Floats:
    points = np.concatenate([cuts, feature.gap if feature.gap and len(cuts) else []])
    return np.unique(points[np.isfinite(points)])


def _compile_numeric(
    feature: Feature, buckets: BucketSet, splits: Splits, nodes: Ints, cuts: Floats
) -> tuple[Floats, Ints]:
    """Fill in the splits at `nodes`, and return the examples and twins of the buckets."""
    points, size = buckets.decision_points, buckets.num_buckets
    first_right = np.where(np.isnan(cuts), size, buckets.lookup.locate(cuts, feature.name))
    gap = buckets.assign_bucket(feature.gap[0]) if feature.gap else NULL_BUCKET
    splits.first_right[nodes] = first_right
    splits.gap[nodes] *= gap

    # Intervals with no real cut between them are twins: the edges of a gap are not real cuts.
    twins = np.searchsorted(np.unique(first_right), np.arange(size), side="right")
    missing_left = splits.missing_left[nodes]
    special = {NULL_BUCKET: missing_left}
    if gap:
        special[gap] = np.where(splits.gap[nodes], missing_left, gap < first_right)
    ordinary = np.setdiff1d(np.arange(size), list(special))
    for bucket, left in special.items():
        after, before = first_right[~left].max(initial=0), first_right[left].min(initial=size)
        alike = ordinary[(ordinary >= after) & (ordinary < before)]
        like_null = np.array_equal(left, missing_left)
        twins[bucket] = twins[alike[0]] if len(alike) else size + (not like_null)

    lowest = np.nextafter(points[0], -np.inf) if len(points) else 0.0
    return np.concatenate([[np.nan, lowest], points]), twins


def _group_labels(
    feature: Feature, places: list[tuple[Tree, int]], gap_is_missing: Bools
) -> tuple[BucketSet, Floats, Bools]:
    """Return buckets of labels, their examples, and their sides with shape (splits, buckets)."""
    known = feature.codes or {}
    codes = np.array([feature.null_code, *known.values(), feature.unseen_code])
    low, high = feature.gap or (0, 0)
    without_gap = np.where((codes >= low) & (codes < high), np.nan, codes)
    sides = np.empty((len(places), len(codes)), bool)
    for row, (tree, node) in enumerate(places):
        sides[row] = tree.goes_left(node, without_gap if gap_is_missing[row] else codes)

    labels, groups = list(known), defaultdict(list)
    for position, twin in enumerate(_number_alike(sides[:, 1:-1]).tolist()):
        groups[twin].append(position)
    kept = [0, *(group[0] + 1 for group in groups.values()), len(codes) - 1]
    buckets = build_category_buckets(
        ([labels[position] for position in group] for group in groups.values()),
        feature.name,
        truncates=feature.truncates,
    )
    return buckets, codes[kept], sides[:, kept]


def _number_alike(sides: Bools) -> Ints:
    """Give equal columns equal numbers."""
    numbers: dict[bytes, int] = {}
    columns = np.ascontiguousarray(np.packbits(sides, axis=0).T)
    return np.array([numbers.setdefault(c.tobytes(), len(numbers)) for c in columns], dtype=int)
