"""Stage 4: the Wasserstein distance between two samples in SHAP space."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from swift_spark.counts.layout import Layout
from swift_spark.counts.summary import Summary, require_rows
from swift_spark.errors import ConfigError, DataError
from swift_spark.scan.binding import as_frame, bind_columns
from swift_spark.scan.scanning import accumulators_of, scan
from swift_spark.scan.worker.plan import ScanPlan
from swift_spark.stats.pairs import Pairs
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
    """Return each feature's SWIFT score between two tables, in one pass over each.

    `bucket_sets` must be fitted, as `SWIFTMonitor.bucket_sets_` are.
    """
    _check_order(order)
    if not bucket_sets:
        return {}
    layout = Layout(list(bucket_sets.values()))
    _ = layout.ranking  # Refuses unfitted buckets before any scan.
    frames = [as_frame(table) for table in (X_ref, X_mon)]
    plans = [ScanPlan(bind_columns(f, layout.columns), accumulators_of(layout)) for f in frames]
    reference, current = (
        scan(f, plan, layout).total() for f, plan in zip(frames, plans, strict=True)
    )
    return dict(zip(bucket_sets, scores(reference, current, order).values(), strict=True))


def scores(baseline: Summary, current: Summary, order: int) -> dict[str, float]:
    """Return each column's largest distance over the model's outputs."""
    require_rows(baseline, current)
    found = Pairs.of(baseline, current, order).distances[0].max(axis=0)
    return dict(zip(current.layout.names, found.tolist(), strict=True))


def _check_order(order: int) -> None:
    if order not in (1, 2):
        raise ConfigError(f"order must be 1 or 2, not {order!r}.")
