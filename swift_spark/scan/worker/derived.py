"""The columns that follow from the model's output."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from swift_spark.base.arrays import Bools, Floats, Ints
from swift_spark.counts.lookup import Lookup
from swift_spark.scan.worker.sampling import Derived

NOT_LOGGED, AGREES, DIFFERS = range(3)


class OutputBuckets(Derived):
    """The bucket of each raw output."""

    def __init__(self, name: str, lookups: Sequence[Lookup]) -> None:
        self.name, self._lookups, self.sizes = name, lookups, [each.size for each in lookups]
        self.size = sum(self.sizes)

    def buckets(self, features: Sequence[Ints], outputs: Floats, logged: Floats) -> Sequence[Ints]:
        return [each.locate(x, self.name) for each, x in zip(self._lookups, outputs, strict=True)]


class Link(NamedTuple):
    """How a logged prediction follows from the raw outputs: it rises with one `score` of them.

    Attributes
    ----------
    reads, output
        What that score is: an "output", its "share" of a softmax, or the leading "class". With no
        `output` given, it is the highest of all.
    sign
        -1 if the prediction falls as the score rises.
    scores, values
        Rising scores of the reference, and their predictions times `sign`.
    rounding
        The most that rounding may have changed a prediction by.
    """

    reads: str
    output: int | None
    sign: int = 1
    scores: Floats = np.zeros(0)
    values: Floats = np.zeros(0)
    rounding: float = 0.0

    def score(self, outputs: Floats) -> Floats:
        if self.reads == "class":
            return np.asarray(outputs.argmax(axis=0), float)
        if self.reads == "share":
            outputs = outputs - np.logaddexp.reduce(outputs)
        return np.asarray(outputs.max(axis=0) if self.output is None else outputs[self.output])

    def allows(self, outputs: Floats, logged: Floats) -> Bools:
        """Return whether each prediction lies between those of the nearest known scores."""
        scores, values = self.score(outputs), np.r_[-np.inf, self.values, np.inf]
        below = values[np.searchsorted(self.scores, scores, "right")]
        above = values[np.searchsorted(self.scores, scores) + 1]
        logged = logged * self.sign
        # Four digits after the point or four in all, and in any case those of a float32.
        size = np.abs(np.nan_to_num(logged, posinf=0, neginf=0))
        slack = np.minimum(np.maximum(5.1e-4 * size, 5.1e-5), self.rounding) + 1e-6 * size
        return np.asarray((logged + slack >= below) & (logged - slack <= above))


class Agreement(Derived):
    """Whether the logged prediction is the model's."""

    sizes, size = (3,), 3

    def __init__(self, name: str, link: Link) -> None:
        self.name, self._link = name, link

    def buckets(self, features: Sequence[Ints], outputs: Floats, logged: Floats) -> Sequence[Ints]:
        found = np.where(self._link.allows(outputs, logged), AGREES, DIFFERS)
        return [np.where(np.isnan(logged), NOT_LOGGED, found)]
