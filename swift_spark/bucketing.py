"""Stage 2: partition each feature's values at its decision points."""

from collections.abc import Iterable, Mapping
from itertools import pairwise

import numpy as np
from numpy.typing import ArrayLike

from swift_spark.counts.lookup import NULL_BUCKET, Label
from swift_spark.errors import DataError
from swift_spark.types import Bucket, BucketSet, BucketType

_NULL = Bucket(BucketType.NULL, NULL_BUCKET)


def build_buckets(decision_points: ArrayLike, feature_name: str) -> BucketSet:
    """Return the null bucket and the half-open intervals between the decision points.

    >>> buckets = build_buckets([0.5, 1.2, 3.0], "x")
    >>> buckets.num_buckets, buckets.assign_bucket(1.2), buckets.assign_bucket(None)
    (5, 3, 0)
    """
    points = np.unique(np.asarray(decision_points, dtype=np.float64))
    if not np.isfinite(points).all():
        raise DataError(f"The decision points of {feature_name!r} must be finite numbers.")
    intervals = (
        Bucket(BucketType.NUMERIC, index, lower, upper)
        for index, (lower, upper) in enumerate(pairwise([-np.inf, *points.tolist(), np.inf]), 1)
    )
    return BucketSet(feature_name, (_NULL, *intervals), points)


def build_all_buckets(decision_points_dict: Mapping[str, ArrayLike]) -> dict[str, BucketSet]:
    """Return the buckets of every feature, by name."""
    return {name: build_buckets(points, name) for name, points in decision_points_dict.items()}


def build_category_buckets(
    groups: Iterable[Iterable[Label]], feature_name: str, *, truncates: bool = False
) -> BucketSet:
    """Return the null bucket, one bucket per group of labels, and one for unseen labels."""
    sets = (
        Bucket(BucketType.CATEGORICAL, index, categories=frozenset(group))
        for index, group in enumerate([*groups, ()], 1)
    )
    return BucketSet(feature_name, (_NULL, *sets), truncates=truncates)
