"""Proves that a model was read correctly, by asking its own library the same questions."""

from __future__ import annotations

import numpy as np

from swift_spark.base.arrays import Floats, Ints
from swift_spark.counts.lookup import NULL_BUCKET
from swift_spark.errors import ModelError
from swift_spark.fit.extraction import Partition
from swift_spark.fit.shapley import AnyExplainer, LibraryExplainer
from swift_spark.models.reading import Reading

_PROBE_ROWS = 256
# Libraries compute SHAP about a hundred times slower than we do, so they get fewer rows.
_SHAP_BUDGET = 2_000_000
# Their rounding error about doubles with each feature on a path, and past this it would show.
_WIDEST_PATH = 16


def prove(reading: Reading, explainer: AnyExplainer, sample: Ints, seed: int) -> None:
    """Stop unless the library agrees on raw outputs and SHAP values.

    `sample` holds reference rows as bucket indices, with shape (features, rows). Every other probe
    row has values moved to random buckets, and each value sits on one end of its bucket, which is
    where a misread comparison shows. For an outline, that proves that the library's SHAP values add
    up to its output, and that the model tells no two values of a bucket apart.
    """
    rng = np.random.default_rng(seed)
    buckets = sample[:, rng.integers(sample.shape[1], size=_PROBE_ROWS)].astype(np.intp)
    rows = np.empty(buckets.shape[::-1])
    takes_missing, takes_unseen = (
        np.broadcast_to(x, len(buckets)) for x in (reading.takes_missing, reading.takes_unseen)
    )
    for j, partition in enumerate(explainer.forest.partitions):
        moved = rng.random(_PROBE_ROWS) < np.resize([0.3, 0], _PROBE_ROWS)
        buckets[j, moved] = rng.integers(partition.buckets.num_buckets, size=moved.sum())
        if not takes_missing[j]:
            buckets[j, np.isnan(partition.examples[buckets[j]])] = NULL_BUCKET + 1
        if not takes_unseen[j] and partition.buckets.is_categorical:
            buckets[j, buckets[j] == partition.buckets.num_buckets - 1] = NULL_BUCKET + 1
        ends = np.stack([partition.examples, _highest(partition)])
        rows[:, j] = ends[rng.integers(2, size=_PROBE_ROWS), buckets[j]]

    shap = explainer.shap_values(buckets).transpose(2, 0, 1)
    theirs = reading.predict(rows)
    allowed = reading.tolerance * max(np.abs(theirs).max(), np.abs(shap).sum(axis=2).max())
    _compare("raw output", shap.sum(axis=2) + explainer.expected, theirs, allowed)
    if reading.explain is None or isinstance(explainer, LibraryExplainer):
        return
    if explainer.widths.max() <= _WIDEST_PATH:
        few = int(np.clip(_SHAP_BUDGET // max(explainer.visits.sum(), 1), 2, 32))
        _compare("SHAP values", shap[:few], reading.explain(rows[:few]), allowed)


def _highest(partition: Partition) -> Floats:
    """Return the top end of each bounded interval, and the example of any other bucket."""
    ends, cuts = partition.examples.copy(), partition.buckets.decision_points
    ends[1 : len(cuts) + 1] = np.nextafter(cuts, -np.inf)
    return ends


def _compare(what: str, ours: Floats, theirs: Floats, allowed: float) -> None:
    gap = np.abs(ours - theirs).max()
    if not gap <= allowed:
        raise ModelError(
            f"The trees as read here miss the model's own {what} by {gap:.3g}, so no score would "
            "be trustworthy. Check that the model is whole, and that categories and missing are "
            "set as in training; if so, this variant of the library is not supported."
        )
