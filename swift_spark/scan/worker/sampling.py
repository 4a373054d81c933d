"""Runs the model on a sample of each cell, which does not depend on partitioning.

A hash of its buckets gives each row a tier, and one row in ``4**t`` has tier t or more. Workers
count tier by tier. The driver, which knows the whole cell, keeps the tiers from one on. Equal rows
share their tier, so the more of them a cell has, the more tiers it keeps. Rows that were common in
the reference, such as one of defaults, stand apart and are always counted.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from swift_spark.base.arrays import Floats, Ints, Numbers
from swift_spark.scan.worker.accumulators import BucketCounts
from swift_spark.scan.worker.hashing import HASH_BINS, bins_and_tiers, crowding, hashes_of
from swift_spark.scan.worker.partials import HASHES, NO_SLICE, TOTALS_AT_ONCE, in_parts, of_tier
from swift_spark.scan.worker.trees import BucketTrees, Runner

# Common rows have the last tier.
TIERS = 14
COMMON = TIERS - 1

# A sample has this many rows or up to four times as many, unless they would take over two seconds.
_LEAST_ROWS, _NANOSECONDS = (2**12, 2**15), 2 * 10**9
# A worker sees only a part of the cell, and allows for this much error in its `crowding`.
_CAUTION = 1.3
# With fewer rows in a buffer, a cell is not worth remembering.
_NOTABLE_ROWS = 1024
_ROWS_AT_ONCE = 2**15

# Each row's cell, and the names of the cells. Rows that are in none have a number past the last.
Grouping = tuple[Ints, pa.RecordBatch]


class Sampled(ABC):
    """`size` counts of each cell's sample. Like an `Accumulator`, it is stored by its `name`."""

    name: str
    size: int


class Derived(Sampled):
    """The rows in each bucket of columns that follow from the model's output."""

    sizes: Sequence[int]

    @abstractmethod
    def buckets(self, features: Sequence[Ints], outputs: Floats, logged: Floats) -> Sequence[Ints]:
        """Return each column's buckets, given the features', the outputs and any predictions."""


class Reached(Sampled):
    """The rows that reach some nodes of the trees. Slices do not have it."""

    def __init__(self, name: str, nodes: Ints) -> None:
        self.name, self.nodes, self.size = name, nodes, len(nodes)


