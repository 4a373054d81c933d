"""Asks an encoder what it makes of chosen values."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from typing import NamedTuple

import numpy as np
import pandas as pd

from swift_spark.base.arrays import Bools, Floats, Ints
from swift_spark.models.encoders.columns import Column, Values, usual_rows
from swift_spark.models.reading import first_line

# Turns raw rows into the numbers that the trees compare, with shape (rows, inputs).
Encode = Callable[[pd.DataFrame], Floats]
# A column's position, and values for it.
Question = tuple[int, Values]

_CELLS_AT_ONCE = 2**23


class Obstacle(Exception):
    """Why an encoder cannot be followed back to its columns, to go after the name of a step."""


class Rejected(Obstacle):
    """The encoder raises an error."""


class Answer(NamedTuple):
    """The inputs that some values of one column change, and their numbers, a row for each value."""

    inputs: Ints
    numbers: Floats


class Prober:
    """Varies some columns of one usual row.

    Attributes
    ----------
    usual
        The numbers of that row.
    """

    def __init__(self, encode: Encode, columns: Sequence[Column]) -> None:
        self.columns, self._encode = list(columns), encode
        self.usual = self.encode({}, 1)[0]

    def encode(self, given: Mapping[int, Values], n_rows: int) -> Floats:
        """Return the numbers of such `usual_rows`."""
        frame = usual_rows(self.columns, given, n_rows)
        try:
            return self._encode(frame)
        except Exception as error:  # It is the user's code.
            raise Rejected(f"fails ({first_line(error)})") from error

    def together(
        self, given: Mapping[int, Values], inputs: Mapping[int, Ints]
    ) -> dict[int, Floats]:
        """Return some inputs' numbers for each column's values. No input may read two columns."""
        step, parts = max(_CELLS_AT_ONCE // len(self.usual), 1), []
        for start in range(0, max(map(len, given.values()), default=0), step):
            some = {at: values[start : start + step] for at, values in given.items()}
            numbers = self.encode(some, max(map(len, some.values())))
            parts.append({at: numbers[: len(x), inputs[at]] for at, x in some.items()})
        return {at: np.concatenate([part[at] for part in parts]) for at in given}

    def alone(self, questions: Sequence[Question]) -> list[Answer | None]:
        """Answer each question on rows of its own. None where the encoder rejects a value."""
        n_rows = sum(len(values) for _, values in questions)
        if not questions:
            return []
        if len(questions) == 1 or n_rows * len(self.usual) <= _CELLS_AT_ONCE:
            with suppress(Rejected):
                return [*self._stacked(questions)]
        half = len(questions) // 2
        return self.alone(questions[:half]) + self.alone(questions[half:]) if half else [None]

    def numbers(self, answer: Answer, inputs: Ints) -> Floats:
        """Return an answer's numbers for some sorted inputs, whether it changes them or not."""
        found = np.tile(self.usual[inputs], (len(answer.numbers), 1))
        _, ours, theirs = np.intersect1d(inputs, answer.inputs, return_indices=True)
        found[:, ours] = answer.numbers[:, theirs]
        return found

    def agree(self, one: Answer | None, other: Answer | None) -> bool:
        """Whether two values are both taken, and give the same numbers."""
        if not one or not other:
            return False
        inputs = np.union1d(one.inputs, other.inputs)
        return not differs(self.numbers(one, inputs), self.numbers(other, inputs)).any()

    def _stacked(self, questions: Sequence[Question]) -> list[Answer]:
        ends = np.cumsum([0, *(len(values) for _, values in questions)])
        given: dict[int, Values] = {}
        for (at, values), start, end in zip(questions, ends, ends[1:], strict=False):
            if at not in given:
                given[at] = np.full(ends[-1], self.columns[at].usual, values.dtype)
            given[at][start:end] = values
        # The last row is the usual one, in the types that these values give the frame.
        *parts, usual = np.split(self.encode(given, ends[-1] + 1), ends[1:])
        changed = (np.flatnonzero(differs(part, usual).any(axis=0)) for part in parts)
        return [
            Answer(inputs, part[:, inputs]) for inputs, part in zip(changed, parts, strict=True)
        ]


def differs(some: Floats, other: Floats) -> Bools:
    """Compare numbers, with NaN equal to itself."""
    return (some != other) & ((some == some) | (other == other))
