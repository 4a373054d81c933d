"""Judges each cell of a history, window after window."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from functools import lru_cache

import numpy as np
import pyarrow as pa

from swift_spark.alarms import volume
from swift_spark.alarms.acceptance import Acceptances
from swift_spark.alarms.baselines import FIRST_TABLE, Baseline
from swift_spark.alarms.evidence import Evidence
from swift_spark.alarms.exposure import Exposure
from swift_spark.alarms.memory import Memory
from swift_spark.alarms.outcome import Outcome
from swift_spark.alarms.past import Past
from swift_spark.alarms.policy import VOLUME_SHARE, Occasion, Policy
from swift_spark.alarms.state import alarms_of, step
from swift_spark.alarms.table import SCHEMA, tabulate
from swift_spark.alarms.traffic import Traffic
from swift_spark.base import limits
from swift_spark.base.threads import in_threads
from swift_spark.counts.cells import WHOLE, Cell, Slice
from swift_spark.counts.history import History
from swift_spark.counts.summary import Summary

# Each cell's evidence holds its baselines, so this bounds the memory.
_COUNTS_AT_ONCE, _CELLS_AT_ONCE = 10**7, 1_000


def judge_once(policy: Policy, baseline: Baseline, current: Summary) -> pa.Table:
    """Return the rows of a test, which has no window before it, and so no volume."""
    found = policy.compare(baseline, current, Occasion(length=len(current.periods)))
    after = Memory(alarms=alarms_of(found))
    outcome = Outcome(Cell(None), False, current, current, Memory(), after, found, told={(): found})
    first_table = baseline.summary if baseline.name == FIRST_TABLE else None
    return tabulate(policy, [outcome], None, first_table)[:-1]


def evaluate(policy: Policy, history: History, before: Mapping[Slice, Memory] = {}) -> pa.Table:
    """Return the rows of every window, given the memory of each slice that came before them."""
    first_seen = _first_windows(policy, history, before)
    judge = _Judge(policy, history, dict.fromkeys(first_seen, Memory()) | dict(before))
    most = min(_COUNTS_AT_ONCE // policy.fit.layout.n_buckets, _CELLS_AT_ONCE)
    tables, cells = [SCHEMA.empty_table()], list[Cell]()
    for window in history.windows:
        cells += [Cell(window, where) for where, first in first_seen.items() if first <= window]
        if len(cells) >= most or window == history.windows[-1] or judge.accepts_in(window):
            tables.append(tabulate(policy, judge.outcomes(cells), history))
            cells = []
    return pa.concat_tables(tables)


def check_size(policy: Policy, n_cells: int) -> None:
    """Refuse to judge more cells at once than the driver is meant to hold."""
    limits.CELLS.check(n_cells, "The history")
    limits.RESULT_ROWS.check(n_cells * len(policy.fit.signals.keys), "The history")


class _Judge:
    """Carries each slice's memory from window to window."""

    def __init__(self, policy: Policy, history: History, memories: dict[Slice, Memory]) -> None:
        self._policy, self._history, self._memories = policy, history, memories
        self._acceptances = Acceptances(policy, history.calendar)
        self._empty = Summary.total(policy.fit.layout, [])
        self._n_cells = Counter(cell.start for cell in history.cells)
        self._periods = lru_cache(4)(self._ended_periods)
        self._n_kept = Past.depth(policy, history.calendar)

    def accepts_in(self, window: int) -> bool:
        return self._acceptances.may_apply(window)

    def outcomes(self, cells: Sequence[Cell]) -> list[Outcome]:
        """Judge whole windows, of which only the last may accept anything."""
        examined = in_threads(self._examine, list(self._pasts(cells)))
        found = [self._step(*each) for each in zip(cells, examined, strict=True)]
        if self.accepts_in(window := cells[-1].start or 0):
            self._memories = self._acceptances.apply(window, self._memories)
            for i in (i for i, cell in enumerate(cells) if cell.start == window):
                found[i] = found[i]._replace(after=self._memories[cells[i].slice])
        return found

    def _pasts(self, cells: Sequence[Cell]) -> Iterator[tuple[Cell, Past]]:
        """Baselines depend on numbers of rows alone, so they are known ahead of any verdict."""
        history, memories = self._history, dict(self._memories)
        for cell in cells:
            memory = memories[cell.slice]
            yield (
                cell,
                Past(self._policy, history.calendar, cell, memory, history.cells),
            )
            memories[cell.slice] = self._passed(memory, cell)

    def _passed(self, memory: Memory, cell: Cell) -> Memory:
        n_rows, window = self._history.cells.get(cell, self._empty).n_rows, cell.start or 0
        if n_rows >= self._policy.settings.min_rows and window not in self._history.open_windows:
            memory = memory._replace(judged=(*memory.judged, window)[-self._n_kept :])
        return memory._replace(last_rows=window) if n_rows else memory

    def _examine(self, task: tuple[Cell, Past]) -> Evidence | None:
        (cell, past), policy, history = task, self._policy, self._history
        current, window = history.judged(cell), cell.start or 0
        if current is None or current.n_rows < policy.settings.min_rows:
            return None
        length = len(policy.fit.in_own_periods(current).periods)
        occasion = Occasion(cell.slice, length, self._n_cells[window], self._n_looks(window))
        if (
            policy.fit.time
            and window in history.reaches
            and policy.fit.time.calendar.seconds > history.period.seconds
        ):
            occasion = occasion._replace(length=0)  # Part of a week is no week.
        return Evidence(policy, past, current, occasion)

    def _step(self, cell: Cell, evidence: Evidence | None) -> Outcome:
        history, before, window = self._history, self._memories[cell.slice], cell.start or 0
        judged, is_open = history.judged(cell) or self._empty, window in history.open_windows
        after, comparison, told = before, None, {}
        if evidence and evidence.has_baseline:
            evidence.pace = before.pace
            may_drift = not is_open or self._policy.is_backtested(evidence.occasion)
            after = step(before, window, evidence, may_drift=may_drift)
            comparison = evidence.against(evidence.past.earlier)
            told = {x: evidence.against(x) for x in {each.told_against for each in after.alarms}}
        count, traffic = self._count(cell, judged, before.traffic)
        self._memories[cell.slice] = after = self._passed(after, cell)._replace(traffic=traffic)
        counted = history.cells.get(cell, self._empty)
        return Outcome(cell, is_open, counted, judged, before, after, comparison, count, told)

    def _count(self, cell: Cell, judged: Summary, traffic: Traffic) -> volume.Verdict:
        history, fit, window = self._history, self._policy.fit, cell.start or 0
        exposure = Exposure.of(
            history.calendar,
            history.period,
            window,
            self._periods(window),
            judged.periods.tolist(),
            fit.rhythms.get(cell.slice, fit.rhythms.get(WHOLE)),
            is_complete=window not in history.reaches,
            is_first=not traffic.n_windows,
        )
        # The whole table has as much of the budget as all its slices together.
        n_slices = max(self._n_cells[window] - 1, 1) if cell.slice != WHOLE else 1
        n_tests = (1 + bool(history.slice_by)) * n_slices * self._n_looks(window)
        settings = self._policy.settings
        judge = volume.Judge(
            exposure, settings.false_alarm_rate * VOLUME_SHARE / n_tests, settings.min_rows
        )
        if not traffic.n_windows and cell.slice != WHOLE:
            whole, share = self._memories[WHOLE].traffic, fit.least_share(cell.slice)
            return judge.first(whole, share, window, judged.n_rows)
        return judge.next(traffic, window, judged.n_rows)

    def _ended_periods(self, window: int) -> list[int]:
        history = self._history
        return history.period.windows(
            window, history.reaches.get(window, history.calendar.end(window))
        )

    def _n_looks(self, window: int) -> int:
        history = self._history
        return (
            round(history.calendar.seconds / history.period.seconds)
            if window in history.open_windows
            else 1
        )


def _first_windows(
    policy: Policy, history: History, before: Mapping[Slice, Memory]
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
