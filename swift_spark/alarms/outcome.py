"""Where each name stands after a window, as its row says it."""

from __future__ import annotations

from collections.abc import Mapping
from enum import StrEnum
from typing import NamedTuple

import numpy as np

from swift_spark.alarms.comparison import Comparison
from swift_spark.alarms.memory import Memory
from swift_spark.alarms.policy import Policy
from swift_spark.alarms.volume import Count
from swift_spark.base.arrays import Bools, Numbers
from swift_spark.counts.cells import WHOLE, Cell
from swift_spark.counts.summary import Summary
from swift_spark.signals.net_shift import NetShift


class Status(StrEnum):
    """Where a signal stands in a window, given the windows before it."""

    OK = "ok"
    NEW_DRIFT = "new drift"
    ONGOING_DRIFT = "ongoing drift"
    RECOVERED = "recovered"
    ACCEPTED = "accepted"
    TOO_FEW_ROWS = "too few rows"
    NO_DATA = "no data"


ALARMS = (Status.NEW_DRIFT.value, Status.ONGOING_DRIFT.value)
UNJUDGED = (Status.TOO_FEW_ROWS.value, Status.NO_DATA.value)


class Outcome(NamedTuple):
    """What became of one cell.

    Attributes
    ----------
    counted, judged
        All of its rows, and those that were judged: in an open window, of the completed periods.
    comparison, volume
        The verdicts against the baseline and on the volume, where one was reached.
    told
        The comparisons that the sentences of alarms tell of, by their windows.
    """

    cell: Cell
    is_open: bool
    counted: Summary
    judged: Summary
    before: Memory
    after: Memory
    comparison: Comparison | None = None
    volume: Count | None = None
    told: Mapping[tuple[int, ...], Comparison] = {}

    def statuses(self, policy: Policy) -> tuple[Numbers, Bools]:
        """Return each name's status, with the volume's last, and whether it calls for action."""
        signals, comparison, window = policy.fit.signals, self.comparison, self.cell.start or 0
        unjudged = Status.TOO_FEW_ROWS if self.counted.n_rows else Status.NO_DATA
        found = np.full(len(signals.keys), unjudged.value, object)
        names = found[:-1]
        if comparison:
            # A small baseline can show drift, but cannot show that there is none.
            sizes = comparison.baselines[0].summary.n_rows, self.judged.n_rows
            if min(sizes) >= policy.settings.min_rows:
                names[:] = Status.OK.value
                names[list(self.after.accepted)] = Status.ACCEPTED.value
                settled = {k for k, x in self.after.accepted.items() if x.windows[-1] == window}
                names[list({x.position for x in self.before.alarms} - settled)] = (
                    Status.RECOVERED.value
                )
            for position, alarm in self.after.holders().items():
                names[position] = ALARMS[alarm.since != window]
            names[~comparison.is_counted] = Status.NO_DATA.value
        found[-1] = self._of_volume(window).value

        needs_action = found == Status.NEW_DRIFT.value
        if not self.is_open:  # What goes on there is the last closed window's to tell.
            needs_action |= found == Status.ONGOING_DRIFT.value
            model = signals.span(NetShift).start
            if self.volume and self.volume.is_lull:  # A quiet night is no fault, and mends none.
                needs_action[list(self.after.holders())] = True
            elif self.cell.slice == WHOLE and found[model] in UNJUDGED:
                needs_action[model] = True
        return found, needs_action

    def _of_volume(self, window: int) -> Status:
        before, after = self.before.traffic, self.after.traffic
        if after.since is not None:
            return Status.NEW_DRIFT if after.since == window else Status.ONGOING_DRIFT
        if after.accepted is not None and (
            before.since is None or after.accepted != before.accepted
        ):
            return Status.ACCEPTED
        if before.since is not None:
            return Status.RECOVERED
        return Status.OK if self.counted.n_rows or self.volume else Status.NO_DATA
