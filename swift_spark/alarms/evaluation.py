"""Judges each cell of a history, and follows each alarm from window to window."""

from __future__ import annotations

from collections.abc import Collection

import numpy as np
import pyarrow as pa

from swift_spark.alarms.history import History, baseline_of
from swift_spark.alarms.policy import Comparison, Policy
from swift_spark.alarms.table import Outcome, Status, tabulate
from swift_spark.base import limits
from swift_spark.base.arrays import Bools
from swift_spark.base.threads import in_threads, spans
from swift_spark.counts.cells import WHOLE, Cell, Slice
from swift_spark.counts.summary import Summary

# By whether an alarm was open before a window, and whether one is open after it.
_TRANSITIONS = np.array(
    [
        [Status.OK.value, Status.NEW_DRIFT.value],
        [Status.RECOVERED.value, Status.ONGOING_DRIFT.value],
    ],
    dtype=object,
)
_CELLS_AT_ONCE = 2_000


def evaluate(
    policy: Policy,
    history: History,
    since: int | None = None,
    open_alarms: Collection[tuple[Slice, str, str]] = (),
) -> pa.Table:
    """Return the rows of every window from `since` on.

    `open_alarms` holds the slice, kind and name of each column that was in drift before `since`.
    """
    fit, keys = policy.fit, policy.fit.signals.keys
    empty = Summary.total(fit.layout, [])
    cells = _expected_cells(policy, history, since, len(keys))
    alarms: dict[Slice, Bools] = {
        where: np.array([(where, *key) in open_alarms for key in keys])
        for where in {where for _, where in cells}
    }

    def compare(cell: tuple[int, Slice]) -> Comparison | None:
        current = history.cells.get(Cell(*cell), empty)
        if current.n_rows < policy.settings.min_rows:
            return None
        return policy.compare(baseline_of(policy, history, *cell), current, cell[1])

    def follow(cell: tuple[int, Slice], comparison: Comparison | None) -> Outcome:
        window, where = cell
        current = history.cells.get(Cell(*cell), empty)
        if comparison is None:
            status = [(Status.TOO_FEW_ROWS if current.n_rows else Status.NO_DATA).value] * len(keys)
        else:
            before, after = alarms[where], comparison.is_drifted
            if before.any() and comparison.baseline.n_earlier:
                # A fault looks normal beside the faulty window before it; the reference decides.
                still = policy.compare(policy.baseline(where), current, where).is_drifted
                after = np.where(before, still, after)
            alarms[where] = after
            status = _TRANSITIONS[before.astype(int), after.astype(int)].tolist()
        end, is_open = history.calendar.end(window), window in history.open_windows
        return Outcome(current, comparison, status, where, window, end, is_open)

    tables = [tabulate(fit.signals, [])]
    for some in spans(len(cells), _CELLS_AT_ONCE):
        compared = zip(cells[some], in_threads(compare, cells[some]), strict=True)
        tables.append(tabulate(fit.signals, [follow(cell, found) for cell, found in compared]))
    return pa.concat_tables(tables)


def _expected_cells(
    policy: Policy, history: History, since: int | None, rows_a_cell: int
) -> list[tuple[int, Slice]]:
    """Return each slice in each window from its first rows on, so that its absence shows."""
    first_seen: dict[Slice, float] = {s: w[0] for s, w in history.windows_with_rows.items()}
    expected = [s for s in policy.fit.reference if s.key in history.slice_by]
    first_seen |= dict.fromkeys([WHOLE, *expected], -np.inf)
    slices = sorted(first_seen, key=lambda each: each.rank)
    windows = [window for window in history.windows if since is None or window >= since]
    n_cells = int((len(windows) - np.searchsorted(windows, list(first_seen.values()))).sum())
    limits.CELLS.check(n_cells, "The history")
    limits.RESULT_ROWS.check(n_cells * rows_a_cell, "The history")
    return [(w, where) for w in windows for where in slices if first_seen[where] <= w]
