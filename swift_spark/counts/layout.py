"""What a vector of bucket counts means."""

from __future__ import annotations

import hashlib
from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from swift_spark.base.arrays import Floats, Ints
from swift_spark.base.names import Name
from swift_spark.base.periods import Calendar
from swift_spark.errors import UnknownKeyError, did_you_mean
from swift_spark.types import BucketSet


class Ranking(NamedTuple):
    """Each column's buckets by rising level, for each model output, in the form kernels take."""

    starts: Ints
    levels: Floats
    order: Ints
    ranked_levels: Floats

    def of(self, columns: slice) -> Ranking:
        """Return the ranking of some neighbouring columns, over the same vector of counts."""
        return Ranking(self.starts[columns.start : columns.stop + 1], *self[1:])


class Layout:
    """The bucketed columns, whose counts stand one after the other in one vector.

    Attributes
    ----------
    ranges
        Each column's lowest and highest value in the reference. Without them, none is out of range.
    calendar
        The periods of the fit, in which a summary's length is told.
    """

    def __init__(
        self,
        columns: Sequence[BucketSet],
        ranges: Floats | None = None,
        calendar: Calendar | None = None,
    ) -> None:
        self.columns, self.calendar = tuple(columns), calendar
        self.ranges = np.tile([-np.inf, np.inf], (len(columns), 1)) if ranges is None else ranges
        self.names = [column.feature_name for column in columns]
        self.starts = np.cumsum([0, *(column.num_buckets for column in columns)])
        self.has_labels = np.array([column.is_categorical for column in columns])
        self.n_buckets = int(self.starts[-1])

    def position(self, name: Name) -> int:
        """Return the position of the column with this name."""
        name = str(name)
        if name not in self.names:
            raise UnknownKeyError(f"{name!r} is not monitored{did_you_mean(name, self.names)}.")
        return self.names.index(name)

    def span(self, position: int) -> slice:
        """Return where a column's buckets stand."""
        return slice(self.starts[position], self.starts[position + 1])

    @cached_property
    def ranking(self) -> Ranking:
        """The levels of all buckets. Those of a prediction column repeat for every output."""
        outputs = len(self.columns[0].levels)
        each = [np.broadcast_to(c.levels, (outputs, c.num_buckets)) for c in self.columns]
        orders = [np.argsort(x, kind="stable") + s for x, s in zip(each, self.starts, strict=False)]
        levels, order = (np.ascontiguousarray(np.hstack(parts)) for parts in (each, orders))
        return Ranking(self.starts, levels, order, np.take_along_axis(levels, order, axis=1))

    @cached_property
    def fingerprint(self) -> str:
        """Equal for two layouts only if their summaries give the same verdicts."""
        named = f"{self.meaning} {self.calendar and tuple(self.calendar)}".encode()
        return hashlib.sha256(named + self.ranking.levels.tobytes()).hexdigest()

    @cached_property
    def meaning(self) -> str:
        """Equal for two layouts only if they count the same rows alike, whatever their levels."""
        digest = hashlib.sha256(self.ranges.tobytes())
        for column in self.columns:
            groups = column.buckets if column.is_categorical else ()
            labels = [sorted(map(repr, bucket.categories or ())) for bucket in groups]
            digest.update(repr((column.feature_name, labels, column.truncates)).encode())
            digest.update(column.decision_points.tobytes())
        return digest.hexdigest()
