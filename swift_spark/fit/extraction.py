"""Stage 1: collect what the trees can tell apart, and restate every split in terms of buckets."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from swift_spark.base import limits
from swift_spark.base.arrays import Bools, Floats, Ints
from swift_spark.bucketing import build_buckets, build_category_buckets
from swift_spark.counts.lookup import NULL_BUCKET
from swift_spark.fit.splits import Nodes, Routes, Splits, join
from swift_spark.models.forest import Feature, Forest, Tree
from swift_spark.types import BucketSet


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
    trees = forest.trees
    roots = np.cumsum([0, *(len(tree.feature) for tree in trees[:-1])])
    splits = join(trees, roots)
    cuts = np.concatenate([tree.cut for tree in trees])
    has_gap = np.concatenate([tree.treats_gap_as_missing for tree in trees])
    by_feature = np.argsort(splits.feature.astype(np.int16), kind="stable")
    starts = np.searchsorted(splits.feature[by_feature], np.arange(len(forest.features) + 1))

    partitions, routes, n_buckets = [], Routes(splits), 0
    for position, feature in enumerate(forest.features):
        own = by_feature[starts[position] : starts[position + 1]]
        owners = np.searchsorted(roots, own, side="right") - 1
        nodes = Nodes(own, cuts[own], has_gap[own], owners, own - roots[owners])
        if feature.codes is None:
            flips = _flips(trees, nodes)
            points = _decision_points(feature, np.concatenate([nodes.cuts, *flips.values()]))
            limits.BUCKETS.check(n_buckets + len(points) + 2, "The model")
            buckets = build_buckets(points, feature.name)
            lowest = np.nextafter(points[0], -np.inf) if len(points) else 0.0
            examples = np.concatenate([[np.nan, lowest], points])
            twins = _compile_numeric(feature, buckets, splits, nodes, flips)
            winding = nodes.at([at for at, each in flips.items() if len(each) > 2])
            routes.add(winding, *routes.sides(trees, winding, examples, None))
        else:
            codes = np.array([feature.null_code, *feature.codes.values(), feature.unseen_code])
            sides, rows = routes.sides(trees, nodes, codes, feature.gap)
            buckets, kept = _group_labels(feature, sides)
            routes.add(nodes, sides[:, kept], rows)
            examples, twins = codes[kept], _number_alike(sides[:, kept])
        n_buckets += buckets.num_buckets
        partitions.append(Partition(buckets, examples, twins, np.unique(owners)))

    outputs = np.array([tree.output for tree in trees])
    splits = splits._replace(routes=np.concatenate(routes.tables))
    return BucketForest(tuple(partitions), splits, roots, outputs, forest.base)


def _decision_points(feature: Feature, cuts: Floats) -> Floats:
    points = np.concatenate([cuts, feature.gap if feature.gap and len(cuts) else []])
    return np.unique(points[np.isfinite(points)])


def _flips(trees: Sequence[Tree], nodes: Nodes) -> dict[int, Floats]:
    """Return the flips by position among the nodes."""
    if not any(tree.flips for tree in trees):
        return {}
    each = enumerate(zip(nodes.owners.tolist(), nodes.places.tolist(), strict=True))
    return {at: trees[t].flips[node] for at, (t, node) in each if node in trees[t].flips}


def _compile_numeric(
    feature: Feature, buckets: BucketSet, splits: Splits, nodes: Nodes, flips: dict[int, Floats]
) -> Ints:
    """Fill in the splits at `nodes`, and return the twins of the buckets."""
    size, missing_left = buckets.num_buckets, splits.missing_left[nodes.numbers]

    def first_at(cuts: Floats) -> Ints:
        return np.where(np.isnan(cuts), size, buckets.lookup.locate(cuts, feature.name))

    splits.first_right[nodes.numbers] = first_right = first_at(nodes.cuts)
    if flips:
        ends = np.array([(x[0], x[1] if len(x) > 1 else np.nan) for x in flips.values()])
        flipped = nodes.numbers[list(flips)]
        splits.flip_start[flipped], splits.flip_end[flipped] = (
            first_at(ends.ravel()).reshape(-1, 2).T
        )
        return np.arange(size)

    # Intervals with no real cut between them are twins: the edges of a gap are not real cuts.
    twins = np.searchsorted(np.unique(first_right), np.arange(size), side="right")
    special = {NULL_BUCKET: missing_left}
    if feature.gap:
        gap = buckets.assign_bucket(feature.gap[0])
        special[gap] = np.where(nodes.has_gap, missing_left, gap < first_right)
        flipped = nodes.numbers[special[gap] != (gap < first_right)]
        splits.flip_start[flipped], splits.flip_end[flipped] = gap, gap + 1
    ordinary = np.setdiff1d(np.arange(size), list(special))
    for bucket, left in special.items():
        after, before = first_right[~left].max(initial=0), first_right[left].min(initial=size)
        alike = ordinary[(ordinary >= after) & (ordinary < before)]
        like_null = np.array_equal(left, missing_left)
        twins[bucket] = twins[alike[0]] if len(alike) else size + (not like_null)
    return twins


def _group_labels(feature: Feature, sides: Bools) -> tuple[BucketSet, list[int]]:
    """Return buckets of the labels that go alike, and for each the position of one of its codes."""
    labels, groups = list(feature.codes or ()), defaultdict(list)
    for position, twin in enumerate(_number_alike(sides[:, 1:-1]).tolist()):
        groups[twin].append(position)
    kept = [0, *(group[0] + 1 for group in groups.values()), len(labels) + 1]
    buckets = build_category_buckets(
        ([labels[position] for position in group] for group in groups.values()),
        feature.name,
        truncates=feature.truncates,
    )
    return buckets, kept


def _number_alike(sides: Bools) -> Ints:
    """Give equal columns equal numbers."""
    numbers: dict[bytes, int] = {}
    columns = np.ascontiguousarray(np.packbits(sides, axis=0).T)
    return np.array([numbers.setdefault(c.tobytes(), len(numbers)) for c in columns], dtype=int)
