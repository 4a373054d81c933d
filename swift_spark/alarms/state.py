"""The one place that decides where an alarm stands. Everything else reads its answer."""

from __future__ import annotations

import json
from collections.abc import Callable
from enum import StrEnum
from typing import NamedTuple

import numpy as np

from swift_spark.alarms.policy import Comparison, Policy
from swift_spark.base.arrays import Bools, Ints, Numbers
from swift_spark.counts.cells import WHOLE, Cell
from swift_spark.counts.summary import Summary
from swift_spark.signals.net_shift import NetShift

CALM = np.iinfo(np.int64).min  # In place of the window in which an alarm began.


class Status(StrEnum):
    """Where a signal stands in a window, given the windows before it."""

    OK = "ok"
    NEW_DRIFT = "new drift"
    ONGOING_DRIFT = "ongoing drift"
    RECOVERED = "recovered"
    TOO_FEW_ROWS = "too few rows"
    NO_DATA = "no data"


ALARMS = (Status.NEW_DRIFT.value, Status.ONGOING_DRIFT.value)
UNJUDGED = (Status.TOO_FEW_ROWS.value, Status.NO_DATA.value)

# By whether an alarm was open before a window, and whether the window shows drift.
_TRANSITIONS = np.array(
    [
        [Status.OK.value, Status.NEW_DRIFT.value],
        [Status.RECOVERED.value, Status.ONGOING_DRIFT.value],
    ],
    dtype=object,
)


class Memory(NamedTuple):
    """What a slice's next verdict must know of its past, which the numbers of rows alone decide.

    Attributes
    ----------
    judged
        The last windows that had enough rows: as many as a baseline takes, and one more.
    last_rows
        The last window that had any rows.
    was_judged
        Whether the last window had enough rows.
    is_alive
        Whether the last window had rows, and one of the last two had enough. A feed that dies
        early in a window leaves too few rows there, and none in the next.
    """

    judged: tuple[int, ...] = ()
    last_rows: int | None = None
    was_judged: bool = False
    is_alive: bool = False

    def after(self, policy: Policy, window: int, n_rows: int) -> Memory:
        """Return the memory once another window has passed."""
        is_judged, n_kept = n_rows >= policy.settings.min_rows, policy.choice.n_windows
        return Memory(
            (*self.judged[-n_kept:], window) if is_judged and n_kept else self.judged,
            window if n_rows else self.last_rows,
            is_judged,
            is_judged or (self.was_judged and n_rows > 0),
        )

    def earlier(self, policy: Policy, window: int) -> list[int]:
        """Return the windows of a window's baseline, from the memory before it or after it."""
        return [each for each in self.judged if each < window][-(policy.choice.n_windows or 1) :]

    def to_json(self) -> str:
        return json.dumps(self._asdict(), separators=(",", ":"))

    @classmethod
    def from_json(cls, text: str) -> Memory:
        values = json.loads(text)
        return cls(**values | {"judged": tuple(values["judged"])})


class State(NamedTuple):
    """One slice between two windows. `since` holds when each name's open alarm began, or `CALM`."""

    since: Ints
    memory: Memory

    @classmethod
    def new(cls, policy: Policy) -> State:
        return cls(np.full(len(policy.fit.signals.keys), CALM), Memory())


class Evidence(NamedTuple):
    """What a cell's counts show. A cell that has too few rows to be judged has no comparison."""

    cell: Cell
    current: Summary
    comparison: Comparison | None
    against_reference: Callable[[], Comparison]


class Outcome(NamedTuple):
    """What became of one cell, with an entry per signal name, and the state that it leaves.

    `holder` is the comparison that keeps open alarms open.
    """

    evidence: Evidence
    holder: Comparison | None
    status: Numbers
    needs_action: Bools
    state: State


def step(policy: Policy, state: State, evidence: Evidence) -> Outcome:
    """Follow a slice's alarms through one window, or through a test that has no time."""
    (window, where), n_rows = evidence.cell, evidence.current.n_rows
    was_open = state.since != CALM
    comparison = holder = evidence.comparison
    if comparison and comparison.baseline.n_earlier and was_open.any():
        # A lasting fault looks normal beside the faulty window before it, so the reference decides.
        holder = evidence.against_reference()
    shows_drift, is_clear, is_counted = np.where(
        was_open, _reading(policy, holder, n_rows), _reading(policy, comparison, n_rows)
    )

    is_judged = shows_drift | is_clear
    status = _TRANSITIONS[was_open.astype(int), shows_drift.astype(int)]
    status[~is_judged] = Status.TOO_FEW_ROWS.value
    status[~is_counted] = Status.NO_DATA.value
    since = np.where(shows_drift & ~was_open, window or 0, np.where(is_clear, CALM, state.since))

    needs_action, whole = shows_drift.copy(), policy.fit.signals.span(NetShift)
    if where == WHOLE or (state.memory.is_alive and not n_rows):
        needs_action[whole] |= ~is_judged[whole]
    memory = state.memory.after(policy, window or 0, n_rows)
    return Outcome(evidence, holder, status, needs_action, State(since, memory))


def _reading(policy: Policy, comparison: Comparison | None, n_rows: int) -> Bools:
    """Return, for each name, whether it shows drift, rules it out, and has any counts."""
    found = np.zeros((3, len(policy.fit.signals.keys)), bool)
    found[2] = n_rows > 0
    if comparison:
        # A few rows can show drift, but cannot show that there is none.
        is_enough = min(n_rows, comparison.baseline.summary.n_rows) >= policy.settings.min_rows
        found[0], found[2] = comparison.is_drifted, comparison.is_counted
        found[1] = ~found[0] & found[2] & is_enough
    return found
