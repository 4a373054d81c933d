"""Reads pages and alarms from a report."""

from __future__ import annotations

from typing import Any

import pandas as pd

from swift_spark import SWIFTMonitor

PAGE = "new drift"
IN_ALARM = (PAGE, "ongoing drift")


def track(monitor: SWIFTMonitor, rows: pd.DataFrame, window: str, **options: Any) -> pd.DataFrame:
    """Return the rows of every kind for the closed windows, each with its `start` in no zone."""
    found = monitor.track(rows, granularity=window, **options).to_pandas(model_rows=True)
    return found.assign(start=found["window_start"].dt.tz_localize(None))[~found["is_open"]]


def by_window(found: pd.DataFrame) -> pd.DataFrame:
    """Return whether each window has a `page`, and an `alarm`, in a row of any kind or slice."""
    flags = {"page": found["status"] == PAGE, "alarm": found["status"].isin(IN_ALARM)}
    return pd.DataFrame(flags).groupby(found["start"]).any()


def status(found: pd.DataFrame, start: pd.Timestamp, feature: str) -> str:
    """Return a feature's status on the whole table, in one window."""
    is_feature = (found["kind"] == "feature") & (found["feature_name"] == feature)
    return found["status"][
        is_feature & found["slice_key"].isna() & (found["start"] == start)
    ].item()
