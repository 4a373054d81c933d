"""Rows per bucket: an exact summary of a table in SHAP space, which merges by addition."""

from __future__ import annotations

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from swift_spark.base.arrays import Floats, Ints, narrow
from swift_spark.errors import DataError, UnknownKeyError, did_you_mean
from swift_spark.types import BucketSet


class Slice(NamedTuple):
    """The rows in which a slice column or expression has one value. No key means all rows."""

    key: str | None = None
    value: str | None = None

    def __str__(self) -> str:
        value = "null" if self.value is None else self.value
        return "all rows" if self.key is None else f"{self.key} = {value}"

    @property
    def rank(self) -> tuple[bool, str, bool, str]:
        """A key that sorts the whole table first and null values last."""
        return self.key is not None, self.key or "", self.value is None, self.value or ""


WHOLE = Slice()


class Cell(NamedTuple):
    """One slice in one window. Rows without a time have no window."""

    window: int | None
    slice: Slice = WHOLE


class Ranking(NamedTuple):
    """Each column's buckets by rising level, for each model output, in the form kernels take."""

    starts: Ints
    levels: Floats
    order: Ints
    ranked_levels: Floats


class Layout:
    """Where each monitored column's counts stand in one vector.

    The columns are the features and then any prediction column. The vector holds the buckets of
    each in turn, and after those one count per column of values outside its reference range.
    """

    def __init__(self, columns: Sequence[BucketSet], ranges: Floats) -> None:
        self.columns = tuple(columns)
        self.ranges = ranges
        self.names = [column.feature_name for column in columns]
        self.starts = np.cumsum([0, *(column.num_buckets for column in columns)])
        self.n_buckets = int(self.starts[-1])
        self.size = self.n_buckets + len(columns)

    def position(self, name: str) -> int:
        """Return the position of the column with this name."""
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
        """Equal for two layouts only if their counts mean the same."""
        digest = hashlib.sha256(self.ranges.tobytes() + self.ranking.levels.tobytes())
        for column in self.columns:
            groups = column.buckets if column.is_categorical else ()
            labels = [sorted(map(repr, bucket.categories or ())) for bucket in groups]
            digest.update(repr((column.feature_name, labels)).encode())
            digest.update(column.decision_points.tobytes())
        return digest.hexdigest()


@dataclass(frozen=True, eq=False)
class Summary:
    """The rows per bucket of every feature. Summaries of the same fit add with ``+``.

    Attributes
    ----------
    periods
        The start of each period (day, for a fit by day) in which the rows lie.
    """

    layout: Layout
    counts: Ints
    periods: Ints = field(default_factory=lambda: np.zeros(0, np.int64))

    @classmethod
    def total(cls, layout: Layout, parts: Sequence[Summary]) -> Summary:
        """Return the sum of any number of summaries."""
        counts = np.zeros(layout.size, np.int64)
        for part in parts:
            part.check_fit(layout)
            counts += part.counts
        periods = np.concatenate([np.zeros(0, np.int64), *(part.periods for part in parts)])
        return cls(layout, narrow(counts), np.unique(periods))

    def check_fit(self, layout: Layout) -> None:
        """Refuse counts that another fit made."""
        if self.layout is not layout and self.layout.fingerprint != layout.fingerprint:
            raise DataError("This summary comes from another fit. Summarize its rows again.")

    @cached_property
    def n_rows(self) -> int:
        """The number of rows."""
        return int(self.counts[self.layout.span(0)].sum())

    def bucket_counts(self, feature: str) -> Ints:
        """Return the number of rows in each bucket of a feature."""
        return self.counts[self.layout.span(self.layout.position(feature))].astype(np.int64)

    def quantiles(self, feature: str, q: ArrayLike, output: int = 0) -> Floats:
        """Return exact quantiles of a feature in SHAP space (of one class, given by position)."""
        shares = np.asarray(q, dtype=np.float64)
        if not self.n_rows or not ((shares >= 0) & (shares <= 1)).all():
            raise DataError("Quantiles need at least one row, and q between 0 and 1.")
        span, ranking = self.layout.span(self.layout.position(feature)), self.layout.ranking
        below = self.counts[ranking.order[output, span]].cumsum()
        rank = np.maximum(np.ceil(shares * self.n_rows), 1)
        return ranking.ranked_levels[output, span][np.searchsorted(below, rank)]

    def __add__(self, other: Summary) -> Summary:
        if not isinstance(other, Summary):
            return NotImplemented
        return Summary.total(self.layout, [self, other])

    def __radd__(self, other: int) -> Summary:
        return self if other == 0 else NotImplemented  # So that sum() works.

    def __eq__(self, other: object) -> bool:
        return (
            isinstance(other, Summary)
            and self.layout.fingerprint == other.layout.fingerprint
            and np.array_equal(self.counts, other.counts)
            and np.array_equal(self.periods, other.periods)
        )

    def __repr__(self) -> str:
        return f"Summary({self.n_rows:,} rows, {len(self.layout.columns)} columns)"
