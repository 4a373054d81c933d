"""One slice of a report as arrays, with a row per window and a column per verdict."""

from __future__ import annotations

from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from swift_spark.alarms.outcome import ALARMS, UNJUDGED, Status
from swift_spark.alarms.record import Record
from swift_spark.alarms.table import of_slice, positions, starts
from swift_spark.counts.cells import WHOLE, Slice
from swift_spark.errors import UnknownKeyError
from swift_spark.signals.net_shift import NetShift

_COLUMNS = ["window_start", "is_open", "slice_key", "slice_value", "kind", "feature_name"]
_COLUMNS += ["status", "n_rows", "swift_score", "threshold", "shift"]
_OF_METRICS = ["reference", "estimated", "low", "high", "realised"]
_STATUSES = [status.value for status in Status]


class Grid:
    """The columns are the signals' names.

    A window of which the table has no rows, such as one before a slice began, has no data.
    """

    def __init__(self, record: Record, table: pa.Table, where: Slice = WHOLE) -> None:
        signals = self.signals = record.policy.fit.signals
        self.calendar, self.where = record.calendar, where
        self.names = [signal.label(index) for signal, index in signals.owners]
        self._model = signals.span(NetShift).start
        whole, rows = of_slice(table, WHOLE), of_slice(table, where)
        self.windows: list[int] = np.unique(starts(whole)).tolist()
        self.open_windows = set(starts(whole.filter(pc.field("is_open"))).tolist())
        if not len(rows):
            known = ", ".join(record.slice_by) or "nothing"
            raise UnknownKeyError(f"The report has no slice {where}. It is sliced by {known}.")
        self._rows = rows
        self._at = np.searchsorted(self.windows, starts(rows)), positions(signals, rows)
        self.score, self.threshold, self.shift = map(
            self.values, ("swift_score", "threshold", "shift")
        )
        self.n_rows = self._spread(rows["n_rows"], 0)[:, self._model]
        codes = pc.index_in(rows["status"], pa.array(_STATUSES))
        self._codes = self._spread(codes, _STATUSES.index(Status.NO_DATA))
        self.in_alarm, self.is_judged = self.has(*ALARMS), ~self.has(*UNJUDGED)[:, self._model]

    def values(self, column: str) -> NDArray[Any]:
        """Return a column of numbers, with NaN where there is none."""
        return self._spread(self._rows[column], np.nan)

    def has(self, *statuses: str) -> NDArray[np.bool_]:
        """Return where the status is one of these."""
        return np.isin(self._codes, [_STATUSES.index(status) for status in statuses])

    def status(self, position: int) -> str:
        """Return the status of one window's net shift, which tells whether it was judged."""
        return _STATUSES[self._codes[position, self._model]]

    def _spread(self, values: pa.ChunkedArray, absent: float) -> NDArray[Any]:
        found = np.full((len(self.windows), len(self.names)), absent)
        found[self._at] = values.to_numpy()
        return found


def columns_for(record: Record) -> list[str]:
    """Return all that a grid reads, since reading a long history costs by the column."""
    return _COLUMNS + _OF_METRICS * bool(record.policy.fit.figures)
