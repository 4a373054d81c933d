"""The ways from the roots to some splits, as conditions on buckets."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from swift_spark.base.arrays import Bools, Ints
from swift_spark.scan.worker.trees import BucketTrees


class Paths(NamedTuple):
    """The conditions of all paths in turn, in the form that compiled code reads.

    Attributes
    ----------
    firsts
        Where each path begins. Its first condition is the split's own, and its last the root's.
    rules, goes_right
        Each condition's rule, numbered anew, and the side that leads to the split.
    features, first_edges, edges
        Each rule's feature, and the runs of buckets that it sends right: a start and an end each.
    first_end
        Where the first feature's buckets end.
    """

    firsts: Ints
    rules: Ints
    goes_right: Bools
    features: Ints
    first_edges: Ints
    edges: Ints
    first_end: int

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
        runs = list(_runs(trees, used))
        return cls(
            np.searchsorted(owners[order], np.arange(len(splits) + 1)),
            rules,
            sides[order],
            trees.features[used],
            np.cumsum([0, *map(len, runs)]),
            np.concatenate([np.zeros(0, int), *runs]),
            int(trees.starts[1]),
        )

    def involved(self, n_features: int) -> Bools:
        """Return whether each path asks about each feature."""
        found = np.zeros((len(self.firsts) - 1, n_features), bool)
        found[np.arange(len(found)).repeat(np.diff(self.firsts)), self.features[self.rules]] = True
        return found

    @property
    def own_features(self) -> Ints:
        """The feature of each split."""
        return self.features[self.rules[self.firsts[:-1]]]

    def box(self, path: int, goes_right: bool, starts: Ints) -> dict[int, Bools]:
        """Return, by feature from the root down, the buckets that lead to one child of a split."""
        conditions, found = slice(*self.firsts[path : path + 2]), dict[int, Bools]()
        sides = [goes_right, *self.goes_right[conditions][1:]]
        for rule, side in zip(self.rules[conditions][::-1], sides[::-1], strict=True):
            feature = int(self.features[rule])
            edges = self.edges[self.first_edges[rule] : self.first_edges[rule + 1]]
            n_passed = np.searchsorted(edges, np.arange(*starts[feature : feature + 2]), "right")
            found[feature] = found.get(feature, True) & (n_passed % 2 == side)
        return found


def _runs(trees: BucketTrees, rules: Ints) -> Iterator[Ints]:
    ends = np.cumsum(trees.n_turns)
    for rule in rules.tolist():
        first, last = trees.starts[trees.features[rule] :][:2]
        turns = first + trees.turns[ends[rule] - trees.n_turns[rule] : ends[rule]]
        yield np.append(turns, last) if len(turns) % 2 else turns
