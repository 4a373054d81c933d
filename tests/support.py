"""Small seeded tables and models, and oracles that share no code with the package."""

import json
from functools import cache

import lightgbm
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
from scipy import stats

from swift_spark import SWIFTMonitor

FEATURES = ["x", "z", "n", "city", "idle"]
CITIES = ["Oslo", "Lima", "Pune", "Kyiv"]
START = pd.Timestamp("2024-01-01")  # A Monday.


def table(n, seed=0, *, start=START, days=84, shift=0.0):
    """Rows with a strong, a gappy, a whole-number, a labelled and an unused feature."""
    rng = np.random.default_rng(seed)
    seconds = np.sort(rng.integers(days * 86_400, size=n))
    return pd.DataFrame(
        {
            "ts": pd.Timestamp(start) + pd.to_timedelta(seconds, unit="s"),
            "shop": rng.choice(["a", "b"], n),
            "x": rng.normal(shift, size=n),
            "z": np.where(rng.random(n) < 0.1, np.nan, rng.normal(size=n)),
            "n": rng.integers(5, size=n),
            "city": rng.choice(CITIES, n),
            "idle": 1.0,
        }
    )


def train(inputs, target, rounds=20, **settings):
    settings = {"objective": "regression", "num_leaves": 8, "verbose": -1, **settings}
    return lightgbm.train(settings, lightgbm.Dataset(inputs, target), rounds)


def model_inputs(rows):
    return rows[FEATURES].assign(city=pd.Categorical(rows["city"], sorted(CITIES)))


@cache
def model():
    rows = table(4000, seed=99)
    target = 2 * rows.x + rows.z.fillna(2) * (1 + (rows.n > 2)) + 2 * (rows.city == "Lima")
    return train(model_inputs(rows), target)


@cache
def _fit(timed):
    settings = {"time_col": "ts", "slice_by": ["shop"]} if timed else {}
    return SWIFTMonitor(model()).fit(table(16_800), **settings).fit_


def monitor(*, timed=False, **settings):
    """A fresh monitor on a shared fit."""
    fitted = SWIFTMonitor(model(), **settings)
    fitted.fit_ = _fit(timed)
    return fitted


def write_parquet(rows, path):
    pq.write_table(pa.Table.from_pandas(rows, preserve_index=False), path, coerce_timestamps="us")
    return str(path)


def write_config(path, **values):
    path.write_text(json.dumps(values, default=str))  # JSON is YAML.
    return str(path)


def wasserstein(u, v, order):
    """SciPy's W1, or W2 by the quantile formula on a grid that holds every step of both."""
    if order == 1:
        return stats.wasserstein_distance(u, v)
    steps = np.union1d(np.arange(len(u) + 1) * len(v), np.arange(len(v) + 1) * len(u))
    gaps = np.sort(u)[steps[:-1] // len(v)] - np.sort(v)[steps[:-1] // len(u)]
    return np.sqrt(np.diff(steps) @ gaps**2 / steps[-1])
