"""Judges each cell of a history, window after window."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import partial
from itertools import islice

import numpy as np
import pyarrow as pa

from swift_spark.alarms.baselines import Baseline
from swift_spark.alarms.policy import Policy
from swift_spark.alarms.state import Evidence, State, step
from swift_spark.alarms.table import SCHEMA, tabulate
from swift_spark.base import limits
from swift_spark.base.periods import Calendar
from swift_spark.base.threads import in_threads
from swift_spark.counts.cells import WHOLE, Cell, Slice
from swift_spark.counts.history import History
from swift_spark.counts.summary import Summary

_CELLS_AT_ONCE = 2_000


def judge_once(policy: Policy, baseline: Baseline, current: Summary) -> pa.Table:
    """Return the rows of a test, which has no window before it."""
    comparison = policy.compare(baseline, current)
    evidence = Evidence(Cell(None), current, comparison, lambda: comparison)
    return tabulate(policy.fit.signals, [step(policy, State.new(policy), evidence)])


def evaluate(policy: Policy, history: History, before: Mapping[Slice, State] = {}) -> pa.Table:
    """Return the rows of every window, given the state of each slice that came before them."""
    empty = Summary.total(policy.fit.layout, [])
    first_seen = _first_windows(policy, history, before)
    states = dict.fromkeys(first_seen, State.new(policy)) | dict(before)

    def with_baselines() -> Iterator[tuple[Cell, Summary, list[int]]]:
        memories = {where: state.memory for where, state in states.items()}
        for window in history.windows:
            for where in (where for where, first in first_seen.items() if first <= window):
                current = history.cells.get(cell := Cell(window, where), empty)
                yield cell, current, memories[where].earlier(policy, window)
                memories[where] = memories[where].after(policy, window, current.n_rows)

    def examine(task: tuple[Cell, Summary, list[int]]) -> Evidence:
        cell, current, earlier = task
        judged = _in_fitted_periods(policy, history.period, current)
        compare = partial(policy.compare, current=judged, where=cell.slice)
        comparison = None
        if current.n_rows >= policy.settings.min_rows:
            summaries = [history.cells[Cell(window, cell.slice)] for window in earlier]
            comparison = compare(policy.baseline(cell.slice, summaries))
        return Evidence(cell, current, comparison, partial(compare, policy.baseline(cell.slice)))

    tables, tasks = [SCHEMA.empty_table()], with_baselines()
    while some := list(islice(tasks, _CELLS_AT_ONCE)):
        outcomes = []
        for evidence in in_threads(examine, some):
            outcomes.append(step(policy, states[evidence.cell.slice], evidence))
            states[evidence.cell.slice] = outcomes[-1].state
        tables.append(tabulate(policy.fit.signals, outcomes, history))
    return pa.concat_tables(tables)


def check_size(policy: Policy, n_cells: int) -> None:
    """Refuse to judge more cells at once than the driver is meant to hold."""
    limits.CELLS.check(n_cells, "The history")
    limits.RESULT_ROWS.check(n_cells * len(policy.fit.signals.keys), "The history")


def _first_windows(
    policy: Policy, history: History, before: Mapping[Slice, State]
) -> dict[Slice, float]:
    """Return from when each slice is expected, in order, so that its absence shows."""
    known = (where for where in policy.fit.reference if where.key in history.slice_by)
    first_seen = dict.fromkeys([WHOLE, *known, *before], -np.inf)
    for window, where in history.cells:
        if window is not None and window >= history.windows[0]:
            first_seen[where] = min(first_seen.get(where, window), window)
    skipped = np.searchsorted(history.windows, list(first_seen.values()))
    check_size(policy, int((len(history.windows) - skipped).sum()))
    return dict(sorted(first_seen.items(), key=lambda each: each[0].rank))


def _in_fitted_periods(policy: Policy, period: Calendar, summary: Summary) -> Summary:
    """Return a summary whose periods are the weeks or months that the thresholds count in."""
    if not policy.fit.time or policy.fit.time.calendar.granularity == period.granularity:
        return summary
    fitted = period._replace(granularity=policy.fit.time.calendar.granularity)
    return replace(summary, periods=np.unique([*map(fitted.start, summary.periods.tolist())]))
