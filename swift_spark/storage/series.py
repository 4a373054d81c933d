"""The stored form of counts and results. A *series* is all rows of one way of counting."""

from __future__ import annotations

import hashlib
import json
from collections import defaultdict
from collections.abc import Collection
from datetime import date
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from swift_spark.alarms import table as rows
from swift_spark.alarms.history import History
from swift_spark.alarms.policy import Policy
from swift_spark.base import limits
from swift_spark.base.arrays import narrow
from swift_spark.base.periods import Calendar
from swift_spark.base.settings import VerdictSettings
from swift_spark.counts.cells import WHOLE, Cell, Slice
from swift_spark.counts.layout import Layout
from swift_spark.counts.statistics import BUCKETS, OUTSIDE
from swift_spark.counts.summary import Summary
from swift_spark.errors import FormatError
from swift_spark.storage.tables import FORMAT_VERSION

_OWNER = pa.schema({"monitor_name": pa.string(), "fit_id": pa.string()})
_KEYS = pa.schema(
    {"format_version": pa.int32(), "series_id": pa.string(), "window_date": pa.date32()}
)
_CELL = [
    rows.SCHEMA.field(name)
    for name in ("window_start", "window_end", "is_open", "slice_key", "slice_value", "n_rows")
]
_COUNTED = pa.schema({"counts": pa.binary(), "periods": pa.binary()})

COUNTS = pa.schema([*_OWNER, *_CELL, *_COUNTED, *_KEYS])
RESULTS = pa.schema([*_OWNER, *rows.SCHEMA, ("evaluation_id", pa.string()), *_KEYS])


def digest(*parts: Any) -> str:
    """Return a short name that changes with any of the parts."""
    found = hashlib.sha256()
    for part in parts:
        data = part if isinstance(part, bytes) else json.dumps(part, sort_keys=True).encode()
        found.update(len(data).to_bytes(8, "little") + data)
    return found.hexdigest()[:20]


def summary_digest(summary: Summary) -> str:
    """Return a name for a summary's content, whatever integer type holds it."""
    return digest(*_encode(summary))


def verdict_settings(policy: Policy) -> dict[str, Any]:
    """Return the settings on which a verdict depends."""
    return policy.settings.model_dump(include=set(VerdictSettings.model_fields))


class Series(NamedTuple):
    """Whose rows these are. The id is letters and digits, so it is safe in paths and in SQL."""

    monitor_name: str
    fit_id: str
    id: str

    @classmethod
    def of(cls, monitor_name: str, fit_id: str, *way_of_counting: Any) -> Series:
        return cls(monitor_name, fit_id, "s" + digest(monitor_name, fit_id, *way_of_counting))

    def stamp(self, schema: pa.Schema, columns: dict[str, Any]) -> pa.Table:
        """Return a table of these columns and the series' own."""
        own = {
            "monitor_name": self.monitor_name,
            "fit_id": self.fit_id,
            "format_version": FORMAT_VERSION,
            "series_id": self.id,
        }
        size = len(columns["window_date"])
        stamps = {k: pa.repeat(pa.scalar(v, schema.field(k).type), size) for k, v in own.items()}
        return pa.table(columns | stamps, schema=schema)

    def results(self, table: pa.Table, evaluation_ids: Any, dates: Any) -> pa.Table:
        """Return verdict rows in their stored form."""
        columns = dict(zip(table.column_names, table.columns, strict=True))
        return self.stamp(
            RESULTS, columns | {"evaluation_id": evaluation_ids, "window_date": dates}
        )

    def counts(self, history: History, layout: Layout, dates: Collection[date]) -> pa.Table:
        """Return the rows of a history's windows on these dates.

        A window without rows gets one row of zeros, which records that it was read.
        """
        calendar, empty = history.calendar, Summary.total(layout, [])
        columns: dict[str, list[Any]] = {f.name: [] for f in (*_CELL, *_COUNTED)} | {
            "window_date": []
        }
        for window in history.windows:
            if (day := calendar.local(window).date()) not in dates:
                continue
            span = (window * 10**6, calendar.end(window) * 10**6, window in history.open_windows)
            for where, summary in (history.by_window.get(window) or {WHOLE: empty}).items():
                values = (*span, *where, summary.n_rows, *_encode(summary), day)
                for column, value in zip(columns.values(), values, strict=True):
                    column.append(value)
        return self.stamp(COUNTS, dict(columns))


def read_history(
    table: pa.Table, layout: Layout, calendar: Calendar, slice_by: tuple[str, ...]
) -> History:
    """Undo `Series.counts`."""
    starts = (table["window_start"].cast(pa.int64()).to_numpy() // 10**6).tolist()
    names = ("is_open", "slice_key", "slice_value", "n_rows", "counts", "periods")
    cells, seen, is_open_at = {}, defaultdict[int, set[Slice]](set), {}
    for start, (is_open, key, value, n_rows, counts, periods) in zip(
        starts, zip(*(table[name].to_pylist() for name in names), strict=True), strict=True
    ):
        where, summary = Slice(key, value), _decode(counts, periods, layout)
        if summary is None or summary.n_rows != n_rows or where in seen[start]:
            raise FormatError(
                f"The stored counts of {where} for {calendar.local(start)} are damaged or stored "
                "twice. Delete that day's rows, and count it again with --start."
            )
        seen[start].add(where)
        is_open_at[start] = is_open
        if n_rows:
            cells[Cell(start, where)] = summary
    limits.CELLS.check(len(cells), "The table")
    limits.COUNTS.check(len(cells) * layout.n_buckets, "The table")
    still_open = frozenset(start for start, is_open in is_open_at.items() if is_open)
    return History(calendar, slice_by, sorted(seen), still_open, cells)


def _encode(summary: Summary) -> tuple[bytes, bytes]:
    return narrow(
        np.concatenate([summary.counts, summary.statistics[OUTSIDE]])
    ).tobytes(), summary.periods.astype("<i8").tobytes()


def _decode(counts: bytes | None, periods: bytes | None, layout: Layout) -> Summary | None:
    width, rest = divmod(len(counts or b""), layout.n_buckets + len(layout.columns))
    if not counts or periods is None or rest or width not in (1, 2, 4, 8) or len(periods) % 8:
        return None
    values = np.frombuffer(counts, "<i8" if width == 8 else f"<u{width}")
    totals = np.add.reduceat(values, layout.starts, dtype=np.int64)[:-1]
    if values.min() < 0 or totals.min() != totals.max():
        return None
    return Summary(
        layout,
        {BUCKETS: values[: layout.n_buckets], OUTSIDE: values[layout.n_buckets :]},
        np.frombuffer(periods, "<i8"),
    )
