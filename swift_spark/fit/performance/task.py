"""Finds what the labels mean, and which prediction they judge."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import numpy as np
import pyarrow as pa

from swift_spark.base.arrays import Floats
from swift_spark.base.words import MISSING
from swift_spark.counts.lookup import Label, as_numbers
from swift_spark.errors import ConfigError, DataError
from swift_spark.models.forest import Forest
from swift_spark.scan.frame import Frame
from swift_spark.scan.worker.inputs import Input
from swift_spark.scan.worker.labels import (
    BINARY,
    LOGGED,
    MULTICLASS,
    REGRESSION,
    Serving,
)
from swift_spark.signals.performance.gauge import label_lookup

_OF_CLASSIFIERS = {
    "log-odds": "logistic",
    "margin (half the log-odds)": "logistic of twice",
    "probability": "identity",
    "class score": "softmax",
}
_OF_REGRESSORS = {"prediction": "identity", "log of the prediction": "exp"}
_UNCALIBRATED = "uncalibrated "


class Task:
    """The label column. Its `classes` stand in the order of the model's outputs.

    `settle` may still swap two classes.
    """

    def __init__(self, forest: Forest, frame: Frame, column: str) -> None:
        self.column, self._position, self._scale = column, frame.position(column), forest.scale
        scale = forest.scale.removeprefix(_UNCALIBRATED)
        self._link = (_OF_CLASSIFIERS | _OF_REGRESSORS).get(scale)
        self.notes, self.classes, self._is_flipped = list[str](), list[Label](), False
        if forest.classes and scale not in _OF_CLASSIFIERS:
            raise ConfigError("The model predicts several values, so leave label_col unset.")
        if "prediction" not in scale:
            most = len(forest.classes) + len(MISSING) + 10
            found = _spelled(frame.distinct([self._position], most)[0], forest.classes)
            if forest.classes:
                self.classes = self._in_order(found, forest.classes)
            elif len(found) == 2:
                self.classes = found
            elif scale in _OF_CLASSIFIERS:
                raise DataError(
                    f"The model has two classes, but the label column {column!r} holds "
                    f"{found[:5] or 'no label'} in the reference. It must hold both and no other, "
                    "with null for a label that is not known."
                )
        self.kind = MULTICLASS if forest.classes else BINARY if self.classes else REGRESSION

    @property
    def input(self) -> Input:
        return Input(self.column, self._position, None, label_lookup(self.classes))

    def settle(self, outputs: Floats, labels: Floats) -> Floats:
        """Find which of two classes the model scores higher. Return the labels as they then stand.

        That class is the positive one, except among numbers, which an indexer may have reordered.
        """
        known = ~np.isnan(labels)
        z = _correlation(outputs[0, known], labels[known]) * np.sqrt(known.sum())
        if self.kind != BINARY or z > -3:
            return labels
        if isinstance(self.classes[0], str):
            self.classes = self.classes[::-1]
            self.notes.append(f"The model's positive class is {self.classes[1]!r}.")
            return 1 - labels
        self._is_flipped = True
        self.notes.append(
            f"The model's output falls with the label, so it is taken to score the class "
            f"{self.classes[0]}. If it does not, check {self.column!r}."
        )
        return labels

    def serving(
        self, outputs: Floats, logged: Floats, logged_name: str | None, *, has_trees: bool
    ) -> Serving:
        """Choose the logged prediction if it is one that the metrics can use, or else the trees."""
        own = self._link if has_trees else None
        if logged_name:
            known = np.isfinite(logged)
            objection = next(self._objections(outputs[0, known], logged[known]), None)
            if objection is None:
                is_against = _correlation(outputs[0, known], logged[known]) < 0
                is_flipped = self.kind == BINARY and is_against != self._is_flipped
                return Serving(self.kind, LOGGED, is_flipped)
            if own:
                self.notes.append(
                    f"Performance is that of the model's own output, since {logged_name!r} "
                    f"{objection}."
                )
        if own is None:
            wanted = {BINARY: "the positive class's probability", REGRESSION: "the predicted value"}
            remedy = f"Give prediction_col, with {wanted.get(self.kind)}, or leave"
            why = f"a {self._scale}, not its predictions" if has_trees else "nothing in a scan"
            raise ConfigError(
                f"The model's trees give {why}, so its performance cannot be worked out. "
                f"{remedy if self.kind in wanted else 'Leave'} label_col unset."
            )
        if self._scale.startswith(_UNCALIBRATED):
            self.notes.append("Performance is that of the trees before their calibration.")
        return Serving(self.kind, own, self._is_flipped)

    def _objections(self, outputs: Floats, logged: Floats) -> Iterator[str]:
        if self.kind == MULTICLASS:
            yield "cannot hold the probability of every class"
        is_chance = ((logged >= 0) & (logged <= 1)).all() and not np.isin(logged, [0, 1]).all()
        if self.kind == BINARY and not is_chance:
            yield "holds no probabilities"
        if self._link == "exp" and np.isclose(logged, outputs, atol=1e-3).mean() > 0.5:
            yield "holds the log of the prediction"

    def _in_order(self, found: list[Label], named: tuple[str, ...]) -> list[Label]:
        """A model file may only number its classes, which training took in sorted order."""
        are_numbered = named == tuple(map(str, range(len(named))))
        if are_numbered and len(found) == len(named) and isinstance(found[0], str):
            self.notes.append(f"The model numbers its classes. They are taken as {found[:10]}.")
            return found
        return _as_numbers([*named]) or [*named]


def _spelled(values: list[Any], classes: tuple[str, ...]) -> list[Label]:
    """Return distinct labels in order: as numbers where all spell one, and without any null."""
    texts = sorted({str(each) for each in values if each is not None and each == each})
    known = [each for each in texts if each in classes or each not in ("", *MISSING)]
    return sorted({*(_as_numbers(known) or known)})


def _as_numbers(texts: list[str]) -> list[Label]:
    with suppress(DataError):
        numbers = as_numbers(pa.array(texts, pa.string()), "").tolist()
        return [int(each) if each.is_integer() else each for each in numbers if each == each]
    return []


def _correlation(x: Floats, y: Floats) -> float:
    if len(x) < 2:
        return 0.0
    return float(np.mean((x - x.mean()) * (y - y.mean())) / (x.std() * y.std() or 1))
