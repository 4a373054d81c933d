"""The monitor at its defaults. As a program, it times itself on a folder of inputs."""

from __future__ import annotations

import sys
from pathlib import Path

import lightgbm
import pandas as pd

from benchmarks.performance.clock import read, record
from swift_spark import SWIFTMonitor


def fit(model: lightgbm.Booster, reference: pd.DataFrame) -> SWIFTMonitor:
    return SWIFTMonitor(model).fit(
        reference, time_col="time", prediction_col="prediction", label_col="label"
    )


def estimate(monitor: SWIFTMonitor, later: pd.DataFrame) -> pd.DataFrame:
    weeks = monitor.track(later, granularity="week").performance()
    starts = weeks["window_start"].dt.tz_localize(None)
    return weeks[["metric", "estimated", "low", "high"]].assign(start=starts)


def main(folder: str) -> None:
    model, (reference, later) = lightgbm.Booster(model_file=Path(folder, "model.txt")), read(folder)
    record(folder, lambda: fit(model, reference), lambda monitor: estimate(monitor, later))


if __name__ == "__main__":
    main(sys.argv[1])
