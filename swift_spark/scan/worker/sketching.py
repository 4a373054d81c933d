"""Counts one feature, and samples the rows by their hash, so that no engine or order matters."""

from __future__ import annotations

import zlib
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from swift_spark.base.arrays import Ints
from swift_spark.base.limits import WINDOWS
from swift_spark.scan.worker.coercion import as_plain
from swift_spark.scan.worker.conditions import Column, comparable
from swift_spark.scan.worker.folds import Feature, Fold, State
from swift_spark.scan.worker.inputs import Batch
from swift_spark.scan.worker.times import NO_TIME, Clock


class Sketch(NamedTuple):
    """A table in brief.

    Attributes
    ----------
    counts, periods, gaps
        Of all rows: the number in each bucket, their periods, and each column's missing values.
    weights, buckets, columns
        Of the sample's distinct rows: how often each occurs, its bucket, and its values.
    """

    counts: Ints
    periods: Ints
    gaps: Ints
    weights: Ints
    buckets: Ints
    columns: Sequence[pa.Array]

    @classmethod
    def of(cls, state: State) -> Sketch:
        counts, periods, gaps, _, weights, buckets = (array.to_numpy() for array in state[:6])
        return cls(counts, periods, gaps, weights, buckets, state[6:])


class Sketching(Fold):
    """Keeps the `size` distinct rows with the lowest hashes. Its state makes a `Sketch`."""

    def __init__(
        self,
        feature: Feature,
        columns: Sequence[Column],
        size: int,
        clock: Clock | None,
        time_position: int | None,
    ) -> None:
        self.feature, self.columns, self.size = feature, columns, size
        self.clock, self.time_position = clock, time_position

    def read(self, batch: Batch) -> State:
        buckets, periods = self.feature.buckets(batch).astype(np.int64), np.zeros(0, np.int64)
        if self.clock:
            periods = pd.unique(self.clock.read(as_plain(batch.times, self.clock.column.name))[1])
        arrays = list(map(comparable, batch.slices, self.columns))
        hashes = pd.util.hash_array(buckets)
        for column, array in zip(self.columns, arrays, strict=True):
            hashes += _hashes(array, column.name)
        counts = np.bincount(buckets, minlength=self.feature.input.lookup.size)
        gaps = np.array([array.null_count for array in arrays], np.int64)
        rows = pd.util.hash_array(hashes), np.ones_like(buckets), buckets
        return [*map(pa.array, (counts, periods[periods != NO_TIME], gaps, *rows)), *arrays]

    def merge(self, states: Iterable[State]) -> State:
        counts = np.zeros(self.feature.input.lookup.size, np.int64)
        periods, gaps = np.zeros(0, np.int64), np.zeros(len(self.columns), np.int64)
        held: list[State] = []
        n_held, highest = 0, None
        for state in states:
            counts, gaps = counts + state[0].to_numpy(), gaps + state[2].to_numpy()
            periods = np.union1d(periods, state[1].to_numpy())
            WINDOWS.check(len(periods), "The table")
            rows = state[3:]
            if highest is not None:
                is_low = pc.less_equal(rows[0], highest)
                rows = [array.filter(is_low) for array in rows]
            if len(rows[0]):
                held, n_held = [*held, rows], n_held + len(rows[0])
            if n_held > 2 * self.size or len(held) > 100:
                held = [self._lowest(held)]
                n_held = len(held[0][0])
                highest = held[0][0][-1] if n_held == self.size else None
        return [*map(pa.array, (counts, periods, gaps)), *self._lowest(held)] if held else []

    def _lowest(self, parts: Sequence[State]) -> State:
        """Return the rows with the lowest hashes, in order, with equal rows as one."""
        hashes, weights, *values = map(pa.concat_arrays, zip(*parts, strict=True))
        distinct, first, same = np.unique(hashes.to_numpy(), return_index=True, return_inverse=True)
        totals, kept = np.bincount(same, weights.to_numpy()).astype(np.int64), slice(self.size)
        return [
            *map(pa.array, (distinct[kept], totals[kept])),
            *(x.take(first[kept]) for x in values),
        ]


def _hashes(array: pa.Array, name: str) -> Ints:
    """Return a hash of each value in its column. A null's is zero, since it has no sure type."""
    if array.type == pa.float64():
        bits = array.to_numpy(zero_copy_only=False).view(np.uint64)
    else:
        labels = array.fill_null("").dictionary_encode()
        known = labels.dictionary.to_numpy(zero_copy_only=False)
        bits = pd.util.hash_array(known, categorize=False)[labels.indices.to_numpy()]
    hashes = pd.util.hash_array(bits ^ np.uint64(zlib.crc32(name.encode(errors="replace"))))
    return hashes * array.is_valid().to_numpy(zero_copy_only=False) if array.null_count else hashes
