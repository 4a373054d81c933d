"""The ways from the roots to some splits, as conditions on buckets."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import accumulate, chain, pairwise
from typing import NamedTuple

import numpy as np

from swift_spark.base.arrays import Bools, Ints
from swift_spark.scan.worker.trees import BucketTrees

# A set of buckets, as the start and the end of each of its runs among the buckets of all features.
Edges = Sequence[int]


class Paths(NamedTuple):
    """The conditions of all paths in turn, in the form that compiled code reads.

    Attributes
    ----------
    firsts
        Where each path begins. Its first condition is the split's own, and its last the root's.
    rules, goes_right
        Each condition's rule, numbered anew, and the side that leads to the split.
    features, starts
        Each rule's feature, and where each feature's buckets begin.
    first_edges, edges, halves
        Sets of buckets: those that each rule sends right and, from `halves` on, two for each path.
        These are the buckets of its split's feature that lead to the left and to the right child.
    """

    firsts: Ints
    rules: Ints
    goes_right: Bools
    features: Ints
    starts: Ints
    first_edges: Ints
    edges: Ints
    halves: int

    @classmethod
    def to(cls, trees: BucketTrees, splits: Ints) -> Paths:
        """Return the paths to some splits, given by their positions among all splits."""
        nodes, n_trees = trees.splits, len(trees.outputs)
        owners, at, sides = np.arange(len(splits)), nodes[splits], np.zeros(len(splits), bool)
        steps = [(owners, at, sides)]
        while len(owners := owners[at >= n_trees]):
            parents, sides = np.divmod(at[at >= n_trees] - n_trees, 2)
            steps.append((owners, at := nodes[parents], sides == 1))
        owners, at, sides = map(np.concatenate, zip(*steps, strict=True))
        order = np.argsort(owners, kind="stable")
        used, rules = np.unique(trees.rules[at[order]] - 1, return_inverse=True)
        firsts = np.searchsorted(owners[order], np.arange(len(splits) + 1))
        sets = list(_going_right(trees, used))
        found = cls(
            firsts,
            rules,
            sides[order],
            trees.features[used],
            trees.starts,
            *_joined(sets),
            len(sets),
        )
        each = enumerate(found.own_features.tolist())
        sets += [found.box(path, side, own)[own] for path, own in each for side in (False, True)]
        first_edges, edges = _joined(sets)
        return found._replace(first_edges=first_edges, edges=edges)

    @property
    def own_features(self) -> Ints:
        """The feature of each split."""
        return self.features[self.rules[self.firsts[:-1]]]

    def involved(self) -> Bools:
        """Return whether each path asks about each feature."""
        found = np.zeros((len(self.firsts) - 1, len(self.starts) - 1), bool)
        found[np.arange(len(found)).repeat(np.diff(self.firsts)), self.features[self.rules]] = True
        return found

    def box(self, path: int, goes_right: bool, only: int | None = None) -> dict[int, Edges]:
        """Return, by feature from the root down, the buckets that lead to one child of a split."""
        conditions, found = slice(*self.firsts[path : path + 2]), dict[int, Edges]()
        rules, sides = self.rules[conditions], [goes_right, *self.goes_right[conditions][1:]]
        for feature, rule, side in [*zip(self.features[rules].tolist(), rules, sides, strict=True)][
            ::-1
        ]:
            if only in (None, feature):
                edges = self.edges[self.first_edges[rule] : self.first_edges[rule + 1]].tolist()
                ends = self.starts[feature : feature + 2].tolist()
                own = edges if side else sorted({*edges} ^ {*ends})
                found[feature] = _in_both(found[feature], own) if feature in found else own
        return found


def _going_right(trees: BucketTrees, rules: Ints) -> Iterator[Edges]:
    ends = np.cumsum(trees.n_turns)
    for rule in rules.tolist():
        first, last = trees.starts[trees.features[rule] :][:2].tolist()
        turns = (first + trees.turns[ends[rule] - trees.n_turns[rule] : ends[rule]]).tolist()
        yield turns + [last] * (len(turns) % 2)


def _in_both(a: Edges, b: Edges) -> Edges:
    steps = sorted((edge, -1 if i % 2 else 1) for each in (a, b) for i, edge in enumerate(each))
    depths = accumulate(step for _, step in steps)
    runs = zip(pairwise(edge for edge, _ in steps), depths, strict=False)
    return [edge for run, depth in runs if depth == 2 for edge in run]


def _joined(sets: Sequence[Edges]) -> tuple[Ints, Ints]:
    return np.cumsum([0, *map(len, sets)]), np.fromiter(chain.from_iterable(sets), int)
