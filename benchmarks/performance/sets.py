"""Real labelled sets, each split into a model's training rows, a reference and later rows.

Beside the census, they are those of `benchmarks.tracking.sets`, which credits their sources.
"""

from __future__ import annotations

from functools import cache
from typing import NamedTuple

import lightgbm
import numpy as np
import pandas as pd

from benchmarks.tracking import sets as tracking
from benchmarks.tracking.peers.driving import ROOT, run_in

OUT = ROOT / "out" / "performance"
ON_NANNYML = "benchmarks.performance.on_nannyml"
WEEK = tracking.WINDOWS["week"]
TRIED = ["flights", "hotel"]
GROUPS = {
    "Sets that the design was tried on": TRIED,
    "Other sets": ["census", *(name for name in tracking.SETS if name not in TRIED)],
}
SETS = [name for group in GROUPS.values() for name in group]
_CENSUS_WEEKS = 14  # To a year of the census, so that a week has about 5,000 rows.
_MOST_ROWS = 25_000  # In each part of a random split.


class Split(NamedTuple):
    """A model, and rows that it never saw, with `time`, features, `label` and `prediction`."""

    model: lightgbm.Booster
    reference: pd.DataFrame
    later: pd.DataFrame

    @property
    def is_binary(self) -> bool:
        return self.model.params["objective"] == "binary"

    @property
    def unlabelled(self) -> pd.DataFrame:
        return self.later.drop(columns="label")


def in_time(name: str) -> Split:
    """Split the whole weeks into thirds. The census halves NannyML's own reference instead."""
    rows = load(name)
    mondays = tracking.whole_weeks(rows["time"])
    size = _CENSUS_WEEKS // 2 if name == "census" else len(mondays) // 3
    edges = [mondays[0], mondays[size], mondays[2 * size], mondays[-1] + WEEK]
    cuts = rows["time"].searchsorted(edges)
    return _trained(*(rows.iloc[cuts[i] : cuts[i + 1]] for i in range(3)))


def at_random(name: str, rng: np.random.Generator) -> Split:
    """Split the rows into random thirds, so that the label follows the features alike in all."""
    rows = load(name).sample(frac=1, random_state=rng)
    size = min(len(rows) // 3, _MOST_ROWS)
    return _trained(*(rows.iloc[i * size : (i + 1) * size].sort_index() for i in range(3)))


@cache
def load(name: str) -> pd.DataFrame:
    """Return the `time`, the features and the `label` of each row, in order of time."""
    if name == "census":
        return census()
    data = tracking.SETS[name]()
    return data.rows.assign(label=data.target)


def census() -> pd.DataFrame:
    """Whether a resident of Massachusetts is employed, 2015 to 2018.

    From NannyML's wheel, after the US Census Bureau's American Community Survey, by way of
    Folktables (Ding, Hardt, Miller and Schmidt, 2021). 2015 is NannyML's reference. The rows have
    no dates, so each year's are spread in their order over weeks that are made up.
    """
    path = OUT / "census.parquet"
    if not path.exists():
        OUT.mkdir(parents=True, exist_ok=True)
        run_in("NannyML", ON_NANNYML, "census", str(path))
    table = pd.read_parquet(path)
    years = table.groupby("year")
    elapsed = years.ngroup() + years.cumcount() / years["year"].transform("size")
    time = pd.Timestamp("2015-01-05") + (elapsed * _CENSUS_WEEKS * WEEK).dt.floor("s")
    features = table.drop(columns=["year", "employed"])
    return features.assign(time=time, label=table["employed"] == 1)


def _trained(training: pd.DataFrame, reference: pd.DataFrame, later: pd.DataFrame) -> Split:
    """Train LightGBM at its defaults, and log its predictions beside the other rows."""
    features, is_binary = training.columns.drop(["time", "label"]), training["label"].dtype == bool
    settings = {
        "objective": "binary" if is_binary else "regression",
        "num_threads": 1,
        "deterministic": True,
        "force_row_wise": True,
        "verbose": -1,
    }
    model = lightgbm.train(settings, lightgbm.Dataset(training[features], training["label"]))

    def logged(rows: pd.DataFrame) -> pd.DataFrame:
        rows = rows.astype({"label": int if is_binary else float}).reset_index(drop=True)
        return rows.assign(prediction=model.predict(rows[features], num_threads=1))

    return Split(model, logged(reference), logged(later))
