"""Finds how the leading metric responds to each feature, by moving rows into its buckets."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from swift_spark.base.arrays import Floats, Ints
from swift_spark.counts.lookup import NULL_BUCKET
from swift_spark.scan.worker.labels import MULTICLASS
from swift_spark.signals.examples import Examples
from swift_spark.signals.performance.parts import Response
from swift_spark.signals.performance.signal import Performance
from swift_spark.types import BucketSet

_MOST_FEATURES, _N_TRIED = 200, 16
# The rows that are tried over all features: fewer if they must run through trees.
_ROWS, _ROWS_THROUGH_TREES, _LEAST_ROWS = 10**6, 10**5, 64


def responses(signal: Performance, examples: Examples) -> Iterator[tuple[int, Response]]:
    """Yield the leading features' positions and responses. A move changes the output by levels."""
    profile, gauge = signal.profile, signal.gauge
    leading = np.argsort(-profile.importance, kind="stable")[: profile.used.sum()][:_MOST_FEATURES]
    n_trials = _ROWS_THROUGH_TREES if gauge.trees else _ROWS
    n_rows = max(n_trials // (_N_TRIED * max(len(leading), 1)), _LEAST_ROWS)
    buckets, outputs = examples.buckets[:, :n_rows], examples.outputs[:, :n_rows]
    predicted = _Predicted(signal, examples)
    for j in leading.tolist():
        levels, (tried, places) = profile.features[j].levels, _tried(profile.features[j])
        own = tried.repeat(buckets.shape[1])
        found = predicted.of(np.tile(outputs - levels[:, buckets[j]], len(tried)) + levels[:, own])
        if gauge.trees is None:
            yield j, _of_auc(places, found.reshape(len(tried), -1), signal.estimator.order())
            continue
        moved = {k: np.tile(buckets[k], len(tried)) for k in gauge.trees.features} | {j: own}
        losses = gauge.trees.losses(moved, found)[::2].mean(axis=0).reshape(len(tried), -1)
        means = losses.mean(axis=1) * (-1 if gauge.serving.task == MULTICLASS else 1)
        ones = np.ones(len(tried))
        yield j, Response(places, np.outer(means, ones), ones, ones)


class _Predicted:
    """Gives raw outputs their prediction's bucket. A logged one is matched by rank."""

    def __init__(self, signal: Performance, examples: Examples) -> None:
        self._gauge, self._outputs = signal.gauge, np.sort(examples.outputs[0])
        known = np.flatnonzero(np.isfinite(examples.logged))
        outputs, logged = examples.outputs[0, known], examples.logged[known]
        is_against = len(known) and (outputs - outputs.mean()) @ (logged - logged.mean()) < 0
        self._logged = np.sort(logged)[:: -1 if is_against else 1]

    def of(self, outputs: Floats) -> Ints:
        serving, logged = self._gauge.serving, self._logged
        if serving.is_logged:
            ranks = np.searchsorted(self._outputs, outputs[0]).clip(max=len(self._outputs) - 1)
            logged = logged[ranks * len(logged) // len(self._outputs)]
        return self._gauge.predictions.locate(serving.predictions(outputs, logged).max(axis=0), "")


def _tried(feature: BucketSet) -> tuple[Ints, Floats]:
    """Return the null bucket and some others, evenly by value or else by level, and all places."""
    levels, order = feature.levels, np.arange(1, feature.num_buckets)
    if feature.is_categorical:
        order = order[np.argsort(levels[np.ptp(levels, axis=1).argmax(), 1:], kind="stable")]
    ranks = np.unique(np.linspace(0, len(order) - 1, _N_TRIED).round().astype(int))
    places = np.zeros(feature.num_buckets)
    places[order] = 1 + np.interp(np.arange(len(order)), ranks, np.arange(len(ranks)))
    return np.r_[NULL_BUCKET, order[ranks]], places.astype(np.float16)


def _of_auc(places: Floats, predicted: Ints, chances: Floats) -> Response:
    shares = np.stack([np.bincount(each, minlength=len(chances)) / len(each) for each in predicted])
    positives, negatives = shares * chances, shares * (1 - chances)
    pairs = positives @ (negatives.cumsum(axis=1) - negatives / 2).T
    return Response(places, pairs, positives.sum(axis=1), negatives.sum(axis=1))
