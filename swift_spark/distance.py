"""Stage 4: the Wasserstein distance between two samples in SHAP space."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from swift_spark.base.arrays import Floats, Ints
from swift_spark.counts.summary import Layout, Summary
from swift_spark.errors import ConfigError, DataError
from swift_spark.scan.scanning import Vector, as_frame, bind_inputs, scan
from swift_spark.types import BucketSet


def wasserstein_1d(u: ArrayLike, v: ArrayLike, order: int = 1) -> float:
    """Return the Wasserstein distance of order 1 or 2 between two samples of any sizes.

    >>> wasserstein_1d([0, 1, 3], [5, 6, 8])
    5.0
    """
    from swift_spark.stats.transport import distance

    _check_order(order)
    first, second = (np.asarray(sample, dtype=np.float64).ravel() for sample in (u, v))
    values = np.concatenate([np.sort(first), np.sort(second)])
    if not len(first) or not len(second) or not np.isfinite(values).all():
        raise DataError("Both samples must be non-empty, and hold only finite numbers.")
    rising = np.argsort(values, kind="stable")
    in_first = (np.arange(len(values)) < len(first)).astype(np.int64)
    sizes = float(len(first)), float(len(second))
    return float(distance(values[rising], rising, in_first, 1 - in_first, *sizes, int(order)))


def compute_swift_scores(
    X_ref: Any, X_mon: Any, bucket_sets: Mapping[str, BucketSet], order: int = 1
) -> dict[str, float]:
    """Return each feature's SWIFT score between two pandas or Spark frames, in one pass over each.

    `bucket_sets` must be fitted, as `SWIFTMonitor.bucket_sets_` are.
    """
    _check_order(order)
    if not bucket_sets:
        return {}
    columns = list(bucket_sets.values())
    layout = Layout(columns, np.tile([-np.inf, np.inf], (len(columns), 1)))
    _ = layout.ranking  # Refuses unfitted buckets before any scan.
    bound = [
        (f, bind_inputs(f, columns, len(columns), Vector())) for f in map(as_frame, (X_ref, X_mon))
    ]
    reference, current = (scan(frame, inputs, layout).total() for frame, inputs in bound)
    return dict(zip(bucket_sets, scores(reference, current, order).values(), strict=True))


def scores(baseline: Summary, current: Summary, order: int) -> dict[str, float]:
    """Return each column's largest distance over the model's outputs."""
    require_rows(baseline, current)
    found, _ = measure(current.layout, baseline.counts[None], current.counts[None], order)
    return dict(zip(current.layout.names, found[0].max(axis=0).tolist(), strict=True))


def measure(layout: Layout, before: Ints, after: Ints, order: int) -> tuple[Floats, Floats]:
    """Return distances and signed shifts, as (pairs, outputs, columns), for rows of counts."""
    from swift_spark.stats.transport import distances

    a, b = (np.array(counts, dtype=np.int64, order="C") for counts in (before, after))
    return distances(layout.ranking, a, b, int(order))


def require_rows(*summaries: Summary) -> None:
    """Refuse to compare with nothing, which must never pass for "no drift"."""
    if not all(summary.n_rows for summary in summaries):
        raise DataError("The table has no rows to compare. Check its path and any filter.")


def _check_order(order: int) -> None:
    if order not in (1, 2):
        raise ConfigError(f"order must be 1 or 2, not {order!r}.")
