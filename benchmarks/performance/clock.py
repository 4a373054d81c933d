"""How rows reach a process of their own, and how it is timed. The peer can import this too."""

from __future__ import annotations

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

import pandas as pd

from benchmarks.harness import side_by_side

SECONDS = "seconds.json"


def write(folder: str, reference: pd.DataFrame, later: pd.DataFrame) -> None:
    reference.to_parquet(Path(folder, "reference.parquet"), index=False)
    later.to_parquet(Path(folder, "later.parquet"), index=False)


def read(folder: str) -> list[pd.DataFrame]:
    return [pd.read_parquet(Path(folder, f"{name}.parquet")) for name in ("reference", "later")]


def record(folder: str, fit: Callable[[], Any], estimate: Callable[[Any], Any]) -> None:
    """Write the median seconds of three rounds, after one that warms up."""
    fitted: list[Any] = []  # Each estimate gets a fresh fit, so that none reuses another's work.
    steps = {"fit": lambda: fitted.append(fit()), "estimate": lambda: estimate(fitted.pop())}
    Path(folder, SECONDS).write_text(json.dumps(side_by_side(steps, repeats=3, warm_ups=1)))
