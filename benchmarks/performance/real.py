"""Estimates the real weeks after the reference, without their labels."""

from __future__ import annotations

import hashlib
import tempfile
from collections.abc import Callable
from pathlib import Path

import pandas as pd

from benchmarks.performance import on_ours
from benchmarks.performance.clock import write
from benchmarks.performance.metrics import realised
from benchmarks.performance.sets import ON_NANNYML, OUT, Split, in_time
from benchmarks.tracking.peers.driving import LIBRARIES, PEERS, run_in

OURS, PEER, NO_CHANGE = "ours", "NannyML", "no change"


def ours(data: Split) -> pd.DataFrame:
    return on_ours.estimate(on_ours.fit(data.model, data.reference), data.unlabelled)


def peer(data: Split) -> pd.DataFrame:
    """Return NannyML's estimates, cached by the rows, its versions and the code that calls it."""
    code = Path(__file__).with_name("on_nannyml.py").read_text()
    digest = hashlib.sha256(repr([PEERS[PEER], LIBRARIES, code]).encode())
    for rows in (data.reference, data.unlabelled):
        digest.update(pd.util.hash_pandas_object(rows, index=False).to_numpy().tobytes())
    cached = OUT / f"nannyml-{digest.hexdigest()[:16]}.parquet"
    if not cached.exists():
        OUT.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=OUT) as folder:
            write(folder, data.reference, data.unlabelled)
            run_in(PEER, ON_NANNYML, "estimate", folder)
            Path(folder, "estimates.parquet").replace(cached)
    return pd.read_parquet(cached)


def no_change(data: Split) -> pd.DataFrame:
    usual = realised(data.reference, data.is_binary)
    return pd.DataFrame(
        {"start": start, "metric": metric, "estimated": value}
        for start in _mondays(data.later).unique()
        for metric, value in usual.items()
    )


ESTIMATORS = {OURS: ours, PEER: peer, NO_CHANGE: no_change}


def weeks(name: str, estimators: dict[str, Callable[[Split], pd.DataFrame]]) -> pd.DataFrame:
    """Return a row for each estimator, and each week and metric that has a `realised` value."""
    data = in_time(name)
    truth = pd.DataFrame(
        {"set": name, "start": start, "metric": metric, "realised": value}
        for start, rows in data.later.groupby(_mondays(data.later))
        for metric, value in realised(rows, data.is_binary).items()
    ).dropna()
    return pd.concat(
        (
            truth.merge(estimate(data), "left", ["start", "metric"], validate="1:1").assign(by=by)
            for by, estimate in estimators.items()
        ),
        ignore_index=True,
    )


def _mondays(rows: pd.DataFrame) -> pd.Series:
    return rows["time"].dt.to_period("W").dt.start_time
