"""Stage 3: give each bucket its level, the mean SHAP value of the reference rows in it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from swift_spark.base.arrays import Bools, Floats, Ints
from swift_spark.base.threads import in_threads, spans
from swift_spark.fit.extraction import Partition
from swift_spark.fit.rare_events import RareEvents
from swift_spark.fit.shapley import AnyExplainer, LibraryExplainer
from swift_spark.models.forest import Forest
from swift_spark.signals.rates import Rates
from swift_spark.types import BucketSet

# Work is in the unit of `Explainer.cost`, of which one core does a few billion a second.
_SAMPLE_WORK = 2 * 10**11
_SYNTHETIC_WORK = 5 * 10**10
_SAMPLE_VALUES = 2 * 10**8
_LEAST_ROWS = 1_000
_LEAST_SYNTHETIC = 10


@dataclass(frozen=True)
class Normalization:
    """The fitted buckets, and what the SHAP values of the sample say beyond their means.

    Attributes
    ----------
    importance
        Each feature's mean absolute SHAP value.
    explained
        The share of each feature's SHAP variance that its levels explain.
    output_sd
        The standard deviation of the raw output (for several classes, their root mean square).
    covariation
        For each output, the variance of a row's summed levels over the sum of their variances.
    """

    bucket_sets: list[BucketSet]
    importance: Floats
    explained: Floats
    output_sd: float
    covariation: Floats
    rates: Rates | None
    notes: list[str]


def affordable_rows(explainer: AnyExplainer) -> int:
    """Return the largest sample that keeps the fit of this model short and small."""
    by_time = _SAMPLE_WORK // max(explainer.cost(), 1)
    return max(min(by_time, _SAMPLE_VALUES // len(explainer.forest.partitions)), _LEAST_ROWS)


def normalize(
    explainer: AnyExplainer, forest: Forest, sample: Ints, n_synthetic: int, seed: int
) -> Normalization:
    """Fit the levels on `sample`, bucket indices with shape (features, rows)."""
    partitions = explainer.forest.partitions
    sample = _in_canonical_order(sample)
    sizes = [partition.buckets.num_buckets for partition in partitions]
    starts = np.cumsum([0, *sizes])

    rare = RareEvents(explainer, forest, sample)

    def totals(rows: slice) -> tuple[Any, ...]:
        shap = explainer.shap_values(sample[:, rows])
        slots = (sample[:, rows] + starts[:-1, None]).ravel()
        sums = np.stack(
            [
                np.bincount(slots, output.ravel(), starts[-1])
                for output in (*shap, *rare.effects(shap))
            ]
        )
        return sums, np.abs(shap).sum(axis=(0, 2)), np.square(shap).sum(axis=(0, 2)), shap.sum(1)

    n_outputs, n_rows = len(explainer.expected), sample.shape[1]
    sums, (absolute, squares) = (
        np.zeros((n_outputs + rare.n_outcomes, starts[-1])),
        np.zeros((2, len(sizes))),
    )
    raw_outputs = []
    for part in in_threads(totals, spans(n_rows, explainer.chunk_rows)):
        sums, absolute, squares = sums + part[0], absolute + part[1], squares + part[2]
        raw_outputs.append(part[3])

    (sums, effects), raw = np.split(sums, [n_outputs]), np.concatenate(raw_outputs, axis=1)
    counts = [np.bincount(row, minlength=size) for row, size in zip(sample, sizes, strict=True)]
    levels = [
        total / np.maximum(count, 1)
        for total, count in zip(np.split(sums, starts[1:-1], axis=1), counts, strict=True)
    ]
    notes = _fill_empty(explainer, levels, counts, sample, n_synthetic, seed)

    summed, variances = np.zeros((n_outputs, n_rows)), np.zeros((len(sizes), n_outputs))
    for j, level in enumerate(levels):
        by_row = level[:, sample[j]]
        summed += by_row
        variances[j] = by_row.var(axis=1)
    means = np.add.reduceat(sums, starts[:-1], axis=1) / n_rows
    shap_variance = squares / n_rows - np.square(means).sum(axis=0)
    return Normalization(
        bucket_sets=[p.buckets.with_levels(x) for p, x in zip(partitions, levels, strict=True)],
        importance=absolute / (n_rows * n_outputs),
        explained=np.minimum(_ratio(variances.sum(axis=1), shap_variance), 1),
        output_sd=float(np.sqrt(raw.var(axis=1).mean())),
        covariation=_ratio(summed.var(axis=1), variances.sum(axis=0)),
        rates=rare.rates(raw, effects, np.hstack(levels), np.hstack(counts), starts),
        notes=notes,
    )


def _ratio(part: Floats, whole: Floats) -> Floats:
    return np.divide(part, whole, out=np.ones_like(part), where=whole > 0)


def _in_canonical_order(sample: Ints) -> Ints:
    """Sort rows by content, so that a fit does not depend on the order in which they came."""
    key = np.zeros(sample.shape[1], np.uint64)
    for column in sample:
        key = (key ^ column.astype(np.uint64)) * np.uint64(0x9E3779B97F4A7C15)
        key ^= key >> np.uint64(29)
    return sample.take(np.argsort(key), axis=1)


def _fill_empty(
    explainer: AnyExplainer,
    levels: list[Floats],
    counts: Sequence[Ints],
    sample: Ints,
    n_synthetic: int,
    seed: int,
) -> list[str]:
    """Give levels to the buckets that hold no sample row, in place. Return notes for the user."""
    partitions = explainer.forest.partitions
    empty = [_copy_twins(*each) for each in zip(partitions, levels, counts, strict=True)]

    def affordable() -> int:
        work = sum(
            int(gaps.sum()) * (explainer.cost(partition.trees) + 20 * len(partitions))
            for gaps, partition in zip(empty, partitions, strict=True)
        )
        return min(n_synthetic, max(_SYNTHETIC_WORK // max(work, 1), 1))

    notes = []
    if affordable() < min(n_synthetic, _LEAST_SYNTHETIC):
        each = zip(partitions, levels, counts, empty, strict=True)
        copied = sum(_copy_neighbours(*one) for one in each)
        notes.append(
            f"{copied:,} intervals held no sampled row, too many to fill with synthetic rows: "
            "each took the level of the nearest interval that held one."
        )
    if (n_moved := affordable()) < n_synthetic:
        notes.append(f"The model is large, so empty buckets got {n_moved} synthetic rows each.")

    rng = np.random.default_rng(seed)
    rows = sample[:, rng.choice(sample.shape[1], min(n_moved, sample.shape[1]), replace=False)]

    def mean_when_moved(gaps: Ints) -> Floats:
        features, buckets = gaps.repeat(rows.shape[1], axis=0).T
        moved, each = np.tile(rows.astype(np.int32), len(gaps)), np.arange(len(features))
        moved[features, each] = buckets
        shap = explainer.shap_values(moved, partitions[features[0]].trees)[:, features, each]
        return np.asarray(shap.reshape(len(shap), len(gaps), -1).mean(axis=2))

    # Pairs of a feature and a bucket. One feature at a time spares the trees that do not read it.
    groups = [np.insert(np.argwhere(gaps), 0, j, axis=1) for j, gaps in enumerate(empty)]
    if isinstance(explainer, LibraryExplainer):
        groups = [np.concatenate(groups)]
    at_once = max(explainer.chunk_rows // rows.shape[1], 1)
    jobs = [gaps[some] for gaps in groups for some in spans(len(gaps), at_once)]
    for gaps, means in zip(jobs, in_threads(mean_when_moved, jobs), strict=True):
        for (j, bucket), mean in zip(gaps, means.T, strict=True):
            levels[j][:, bucket] = mean
    return notes


def _copy_twins(partition: Partition, levels: Floats, counts: Ints) -> Bools:
    """Give empty buckets the level of their fullest twin. Return those that are still empty."""
    by_fullness = np.argsort(-counts, kind="stable")
    names, first = np.unique(partition.twins[by_fullness], return_index=True)
    fullest = by_fullness[first][np.searchsorted(names, partition.twins)]
    levels[:, counts == 0] = levels[:, fullest[counts == 0]]
    return np.asarray(counts[fullest] == 0)


def _copy_neighbours(partition: Partition, levels: Floats, counts: Ints, empty: Bools) -> int:
    """Give empty intervals the level of the nearest filled one, and return how many took one."""
    filled, gaps = np.flatnonzero(counts[1:]) + 1, np.flatnonzero(empty[1:]) + 1
    if partition.buckets.is_categorical or not len(filled):
        return 0
    levels[:, gaps] = levels[:, filled[np.searchsorted((filled[1:] + filled[:-1]) / 2, gaps)]]
    empty[gaps] = False
    return len(gaps)