def least_rows(trees: BucketTrees) -> int:
    """Return the fewest rows that a sample may have."""
    return int(np.clip(_NANOSECONDS // trees.cost, *_LEAST_ROWS))


class Sampling:
    """What a fit gathers from its trees, with the hashes of the `common` rows."""

    def __init__(self, trees: BucketTrees, statistics: Sequence[Sampled], common: Ints) -> None:
        self.trees, self.common = trees, common
        self.derived = [each for each in statistics if isinstance(each, Derived)]
        self.reached = [each for each in statistics if isinstance(each, Reached)]
        self.least_rows = least_rows(trees)
        self.counts = BucketCounts(np.cumsum([0, *(n for x in self.derived for n in x.sizes)]))
        self.nodes = np.concatenate([np.zeros(0, int), *(each.nodes for each in self.reached)])
        self._runner: Runner | None = None

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_runner": None}  # Quicker to rebuild than to ship.

    @property
    def runner(self) -> Runner:
        self._runner = self._runner or Runner(self.trees)
        return self._runner

    def of(self, *, is_whole: bool) -> list[Sampled]:
        """Return the statistics of the whole table or of a slice, in the order of their totals."""
        return [*self.derived, *self.reached * is_whole]

    def first_tier(self, n_distinct: Any) -> Ints:
        """Return the tier from which to keep rows that are worth so many distinct ones."""
        fourfolds = np.log2(np.maximum(n_distinct / self.least_rows, 1)) // 2
        return np.asarray(np.minimum(fourfolds, COMMON - 1), np.intp)


class _Groups(NamedTuple):
    """The pairs of a cell and a tier that have rows, and the rows of each pair in turn."""

    cells: pa.RecordBatch
    tiers: Ints
    rows: Ints
    bounds: Ints


class Sampler:
    """Samples for one scan. What it has seen of a cell only spares work, so threads may share it.

    Tiers above `top_tier` count as that one. `n_rows` is the size of a scan's only cell, if known.
    """

    def __init__(self, sampling: Sampling, top_tier: int = COMMON - 1, n_rows: int = 0) -> None:
        self.sampling, self.top_tier, self._n_rows = sampling, top_tier, n_rows
        self._seen: dict[tuple[Any, ...], Ints] = {}

    def count(
        self, buckets: Sequence[Ints], logged: Floats, groupings: Sequence[Grouping]
    ) -> Iterator[pa.RecordBatch]:
        """Yield partial totals of some rows. The first grouping is that of the whole table."""
        buckets = buckets[: self.sampling.trees.n_features]
        (bins, tiers), wanted = self._bins_and_tiers(hashes_of(buckets)), []
        for cell_of, cells in groupings:
            first_tiers = np.full(len(cells) + 1, TIERS, np.int8)
            yield from self._survey(bins, tiers, cell_of, cells, first_tiers[:-1])
            wanted.append(tiers >= first_tiers[cell_of])

        # Each row is run once: for the whole table, with its nodes, or else for its slices alone.
        derived = np.zeros((len(self.sampling.counts.starts) - 1, len(tiers)), np.uint16)
        rest = np.flatnonzero(np.logical_or.reduce(wanted) & ~wanted[0])
        derived[:, rest] = self._run(buckets, logged, rest, np.zeros(1, int))[0]
        for (cell_of, cells), is_wanted in zip(groupings, wanted, strict=True):
            is_whole = len(cells) > 0 and cells.column("key")[0].as_py() == NO_SLICE
            size = self.sampling.counts.size + is_whole * len(self.sampling.nodes)
            for some in _groups(cell_of, cells, tiers, is_wanted, TOTALS_AT_ONCE // size + 1):
                reached: Ints = np.zeros((len(some.tiers), 0), np.int32)
                if is_whole:
                    derived[:, some.rows], reached = self._run(buckets, logged, *some[2:])
                owners = np.arange(len(some.tiers)).repeat(np.diff(some.bounds))
                marks = dict(enumerate(derived.take(some.rows, axis=1)))
                totals = np.hstack(
                    [self.sampling.counts.tally(marks, owners, len(reached)), reached]
                )
                for tier in np.unique(some.tiers).tolist():
                    own = np.flatnonzero(some.tiers == tier)
                    yield from in_parts(some.cells.take(own), of_tier(tier), totals[own])

    def _bins_and_tiers(self, hashes: Ints) -> tuple[Ints, Ints]:
        """Common rows get a bin past the last."""
        bins, tiers = bins_and_tiers(hashes)
        tiers = np.minimum(tiers, self.top_tier)
        if len(self.sampling.common):
            is_common = pd.Series(hashes).isin(self.sampling.common.astype(np.uint32)).to_numpy()
            bins[is_common], tiers[is_common] = HASH_BINS, COMMON
        return bins, tiers

    def _survey(
        self, bins: Ints, tiers: Ints, cell_of: Ints, cells: pa.RecordBatch, first_tiers: Ints
    ) -> Iterator[pa.RecordBatch]:
        """Set the cells' `first_tiers`. Yield their rows by hash bin, and those left out."""
        at_once = TOTALS_AT_ONCE // HASH_BINS
        for first in range(0, len(cells), at_once):
            some, own = cells.slice(first, at_once), first_tiers[first : first + at_once]
            places = (cell_of - first + 1).clip(0, len(some) + 1)  # Other rows go to either end.
            hashes, by_tier = (
                np.bincount(places * n + x, minlength=(len(some) + 2) * n).reshape(-1, n)[1:-1]
                for x, n in ((bins, HASH_BINS + 1), (tiers, TIERS))
            )
            hashes, own[:] = hashes[:, :-1], 0
            for i in np.flatnonzero(hashes.sum(axis=1) >= _NOTABLE_ROWS).tolist():
                cell = tuple(column[i].as_py() for column in some.columns)
                self._seen[cell] = seen = self._seen.get(cell, 0) + hashes[i]
                own[i] = self._first_tier(seen)
            left_out = by_tier * (np.arange(TIERS) < own[:, None])
            yield from in_parts(some, HASHES, np.hstack([hashes, left_out]))

    def _first_tier(self, seen: Ints) -> int:
        n_rows, crowded = float(seen.sum()), crowding(seen)
        if crowded < _CAUTION:  # The rows to come are likely as distinct, to within a tier.
            n_rows = max(n_rows, self._n_rows / 4)
        return min(int(self.sampling.first_tier(n_rows / crowded / _CAUTION)), self.top_tier)

    def _run(
        self, buckets: Sequence[Ints], logged: Floats, rows: Ints, bounds: Ints
    ) -> tuple[Ints, Ints]:
        """Return some rows' derived buckets, and how many between the `bounds` reach each node."""
        sampling = self.sampling
        derived = np.empty((len(sampling.counts.starts) - 1, len(rows)), np.uint16)
        reached = np.zeros((len(bounds) - 1, len(sampling.nodes)), np.int32)
        for first in range(0, len(rows), _ROWS_AT_ONCE):
            some = rows[first : first + _ROWS_AT_ONCE]
            chosen = np.stack([each.take(some) for each in buckets])
            ends = (bounds - first).clip(0, len(some))
            outputs, counts = sampling.runner.run(chosen, sampling.nodes, ends)
            own = logged.take(some) if len(logged) else logged
            columns = [
                x for each in sampling.derived for x in each.buckets([*chosen], outputs, own)
            ]
            derived[:, first : first + len(some)], reached = columns, reached + counts
        return derived, reached


def _groups(
    cell_of: Ints, cells: pa.RecordBatch, tiers: Ints, is_wanted: Numbers, at_once: int
) -> Iterator[_Groups]:
    rows = np.flatnonzero(is_wanted)
    group_of, keys = pd.factorize(cell_of[rows] * TIERS + tiers[rows])
    rows = rows[np.argsort(group_of.astype(np.min_scalar_type(len(keys))), kind="stable")]
    ends = np.cumsum([0, *np.bincount(group_of)])
    for first in range(0, len(keys), at_once):
        cell, tier = np.divmod(keys[first : first + at_once], TIERS)
        bounds = ends[first : first + at_once + 1]
        yield _Groups(cells.take(cell), tier, rows[bounds[0] : bounds[-1]], bounds - bounds[0])
