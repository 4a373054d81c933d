"""The folders of a plain Parquet table, one for each series and date."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from datetime import date
from typing import Any
from urllib.parse import unquote

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from pyspark.errors import AnalysisException
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql.pandas.types import from_arrow_schema

from swift_spark.alarms.table import conformed
from swift_spark.base import files
from swift_spark.base.hadoop import HadoopFile
from swift_spark.errors import FormatError
from swift_spark.scan.shipping import from_spark, is_connect, to_spark
from swift_spark.storage.tables.table import Selection, collected, dates_of

_KEYS = ["series_id", "window_date"]
_FILE = "rows.parquet"
_AT_ONCE = 8  # Each of these mostly waits for the file system.
_ABSENT = {
    "PATH_NOT_FOUND",
    "UNABLE_TO_INFER_SCHEMA",
    "DELTA_PATH_DOES_NOT_EXIST",
    "DELTA_MISSING_DELTA_TABLE",
    "DELTA_TABLE_NOT_FOUND",
}


class Folders(ABC):
    """No method relies on Spark's dynamic overwrite, which some committers turn into an append."""

    @abstractmethod
    def names(self) -> list[str]:
        """Return what the top folder holds. If it is a file, that is one empty name."""

    @abstractmethod
    def columns(self, series_folder: str) -> list[str] | None:
        """Return the columns of any one file of a series."""

    @abstractmethod
    def read(self, selection: Selection, schema: pa.Schema) -> pa.Table:
        """Return the rows of a series, without looking at other folders."""

    @abstractmethod
    def write(self, series_id: str, rows: pa.Table) -> None:
        """Replace the folders of the rows' dates, one by one."""

    @abstractmethod
    def read_aside(self, folder: str, schema: pa.Schema) -> pa.Table:
        """Return the rows of a folder that is no partition."""

    @abstractmethod
    def write_aside(self, folder: str, rows: pa.Table) -> None:
        """Replace the rows of a folder that is no partition. They appear all at once."""


def folders_at(spark: SparkSession, path: str) -> Folders:
    """Return the folders at a path that means what it does to Spark."""
    return (
        SparkFolders(spark, path) if is_connect(spark) else FileFolders(HadoopFile(path).location())
    )


class FileFolders(Folders):
    """The driver reads and writes the files itself, which is far quicker than a Spark job."""

    def __init__(self, root: str) -> None:
        self.root = root.rstrip("/")

    def names(self) -> list[str]:
        return files.names_in(self.root)

    def columns(self, series_folder: str) -> list[str] | None:
        for day in self._visible(series_folder):
            for file in self._files(f"{series_folder}/{day}"):
                return [*file.schema_arrow.names, *_KEYS]
        return None

    def read(self, selection: Selection, schema: pa.Schema) -> pa.Table:
        series_id, dates, values, _ = selection
        if dates is None:
            names = self._visible(f"series_id={series_id}")
            dates = [date.fromisoformat(name.removeprefix("window_date=")) for name in names]
        stored = pa.schema(field for field in schema if field.name not in _KEYS)

        def read_date(day: date) -> pa.Table:
            rows = self.read_aside(_folder(series_id, day), stored)
            if values is None or rows["slice_value"].null_count == len(rows):
                return rows
            return rows.filter(
                pc.is_in(rows["slice_value"], pa.array([*values, None], pa.string()))
            )

        with ThreadPoolExecutor(_AT_ONCE) as pool:
            found = list(pool.map(read_date, dates))
        rows = pa.concat_tables([stored.empty_table(), *found]).combine_chunks()
        days = pa.array(dates, pa.date32()).take(
            np.repeat(np.arange(len(found)), [*map(len, found)])
            if found
            else pa.array([], pa.int64())
        )
        return pa.table([*rows.columns, pa.repeat(series_id, len(rows)), days], schema=schema)

    def write(self, series_id: str, rows: pa.Table) -> None:
        def write_date(day: date, part: pa.Table) -> None:
            self.write_aside(_folder(series_id, day), part.drop_columns(_KEYS))

        parts = by_date(rows)
        with ThreadPoolExecutor(_AT_ONCE) as pool:
            list(pool.map(write_date, parts, parts.values()))

    def read_aside(self, folder: str, schema: pa.Schema) -> pa.Table:
        tables = [file.read(schema.names, use_threads=False) for file in self._files(folder)]
        tables = [table if table.schema == schema else conformed(table, schema) for table in tables]
        return tables[0] if len(tables) == 1 else pa.concat_tables([schema.empty_table(), *tables])

    def write_aside(self, folder: str, rows: pa.Table) -> None:
        outdated = {*self._visible(folder)}
        if len(rows):
            content = pa.BufferOutputStream()
            pq.write_table(rows, content, compression="zstd", store_schema=False)
            files.write_bytes(f"{self.root}/{folder}/{_FILE}", content.getvalue().to_pybytes())
            outdated.discard(_FILE)
        for name in outdated:
            files.delete(f"{self.root}/{folder}/{name}")

    def _visible(self, folder: str) -> list[str]:
        return [x for x in files.names_in(f"{self.root}/{folder}") if not x.startswith((".", "_"))]

    def _files(self, folder: str) -> Iterator[pq.ParquetFile]:
        for path in (f"{self.root}/{folder}/{name}" for name in self._visible(folder)):
            content = pa.BufferReader(files.read_bytes(path))
            try:
                yield pq.ParquetFile(content, coerce_int96_timestamp_unit="us")
            except pa.ArrowInvalid:
                raise FormatError(f"{path} is damaged, or no Parquet file. Restore it.") from None


