"""Made-up loan applications with one harmful drift and one harmless, a model, and their config."""

from __future__ import annotations

from datetime import datetime, timedelta
from pathlib import Path

import lightgbm
import numpy as np
import pandas as pd
from ruamel.yaml import YAML

from swift_spark.base.arrays import Bools
from swift_spark.errors import StorageError

HARMFUL, HARMLESS = "utilization", "months_at_address"
_START = datetime(2024, 1, 1)
_LIVE, _DRIFT, END = (_START + timedelta(weeks=weeks) for weeks in (12, 17, 20))
_ROWS = 140_000

STORY = f"""\
Two drifts were planted from {_DRIFT:%d %B %Y} on:
  {HARMFUL} rises a little, and the model leans on it.
  {HARMLESS} doubles, and the model barely uses it."""


def applications() -> tuple[pd.DataFrame, Bools]:
    """Return the applications, and which of them defaulted."""
    rng = np.random.default_rng(0)
    seconds = np.sort(rng.integers((END - _START).days * 86_400, size=_ROWS))
    applied_at = pd.Timestamp(_START) + pd.to_timedelta(seconds, unit="s")
    has_drifted = np.asarray(applied_at >= _DRIFT)
    rows = pd.DataFrame(
        {
            "applied_at": applied_at,
            "channel": rng.choice(["branch", "online", "broker"], _ROWS, p=[0.3, 0.5, 0.2]),
            "purpose": rng.choice(["car", "home", "debt", "other"], _ROWS),
            "income": np.where(
                rng.random(_ROWS) < 0.03, np.nan, rng.lognormal(10.6, 0.5, _ROWS).round(-2)
            ),
            "age": rng.integers(19, 76, _ROWS),
            "late_payments": rng.poisson(0.4, _ROWS),
            HARMFUL: rng.beta(2 + 0.7 * has_drifted, 4).round(3),
            HARMLESS: (rng.exponential(50, _ROWS) * (1 + has_drifted)).round(),
        }
    )
    log_odds = (
        3.5 * rows[HARMFUL]
        + 0.6 * rows["late_payments"]
        - 0.9 * np.log(rows["income"].fillna(25_000) / 40_000)
        - 0.015 * rows["age"]
        + 0.4 * (rows["purpose"] == "debt")
        + 0.3 * (rows["channel"] == "broker")
        - 2.9
    )
    return rows, np.asarray(rng.logistic(size=_ROWS) < log_odds)


def train(rows: pd.DataFrame, defaulted: Bools) -> lightgbm.Booster:
    """Train a model on the weeks before the monitor goes live."""
    known = np.asarray(rows["applied_at"] < _LIVE)
    labelled = dict.fromkeys(["channel", "purpose"], "category")
    inputs = rows[known].drop(columns="applied_at").astype(labelled)
    settings = {"objective": "binary", "num_leaves": 15, "num_threads": 1, "verbose": -1}
    return lightgbm.train(settings, lightgbm.Dataset(inputs, defaulted[known]), 60)


def prepare(folder: Path) -> Path:
    """Write the table, the model and a config into a folder. Return the config's path."""
    rows, defaulted = applications()
    model = train(rows, defaulted)
    table = str(folder / "applications.parquet")
    config = {
        "name": "loans",
        "model": str(folder / "model.txt"),
        "monitor": str(folder / "monitor.json"),
        "time": {"column": "applied_at"},
        "reference": {"path": table, "filter": f"applied_at < '{_LIVE.date()}'"},
        "input": {"path": table},
        "tracking": {
            "window": "week",
            "start": _LIVE.date(),
            "counts": {"path": str(folder / "counts")},
        },
        "results": {"path": str(folder / "results")},
        "report": str(folder / "report.html"),
    }
    try:
        folder.mkdir(parents=True, exist_ok=True)
        rows.to_parquet(table, index=False, coerce_timestamps="us")
        (folder / "model.txt").write_text(model.model_to_string())
        YAML().dump(config, folder / "config.yaml")
    except OSError as error:
        raise StorageError(f"Cannot write to {folder}: {error}. Name another --folder.") from error
    return folder / "config.yaml"
