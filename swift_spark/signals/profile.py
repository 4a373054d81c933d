"""What a fit learns about the model. It holds no rows."""

from __future__ import annotations

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from swift_spark.base.arrays import Bools, Floats, Ints
from swift_spark.base.names import hashed
from swift_spark.counts.layout import Layout
from swift_spark.scan.worker.trees import BucketTrees
from swift_spark.signals.rates import Rates
from swift_spark.types import BucketSet


@dataclass(frozen=True, eq=False)
class Profile:
    """The model as it behaves on the reference.

    Attributes
    ----------
    layout
        The buckets of the features, and after them those of any prediction column.
    used, importance, explained
        For each feature: whether any tree splits on it, its mean absolute SHAP value, and the share
        of its SHAP variance that its levels explain.
    output_sd
        The standard deviation of the raw output.
    covariation
        For each output, the variance of a row's summed levels over the sum of their variances.
    scale, classes
        What the raw output is, such as "log-odds", and the names of a multiclass model's outputs.
    trees, rates
        The trees, where they can be run on buckets, and the levels of any rare outcomes.
    common_rows
        The hashes of the rows that the reference has many of, which no sample leaves to chance.
    """

    layout: Layout
    used: Bools
    importance: Floats
    explained: Floats
    output_sd: float
    covariation: Floats
    scale: str
    classes: tuple[str, ...]
    prediction_col: str | None
    trees: BucketTrees | None = None
    rates: Rates | None = None
    common_rows: Ints = field(default_factory=lambda: np.zeros(0, np.int64))

    @property
    def feature_columns(self) -> slice:
        """Where the features stand among the layout's columns."""
        return slice(0, len(self.used))

    @property
    def features(self) -> tuple[BucketSet, ...]:
        return self.layout.columns[self.feature_columns]

    def require_trees(self) -> BucketTrees:
        """Return the trees, for a signal that was learned from them."""
        if self.trees is None:
            raise ValueError("it lacks its trees")
        return self.trees

    @cached_property
    def trees_id(self) -> str:
        """Equal for two fits only if their trees are."""
        return hashed(*(each.astype("<f8").tobytes() for each in self.require_trees()))
