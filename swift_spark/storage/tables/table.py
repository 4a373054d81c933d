"""What every format of table provides."""

from __future__ import annotations

import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection
from datetime import date
from typing import NamedTuple

import pyarrow as pa
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F
from pyspark.sql.pandas.types import from_arrow_schema

from swift_spark.alarms.table import conformed
from swift_spark.errors import StorageError
from swift_spark.scan.shipping import from_spark
from swift_spark.storage.target import Target

SERIES_FOLDER = re.compile(r"series_id=s[0-9a-f]{20}")
# Every format version has these, and no table has both of the last two.
_MARKS = ("series_id", "window_date", "format_version", "counts", "status")


class Selection(NamedTuple):
    """The rows of a series on some dates, or on all.

    Given `slice_values`, rows of slices with any other value may be left out. Given `columns`,
    others may be.
    """

    series_id: str
    dates: Collection[date] | None = None
    slice_values: Collection[str] | None = None
    columns: Collection[str] | None = None

    def narrow(self, schema: pa.Schema) -> pa.Schema:
        """Return the part of a schema that has to be read."""
        wanted = {*(self.columns or schema.names), "slice_value", *_MARKS}
        return pa.schema(field for field in schema if field.name in wanted)


class Table(ABC):
    """A table that many series may share. Its schema ends in `series_id` and `window_date`."""

    def __init__(self, spark: SparkSession, target: Target, schema: pa.Schema) -> None:
        self.spark, self.target, self.schema = spark, target, schema

    @abstractmethod
    def check(self) -> None:
        """Refuse a place that holds something else."""

    @abstractmethod
    def read(self, selection: Selection) -> pa.Table:
        """Return stored rows, in any order."""

    @abstractmethod
    def replace(self, series_id: str, rows: pa.Table, guard: Callable[[], None]) -> None:
        """Replace the series' rows on the dates that `rows` has: all of them or none.

        `guard` is called before each attempt.
        """

    def unfinished(self, series_id: str) -> pa.Table:
        """Return the rows of a `replace` that was cut off, and that has to be made again."""
        return self.schema.empty_table()

    def check_columns(self, columns: Collection[str]) -> None:
        if missing := [
            name for name in _MARKS if name in self.schema.names and name not in columns
        ]:
            raise self.foreign(f"it lacks the columns {missing}")

    def foreign(self, evidence: str) -> StorageError:
        return StorageError(
            f"{self.target} holds other data: {evidence}. Give the counts and the results each a "
            "place of their own."
        )

    def in_catalog(self) -> dict[str, str] | None:
        """Return the details of the target, if it is a catalog table that exists."""
        if not self.target.table or not self.spark.catalog.tableExists(self.target.table):
            return None
        details = describe(self.spark, self.target.table)
        if (found := details.get("Provider", "a view").lower()) != self.target.format:
            raise StorageError(
                f"The table {self.target} is {found}, but the config says {self.target.format}. "
                "Mend the format, or name another table."
            )
        self.check_columns(self.spark.table(self.target.table).columns)
        return details

    def prepare_in_catalog(self, *partitions: str) -> None:
        """Create the target in the catalog, or add the columns that an earlier format lacked."""
        name, wanted = str(self.target.table), from_arrow_schema(self.schema)
        if not self.spark.catalog.tableExists(name):
            writer = self.spark.createDataFrame([], wanted).writeTo(name).using(self.target.format)
            writer.partitionedBy(*map(F.col, partitions)).create()
            return
        known = self.spark.table(name).columns
        if added := [
            f"{x.name} {x.dataType.simpleString()}" for x in wanted if x.name not in known
        ]:
            self.spark.sql(f"ALTER TABLE {name} ADD COLUMNS ({', '.join(added)})").collect()


def describe(spark: SparkSession, table: str) -> dict[str, str]:
    """Return the details of a catalog table, such as its Provider and Location."""
    rows = spark.sql(f"DESCRIBE TABLE EXTENDED {table}").collect()
    return {row[0]: row[1] for row in rows}


def dates_of(rows: pa.Table) -> list[date]:
    """Return the dates that some stored rows have, in order."""
    return sorted(rows["window_date"].unique().to_pylist())


def as_sql(series_id: str, dates: Collection[date] | None) -> str:
    """Return the condition for a series' rows on some dates. An id is letters and digits."""
    listed = ", ".join(f"DATE'{day}'" for day in sorted(dates or ()))
    return f"series_id = '{series_id}'" + f" AND window_date IN ({listed})" * (dates is not None)


def collected(frame: DataFrame, selection: Selection, schema: pa.Schema) -> pa.Table:
    """Return the selected rows of a frame, with nulls for the columns that it lacks."""
    frame = frame.where(as_sql(selection.series_id, selection.dates))
    if selection.slice_values is not None:
        value = F.col("slice_value")
        frame = frame.where(value.isNull() | value.isin(list(selection.slice_values)))
    known = frame.columns
    return conformed(from_spark(frame, pa.schema(x for x in schema if x.name in known)), schema)
