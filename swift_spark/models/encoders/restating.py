"""Restates splits on an encoder's outputs as splits on the raw columns that feed them."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from swift_spark.base.arrays import Bools, Floats, Ints
from swift_spark.models.forest import LEAF, Feature, Tree


class Encoding(NamedTuple):
    """All that one raw column can give the trees.

    Attributes
    ----------
    cuts
        They divide the feature's numbers, or its codes, into ranges that the trees see as one.
    inputs, numbers
        The inputs that it feeds and that trees split on, and their numbers: a row for each range,
        and a last one for null.
    """

    feature: Feature
    cuts: Floats
    inputs: Ints
    numbers: Floats


class Splits:
    """The splits of some trees, by the input that they read."""

    def __init__(self, inputs: Sequence[Feature], trees: Sequence[Tree]) -> None:
        self._inputs, self._trees = inputs, trees
        self._roots = np.cumsum([0, *(len(tree.feature) for tree in trees)])
        self._input, self._cut, self._missing_left = (
            np.concatenate([getattr(tree, key) for tree in trees])
            for key in ("feature", "cut", "missing_left")
        )
        self._has_gap = np.concatenate([tree.treats_gap_as_missing for tree in trees])
        self._members = {
            root + node: each
            for root, tree in zip(self._roots.tolist(), trees, strict=False)
            for node, each in tree.members.items()
        }
        # Splits of one rule differ in their cuts alone.
        self._rule, sets = 2 * self._has_gap + self._missing_left, dict[tuple[bytes, bool], int]()
        for node, (codes, go_left) in self._members.items():
            self._rule[node] += 4 * sets.setdefault((codes.tobytes(), go_left), len(sets) + 1)
        order = np.argsort(self._input, kind="stable")
        self._nodes = np.split(order, np.searchsorted(self._input[order], range(len(inputs))))[1:]
        self.is_used: Bools = np.array([len(nodes) > 0 for nodes in self._nodes])
        self.edges = [self._edges(position) for position in range(len(inputs))]

    def marks(self, inputs: Ints, numbers: Floats) -> Ints:
        """Return a mark for each row of numbers. No split tells rows of one mark apart."""
        found = np.zeros(len(numbers), np.int64)
        for position, column in zip(inputs, numbers.T, strict=True):
            cells = np.searchsorted(self.edges[position], column, side="right")
            found = (found + np.where(np.isnan(column), -1, cells)) * 0x2545F4914F6CDD1D
        return found

    def restated(self, encodings: Sequence[Encoding]) -> tuple[Tree, ...]:
        """Return the trees over the raw columns, which must feed every input that is used."""
        feature, cut = np.full_like(self._input, LEAF), np.full(len(self._cut), np.nan)
        is_swapped, missing_left = np.zeros((2, len(cut)), bool)
        flips: list[dict[int, Floats]] = [{} for _ in self._trees]
        for column, encoding in enumerate(encodings):
            for position, numbers in zip(encoding.inputs, encoding.numbers.T, strict=True):
                for nodes, ranks, passes in self._ranked(position, numbers):
                    feature[nodes], is_swapped[nodes] = column, ranks[0] > passes
                    missing_left[nodes] = (ranks[-1] > passes) == is_swapped[nodes]
                    splits, places = _crossings(ranks[:-1])
                    changes = encoding.cuts[places]
                    first, last = (np.searchsorted(splits, passes, x) for x in ("left", "right"))
                    cut[nodes[last > first]] = changes[first[last > first]]
                    several = last > first + 1
                    owners = np.searchsorted(self._roots, nodes[several], side="right") - 1
                    each = (
                        owners,
                        nodes[several] - self._roots[owners],
                        first[several],
                        last[several],
                    )
                    for tree, node, start, end in zip(*(x.tolist() for x in each), strict=True):
                        flips[tree][node] = changes[start + 1 : end]

        def restate(number: int, tree: Tree) -> Tree:
            own = slice(*self._roots[number : number + 2])
            left, right = np.where(
                is_swapped[own], [tree.right, tree.left], [tree.left, tree.right]
            )
            arrays = feature[own], left, right, cut[own], missing_left[own], tree.cover, tree.value
            return Tree(*arrays, flips=flips[number], output=tree.output)

        return tuple(restate(*each) for each in enumerate(self._trees))

    def _edges(self, position: int) -> Floats:
        each = self._inputs[position]
        codes = [*each.codes.values(), each.unseen_code, each.null_code] if each.codes else []
        # Where an input passes zero, a sparse matrix drops it, and XGBoost reads that as missing.
        found = np.concatenate([self._cut[self._nodes[position]], each.gap or [], codes, [0]])
        return np.unique(found[~np.isnan(found)])

    def _ranked(self, position: int, numbers: Floats) -> Iterator[tuple[Ints, Ints, Ints]]:
        """Yield some nodes, a rank for each number, and the highest rank that each sends left."""
        nodes, (low, high) = self._nodes[position], self._inputs[position].gap or (0, 0)
        is_null, in_gap = np.isnan(numbers), (numbers >= low) & (numbers < high)
        for rule in np.unique(self._rule[nodes]):
            some = nodes[self._rule[nodes] == rule]
            if (members := self._members.get(some[0])) is None:
                cuts, passes = np.unique(self._cut[some], return_inverse=True)
                ranks, highest = np.searchsorted(cuts, numbers, side="right"), len(cuts)
            else:
                ranks, passes, highest = (
                    1 * (np.isin(numbers, members[0]) != members[1]),
                    0 * some,
                    1,
                )
            is_missing = is_null | (in_gap & self._has_gap[some[0]])
            ranks[is_missing] = 0 if self._missing_left[some[0]] else highest
            yield some, ranks, passes


def _crossings(ranks: Ints) -> tuple[Ints, Ints]:
    """Return each pair of a rank and a place after which the ranks cross it, in order.

    >>> _crossings(np.array([0, 2, 1]))
    (array([0, 1, 1]), array([0, 0, 1]))
    """
    low, counts = np.minimum(ranks[:-1], ranks[1:]), np.abs(np.diff(ranks))
    places = np.repeat(np.arange(len(low)), counts)
    crossed = low[places] + np.arange(len(places)) - (counts.cumsum() - counts)[places]
    order = np.argsort(crossed, kind="stable")
    return crossed[order], places[order]
