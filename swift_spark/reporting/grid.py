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

# All that a grid reads. Reading a long history costs by the column.
COLUMNS = ["window_start", "is_open", "slice_key", "slice_value", "kind", "feature_name"]
COLUMNS += ["status", "n_rows", "swift_score", "threshold", "shift"]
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
        at = np.searchsorted(self.windows, starts(rows)), positions(signals, rows)

        def spread(values: pa.ChunkedArray, absent: float) -> NDArray[Any]:
            found = np.full((len(self.windows), len(self.names)), absent)
            found[at] = values.to_numpy()
            return found

        self.score, self.threshold, self.shift = (
            spread(rows[name], np.nan) for name in ("swift_score", "threshold", "shift")
        )
        self.n_rows = spread(rows["n_rows"], 0)[:, self._model]
        codes = pc.index_in(rows["status"], pa.array(_STATUSES))
        self._codes = spread(codes, _STATUSES.index(Status.NO_DATA))
        self.in_alarm, self.is_judged = self.has(*ALARMS), ~self.has(*UNJUDGED)[:, self._model]

    def has(self, *statuses: str) -> NDArray[np.bool_]:
        """Return where the status is one of these."""
        return np.isin(self._codes, [_STATUSES.index(status) for status in statuses])

    def status(self, position: int) -> str:
        """Return the status of one window's net shift, which tells whether it was judged."""
        return _STATUSES[self._codes[position, self._model]]
