"""Builds the counts of made-up columns, which need neither rows nor a model."""

import numpy as np

from swift_spark.bucketing import build_buckets
from swift_spark.counts.layout import Layout
from swift_spark.counts.summary import Summary
from swift_spark.signals.profile import Profile
from swift_spark.signals.registry import Signals


def layout_of(*levels):
    """Return a column for each array of levels, of shape (buckets,) or (outputs, buckets)."""
    columns = [
        build_buckets(np.arange(x.shape[1] - 2.0), f"x{j}").with_levels(x)
        for j, x in enumerate(np.atleast_2d(each).astype(float) for each in levels)
    ]
    return Layout(columns)


def summary_of(layout, *counts):
    """Return the summary with these counts for each column, and none out of range."""
    return Summary.of_counts(layout, np.concatenate(counts).astype(np.int64))


def signals_of(layout, covariation=1.0):
    """Return the signals of a model whose features are the layout's columns."""
    ones = np.ones(len(layout.columns))
    profile = Profile(layout, ones > 0, ones, ones, 1.0, np.array([covariation]), "raw", (), None)
    return Signals(profile, {"feature": {}, "model": {}})
