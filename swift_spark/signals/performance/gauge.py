"""What a scan gathers for performance, and how to read it."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from swift_spark.base.arrays import Floats, widen
from swift_spark.base.names import hashed
from swift_spark.base.words import MISSING
from swift_spark.counts.codec import unpack_text
from swift_spark.counts.lookup import NULL_BUCKET, Intervals, Label, Labels, Lookup
from swift_spark.counts.statistics import LABELS, OUTCOMES, Statistics, draws_per_row
from swift_spark.scan.worker.accumulators import Accumulator
from swift_spark.scan.worker.labels import BINARY, Labelling, Serving
from swift_spark.scan.worker.performance import (
    Expectations,
    LabelCounts,
    LossTrees,
    OfAllRows,
    OutcomeCounts,
    OutcomeSums,
)
from swift_spark.scan.worker.sampling import Sampled
from swift_spark.scan.worker.trees import BucketTrees
from swift_spark.signals.profile import Profile
from swift_spark.signals.signal import Learned

# The loss trees come in two halves, each trained without the other's part of the reference.
N_HALVES = 2


class Counted(NamedTuple):
    """The counts of some cells, a row each.

    Attributes
    ----------
    predicted, foretold
        All rows by their prediction's bucket and, for each half of any trees, by each loss's.
    draws
        The independent rows that each of those is worth: under 1 in a sample.
    outcomes, fine
        The labelled rows as (cells, failed or came true, buckets), and the same in finer buckets.
    means
        Their mean prediction, what came true, both losses, and their squares.
    """

    predicted: Floats
    foretold: Sequence[Floats]
    draws: Floats
    outcomes: Floats
    fine: Floats
    means: Floats

    @property
    def n_rows(self) -> Floats:
        """The rows that have a prediction, as a column."""
        return np.asarray(self.predicted.sum(axis=1, keepdims=True))

    @property
    def n_labelled(self) -> Floats:
        return np.asarray(self.outcomes.sum(axis=(1, 2))[:, None])

    @property
    def share(self) -> Floats:
        """The labelled share of `n_rows`."""
        return np.minimum(self.n_labelled / self.n_rows, 1)


class Gauge:
    """It follows from the fit's sample alone, so the reference can be counted with it."""

    def __init__(self, profile: Profile, kept: Learned) -> None:
        self.column, self.serving = str(kept["column"]), Serving(*kept["serving"])
        self.lookup = label_lookup(kept["classes"])
        cuts, fine = (np.array(kept[key], float) for key in ("cuts", "fine_cuts"))
        self.predictions, self.trees = Intervals(cuts), None
        self._firsts = np.r_[0, 1, np.searchsorted(fine, cuts) + 2]
        if kept["trees"]:
            trees = BucketTrees(**{k: widen(x) for k, x in unpack_text(kept["trees"]).items()})
            self.trees = LossTrees(trees.checked(), kept["features"])
        losses = [Intervals(np.array(each, float)) for each in kept["loss_cuts"]]
        self.loss_lookups = losses * N_HALVES

        source = profile.prediction_col if self.serving.is_logged else profile.trees_id
        name = hashed(source, dict(kept))
        self.expectations = Expectations(
            f"expected {name}", self.serving, [self.predictions, *self.loss_lookups], self.trees
        )
        self.labelling = Labelling(self.serving, profile.trees)
        self._counts = OutcomeCounts(f"{OUTCOMES} {name}", self.serving, Intervals(fine))
        self._sums = OutcomeSums(
            f"{LABELS} summed {name}", np.array(kept["units"], float).reshape(6)
        )
        self.accumulators: list[Accumulator] = [LabelCounts(), self._counts, self._sums]
        self.sampled: list[Sampled] = []
        if profile.trees is None or (self.serving.is_logged and self.serving.task == BINARY):
            self.accumulators.append(OfAllRows(self.expectations))
        else:
            self.sampled.append(self.expectations)

    def read(self, statistics: Statistics) -> Counted:
        """Read statistics that have a row for each cell."""
        expected = statistics[self.expectations.name].astype(float)
        predicted, *foretold = np.split(expected, np.cumsum(self.expectations.sizes)[:-1], axis=1)
        for each in (predicted, *foretold):
            each[:, NULL_BUCKET] = 0
        fine = statistics[self._counts.name].astype(float).reshape(len(expected), 2, -1)
        outcomes = np.add.reduceat(fine, self._firsts, axis=2)
        means = self._sums.sums(statistics[self._sums.name]) / outcomes.sum(axis=(1, 2))[:, None]
        draws = draws_per_row(statistics) if self.sampled else np.ones((len(expected), 1))
        return Counted(predicted, foretold, draws, outcomes, fine, means)

    def by_one_half(self, statistics: Statistics, half: int) -> Statistics:
        """Return one cell's statistics as if both halves of the trees were this one."""
        counts, first = statistics[self.expectations.name], self.predictions.size
        own = np.split(counts[first:], N_HALVES)[half]
        return {**statistics, self.expectations.name: np.r_[counts[:first], np.tile(own, N_HALVES)]}


def label_lookup(classes: Sequence[Label]) -> Lookup:
    """Return the lookup of a label column, which has no classes for a regressor."""
    if not classes:
        return Intervals(np.zeros(0))
    unknown: Any = ("", *MISSING) if isinstance(classes[0], str) else ()
    buckets = dict.fromkeys(unknown, NULL_BUCKET) | {x: i for i, x in enumerate(classes, 1)}
    return Labels(buckets, len(classes) + 2)
