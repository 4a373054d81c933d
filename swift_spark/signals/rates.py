"""Rare events, whose mean probability a few rows can halve while the mean log-odds barely move."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from scipy.special import expit, softmax

from swift_spark.base.arrays import Floats, Ints

_RARE = 0.1
# A change of the mean probability by this factor counts as much as the default `min_effect`.
NOTABLE_FACTOR = 1.5


class Rates(NamedTuple):
    """The outcomes that a model finds rare, each by its name.

    `levels` has shape (outcomes, the features' buckets): the mean predicted probability that all
    rows would have in that bucket, as far as the feature itself accounts for it.
    """

    names: tuple[str, ...]
    levels: Floats

    def means(self, starts: Ints, counts: Ints) -> tuple[Floats, Floats]:
        """Return the levels' mean and variance, as (rows of counts, outcomes, features)."""
        shares = counts[:, None, : starts[-1]] / counts[:, : starts[1]].sum(axis=1)[:, None, None]
        means, squares = (
            np.add.reduceat(shares * x, starts[:-1], axis=2) for x in (self.levels, self.levels**2)
        )
        return means, np.maximum(squares - means**2, 0)


def probabilities(scale: str, raw: Floats) -> Floats:
    """Return each outcome's probability along the first axis. A regressor has no outcomes."""
    if scale.endswith("class score"):
        return np.asarray(softmax(raw, axis=0))
    if not scale.endswith(("log-odds", "probability")):
        return raw[:0]
    found = expit(raw) if scale.endswith("log-odds") else raw
    return np.concatenate([found, 1 - found]) if len(raw) == 1 else found


def rare_outcomes(scale: str, raw: Floats) -> Ints:
    """Return the outcomes whose mean probability is small, given outputs as (outputs, rows)."""
    means = probabilities(scale, raw).mean(axis=1)
    # One of twenty classes is not rare for having a twentieth of the rows.
    return np.flatnonzero((means > 0) & (means < _RARE * 2 / max(len(means), 1)))


def outcome_name(classes: tuple[str, ...], outcome: int) -> str:
    """Name the mean probability of an outcome."""
    of = f" of class {classes[outcome]}" if classes else " of the negative class" * outcome
    return f"mean predicted probability{of}"
