"""Plain Parquet tables, at a path or in the catalog."""

from __future__ import annotations

from collections.abc import Callable
from urllib.parse import unquote

import pyarrow as pa
from pyspark.sql import SparkSession

from swift_spark.errors import StorageError
from swift_spark.storage.tables.folders import Folders, folders_at
from swift_spark.storage.tables.table import SERIES_FOLDER, Selection, Table, dates_of
from swift_spark.storage.target import Target


class ParquetTable(Table):
    """A write changes one folder after another, so its rows are first put aside, all at once.

    From there the next run finishes a write that was cut off. Readers skip names with a ``_``.
    """

    def __init__(self, spark: SparkSession, target: Target, schema: pa.Schema) -> None:
        super().__init__(spark, target, schema)
        self._folders = folders_at(spark, target.path) if target.path else self._locate()

    def check(self) -> None:
        if self._folders is None:
            return
        names = self._folders.names()
        if "_delta_log" in names:
            raise StorageError(
                f"{self.target} is a Delta table. Add 'format: delta' beside its path."
            )
        for name in (name for name in names if not name.startswith((".", "_"))):
            if not SERIES_FOLDER.fullmatch(name):
                raise self.foreign(f"it has {name!r} in it" if name else "it is a file")
        found = map(self._folders.columns, filter(SERIES_FOLDER.fullmatch, names))
        if columns := next(filter(None, found), None):
            self.check_columns(columns)

    def read(self, selection: Selection) -> pa.Table:
        if self._folders is None:
            return self.schema.empty_table()
        return self._folders.read(selection, selection.narrow(self.schema))

    def unfinished(self, series_id: str) -> pa.Table:
        if self._folders is None:
            return self.schema.empty_table()
        return self._folders.read_aside(f"_pending/{series_id}", self.schema)

    def replace(self, series_id: str, rows: pa.Table, guard: Callable[[], None]) -> None:
        guard()
        if self.target.table:
            self.prepare_in_catalog("series_id", "window_date")
        folders = self._folders = self._folders or self._locate()
        assert folders is not None
        folders.write_aside(f"_pending/{series_id}", rows)
        folders.write(series_id, rows)
        if name := self.target.table:
            partition = f"PARTITION (series_id = '{series_id}', window_date = '{{}}')"
            partitions = " ".join(map(partition.format, dates_of(rows)))
            self.spark.sql(f"ALTER TABLE {name} ADD IF NOT EXISTS {partitions}").collect()
            self.spark.catalog.refreshTable(name)
        folders.write_aside(f"_pending/{series_id}", rows[:0])

    def _locate(self) -> Folders | None:
        if (details := self.in_catalog()) is None:
            return None
        location = details.get("Location", "")
        # Spark 3.5 shows a location with percent escapes, and Spark 4 without.
        is_escaped = self.spark.version.startswith("3.")
        return folders_at(self.spark, unquote(location) if is_escaped else location)
