"""Turns the rows that a fit draws into numbers."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from swift_spark.base.arrays import Floats, Ints
from swift_spark.counts.lookup import as_numbers
from swift_spark.scan.worker.coercion import as_plain
from swift_spark.scan.worker.inputs import Batch, Input, bucket_indices
from swift_spark.scan.worker.labels import as_labels
from swift_spark.scan.worker.times import Clock

_NONE = np.zeros(0)


class Sample(NamedTuple):
    """Rows as bucket indices, with shape (features, rows), and what else was asked of them."""

    buckets: Ints
    predictions: Floats = _NONE
    labels: Floats = _NONE
    periods: Floats = _NONE

    @classmethod
    def joined(cls, parts: Sequence[Sample]) -> Sample:
        return cls(*(np.concatenate(arrays, axis=-1) for arrays in zip(*parts, strict=True)))

    def at(self, rows: Ints) -> Sample:
        return Sample._make(x.take(rows, axis=-1) if x.shape[-1] else x for x in self)


class Drawing(NamedTuple):
    """The columns of a sample."""

    features: Sequence[Input]
    prediction: Input | None = None
    label: Input | None = None
    clock: Clock | None = None

    @property
    def inputs(self) -> list[Input]:
        return [*self.features, *filter(None, [self.prediction, self.label])]

    @property
    def dtype(self) -> np.dtype[np.integer]:
        """The type of the buckets."""
        return np.min_scalar_type(max(each.lookup.size for each in self.features) - 1)

    def read(self, batch: Batch) -> Sample:
        found = Sample(np.array([*map(bucket_indices, self.features, batch.values)], self.dtype))
        if each := self.prediction:
            found = found._replace(
                predictions=as_numbers(batch.values[len(self.features)], each.name)
            )
        if self.label:
            found = found._replace(labels=as_labels(self.label, batch.values[-1]))
        if clock := self.clock:
            starts, _ = clock.read(as_plain(batch.times, clock.column.name))
            found = found._replace(periods=starts.astype(float))
        return found
