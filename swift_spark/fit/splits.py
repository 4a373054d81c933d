"""The splits of a forest, in the form that compiled code reads."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from typing import NamedTuple

import numpy as np

from swift_spark.base import limits
from swift_spark.base.arrays import Bools, Floats, Ints
from swift_spark.models.forest import LEAF, Tree


class Splits(NamedTuple):
    """Every node of a forest, in one set of arrays.

    A numeric split sends buckets below `first_right` left, except that the null bucket follows
    `missing_left`, and buckets from `flip_start` up to `flip_end` go the other way. Any other split
    reads its sides in `routes`, from `route_start` on.
    """

    feature: Ints
    left: Ints
    right: Ints
    left_share: Floats
    value: Floats
    first_right: Ints
    flip_start: Ints
    flip_end: Ints
    missing_left: Bools
    route_start: Ints
    routes: Bools


class Nodes(NamedTuple):
    """What `Splits` does not keep of some nodes, and where in the forest they stand."""

    numbers: Ints
    cuts: Floats
    has_gap: Bools
    owners: Ints
    places: Ints

    def at(self, positions: list[int]) -> Nodes:
        return Nodes._make(each[positions] for each in self)


class Routes:
    """The sides of splits that are listed bucket by bucket. Equal splits share one list."""

    def __init__(self, splits: Splits) -> None:
        self._splits, self.tables = splits, [np.zeros(0, bool)]
        self._n_pairs = self._size = 0

    def sides(
        self, trees: Sequence[Tree], nodes: Nodes, codes: Floats, gap: tuple[float, float] | None
    ) -> tuple[Bools, Ints]:
        """Return shape (distinct splits, codes), and the row of each node."""
        rows, distinct = [], dict[Hashable, tuple[int, Tree, int, bool]]()
        each = (x.tolist() for x in (nodes.owners, nodes.places, nodes.has_gap))
        for owner, node, has_gap in zip(*each, strict=True):
            key = trees[owner].rule(node), has_gap
            rows.append(distinct.setdefault(key, (len(distinct), trees[owner], node, has_gap))[0])
        self._n_pairs += len(distinct) * len(codes)
        limits.CATEGORY_ROUTES.check(self._n_pairs, "The model")

        low, high = gap or (0, 0)
        without_gap = np.where((codes >= low) & (codes < high), np.nan, codes)
        sides = np.empty((len(distinct), len(codes)), bool)
        for row, tree, node, has_gap in distinct.values():
            sides[row] = tree.goes_left(node, without_gap if has_gap else codes)
        return sides, np.array(rows, int)

    def add(self, nodes: Nodes, sides: Bools, rows: Ints) -> None:
        self._splits.route_start[nodes.numbers] = self._size + rows * sides.shape[1]
        self.tables.append(sides.ravel())
        self._size += sides.size


def join(trees: tuple[Tree, ...], roots: Ints) -> Splits:
    """Return the nodes of all trees, with nothing yet said of buckets."""

    def left_share(tree: Tree) -> Floats:
        left, right = (tree.cover.take(side, mode="clip") for side in (tree.left, tree.right))
        return np.divide(left, left + right, out=np.full(len(left), 0.5), where=left + right > 0)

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
        flip_start=np.zeros_like(feature),
        flip_end=np.zeros_like(feature),
        missing_left=np.concatenate([tree.missing_left.astype(bool) for tree in trees]),
        route_start=np.full_like(feature, -1),
        routes=np.zeros(0, bool),
    )
