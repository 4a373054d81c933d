"""The vocabulary of the method: buckets and sets of them."""

from __future__ import annotations

import warnings
from dataclasses import dataclass, field, replace
from enum import Enum
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from swift_spark import errors
from swift_spark.base.arrays import Floats
from swift_spark.counts.lookup import NULL_BUCKET, Intervals, Label, Labels, Lookup
from swift_spark.errors import DataError, UnknownKeyError


class BucketType(Enum):
    """What a bucket holds: missing values, an interval of numbers, or a set of labels."""

    NULL = "null"
    NUMERIC = "numeric"
    CATEGORICAL = "categorical"


@dataclass(frozen=True, slots=True)
class Bucket:
    """Values of one feature that every tree routes alike.

    A numeric bucket is ``[lower, upper)``. A categorical bucket holds `categories`; the one whose
    set is empty takes every label that the model does not know. `mean_shap` is the bucket's
    *level*: None before the fit, and one number per class for a multiclass model.
    """

    bucket_type: BucketType
    index: int
    lower: float = float("-inf")
    upper: float = float("inf")
    categories: frozenset[Label] | None = None
    mean_shap: float | tuple[float, ...] | None = None


@dataclass(frozen=True)
class BucketSet:
    """The partition of one feature's values. Bucket 0 is the null bucket.

    `truncates` marks integer category codes of which the model drops any fraction.
    """

    feature_name: str
    buckets: tuple[Bucket, ...] = ()
    decision_points: Floats = field(default_factory=lambda: np.empty(0), compare=False)
    truncates: bool = False

    @property
    def num_buckets(self) -> int:
        """The number of buckets, the null bucket included."""
        return len(self.buckets)

    @property
    def is_categorical(self) -> bool:
        """Whether the buckets hold labels rather than intervals."""
        return bool(self.buckets) and self.buckets[-1].bucket_type is BucketType.CATEGORICAL

    @cached_property
    def lookup(self) -> Lookup:
        """The vectorised form of `assign_bucket`, small enough to ship to executors."""
        if not self.is_categorical:
            return Intervals(np.asarray(self.decision_points, dtype=np.float64))
        homes = {label: b.index for b in self.buckets for label in b.categories or ()}
        size = self.num_buckets + bool(self.buckets[-1].categories)
        return Labels(homes, size, truncate=self.truncates)

    @cached_property
    def levels(self) -> Floats:
        """The level of each bucket, with shape (model outputs, buckets)."""
        levels = [bucket.mean_shap for bucket in self.buckets]
        if None in levels:
            raise errors.NotFittedError(
                f"The buckets of {self.feature_name!r} have no levels yet. "
                "Use the bucket_sets_ of a fitted SWIFTMonitor."
            )
        return np.array(levels, dtype=np.float64).reshape(len(levels), -1).T.copy()

    def with_levels(self, levels: Floats) -> BucketSet:
        """Return these buckets with levels, given with shape (model outputs, buckets)."""
        values = levels[0].tolist() if len(levels) == 1 else map(tuple, levels.T.tolist())
        buckets = (
            Bucket(b.bucket_type, b.index, b.lower, b.upper, b.categories, level)
            for b, level in zip(self.buckets, values, strict=True)
        )
        return replace(self, buckets=tuple(buckets))

    def assign_bucket(self, value: Any) -> int:
        """Return the index of the bucket that holds `value`."""
        if pd.isna(value):
            index = NULL_BUCKET
        elif isinstance(value, str) or (isinstance(value, int) and abs(value) > 2**53):
            index = int(self.lookup.locate(pa.array([str(value)]), self.feature_name)[0])
        else:
            index = int(self.lookup.locate(np.array([float(value)]), self.feature_name)[0])
        if index >= self.num_buckets:
            raise DataError(f"No bucket of {self.feature_name!r} holds {value!r}.")
        return index

    def get_mean_shap(self, bucket_index: int) -> float | tuple[float, ...]:
        """Return a bucket's level, or 0.0 with a warning if it has none yet."""
        if not 0 <= bucket_index < self.num_buckets:
            raise UnknownKeyError(
                f"{self.feature_name!r} has buckets 0 to {self.num_buckets - 1}, "
                f"not {bucket_index}."
            )
        level = self.buckets[bucket_index].mean_shap
        if level is None:
            message = f"Bucket {bucket_index} of {self.feature_name!r} has no mean SHAP value yet."
            warnings.warn(message, stacklevel=2)
            return 0.0
        return level
