"""The faults of a feed, and a seeded sample of those that move a model."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from itertools import islice
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from benchmarks.tracking.sets import WINDOWS, Dataset

LEAST_EFFECT = 0.2  # The mean absolute change of the raw output, in the reference's sd.
N_TRIALS = 150


def _partly_null(sound: pd.Series) -> pd.Series:
    return sound.mask(np.random.default_rng(0).permutation(len(sound)) < round(0.3 * len(sound)))


# The faulty values of a window, given its sound ones.
FAULTS: dict[str, Callable[[pd.Series], Any]] = {
    "null": lambda _: np.nan,
    "30% null": _partly_null,
    "stuck": lambda sound: sound.bfill().iloc[0],
    "zero": lambda _: 0.0,
    "halved": lambda sound: sound / 2,
    "tenfold": lambda sound: sound * 10,
    "Celsius": lambda sound: (sound - 32) * 5 / 9,
}
LABEL_FAULTS = ("null", "30% null", "stuck")


class Trial(NamedTuple):
    """One fault of one feature, in the window of a fold that runs from `start` to `end`."""

    fold: int
    start: pd.Timestamp
    end: pd.Timestamp
    feature: str
    fault: str

    def plant(self, rows: pd.DataFrame) -> pd.DataFrame:
        """Return the rows with the fault in this window, and as they were in all others."""
        inside = rows["time"].between(self.start, self.end, inclusive="left")
        values = rows[self.feature].copy()
        values[inside] = FAULTS[self.fault](values[inside])
        return rows.assign(**{self.feature: values})


def faults_of(data: Dataset, feature: str) -> list[str]:
    """Return the faults that can befall a feature."""
    if data.rows[feature].dtype == "category":
        return list(LABEL_FAULTS)
    return [fault for fault in FAULTS if fault != "Celsius" or feature in data.fahrenheit]


def draw_trials(data: Dataset, window: str, n_trials: int = N_TRIALS) -> dict[Trial, float]:
    """Return a uniform sample of the faults that move the model enough, each with its effect."""
    faults = [(feature, fault) for feature in data.features for fault in faults_of(data, feature)]
    trials = [
        Trial(number, start, start + WINDOWS[window], feature, fault)
        for number, fold in enumerate(data.folds)
        for start in fold.starts(window)
        for feature, fault in faults
    ]
    shuffled = (trials[i] for i in np.random.default_rng(0).permutation(len(trials)))
    return dict(sorted(islice(_harmful(data, shuffled), n_trials)))


def _harmful(data: Dataset, trials: Iterator[Trial]) -> Iterator[tuple[Trial, float]]:
    sds = [data.predictions[fold.is_reference].std() for fold in data.folds]
    for trial in trials:
        rows = data.between(trial.start, trial.end)
        if rows.empty:
            continue
        change = data.predict(trial.plant(rows)) - data.predictions[rows.index]
        if (effect := change.abs().mean() / sds[trial.fold]) >= LEAST_EFFECT:
            yield trial, effect
