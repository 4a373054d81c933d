"""An exact summary of a table in SHAP space, which merges by addition."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import ArrayLike

from swift_spark.base.arrays import Floats, Ints, narrow, widen
from swift_spark.counts.layout import Layout
from swift_spark.counts.lookup import NULL_BUCKET
from swift_spark.counts.statistics import BUCKETS, OUTSIDE, Statistics
from swift_spark.errors import DataError

NO_PERIODS = np.zeros(0, np.int64)


@dataclass(frozen=True, eq=False, slots=True)
class Summary:
    """The rows per bucket of every feature. Summaries of the same fit add with ``+``.

    Attributes
    ----------
    statistics
        By name, the bucket counts and whatever else the fit's signals gather.
    periods
        The start of each period (day, for a fit by day) in which the rows lie.
    n_rows
        The number of rows.
    """

    layout: Layout
    statistics: Statistics
    periods: Ints = field(default_factory=lambda: NO_PERIODS)
    n_rows: int = field(init=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "n_rows", int(self.counts[: self.layout.starts[1]].sum()))

    @classmethod
    def of_counts(cls, layout: Layout, counts: Ints) -> Summary:
        """Return the summary of rows that have these bucket counts, and all lie in range."""
        return cls(layout, {BUCKETS: counts, OUTSIDE: np.zeros(len(layout.columns), np.uint8)})

    @classmethod
    def total(cls, layout: Layout, parts: Sequence[Summary]) -> Summary:
        """Return the sum of any number of summaries, with the statistics that all of them have."""
        for part in parts:
            part.check_fit(layout)
        if not (parts := [part for part in parts if part.n_rows]):
            return cls.of_counts(layout, np.zeros(layout.n_buckets, np.uint8))
        first, *others = (part.statistics for part in parts)
        sums = {}
        for name in (name for name in first if all(name in other for other in others)):
            total = widen(first[name])
            for other in others:
                total += other[name]
            sums[name] = narrow(total)
        return cls(layout, sums, np.unique(np.concatenate([part.periods for part in parts])))

    def check_fit(self, layout: Layout) -> None:
        """Refuse counts that another fit made."""
        if self.layout is not layout and self.layout.fingerprint != layout.fingerprint:
            raise DataError("This summary comes from another fit. Summarize its rows again.")

    def checked(self) -> Summary:
        """Return stored counts, or raise a ValueError: compiled code trusts them."""
        layout, outside = self.layout, self.statistics[OUTSIDE]
        if (self.counts.shape, outside.shape) != ((layout.n_buckets,), (len(layout.columns),)):
            raise ValueError("its counts do not fit its buckets")
        totals = np.add.reduceat(widen(self.counts), layout.starts[:-1])
        if self.counts.dtype.kind == "f" or self.counts.min() < 0 or (totals != self.n_rows).any():
            raise ValueError("its counts do not add up")
        return self

    @property
    def counts(self) -> Ints:
        """The number of rows in each bucket of each column."""
        return self.statistics[BUCKETS]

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
            and self.statistics.keys() == other.statistics.keys()
            and all(np.array_equal(x, other.statistics[k]) for k, x in self.statistics.items())
            and np.array_equal(self.periods, other.periods)
        )

    def __repr__(self) -> str:
        return f"Summary({self.n_rows:,} rows, {len(self.layout.columns)} columns)"


def require_rows(*summaries: Summary) -> None:
    """Refuse to compare with nothing, which must never pass for "no drift"."""
    if not all(summary.n_rows for summary in summaries):
        raise DataError("The table has no rows to compare. Check its path and any filter.")


def odd_shares(layout: Layout, summaries: Sequence[Summary]) -> dict[str, Floats]:
    """Return the shares of null, unseen and out-of-range values, as (summaries, columns)."""
    slots = np.stack([layout.starts[:-1] + NULL_BUCKET, layout.starts[1:] - 1])
    shares = np.full((3, len(summaries), len(layout.columns)), np.nan)
    for i, summary in enumerate(summaries):
        if summary.n_rows:
            shares[:2, i] = summary.counts[slots] / summary.n_rows
            shares[2, i] = summary.statistics[OUTSIDE] / summary.n_rows
    shares[1] *= layout.has_labels
    return dict(zip(["null_share", "unseen_share", "out_of_range_share"], shares, strict=True))
