"""One series' rows in a table of any format."""

from __future__ import annotations

from collections.abc import Callable, Collection
from datetime import date

import pyarrow as pa
import pyarrow.compute as pc
from pyspark.sql import SparkSession

from swift_spark.alarms.table import conformed
from swift_spark.errors import FormatError
from swift_spark.storage.series import FORMAT_VERSION
from swift_spark.storage.tables.parquet import ParquetTable
from swift_spark.storage.tables.table import Selection, Table, dates_of
from swift_spark.storage.tables.transactional import TransactionalTable
from swift_spark.storage.target import Target


def open_table(spark: SparkSession, target: Target, schema: pa.Schema) -> Table:
    """Return the table at a place, which need not exist yet."""
    return (ParquetTable if target.format == "parquet" else TransactionalTable)(
        spark, target, schema
    )


class SeriesRows:
    """With `read_only`, what is written stays in memory, and later reads see it there."""

    def __init__(self, table: Table, series_id: str, *, read_only: bool = False) -> None:
        self.table, self.series_id, self._read_only = table, series_id, read_only
        self._unwritten = table.schema.empty_table()
        self.replace(self._known(table.unfinished(series_id)))

    def read(
        self,
        dates: Collection[date] | None = None,
        slice_values: Collection[str] | None = None,
        columns: Collection[str] | None = None,
    ) -> pa.Table:
        """Return the rows that a `Selection` of these values holds, with nulls for the rest."""
        if dates is not None and not dates:
            return self.table.schema.empty_table()
        found = self.table.read(Selection(self.series_id, dates, slice_values, columns))
        stored = conformed(self._known(found), self.table.schema)
        if not len(self._unwritten):
            return stored
        wanted = self._unwritten if dates is None else on_dates(self._unwritten, dates)
        return _replaced(stored, wanted)

    def replace(self, rows: pa.Table, guard: Callable[[], None] = lambda: None) -> None:
        """Replace the rows on the dates that `rows` has: all of them or none."""
        if self._read_only:
            self._unwritten = _replaced(self._unwritten, rows)
        elif len(rows):
            self.table.replace(self.series_id, rows, guard)

    def _known(self, rows: pa.Table) -> pa.Table:
        if (version := pc.max(rows["format_version"]).as_py() or 0) > FORMAT_VERSION:
            raise FormatError(
                f"{self.table.target} has format {version}. Upgrade swift-spark to use it."
            )
        return rows


def on_dates(rows: pa.Table, dates: Collection[date]) -> pa.Table:
    """Return the stored rows of some dates."""
    return rows.filter(pc.is_in(rows["window_date"], pa.array(dates, pa.date32())))


def _replaced(rows: pa.Table, by: pa.Table) -> pa.Table:
    return pa.concat_tables([on_dates(rows, {*dates_of(rows)} - {*dates_of(by)}), by])
