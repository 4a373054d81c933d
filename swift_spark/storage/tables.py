"""Tables in the lake whose rows are replaced a day of windows at a time, so reruns are safe."""

from __future__ import annotations

from functools import cached_property
from urllib.parse import unquote

import pyarrow as pa
import pyarrow.compute as pc
from pyspark.errors import AnalysisException
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F

from swift_spark.errors import FormatError, StorageError
from swift_spark.scan.shipping import from_spark, to_spark
from swift_spark.storage.target import Target

FORMAT_VERSION = 1

_ABSENT = ("PATH_NOT_FOUND", "UNABLE_TO_INFER_SCHEMA", "DELTA_PATH_DOES_NOT_EXIST")
_ABSENT_DELTA = ("DELTA_MISSING_DELTA_TABLE", "DELTA_TABLE_NOT_FOUND")


def describe(spark: SparkSession, table: str) -> dict[str, str]:
    """Return the details of a catalog table, such as its Provider and Location."""
    rows = spark.sql(f"DESCRIBE TABLE EXTENDED {table}").collect()
    return {row[0]: row[1] for row in rows}


def _literal(path: str) -> str:
    """Escape a path for reading, which expands patterns where writing does not."""
    return "".join("\\" + c if c in "*?[]{}\\" else c for c in path)


class LakeTable:
    """One series' rows in a table that many series may share.

    The schema ends in the columns `series_id` and `window_date`. Delta and Iceberg replace rows
    atomically. Plain Parquet deletes a folder and then renames another into its place, so with
    `journal` the new rows are first put aside, for the next run to finish a write that was cut off.
    """

    def __init__(
        self, spark: SparkSession, target: Target, schema: pa.Schema, series_id: str, journal: bool
    ) -> None:
        self.spark, self.target, self.schema, self.series_id = spark, target, schema, series_id
        self._journal = journal and target.format == "parquet"
        self._in_catalog = bool(target.table and spark.catalog.tableExists(target.table))
        self._path = self._locate() if self._in_catalog else target.path

    def read(self) -> pa.Table:
        """Return the series' rows, as they stand once any cut-off write is finished."""
        rows = self._collect(self._open())
        pending = self._pending
        kept = pc.invert(pc.is_in(rows["window_date"], pending["window_date"].combine_chunks()))
        return pa.concat_tables([rows.filter(kept), pending])

    def repair(self) -> None:
        """Finish a write that was cut off."""
        if len(pending := self._pending):
            self._overwrite(frame := to_spark(self.spark, pending), pending)
            self._put_aside(frame.limit(0))
        elif self._in_catalog and self.target.format == "parquet":
            self._register_partitions()

    def check(self) -> None:
        """Refuse a place that holds something else."""
        self._open()

    def replace(self, rows: pa.Table) -> None:
        """Replace the series' rows on the dates that `rows` has."""
        frame = to_spark(self.spark, rows)
        if self.target.table and not self._in_catalog:
            self._create(frame.limit(0))
        if self._journal:
            self._put_aside(frame)
        self._overwrite(frame, rows)
        if self._journal:
            self._put_aside(frame.limit(0))

    def _overwrite(self, frame: DataFrame, rows: pa.Table) -> None:
        if self.target.format == "parquet":
            # By path even for a catalog table, where Spark 3.5 ignores this option and wipes all.
            in_order = frame.repartition("window_date").write.partitionBy(
                "series_id", "window_date"
            )
            in_order.option("partitionOverwriteMode", "dynamic").parquet(
                str(self._path), "overwrite"
            )
            if self._in_catalog:
                self._register_partitions()
            return
        dates = ", ".join(f"DATE'{day}'" for day in pc.unique(rows["window_date"]).to_pylist())
        condition = f"series_id = '{self.series_id}' AND window_date IN ({dates})"
        if self.target.format == "iceberg":
            frame.writeTo(str(self.target.table)).overwrite(F.expr(condition))
            return
        writer = frame.write.format("delta").mode("overwrite").option("replaceWhere", condition)
        if self.target.table:
            writer.saveAsTable(self.target.table)
        else:
            writer.partitionBy("series_id").save(self._path)

    def _create(self, empty: DataFrame) -> None:
        # Iceberg can only replace whole files, and Parquet whole folders.
        by_date = [] if self.target.format == "delta" else [F.col("window_date")]
        writer = empty.writeTo(str(self.target.table)).using(self.target.format)
        writer.partitionedBy(F.col("series_id"), *by_date).create()
        self._in_catalog, self._path = True, self._locate()

    def _locate(self) -> str | None:
        details = describe(self.spark, str(self.target.table))
        if (found := details.get("Provider", "a view").lower()) != self.target.format:
            raise StorageError(
                f"The table {self.target} is {found}, but the config says {self.target.format}. "
                "Mend the format, or name another table."
            )
        self._check_columns(self.spark.table(str(self.target.table)))
        location = details.get("Location", "")
        # Spark 3.5 shows a location with percent escapes, and Spark 4 without.
        if self.target.format == "parquet" and unquote(location) != location:
            try:
                _ = self.spark.read.load(_literal(location), "binaryFile").schema
            except AnalysisException:
                return unquote(location)
        return location

    def _register_partitions(self) -> None:
        self.spark.catalog.recoverPartitions(str(self.target.table))

    def _open(self) -> DataFrame | None:
        if self.target.table and not self._in_catalog:
            return None
        if self.target.table and self.target.format != "parquet":
            return self.spark.table(self.target.table)
        return self._load(str(self._path))

    def _load(self, path: str) -> DataFrame | None:
        path = _literal(path) if self.target.format == "parquet" else path
        try:
            frame = self.spark.read.format(self.target.format).load(path)
            self._check_columns(frame)
        except AnalysisException as error:
            if any(code in str(error) for code in (*_ABSENT, *_ABSENT_DELTA)):
                return None
            raise
        return frame

    def _check_columns(self, frame: DataFrame) -> None:
        if missing := [name for name in self.schema.names if name not in frame.columns]:
            raise StorageError(
                f"{self.target} holds other data: it lacks the columns {missing[:4]}. Give the "
                "counts and the results each a place of their own."
            )

    def _collect(self, frame: DataFrame | None) -> pa.Table:
        if frame is None:
            return self.schema.empty_table()
        rows = from_spark(frame.where(F.col("series_id") == self.series_id), self.schema)
        if (version := pc.max(rows["format_version"]).as_py() or 0) > FORMAT_VERSION:
            raise FormatError(f"{self.target} has format {version}. Upgrade swift-spark to use it.")
        return rows

    @cached_property
    def _pending(self) -> pa.Table:
        return self._collect(self._load(self._aside()) if self._journal and self._path else None)

    def _put_aside(self, frame: DataFrame) -> None:
        frame.coalesce(1).write.parquet(self._aside(), "overwrite")  # One file appears at once.

    def _aside(self) -> str:
        return f"{str(self._path).rstrip('/')}/_pending/{self.series_id}"  # Readers skip "_" names.
