"""Passes that fold a table into a few arrays, whose size does not grow with its rows."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from swift_spark.base.arrays import Ints
from swift_spark.scan.worker.conditions import Column, Condition, comparable
from swift_spark.scan.worker.inputs import Batch, Input, bucket_indices

State = Sequence[pa.Array]


class Feature(NamedTuple):
    """One input, among those that must be read with it: a vector is read whole."""

    inputs: Sequence[Input]
    place: int

    @property
    def input(self) -> Input:
        return self.inputs[self.place]

    def buckets(self, batch: Batch) -> Ints:
        return bucket_indices(self.input, batch.values[self.place])


class Fold(ABC):
    """Reads a feature, some plain columns as each batch's `slices`, and perhaps the times."""

    feature: Feature
    columns: Sequence[Column]
    time_position: int | None = None

    @abstractmethod
    def read(self, batch: Batch) -> State:
        """Return the state of some rows."""

    @abstractmethod
    def merge(self, states: Iterable[State]) -> State:
        """Return the state of all their rows, whatever their order. No rows give no arrays."""


class SegmentCounts(Fold):
    """The rows in each bucket of the feature, for each segment."""

    def __init__(self, feature: Feature, segments: Sequence[Sequence[Condition]]) -> None:
        self.feature, self.segments = feature, segments
        self.columns = sorted({each.column for segment in segments for each in segment})

    def read(self, batch: Batch) -> State:
        arrays = dict(zip(self.columns, map(comparable, batch.slices, self.columns), strict=True))
        buckets, size = self.feature.buckets(batch), self.feature.input.lookup.size
        inside = (
            np.logical_and.reduce([each.holds(arrays[each.column]) for each in segment])
            for segment in self.segments
        )
        return [pa.array(np.bincount(buckets[rows], minlength=size)) for rows in inside]

    def merge(self, states: Iterable[State]) -> State:
        totals = np.zeros((len(self.segments), self.feature.input.lookup.size), np.int64)
        for state in states:
            totals += [counts.to_numpy() for counts in state]
        return list(map(pa.array, totals))


def as_bytes(state: State) -> bytes:
    """Return a state as it travels: one compressed row of lists."""
    lists = [pa.LargeListArray.from_arrays([0, len(array)], array) for array in state]
    row = pa.record_batch(lists, names=list(map(str, range(len(lists)))))
    sink, options = pa.BufferOutputStream(), pa.ipc.IpcWriteOptions(compression="zstd")
    with pa.ipc.new_stream(sink, row.schema, options=options) as writer:
        writer.write_batch(row)
    return bytes(sink.getvalue())


def from_bytes(stream: bytes) -> State:
    """Undo `as_bytes`."""
    return [column.flatten() for column in pa.ipc.open_stream(stream).read_next_batch().columns]
