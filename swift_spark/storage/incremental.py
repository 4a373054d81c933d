"""Keeps a series' stored counts and results up to date, reading and writing only what changed."""

from __future__ import annotations

from dataclasses import replace
from datetime import date
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from swift_spark.alarms import table as rows
from swift_spark.alarms.evaluation import evaluate
from swift_spark.alarms.history import History
from swift_spark.alarms.policy import Policy
from swift_spark.base.periods import Calendar
from swift_spark.counts.cells import Cell, Slice
from swift_spark.storage.series import Series, digest, summary_digest, verdict_settings


class Evaluation(NamedTuple):
    """The whole history's rows, and those of them that the stored results lack."""

    table: pa.Table
    fresh: pa.Table


def resume_at(stored: History, first: int | None, look_back: int, as_of: int) -> int | None:
    """Return where a scheduled run starts to read. None means at the first row.

    That is `look_back` closed windows before the last rows that were seen, so a feed that stops is
    picked up where it stopped. A window that no run has read yet moves the start back to itself.
    """
    if not stored.by_window:
        return first
    calendar, last_rows = stored.calendar, max(w for w in stored.by_window if w is not None)
    settled = [w for w in stored.windows if w <= last_rows and w not in stored.open_windows]
    done = set(settled[: max(len(settled) - look_back, 0)])
    expected = calendar.windows(stored.windows[0] if first is None else first, as_of)
    return next((window for window in expected if window not in done), as_of)


def merge(stored: History, scanned: History, *, is_backfill: bool) -> tuple[History, set[date]]:
    """Return the stored history with the scanned windows in it, and the dates that changed.

    Counts outlive their rows. A window that has lost rows keeps its stored counts, unless a
    backfill asks for it and finds at least some.
    """
    known = set(stored.windows)
    # A retry with an earlier as-of time must not reopen a window.
    still_open = (stored.open_windows - set(scanned.windows)) | {
        w for w in scanned.open_windows if w in stored.open_windows or w not in known
    }

    def n_rows(history: History, window: int | None) -> int:
        return history.cells[Cell(window)].n_rows if window in history.by_window else 0

    taken = {w for w in scanned.by_window if is_backfill or n_rows(scanned, w) >= n_rows(stored, w)}
    kept = {cell: each for cell, each in stored.cells.items() if cell.start not in taken}
    merged = replace(
        scanned,
        windows=sorted(known | set(scanned.windows)),
        open_windows=frozenset(still_open),
        cells=kept | {cell: each for cell, each in scanned.cells.items() if cell.start in taken},
    )
    changed = [
        window
        for window in scanned.windows
        if window not in known
        or (window in still_open) != (window in stored.open_windows)
        or merged.by_window.get(window) != stored.by_window.get(window)
    ]
    return merged, {stored.calendar.local(window).date() for window in changed}


def since(table: pa.Table, first: int | None, calendar: Calendar) -> pa.Table:
    """Return the stored rows from the date of the window that holds `first` on."""
    if first is None:
        return table
    return table.filter(pc.field("window_date") >= calendar.local(calendar.start(first)).date())


def bring_up_to_date(
    policy: Policy, history: History, series: Series, stored: pa.Table
) -> Evaluation:
    """Judge the history from the first window whose stored results are missing or outdated.

    Each window's `evaluation_id` covers the settings, its counts and the id before it. So late
    rows, changed settings and a run that was cut off all show in the same way.
    """
    ids = _evaluation_ids(policy, history)
    dates = {window: history.calendar.local(window).date() for window in history.windows}
    present = set(pc.unique(stored["evaluation_id"]).to_pylist())
    stale = next((dates[w] for w in history.windows if ids[w] not in present), date.max)
    valid = pa.array([ids[w] for w in history.windows if dates[w] < stale], pa.string())
    kept = _in_order(stored.filter(pc.is_in(stored["evaluation_id"], valid)), policy)

    first = next((w for w in history.windows if dates[w] >= stale), None)
    table = rows.SCHEMA.empty_table()
    if first is not None:
        table = evaluate(policy, history, first, _open_alarms(kept))
    window_of = np.searchsorted(
        history.windows, table["window_start"].cast(pa.int64()).to_numpy() // 10**6
    )
    fresh = series.results(
        table,
        pa.array(ids.values(), pa.string()).take(window_of),
        pa.array(dates.values(), pa.date32()).take(window_of),
    )
    return Evaluation(pa.concat_tables([kept, table]), fresh)


def _evaluation_ids(policy: Policy, history: History) -> dict[int, str]:
    ids, previous = {}, digest(verdict_settings(policy), policy.choice.n_windows or 0)
    for window in history.windows:
        cells = [
            (*where, summary_digest(x)) for where, x in history.by_window.get(window, {}).items()
        ]
        ids[window] = previous = digest(previous, window, window in history.open_windows, cells)
    return ids


def _in_order(stored: pa.Table, policy: Policy) -> pa.Table:
    """Return stored rows as `evaluate` gave them: a table keeps no order."""
    keys = {
        "window": stored["window_start"],
        "is_slice": stored["slice_key"].is_valid(),
        "key": stored["slice_key"],
        "value": stored["slice_value"],
        "position": rows.positions(policy.fit.signals, stored),
    }
    order = pc.sort_indices(pa.table(keys), [(key, "ascending") for key in keys])
    return stored.select(rows.SCHEMA.names).take(order)


def _open_alarms(table: pa.Table) -> set[tuple[Slice, str, str]]:
    """Return the columns whose last verdict, in rows that are in order, was an alarm."""
    keys = ["slice_key", "slice_value", "kind", "feature_name"]
    judged = table.filter(~pc.field("status").isin(rows.UNJUDGED))
    last = judged.group_by(keys, use_threads=False).aggregate([("status", "last")])
    in_alarm = last.filter(pc.field("status_last").isin(rows.ALARMS)).select(keys).to_pylist()
    return {
        (Slice(row["slice_key"], row["slice_value"]), row["kind"], row["feature_name"])
        for row in in_alarm
    }
