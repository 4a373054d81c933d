"""Delta and Iceberg tables, which replace rows in one transaction."""

from __future__ import annotations

import random
import re
import time
from collections.abc import Callable, Collection
from datetime import date, timedelta

import pyarrow as pa
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F

from swift_spark.scan.shipping import to_spark
from swift_spark.storage.tables.folders import SparkFolders, load
from swift_spark.storage.tables.table import (
    SERIES_FOLDER,
    Selection,
    Table,
    as_sql,
    collected,
    dates_of,
)
from swift_spark.storage.target import Target

_ATTEMPTS = 8
_DELTA_INDEXED_COLUMNS = 32
# The JVM's classes for a race that another writer has won. Python gets them under several types.
_LOST_RACE = re.compile(
    r"\b(Concurrent\w+|(Protocol|Metadata)Changed|CommitFailed|\w*AlreadyExists)Exception"
    r"|iceberg\.exceptions\.ValidationException|\[(DELTA_(CONCURRENT_|\w+_CHANGED)|\w+_ALREADY_EXISTS)"
)


class TransactionalTable(Table):
    def __init__(self, spark: SparkSession, target: Target, schema: pa.Schema) -> None:
        super().__init__(spark, target, schema)
        self._is_known = self._is_prepared = False

    def check(self) -> None:
        if self._open() is None and self.target.path:
            # Delta would put its files among any others. A first write, cut off, leaves some.
            for file in SparkFolders(self.spark, self.target.path).files():
                if not SERIES_FOLDER.fullmatch(file.rpartition("/")[0]):
                    raise self.foreign(f"it has the file {file}, and is no Delta table")

    def read(self, selection: Selection) -> pa.Table:
        if (frame := self._open()) is None:
            return self.schema.empty_table()
        frame = frame.where(self._condition(selection.series_id, selection.dates))
        return collected(frame, selection, selection.narrow(self.schema))

    def replace(self, series_id: str, rows: pa.Table, guard: Callable[[], None]) -> None:
        """Series share no rows, but in a table that is not partitioned by them they share files."""
        frame, condition = to_spark(self.spark, rows), self._condition(series_id, dates_of(rows))
        for attempt in range(1, _ATTEMPTS + 1):
            guard()
            try:
                return self._write(frame, condition)
            except Exception as error:
                if attempt == _ATTEMPTS or not _LOST_RACE.search(f"{type(error)} {error}"):
                    raise
            time.sleep(random.uniform(0, 2 * attempt))
        return None

    def _condition(self, series_id: str, dates: Collection[date] | None) -> str:
        """Delta skips files by their first columns alone, so a late one gets an early stand-in."""
        exact, is_late = as_sql(series_id, dates), len(self.schema) > _DELTA_INDEXED_COLUMNS
        if not (dates and is_late and self.target.format == "delta"):
            return exact
        first, last = min(dates) - timedelta(days=2), max(dates) + timedelta(days=3)
        near = f"window_start >= TIMESTAMP'{first}' AND window_start < TIMESTAMP'{last}'"
        return f"{exact} AND (window_start IS NULL OR {near})"

    def _write(self, frame: DataFrame, condition: str) -> None:
        name, is_iceberg = self.target.table, self.target.format == "iceberg"
        if name and not self._is_prepared:
            # Iceberg can only replace whole files.
            self.prepare_in_catalog("series_id", *["window_date"] * is_iceberg)
            self._is_prepared = True
        if is_iceberg:
            frame.writeTo(str(name)).overwrite(F.expr(condition))
            return
        writer = frame.write.format("delta").mode("overwrite").option("replaceWhere", condition)
        if name:
            writer.saveAsTable(name)
            return
        if not self._is_known and self._open() is None:
            writer = writer.partitionBy("series_id")
        writer.option("mergeSchema", True).save(self.target.path)

    def _open(self) -> DataFrame | None:
        if self.target.table:
            self._is_known = self._is_known or self.in_catalog() is not None
            return self.spark.table(self.target.table) if self._is_known else None
        if (frame := load(self.spark.read.format("delta"), str(self.target.path))) is not None:
            self.check_columns(frame.columns)
            self._is_known = True
        return frame
