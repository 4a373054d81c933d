"""Learns how logged predictions follow from the model's raw outputs.

A probability, a calibration, a rounding and a class all rise with one score. So one rule serves
for all: a prediction must lie between those that the reference has for the nearest scores.
"""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Iterator
from itertools import product

import numpy as np

from swift_spark.base.arrays import Floats, Ints
from swift_spark.scan.worker.derived import Link

_MOST_KNOTS = 1024
_TRIAL_ROWS = 1024
# Rounding is excused up to this part of the predictions' standard deviation.
_MOST_ROUNDING = 0.05


def learn_link(outputs: Floats, logged: Floats) -> tuple[Link, float]:
    """Return the link that fits best, and the share of the rows that it does not allow."""
    outputs, logged = outputs[:, np.isfinite(logged)], logged[np.isfinite(logged)]
    if not len(logged):
        return Link("output", 0), 1.0

    def fitted(link: Link, rows: slice) -> tuple[Link, float]:
        link = _with_knots(link, outputs[:, rows], logged[rows])
        return link, 1 - float(link.allows(outputs[:, rows], logged[rows]).mean())

    trials = [fitted(each, slice(_TRIAL_ROWS)) for each in _candidates(len(outputs))]
    # A rare class may not show in a trial, so all rows decide among the best.
    best = sorted(trials, key=lambda each: each[1])[:4]
    return min((fitted(link, slice(None)) for link, _ in best), key=lambda each: each[1])


def _candidates(n_outputs: int) -> Iterator[Link]:
    scores: list[tuple[str, int | None]] = [("output", 0)]
    if n_outputs > 1:
        scores = [("class", None), *product(("share", "output"), (None, *range(n_outputs)))]
    return (Link(*score, sign) for sign in (1, -1) for score in scores)


def _with_knots(link: Link, outputs: Floats, logged: Floats) -> Link:
    scores, values = link.score(outputs), logged * link.sign
    order = np.lexsort((-values, scores))  # So equal scores can keep only one value.
    sound = order[_longest_rise(values[order])]
    # Of a run of equal values its ends say all, and so even a rare decision keeps its own knots.
    is_end = np.diff(values[sound], prepend=-np.inf, append=np.inf) != 0
    sound = sound[is_end[:-1] | is_end[1:]]
    knots = sound[np.unique(np.linspace(0, len(sound) - 1, _MOST_KNOTS).round().astype(int))]
    scores, values = np.unique(np.stack([scores[knots], values[knots]]), axis=1)
    return link._replace(
        scores=scores, values=values, rounding=_MOST_ROUNDING * float(logged.std())
    )


def _longest_rise(values: Floats) -> Ints:
    """Return the positions of the most values that never fall, which leaves out stray ones."""
    lowest_ends: list[float] = []
    lengths = []
    for value in values.tolist():
        lengths.append(n := bisect_right(lowest_ends, value))
        lowest_ends[n : n + 1] = [value]
    found: list[int] = []
    for position in reversed(range(len(lengths))):
        if lengths[position] == len(lowest_ends) - 1 - len(found):
            found.append(position)
    return np.array(found[::-1])
