"""Two ways from counts to metrics: calibrated chances for two classes, and else foretold losses."""

from __future__ import annotations

from abc import ABC, abstractmethod
from typing import NamedTuple

import numpy as np

from swift_spark.base.arrays import Floats
from swift_spark.scan.worker.labels import BINARY, MULTICLASS
from swift_spark.signals.performance.gauge import N_HALVES, Counted, Gauge
from swift_spark.signals.signal import Learned

LOSSES = ("log_loss", "mae", "rmse")
_WIDEST = 4


class Metrics(NamedTuple):
    """Arrays of shape (cells, metrics), with NaN for what is not defined.

    Attributes
    ----------
    by_inputs, by_outcomes
        The variance that the draw of the rows causes, and that of their labels if all had one.
    seen
        The latter again, or more, going by the labels that are there with any outliers.
    sizes
        The labelled rows of the rarest kind that the realised value rests on.
    """

    estimated: Floats
    realised: Floats
    by_inputs: Floats
    by_outcomes: Floats
    seen: Floats
    sizes: Floats

    def variance_of_gap(self, share: Floats) -> Floats:
        """Return that of realised less estimated, if this share of the rows has a label."""
        return (self.by_outcomes + self.by_inputs * (1 - share)) / share


class Estimator(ABC):
    """The first of the `names` leads: features are told by their part in it."""

    names: tuple[str, ...]

    @abstractmethod
    def metrics(self, counted: Counted) -> Metrics: ...

    @abstractmethod
    def order(self) -> Floats:
        """Return a number that rises with the prediction's bucket: for two classes, the chance."""


def estimator_of(gauge: Gauge, kept: Learned) -> Estimator:
    return Calibrated(gauge, kept) if gauge.serving.task == BINARY else Foretold(gauge, kept)


class Calibrated(Estimator):
    """Each bucket's rows are expected to be positive as often as the reference suggests."""

    names = ("roc_auc", "accuracy", "precision", "recall", "log_loss")

    def __init__(self, gauge: Gauge, kept: Learned) -> None:
        logits, self._chances = np.array([kept["logits"], kept["chances"]], float)
        self._shares = np.stack([1 - self._chances, self._chances])
        flagged = np.r_[0, 0, gauge.predictions.cuts] >= kept["threshold"]
        none, ones = np.zeros(len(logits)), np.ones(len(logits))
        # All but the AUC are ratios of two sums over (negative or positive, buckets).
        self._above = np.array(
            [
                [~flagged, flagged],
                [none, flagged],
                [none, flagged],
                [np.logaddexp(0, logits), np.logaddexp(0, -logits)],
            ]
        )
        self._below = np.array([[ones, ones], [flagged, flagged], [none, ones], [ones, ones]])

    def order(self) -> Floats:
        return np.asarray(self._chances)

    def metrics(self, counted: Counted) -> Metrics:
        estimated, influence = self._influence(counted.predicted)
        mean = np.einsum("cmyb,yb->cmb", influence, self._shares)
        gaps = np.square(influence[:, :, 1] - influence[:, :, 0])
        surprises = np.einsum("cyb,yb->cb", counted.outcomes, np.square(1 - self._shares))
        ratios, sizes = self._ratios(counted.outcomes)
        realised = np.column_stack([_auc(counted.fine)[0], ratios])
        realised[:, -1] = counted.means[:, 3]
        return Metrics(
            estimated,
            realised,
            np.einsum("cmb,cb->cm", np.square(mean), counted.predicted),
            np.einsum("cmb,cb->cm", gaps, counted.predicted * self._shares.prod(axis=0)),
            np.einsum("cmb,cb->cm", gaps, surprises / counted.share),
            np.column_stack([counted.outcomes.sum(axis=2).min(axis=1), sizes]),
        )

    def _influence(self, predicted: Floats) -> tuple[Floats, Floats]:
        """Return the estimates, and what one more row adds, as (cells, metrics, 2, buckets)."""
        expected = predicted[:, None] * self._shares
        (auc, ranks), (ratios, sizes) = _auc(expected), self._ratios(expected)
        of_auc = (ranks - auc[:, None, None]) / expected.sum(axis=2, keepdims=True)
        of_ratios = (self._above - ratios[..., None, None] * self._below) / sizes[..., None, None]
        return np.column_stack([auc, ratios]), np.concatenate([of_auc[:, None], of_ratios], axis=1)

    def _ratios(self, counts: Floats) -> tuple[Floats, Floats]:
        above, below = (np.einsum("cyb,myb->cm", counts, x) for x in (self._above, self._below))
        return above / below, below


def _auc(counts: Floats) -> tuple[Floats, Floats]:
    """Return the AUC, and the share of the other class that each row is ranked right against."""
    shares = counts / counts.sum(axis=2, keepdims=True)
    below = shares.cumsum(axis=2) - shares / 2
    return (shares[:, 1] * below[:, 0]).sum(axis=1), np.stack([1 - below[:, 1], below[:, 0]], 1)


class Foretold(Estimator):
    """Each metric follows from a mean loss, which trees foretell from the features."""

    def __init__(self, gauge: Gauge, kept: Learned) -> None:
        self._has_classes, self._n_buckets = (
            gauge.serving.task == MULTICLASS,
            gauge.predictions.size,
        )
        self.names = ("accuracy", "log_loss") if self._has_classes else ("mae", "rmse")
        self._levels = [np.array(each, float) for each in kept["loss_levels"]] * N_HALVES
        self._usual, self._unexplained = np.array(kept["losses"], float)

    def order(self) -> Floats:
        return np.arange(self._n_buckets, dtype=float)

    def metrics(self, counted: Counted) -> Metrics:
        def mean(power: int) -> Floats:
            sums = [x @ y**power for x, y in zip(counted.foretold, self._levels, strict=True)]
            return np.asarray(np.reshape(sums, (N_HALVES, 2, -1)).mean(axis=0).T / counted.n_rows)

        foretold, realised = mean(1), counted.means[:, 2:4]
        # The trees can foretell less than nothing for a few rows, or over all of them wrong.
        estimated = foretold.clip(self._usual / 100, [1 if self._has_classes else np.inf, np.inf])
        by_inputs, by_outcomes = (mean(2) - foretold**2).clip(0), self._variance_at(estimated)
        # Outliers widen their own error, but must not hide behind it if the reference had none.
        seen = (counted.means[:, 4:] - realised**2).clip(0, _WIDEST * self._variance_at(realised))
        variances = [each / counted.n_rows for each in (by_inputs, by_outcomes, seen)]
        found = Metrics._make([estimated, realised.copy(), *variances, counted.n_labelled])
        if self._has_classes:
            for each in found[:2]:
                each[:, 0] = 1 - each[:, 0]
            return found
        for each in found[:2]:
            each[:, 1] **= 0.5
        for each in found[2:4]:
            each[:, 1] /= 4 * found.estimated[:, 1] ** 2
        found.seen[:, 1] /= (found.estimated[:, 1] + found.realised[:, 1]) ** 2
        return found

    def _variance_at(self, losses: Floats) -> Floats:
        """Return a row's variance beyond what is foretold, where the mean losses are these."""
        return np.asarray(self._unexplained * (losses / self._usual) ** (2 - self._has_classes))
