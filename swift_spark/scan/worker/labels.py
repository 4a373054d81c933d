"""Pairs each row's label with the prediction that is judged."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from swift_spark.base.arrays import Floats, Ints
from swift_spark.counts.lookup import NULL_BUCKET, Labels, as_numbers
from swift_spark.errors import DataError
from swift_spark.scan.worker.inputs import Input
from swift_spark.scan.worker.trees import BucketTrees, Runner

BINARY, MULTICLASS, REGRESSION = "binary", "multiclass", "regression"
LOGGED = "logged"

# scikit-learn's bound, so that a sure mistake costs what it does there.
LEAST_CHANCE = float(np.finfo(float).eps)


class Serving(NamedTuple):
    """The model's task, and the link from its raw outputs, or the log, to its predictions.

    If it `is_flipped`, that gives the probability of the negative class.
    """

    task: str
    link: str
    is_flipped: bool = False

    @property
    def is_logged(self) -> bool:
        return self.link == LOGGED

    def predictions(self, outputs: Floats, logged: Floats) -> Floats:
        """Return values or probabilities, as (outputs, rows). NaN is none."""
        with np.errstate(over="ignore"):
            found = {
                LOGGED: lambda: logged[None],
                "identity": lambda: outputs,
                "exp": lambda: np.exp(outputs),
                "logistic": lambda: 1 / (1 + np.exp(-outputs)),
                "logistic of twice": lambda: 1 / (1 + np.exp(-2 * outputs)),
                "softmax": lambda: np.exp(outputs - outputs.max(axis=0)),
            }[self.link]()
        found = np.where(np.abs(found) < 1e60, found, np.nan)
        if self.task == MULTICLASS:
            return np.asarray(found / found.sum(axis=0))
        found = 1 - found if self.is_flipped else found
        return found.clip(0, 1) if self.task == BINARY else found

    def judge(self, predictions: Floats, labels: Floats) -> tuple[Floats, Floats]:
        """Return what came true of each row's highest prediction, and its losses as (2, rows)."""
        if self.task == REGRESSION:
            errors = np.abs(labels - predictions[0])
            return labels, np.stack([errors, errors**2])
        if self.task == BINARY:
            came_true, chances = labels, np.where(labels, predictions[0], 1 - predictions[0])
        else:
            came_true = (predictions.argmax(axis=0) == labels).astype(float)
            chances = predictions[labels.astype(int), np.arange(len(labels))]
        log_losses = -np.log(chances.clip(LEAST_CHANCE, 1 - LEAST_CHANCE))
        return came_true, np.stack([1 - came_true, log_losses])


def as_labels(each: Input, values: Floats | pa.Array) -> Floats:
    """Return a regressor's labels, or the number of each class, with NaN for null."""
    if not isinstance(lookup := each.lookup, Labels):
        numbers = as_numbers(values, each.name)
        if (is_huge := np.abs(numbers) >= 1e60).any():
            raise DataError(
                f"The label column {each.name!r} holds {numbers[is_huge][0]}, which has no error "
                "that can be measured. Make such labels null."
            )
        return numbers
    buckets = lookup.locate(values, each.name)
    if (is_unknown := buckets == lookup.size - 1).any():
        value: Any = values[int(is_unknown.argmax())]
        known = [label for label, bucket in lookup.buckets.items() if bucket != NULL_BUCKET]
        raise DataError(
            f"The label column {each.name!r} holds {str(value)[:80]!r}, which is none of the "
            f"model's classes {known[:10]}. Mend it, or make a label that is not known yet null."
        )
    return np.where(buckets == NULL_BUCKET, np.nan, buckets - 1)


class Labelled(NamedTuple):
    """Where in a batch the rows with a label and a prediction stand, and how they turned out."""

    rows: Ints
    predicted: Floats
    came_true: Floats
    losses: Floats


class Labelling:
    """Without a logged prediction it runs the trees, on every row that has a label."""

    def __init__(self, serving: Serving, trees: BucketTrees | None) -> None:
        self._serving, self._trees = serving, None if serving.is_logged else trees
        self._runner: Runner | None = None

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_runner": None}

    def read(self, labels: Floats, buckets: Sequence[Ints], last: Any) -> Labelled:
        """Take the monitored columns' buckets, and the values of the last: any prediction."""
        rows, outputs, logged = np.flatnonzero(~np.isnan(labels)), np.zeros((1, 0)), np.zeros(0)
        if self._trees is None:
            logged = last[rows]
        else:
            self._runner = self._runner or Runner(self._trees)
            features = buckets[: self._trees.n_features]
            outputs = self._runner.outputs(np.stack([each.take(rows) for each in features]))
        predictions = self._serving.predictions(outputs, logged)
        is_made = ~np.isnan(predictions[0])
        rows, predictions = rows[is_made], predictions[:, is_made]
        return Labelled(
            rows, predictions.max(axis=0), *self._serving.judge(predictions, labels[rows])
        )
