"""A series' stored counts, by period, and the row that records its progress."""

from __future__ import annotations

import json
import math
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Sequence
from datetime import date, timedelta
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from swift_spark.base import limits
from swift_spark.base.periods import Calendar, earliest
from swift_spark.base.threads import spans
from swift_spark.counts.cells import WHOLE, Cell, Slice
from swift_spark.counts.codec import pack, unpack
from swift_spark.counts.layout import Layout
from swift_spark.counts.summary import Summary
from swift_spark.errors import ConflictError, FormatError
from swift_spark.storage.progress import Progress, Span
from swift_spark.storage.restating import Stretch, restate
from swift_spark.storage.series import COUNTS, Series
from swift_spark.storage.tables.rows import SeriesRows, on_dates
from swift_spark.storage.tables.table import Table

# The progress is written with the counts, in one step, under a date that no period can have.
PROGRESS_DATE = date.max
_DATES_AT_ONCE = 128
_COLUMNS = (
    "window_start",
    "window_end",
    "is_open",
    "slice_key",
    "slice_value",
    "n_rows",
    "counts",
    "periods",
)


class CountsTable:
    """`progress` is None until the series has been written to."""

    def __init__(
        self, table: Table, series: Series, layout: Layout, period: Calendar, read_only: bool
    ) -> None:
        self.series, self._layout, self._period = series, layout, period
        self._rows = SeriesRows(table, series.id, read_only=read_only)
        self.progress = self._attempted = self._read_progress()
        self._at_hand: tuple[set[date], pa.Table] = set(), COUNTS.empty_table()

    def cells(
        self, calendar: Calendar, windows: Collection[int], until: float = math.inf
    ) -> dict[Cell, Summary]:
        """Return the counts of some windows, each the sum of its periods up to `until`."""
        wanted = set(windows)
        dates = sorted({day for w in wanted for day in self._dates(w, calendar.end(w))})
        found: dict[Cell, Summary] = {}
        for some in spans(len(dates), _DATES_AT_ONCE):
            parts = defaultdict(list)
            for stretch in self._stretches(self._read(dates[some])):
                if (window := calendar.start(stretch.start)) in wanted and stretch.end <= until:
                    for where, summary in stretch.cells.items():
                        parts[Cell(window, where)].append(summary)
            for cell, summaries in parts.items():
                summaries += [found[cell]] if cell in found else []
                found[cell] = (
                    summaries[0] if len(summaries) == 1 else Summary.total(self._layout, summaries)
                )
            limits.COUNTS.check(len(found) * self._layout.n_buckets, "The history")
        return found

    def take_in(
        self,
        scanned: Sequence[Stretch],
        span: Span,
        progress: Progress,
        *,
        is_revision: bool,
        forced_from: int | None = None,
        has_earlier_rows: Callable[[], bool] = lambda: False,
    ) -> list[int]:
        """Store the counts of a span, with the progress that reading it made.

        Returns the periods whose counts were replaced by those of fewer rows.
        """
        (start, end), before = span, self.progress or Progress()
        dates = self._dates(start, end)
        rows = self._read(dates) if self.progress else COUNTS.empty_table()
        stored = self._stretches(rows)
        inside = [each for each in stored if start < each.end and each.start < end]
        restated = restate(inside, scanned, forced_from, has_earlier_rows)

        old, new = ({each.start: each for each in some} for some in (inside, restated.stretches))
        changed = [at for at in old.keys() | new.keys() if old.get(at) != new.get(at)]
        # A date must keep a row to be replaced, so a stretch that has gone leaves an empty one.
        empty = {WHOLE: Summary.total(self._layout, [])}
        gone = {at: Stretch(at, self._period.end(at), empty) for at in old.keys() - new.keys()}
        days = set(map(self._period.day, changed))
        holding = ({each.start: each for each in stored} | new | gone).values()
        fresh = self._encode(each for each in holding if self._period.day(each.start) in days)

        changed += [first for read in progress.read for first, _ in before.unread(*read)]
        changed += [start] * (forced_from is not None)
        if changed:
            views = {
                k: view.outdated(min(changed), is_revision) for k, view in progress.views.items()
            }
            progress = progress.but(views=views)
        last_rows = [int(each.whole.periods.max(initial=each.start)) for each in new.values()]
        last_rows += [] if before.last_rows is None else [before.last_rows]
        kept = sorted({*progress.kept, *restated.kept})
        first, last = earliest(progress.first, *new), max(last_rows, default=None)
        self.save(progress.but(first=first, last_rows=last, kept=kept), fresh)
        self._at_hand = set(dates), pa.concat_tables([on_dates(rows, set(dates) - days), fresh])
        return restated.shrunk

    def save(self, progress: Progress, counts: pa.Table | None = None) -> None:
        """Store the progress together with any counts, unless nothing has changed."""
        if progress == self.progress and not counts:
            return
        text = json.dumps(progress.model_dump(mode="json"), sort_keys=True)
        row = self.series.stamp(COUNTS, pa.table({"progress": [text]}), window_date=PROGRESS_DATE)
        self._attempted = progress
        self._rows.replace(pa.concat_tables([counts, row]) if counts else row, self.guard)
        self.progress = progress

    def guard(self) -> None:
        """Stop if another run has written to the series since this one read it."""
        if self._read_progress() not in (self.progress, self._attempted):
            raise ConflictError(
                f"Another run of the monitor {self.series.monitor_name!r} is writing to "
                f"{self._rows.table.target}, so this one has stopped. Nothing is lost. Run it "
                "again later, and let the scheduler start one run at a time."
            )

    def _read_progress(self) -> Progress | None:
        texts = self._rows.read([PROGRESS_DATE])["progress"].to_pylist()
        try:
            return Progress.model_validate_json(texts[0]) if texts else None
        except (TypeError, ValueError):
            raise FormatError(
                f"The row of progress in {self._rows.table.target} is damaged. Restore it, or "
                f"delete the rows of the series {self.series.id} to count the input again."
            ) from None

    def _dates(self, start: int, end: int) -> list[date]:
        first, last = self._period.day(start), self._period.day(end - 1)
        return [first + timedelta(days=n) for n in range((last - first).days + 1)]

    def _read(self, dates: Collection[date]) -> pa.Table:
        known, rows = self._at_hand
        return pa.concat_tables([on_dates(rows, dates), self._rows.read({*dates} - known)])

    def _encode(self, stretches: Iterable[Stretch]) -> pa.Table:
        records = []
        for start, end, cells, may_end_early in stretches:
            span, day = (start * 10**6, end * 10**6, may_end_early), self._period.day(start)
            for where, each in cells.items():
                # Only a stretch of several periods has to say which of them have rows.
                periods = (
                    None
                    if each.periods.tolist() == [start]
                    else each.periods.astype("<i8").tobytes()
                )
                records.append((*span, *where, each.n_rows, pack(each.statistics), periods, day))
        schema = pa.schema(map(COUNTS.field, (*_COLUMNS, "window_date")))
        columns: list[Any] = [list(column) for column in zip(*records, strict=True)]
        return self.series.stamp(
            COUNTS, pa.table(columns, schema=schema) if records else schema.empty_table()
        )

    def _stretches(self, rows: pa.Table) -> list[Stretch]:
        rows = rows.filter(pc.field("n_rows") != 0)
        times = (rows[name].cast(pa.int64()).to_numpy() // 10**6 for name in _COLUMNS[:2])
        columns = (*(x.tolist() for x in times), *(rows[name].to_pylist() for name in _COLUMNS[2:]))
        found: dict[int, Stretch] = {}
        for start, end, is_open, key, value, n_rows, packed, periods in zip(*columns, strict=True):
            cells, where = (
                found.setdefault(start, Stretch(start, end, {}, is_open)).cells,
                Slice(key, value),
            )
            try:
                listed = np.array([start]) if periods is None else np.frombuffer(periods, "<i8")
                summary = Summary(self._layout, unpack(packed or b""), listed).checked()
                if summary.n_rows != n_rows or cells.setdefault(where, summary) is not summary:
                    raise ValueError("stored twice")
            except (LookupError, ValueError):
                raise damaged(where, self._period, start) from None
        if lacking := [start for start, stretch in found.items() if WHOLE not in stretch.cells]:
            raise damaged(WHOLE, self._period, lacking[0])
        return [found[start] for start in sorted(found)]


def damaged(where: Slice, calendar: Calendar, start: int) -> FormatError:
    """Return the error for stored counts that cannot be right."""
    return FormatError(
        f"The stored counts of {where} for {calendar.local(start)} are damaged or stored twice. "
        "Delete that day's rows, and count it again with --start."
    )
