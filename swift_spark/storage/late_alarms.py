"""Marks the alarms that no run could report in time, since a later window had already closed."""

from __future__ import annotations

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from swift_spark.alarms.outcome import ALARMS, Status
from swift_spark.alarms.record import between, latest_closed
from swift_spark.alarms.table import SCHEMA, starts
from swift_spark.storage.progress import View

_Key = tuple[object, ...]


def with_late_alarms(judged: pa.Table, stored: pa.Table, view: View) -> pa.Table:
    """Return freshly judged rows with `raised_late`, given those that were stored before.

    A mark stays until the next window closes. An alarm that the latest window shows needs none.
    Stored rows may come from a run that was cut off, and only the `view` says what was reported.
    """
    if (latest := latest_closed(judged)) is None:
        return judged
    in_latest = between(judged, latest, latest + 1).filter(pc.field("needs_action"))
    shown = {key[1:] for key in _keys(in_latest)}

    marked = stored.filter(pc.field("raised_late"))
    if view.late_from is not None and latest_closed(stored) == view.closed != latest:
        marked = marked.filter(starts(marked) < view.late_from)
    reported = stored[:0] if view.closed is None else stored.filter(starts(stored) <= view.closed)
    seen, still_marked = (
        set(_keys(reported.filter(pc.field("status").isin(ALARMS)))),
        set(_keys(marked)),
    )

    opens = pc.equal(judged["status"], Status.NEW_DRIFT.value).to_numpy() & (
        starts(judged) < latest
    )
    is_late = np.zeros(len(judged), bool)
    is_late[opens] = [
        key[1:] not in shown and (key in still_marked or not (view.is_revision or key in seen))
        for key in _keys(judged.filter(opens))
    ]
    return judged.set_column(SCHEMA.get_field_index("raised_late"), "raised_late", [is_late])


def _keys(rows: pa.Table) -> list[_Key]:
    names = ["window_start", "slice_key", "slice_value", "kind", "feature_name"]
    return list(zip(*rows.select(names).to_pydict().values(), strict=True))
