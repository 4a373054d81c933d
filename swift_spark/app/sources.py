"""Opens a config's tables so that a bad row is an error: as a null, it would read as drift."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator
from contextlib import contextmanager

from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F

from swift_spark.app.config import Source
from swift_spark.errors import DataError, SchemaError, StorageError, SwiftError
from swift_spark.storage.tables.table import describe

_STRICT_OPTIONS: dict[str | None, dict[str, str | bool]] = {
    # All columns stay text: the scan parses them, and names any value that it cannot.
    "csv": {
        "header": True,
        "mode": "FAILFAST",
        "enforceschema": False,
        "escape": '"',
        "ignoreleadingwhitespace": True,
        "ignoretrailingwhitespace": True,
    },
    "json": {"mode": "FAILFAST", "primitivesasstring": True},
}
_NOT_UTF_8 = "The text is not UTF-8"
_REMEDIES = {
    _NOT_UTF_8: "Save the file as UTF-8, or name its encoding in the option encoding.",
    "Malformed CSV record": (
        "A row has more or fewer fields than the header. Mend or remove it. If quoted values hold "
        "line breaks, set the option multiLine."
    ),
    "CSV header does not conform": "Give all files one header, with a name for each column.",
    "Malformed records": "Mend it. JSON needs one object a line, or else the option multiLine.",
    "DATA_SOURCE_NOT_FOUND": "Check the format. Delta and Iceberg need their jars on the session.",
    "PATH_NOT_FOUND": "Check the path.",
    "TABLE_OR_VIEW_NOT_FOUND": "Check the name, and that the session has that catalog.",
    "UNABLE_TO_INFER_SCHEMA": "It holds no files of this format.",
    "is not a Parquet file": "Check the format.",
}


def read_source(spark: SparkSession, source: Source, time_zone: str) -> DataFrame:
    """Return a source's rows, with its added columns and its filter."""
    options = _STRICT_OPTIONS.get(source.path and source.file_format, {})
    if options:
        options = options | {"timezone": time_zone}
    options = options | {key.lower(): value for key, value in source.options.items()}
    if source.table:
        if str(describe(spark, source.table).get("Provider")).lower() in _STRICT_OPTIONS:
            options = {"mode": "FAILFAST", **options}
        rows = spark.read.options(**options).table(source.table)
    elif source.file_format == "csv":
        rows = _read_csv(spark, str(source.path), options)
    else:
        rows = spark.read.load(source.path, source.file_format, None, **options)
    if source.columns:
        rows = rows.withColumns({name: F.expr(sql) for name, sql in source.columns.items()})
    rows = rows.where(source.filter) if source.filter else rows
    _ = rows.schema  # Spark Connect reports a wrong name only when it is asked.
    return rows


def _read_csv(spark: SparkSession, path: str, options: dict[str, str | bool]) -> DataFrame:
    rows = spark.read.load(path, "csv", None, **options)
    header = ",".join(rows.columns)
    if "\ufffd" in header or "\0" in header:
        raise DataError(f"Cannot read {path}: {_NOT_UTF_8}. {_REMEDIES[_NOT_UTF_8]}")
    separator = max(",;\t|", key=header.count)
    if separator != "," and not options.keys() & {"sep", "delimiter"}:
        options = options | {"sep": separator}
        rows = spark.read.load(path, "csv", None, **options)
    if not (names := rows.columns):
        raise DataError(f"{path} is empty. It needs a header and rows.")
    # Spark makes up names for blank headers, such as pandas' index, then finds that they differ.
    if blank := [name for i, name in enumerate(names) if name == f"_c{i}"]:
        if len(rows.inputFiles()) == 1:
            rows = spark.read.load(path, "csv", rows.schema, **options | {"enforceschema": True})
        elif len(blank) == 1:
            as_typed = rows.withColumnRenamed(blank[0], "").schema
            rows = spark.read.load(path, "csv", as_typed, **options)

    rows = rows.toDF(*(f"c{i}" for i in range(len(names))))
    # Spark checks a row's length only if it reads every column. Rows of bare separators drop out.
    line = F.concat_ws("", *rows.columns)
    is_filled = F.when(line.contains("\ufffd"), F.raise_error(_NOT_UTF_8)).otherwise(line != "")
    return rows.where(is_filled).toDF(*names)


@contextmanager
def explaining(
    action: str, source: Source | None = None, columns: Collection[str] = ()
) -> Iterator[None]:
    """Turn a failure of Spark into one message that says what could not be done, and why."""
    try:
        yield
    except SchemaError as error:
        if source is None or source.file_format != "csv" or "lacks the column" not in str(error):
            raise
        raise SchemaError(
            f"{error} The first line of {source} was read as its header: {list(columns)[:8]}. "
            "Remove any title above the header, or name its separator in the option sep."
        ) from None
    except SwiftError:
        raise
    except Exception as error:
        if not type(error).__module__.startswith(("pyspark", "py4j")):
            raise
        raise StorageError(f"Cannot {action}: {_root_cause(str(error))}") from error


def _root_cause(text: str) -> str:
    # Without stack frames and query plans, which could quote any of the signs.
    lines = [line for line in text.splitlines() if not re.match(r"\t|[\s:]*(\+-|$)", line)]
    for sign, remedy in _REMEDIES.items():
        if found := [line for line in lines if sign in line]:
            return f"{_plainly(found[-1])} {remedy}"
    causes = [line for line in lines if re.match(r"Caused by: |\w+Error: |: (org|java)\.", line)]
    return _plainly((causes or lines or [text])[-1 if causes else 0])


def _plainly(line: str) -> str:
    line = re.sub(r"^.*?\w(Exception|Error): |SQLSTATE: \w+;?", "", line)
    return re.sub(r"^\[[A-Z_.\d]+\] ", "", line).strip()[:500].rstrip(".;: ") + "."
