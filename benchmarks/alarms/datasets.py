"""The populations of the study, each with a model: the flight data and two synthetic sets."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import lightgbm
import numpy as np
import pandas as pd
from scipy.special import expit

from examples import flights
from swift_spark.base.arrays import Floats

PREDICTION = "prediction"
_N_NUMERIC = 10


@dataclass(frozen=True)
class Dataset:
    """A model, and the pool of rows that stands for its undrifted population."""

    name: str
    model: lightgbm.Booster
    pool: pd.DataFrame

    def score(self, rows: pd.DataFrame) -> tuple[pd.DataFrame, Floats]:
        """Return the rows with the prediction that a service would log, and their raw outputs."""
        raw = np.asarray(self.model.predict(rows, raw_score=True, num_threads=1))
        logged = expit(raw) if self.model.params["objective"] == "binary" else raw
        return rows.assign(**{PREDICTION: logged}), raw


def flight_delays(size: int, rng: np.random.Generator) -> Dataset:
    """Flights of January to March, with the model of the worked example."""
    rows = flights.load()
    winter = rows.loc[rows["month"] <= 3, flights.FEATURES]
    kinds = {name: "category" if name in flights.CATEGORIES else float for name in winter}
    pool = winter.astype(kinds).sample(size, random_state=rng, ignore_index=True)
    return Dataset("flights", flights.train(rows), pool)


def additive(size: int, rng: np.random.Generator) -> Dataset:
    """A classifier of independent features, normal and skewed, whose effects fade one by one."""
    normal = rng.normal(size=(2 * size, _N_NUMERIC))
    rows = _table(np.where(np.arange(_N_NUMERIC) % 2, np.exp(normal / 2), normal), rng)
    log_odds = normal @ 0.6 ** np.arange(_N_NUMERIC) + _effect_of_labels(rows)
    return _trained("additive", rows, rng.random(len(rows)) < expit(log_odds), "binary")


def interacting(size: int, rng: np.random.Generator) -> Dataset:
    """A regressor of correlated features, with products, a wave and a step."""
    x = 0.8 * rng.normal(size=(2 * size, _N_NUMERIC)) + 0.6 * rng.normal(size=(2 * size, 1))
    rows = _table(x, rng)
    mean = x[:, 0] * x[:, 1] + np.sin(2 * x[:, 2]) + x[:, 3] * (x[:, 4] > 0) + 0.5 * x[:, 0]
    target = mean + _effect_of_labels(rows) + rng.normal(scale=0.5, size=len(rows))
    return _trained("interacting", rows, target, "regression")


DATASETS = (flight_delays, additive, interacting)


def _table(numbers: Floats, rng: np.random.Generator) -> pd.DataFrame:
    rows = pd.DataFrame(numbers.round(3)).add_prefix("x")
    for name, labels in {"plan": "abcde", "region": "abcdefghijkl"}.items():
        odds = 1 / np.arange(1, len(labels) + 1)
        rows[name] = pd.Categorical(rng.choice(list(labels), len(rows), p=odds / odds.sum()))
    return rows


def _effect_of_labels(rows: pd.DataFrame) -> Floats:
    """The plan matters, and the region does not."""
    return np.array([0.0, 0.6, -0.6, 0.3, -1.0])[rows["plan"].cat.codes]


def _trained(name: str, rows: pd.DataFrame, target: Any, objective: str) -> Dataset:
    """Train on the first half of the rows, and keep the second as the pool."""
    half = len(rows) // 2
    settings = {"objective": objective, "verbose": -1, "num_threads": 1}
    model = lightgbm.train(settings, lightgbm.Dataset(rows[:half], target[:half]))
    return Dataset(name, model, rows[half:].reset_index(drop=True))
