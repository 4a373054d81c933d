"""Builds the counts of made-up columns, which need neither rows nor a model."""

import numpy as np

from swift_spark.bucketing import build_buckets
from swift_spark.counts.summary import Layout, Summary


def layout_of(*levels):
    """Return a column for each array of levels, of shape (buckets,) or (outputs, buckets)."""
    columns = [
        build_buckets(np.arange(x.shape[1] - 2.0), f"x{j}").with_levels(x)
        for j, x in enumerate(np.atleast_2d(each).astype(float) for each in levels)
    ]
    return Layout(columns, np.tile([-np.inf, np.inf], (len(columns), 1)))


def summary_of(layout, *counts):
    """Return the summary with these counts for each column, and none out of range."""
    return Summary(layout, np.concatenate([*counts, [0] * len(counts)]).astype(np.int64))