class SparkFolders(Folders):
    """Over Spark Connect, only Spark can reach the files."""

    def __init__(self, spark: SparkSession, root: str) -> None:
        self.spark, self.root = spark, root.rstrip("/")

    def files(self, pattern: str = "") -> list[str]:
        """Return the visible files, each by its path below the top folder."""
        reader = self.spark.read.format("binaryFile").option("recursiveFileLookup", True)
        frame = load(reader, _literal(self.root) + pattern)
        top = f"/{self.root.rpartition('/')[2]}"
        paths = [] if frame is None else map(unquote, frame.inputFiles())
        return [f"{path}/".rpartition(f"{top}/")[2].rstrip("/") for path in paths]

    def names(self) -> list[str]:
        found = [*self.files(), *self.files("/_delta_log/*.json")]
        return sorted({file.partition("/")[0] for file in found})

    def columns(self, series_folder: str) -> list[str] | None:
        frame = load(self.spark.read.format("parquet"), f"{_literal(self.root)}/{series_folder}")
        return None if frame is None else [*frame.columns, "series_id"]

    def read(self, selection: Selection, schema: pa.Schema) -> pa.Table:
        frame = self._load(selection, schema)
        return schema.empty_table() if frame is None else collected(frame, selection, schema)

    def write(self, series_id: str, rows: pa.Table) -> None:
        stored = self._load(Selection(series_id, dates_of(rows)), rows.schema)
        paths = [] if stored is None else stored.inputFiles()
        known = {date.fromisoformat(path.split("/")[-2][-10:]) for path in paths}
        parts = by_date(rows)

        def overwrite(day: date) -> None:
            self.write_aside(_folder(series_id, day), parts[day].drop_columns(_KEYS))

        with ThreadPoolExecutor(_AT_ONCE) as pool:
            list(pool.map(overwrite, known))
        if new := [part for day, part in parts.items() if day not in known]:
            frame = to_spark(self.spark, pa.concat_tables(new).drop_columns(["series_id"]))
            writer = frame.repartition("window_date").write.partitionBy("window_date")
            writer.parquet(f"{self.root}/series_id={series_id}", "append")

    def read_aside(self, folder: str, schema: pa.Schema) -> pa.Table:
        reader = self.spark.read.format("parquet").schema(from_arrow_schema(schema))
        frame = load(reader, f"{_literal(self.root)}/{folder}")
        return schema.empty_table() if frame is None else from_spark(frame, schema)

    def write_aside(self, folder: str, rows: pa.Table) -> None:
        to_spark(self.spark, rows).coalesce(1).write.parquet(f"{self.root}/{folder}", "overwrite")

    def _load(self, selection: Selection, schema: pa.Schema) -> DataFrame | None:
        series = f"series_id={selection.series_id}"
        dates = "*" if selection.dates is None else f"{{{','.join(map(str, selection.dates))}}}"
        reader = self.spark.read.format("parquet").schema(from_arrow_schema(schema))
        reader = reader.option("basePath", self.root)
        return load(reader, f"{_literal(self.root)}/{series}/window_date={dates}")


def load(reader: Any, path: str) -> DataFrame | None:
    """Return the frame at a path, or None if there is none."""
    try:
        frame: DataFrame = reader.load(path)
        _ = frame.schema  # Spark Connect looks only when it is asked.
    except AnalysisException as error:
        if getattr(error, "getCondition", error.getErrorClass)() in _ABSENT:
            return None
        raise
    return frame


def by_date(rows: pa.Table) -> dict[date, pa.Table]:
    """Split stored rows by their date, and keep their order within each."""
    rows = rows.take(pc.sort_indices(rows["window_date"]))
    days = rows["window_date"].cast(pa.int32()).to_numpy()
    _, firsts, sizes = np.unique(days, return_index=True, return_counts=True)
    return dict(zip(dates_of(rows), map(rows.slice, firsts, sizes), strict=True))


def _folder(series_id: str, day: date) -> str:
    return f"series_id={series_id}/window_date={day}"


def _literal(path: str) -> str:
    """Escape a path for reading, which expands patterns where writing does not."""
    return "".join("\\" + c if c in "*?[]{}\\" else c for c in path)
