"""Made-up windows after the shared reference, and ways to read a report on them."""

import pandas as pd

from tests import support

LIVE = pd.Timestamp("2024-04-01")  # A Monday.
NEW, ONGOING = "new drift", "ongoing drift"


def _windows(plans, length, n_rows, first):
    plans = [plan if isinstance(plan, tuple) else (plan, n_rows) for plan in plans]
    starts = pd.date_range(first, periods=len(plans), freq=f"{length}D")
    return pd.concat(
        [
            support.table(n, i + 1, start=start, days=length, shift=shift)
            for i, (start, (shift, n)) in enumerate(zip(starts, plans, strict=True))
        ],
        ignore_index=True,
    )


def weeks(*plans):
    """One week per plan: a shift of x, or a pair of the shift and a number of rows."""
    return _windows(plans, 7, 3000, LIVE)


def days(*plans, first=LIVE):
    """The same by day."""
    return _windows(plans, 1, 600, first)


def week_of(rows):
    return (rows.ts - LIVE).dt.days // 7


def after(n_days):
    return LIVE + pd.Timedelta(days=n_days)


def track(rows, monitor=None, granularity="week", **settings):
    return (monitor or support.monitor(timed=True)).track(rows, granularity=granularity, **settings)


def column(report, name="status", feature="x", value=None):
    """One column of one name's rows, in the whole table or in a slice."""
    rows = report.to_pandas(model_rows=True)
    in_slice = rows.slice_key.isna() if value is None else rows.slice_value == value
    return rows[in_slice & (rows.feature_name == feature)][name].tolist()


def volume(report, name="status", value=None):
    return column(report, name, "row_count", value)


def share_of_windows(report, *statuses):
    """The share of windows in which any row has one of these statuses."""
    rows = report.to_pandas(model_rows=True)
    return rows.status.isin(statuses).groupby(rows.window_start).any().mean()
