"""Carries one series' counts over, in one atomic write. Its rows of format 1 stay as they are."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np
import pyarrow as pa

from swift_spark.alarms.fitted import Fit
from swift_spark.alarms.table import starts
from swift_spark.base.arrays import Ints
from swift_spark.base.periods import Calendar, earliest
from swift_spark.counts.cells import WHOLE, Slice
from swift_spark.counts.statistics import BUCKETS, OUTSIDE
from swift_spark.counts.summary import Summary
from swift_spark.storage.counts_table import CountsTable, damaged
from swift_spark.storage.progress import Progress
from swift_spark.storage.restating import Stretch
from swift_spark.storage.series import Counting, Series
from swift_spark.storage.tables.rows import SeriesRows
from swift_spark.storage.tables.table import Table


def migrate(table: Table, counting: Counting, fit: Fit, into: CountsTable) -> None:
    """Copy the config's series of format 1, if there is one. Its results go on under their id."""
    if fit.former is None:
        return
    (name, column, *others), calendar = counting, counting.column.calendar
    former_id = Series.of(name, fit.former.id_then, column[:3], *others).id
    results_id = into.series.judged_by(fit.former.id_now, calendar).id
    progress = into.progress or Progress(statistics=sorted([BUCKETS, OUTSIDE]))
    if former_id in progress.former_results.values():
        return
    rows = SeriesRows(table, former_id, read_only=True).read()
    if not len(rows):
        return
    is_open = dict(zip(starts(rows).tolist(), rows["is_open"].to_pylist(), strict=True))
    read = [(window, window + 1 if is_open[window] else calendar.end(window)) for window in is_open]
    progress = progress.with_read(read).but(
        former_results={**progress.former_results, results_id: former_id}
    )
    span = min(is_open), calendar.end(max(is_open))
    progress = progress.but(first=earliest(progress.first, span[0]))
    into.take_in(_stretches(rows, is_open, fit, calendar), span, progress, is_revision=True)


def _stretches(
    rows: pa.Table, is_open: Mapping[int, bool], fit: Fit, calendar: Calendar
) -> list[Stretch]:
    """Return each window as one stretch, from its first period with rows to its last."""
    layout, period = fit.layout, fit.period_for(calendar)
    size = layout.n_buckets + len(layout.columns)
    columns = (
        rows[x].to_pylist() for x in ("slice_key", "slice_value", "n_rows", "counts", "periods")
    )
    windows: dict[int, dict[Slice, Summary]] = {}
    for window, key, value, n_rows, counts, periods in zip(
        starts(rows).tolist(), *columns, strict=True
    ):
        if not n_rows:
            continue
        where = Slice(key, value)
        try:
            width = len(counts) // size
            values = np.frombuffer(counts, "<i8" if width == 8 else f"<u{width}")
            statistics = {BUCKETS: values[: layout.n_buckets], OUTSIDE: values[layout.n_buckets :]}
            listed = _periods(fit, calendar, window, np.frombuffer(periods, "<i8"))
            summary = Summary(layout, statistics, listed).checked()
            if (
                summary.n_rows != n_rows
                or windows.setdefault(window, {}).setdefault(where, summary) is not summary
            ):
                raise ValueError("stored twice")
        except (TypeError, ValueError):
            raise damaged(where, calendar, window) from None
    found = []
    for window, cells in sorted(windows.items()):
        if WHOLE not in cells:
            raise damaged(WHOLE, calendar, window)
        first, last = cells[WHOLE].periods[[0, -1]].tolist()
        found.append(
            Stretch(
                first, period.end(last), cells, is_open[window] and not _lists_periods(fit, period)
            )
        )
    return found


def _lists_periods(fit: Fit, period: Calendar) -> bool:
    """Format 1 listed the fit's periods that had rows, which may be weeks or months, or none."""
    return fit.time is not None and fit.time.calendar.granularity == period.granularity


def _periods(fit: Fit, calendar: Calendar, window: int, listed: Ints) -> Ints:
    """Return the hours or days that may have rows."""
    period = fit.period_for(calendar)
    if _lists_periods(fit, period):
        return listed
    fitted = period._replace(granularity=fit.time.calendar.granularity) if fit.time else None
    inside = period.windows(window, calendar.end(window))
    return np.array([each for each in inside if not fitted or fitted.start(each) in listed])
