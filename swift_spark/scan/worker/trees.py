"""Runs a model's trees on bucket indices, in NumPy alone.

Each row is one bit. The rows that reach a node are a string of bits, and a split divides them with
one AND. So 64 rows take a step at once, in a tree of any depth.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from swift_spark.base.arrays import Floats, Ints

LEAF = 0
_WORD = 64
# The words of all nodes for one block of rows: few enough to stay in the cache.
_BLOCK_WORDS = 2**20
_MOST_WORDS = 64
_NO_NODES = np.zeros(0, np.intp)


class BucketTrees(NamedTuple):
    """A forest whose splits look at bucket indices.

    Nodes stand breadth first over all trees: the roots, and then two children for each split in
    turn, left before right.

    Attributes
    ----------
    rules
        For each node, `LEAF` or one more than the position of its rule.
    values
        What each leaf adds to the output of its tree.
    outputs, base
        The model output of each tree, and the constant of each output.
    starts
        Where each feature's buckets begin among those of all, and where the last one's end.
    features, n_turns, turns
        Each rule's feature, and the buckets at which its side changes, beginning with left.
    """

    rules: Ints
    values: Floats
    outputs: Ints
    base: Floats
    starts: Ints
    features: Ints
    n_turns: Ints
    turns: Ints

    @property
    def n_features(self) -> int:
        return len(self.starts) - 1

    @property
    def splits(self) -> Ints:
        """The nodes that are no leaves."""
        return np.flatnonzero(self.rules != LEAF)

    def levels(self) -> Iterator[tuple[Ints, slice]]:
        """Yield the splits of each depth, and where their children stand."""
        first, last = 0, len(self.outputs)
        while len(splits := first + np.flatnonzero(self.rules[first:last] != LEAF)):
            first, last = last, last + 2 * len(splits)
            yield splits, slice(first, last)

    def owners(self) -> Ints:
        """Return the tree of each node."""
        found = np.arange(len(self.rules))
        for splits, children in self.levels():
            found[children] = found[splits].repeat(2)
        return found

    @property
    def cost(self) -> int:
        """About the nanoseconds that a row takes."""
        return (len(self.rules) + int(self.starts[-1])) // 32 + 3 * len(self.outputs)

    def checked(self) -> BucketTrees:
        """Return stored trees, or raise a ValueError: compiled code trusts their indices."""
        n_splits, sizes = len(self.splits), np.diff(self.starts)
        last = max((children.stop for _, children in self.levels()), default=len(self.outputs))
        if not (
            len(self.rules) == last == len(self.outputs) + 2 * n_splits
            and len(self.values) == last - n_splits
            and self.rules.max() <= len(self.features) == len(self.n_turns)
            and self.outputs.max() < len(self.base)
            and min(each.min(initial=0) for each in self if each.dtype.kind == "i") == 0
            and (self.turns < sizes[self.features].repeat(self.n_turns)).all()
            and np.isfinite([*self.base, self.values.sum()]).all()
        ):
            raise ValueError("its trees are not whole")
        return self


class _Alike(NamedTuple):
    """The trees of one output whose leaves take equally many bits to number.

    `nodes` has shape (leaves, trees), and `values` is that of (trees, leaves) in one line.
    """

    output: int
    nodes: Ints
    values: Floats


class Runner:
    """Some trees, with the index arrays that running them takes."""

    def __init__(self, trees: BucketTrees) -> None:
        self._trees = trees
        self._block = _WORD * int(np.clip(_BLOCK_WORDS // len(trees.rules), 2, _MOST_WORDS))
        self._alike = list(_alike(trees))
        # Rules go by their number of turns, so those that have a k-th turn are always the first.
        order = np.argsort(-trees.n_turns, kind="stable")
        places = np.argsort(order)
        self._levels = [(x, places[trees.rules[x] - 1], children) for x, children in trees.levels()]
        firsts, offsets = (
            (np.cumsum(trees.n_turns) - trees.n_turns)[order],
            trees.starts[trees.features[order]],
        )
        n_having = np.bincount(trees.n_turns)[::-1].cumsum()[::-1][1:]
        self._turns = [offsets[:n] + trees.turns[firsts[:n] + k] for k, n in enumerate(n_having)]

    def outputs(self, buckets: Ints) -> Floats:
        """Return the raw outputs, as (outputs, rows), of buckets with shape (features, rows)."""
        return self.run(buckets, _NO_NODES, np.zeros(1, int))[0]

    def run(self, buckets: Ints, nodes: Ints, bounds: Ints) -> tuple[Floats, Ints]:
        """Return the outputs, and how many rows between two of the `bounds` reach some nodes."""
        n_rows = buckets.shape[1]
        outputs = self._trees.base[:, None].repeat(n_rows, axis=1)
        counts = np.zeros((len(bounds) - 1, len(nodes)), np.int32)
        for first in range(0, n_rows, self._block):
            last = min(first + self._block, n_rows)
            reach = self.reach(buckets[:, first:last])
            for each in self._alike:
                outputs[each.output, first:last] += _sum_of_leaves(each, reach)[: last - first]
            ends = bounds.clip(first, last) - first
            if len(within := np.flatnonzero(np.diff(ends))):
                counts[within] += _ones_between(reach[nodes], ends[[within[0], *within + 1]]).T
        return outputs, counts

    def reach(self, buckets: Ints) -> Ints:
        """Return the rows that reach each node, as bits, and after the last node none."""
        trees, at_least = self._trees, _at_least(buckets, self._trees.starts)
        go_right = np.zeros((len(trees.features), at_least.shape[1]), np.uint64)
        for turns in self._turns:
            go_right[: len(turns)] ^= at_least.take(turns, axis=0)
        reach = np.empty((len(trees.rules) + 1, at_least.shape[1]), np.uint64)
        reach[: len(trees.outputs)], reach[-1] = at_least[0], 0
        for splits, rules, children in self._levels:
            here, left, right = (
                reach.take(splits, axis=0),
                reach[children][::2],
                reach[children][1::2],
            )
            np.bitwise_and(here, go_right.take(rules, axis=0), out=right)
            np.bitwise_xor(here, right, out=left)
        return reach


def _alike(trees: BucketTrees) -> Iterator[_Alike]:
    leaves = np.flatnonzero(trees.rules == LEAF)
    owners = trees.owners()[leaves]
    sizes = np.bincount(owners)
    order, firsts = np.argsort(owners, kind="stable"), np.cumsum(sizes) - sizes
    kinds = np.stack([trees.outputs, np.ceil(np.log2(sizes)).astype(int)], axis=1)
    for output, n_bits in np.unique(kinds, axis=0).tolist():
        chosen, numbers = (kinds == (output, n_bits)).all(axis=1), np.arange(2**n_bits)[:, None]
        found = order.take(firsts[chosen] + numbers, mode="clip")
        nodes = np.where(numbers < sizes[chosen], leaves[found], len(trees.rules))
        yield _Alike(output, nodes, trees.values[found.T].ravel())


def _at_least(buckets: Ints, starts: Ints) -> Ints:
    """Return, for each bucket, the rows that lie in it or in a later one of its feature."""
    rows, n_words = np.arange(buckets.shape[1]), -(-buckets.shape[1] // _WORD)
    found = np.zeros((starts[-1], n_words), np.uint64)
    places = (buckets + starts[:-1, None]) * n_words + rows // _WORD
    bits = np.uint64(1) << (rows % _WORD).astype(np.uint64)
    np.add.at(found.ravel(), places.ravel(), np.tile(bits, len(buckets)))
    # Each later feature adds all rows once, so what stands after a feature's end is taken out.
    np.bitwise_xor.accumulate(found[::-1], axis=0, out=found[::-1])
    for first, last in zip(starts[:-2].tolist(), starts[1:-1].tolist(), strict=True):
        found[first:last] ^= found[last]
    return found


def _sum_of_leaves(trees: _Alike, reach: Ints) -> Floats:
    """Find each row's leaf in each tree, one bit of its number at a time, and add their values."""
    n_leaves, n_trees = trees.nodes.shape
    numbers = np.zeros((n_trees, reach.shape[1] * _WORD), np.min_scalar_type(n_leaves - 1))
    rows = reach.take(trees.nodes, axis=0)
    while half := len(rows) // 2:
        in_upper_half = np.bitwise_or.reduce(rows[half:])
        numbers += numbers
        numbers += np.unpackbits(in_upper_half.view(np.uint8), axis=1, bitorder="little")
        rows = np.bitwise_or(rows[:half], rows[half:], out=rows[:half])
    firsts, total = np.arange(n_trees)[:, None] * n_leaves, np.zeros(numbers.shape[1])
    for some in range(0, n_trees, 16):
        places = numbers[some : some + 16] + firsts[some : some + 16]
        total += trees.values.take(places, mode="wrap").sum(axis=0)
    return total


def _ones_between(words: Ints, ends: Ints) -> Ints:
    """Count each string's bits between neighbouring `ends`."""
    before = np.zeros((len(words), words.shape[1] + 1), np.int32)
    np.cumsum(_ones(words), axis=1, out=before[:, 1:])
    whole, rest = np.divmod(ends, _WORD)
    part = (np.uint64(1) << rest.astype(np.uint64)) - np.uint64(1)
    return np.diff(before[:, whole] + _ones(words.take(whole, axis=1, mode="clip") & part))


def _ones(words: Ints) -> Ints:
    """Count the bits of each word, as `bitwise_count` does from NumPy 2 on."""
    u, every_byte = np.uint64, 0x0101010101010101
    words = words - ((words >> u(1)) & u(0x55 * every_byte))
    words = (words & u(0x33 * every_byte)) + ((words >> u(2)) & u(0x33 * every_byte))
    words = (words + (words >> u(4))) & u(0x0F * every_byte)
    return ((words * u(every_byte)) >> u(56)).astype(np.int32)
