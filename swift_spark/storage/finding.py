"""Finds the series of counts and of results that a config's way of counting belongs to."""

from __future__ import annotations

from swift_spark.alarms.fitted import Fit
from swift_spark.base.periods import Calendar
from swift_spark.storage.counts_table import CountsTable
from swift_spark.storage.format_1.history import migrate
from swift_spark.storage.series import Counting, Series
from swift_spark.storage.tables.table import Table


def find_counts(table: Table, counting: Counting, fit: Fit, *, read_only: bool) -> CountsTable:
    """Return the series by period, which serves every window length.

    A migrated series holds whole windows, and so goes first, but only for windows of its length.
    """
    name, column, slice_by, added, where = counting
    calendar, period = column.calendar, fit.period_for(column.calendar)
    meaning = fit.layout.meaning, column.name, period, column.time_format, slice_by, added, where

    def series_in(unit: Calendar) -> CountsTable:
        series = Series.of(name, None, *meaning, unit.granularity)
        return CountsTable(table, series, fit.layout, period, read_only)

    counts = series_in(calendar)
    migrate(table, counting, fit, into=counts)
    if counts.progress is None and calendar != period:
        counts = series_in(period)
    if counts.progress is None:
        table.check()
    return counts


def find_results(counts: CountsTable, fit_id: str, calendar: Calendar) -> Series:
    """Return the series of one fit's results on some counts."""
    series = counts.series.judged_by(fit_id, calendar)
    former = counts.progress.former_results if counts.progress else {}
    return series._replace(id=former.get(series.id, series.id))
