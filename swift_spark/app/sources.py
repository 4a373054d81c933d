"""Opens a config's tables so that a bad row is an error: as a null, it would read as drift."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager

from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F
from pyspark.sql.types import StructType

from swift_spark.app.config import Source
from swift_spark.app.csv_files import ONE_HEADER, WRONG_LENGTH, read_csv
from swift_spark.app.expressions import mark_of, with_numbers
from swift_spark.app.folders import NESTED, refuse_skipped_files
from swift_spark.base.names import loosely
from swift_spark.errors import MissingColumnError, StorageError, SwiftError
from swift_spark.scan.spellings import MARK
from swift_spark.storage.tables.table import describe

_TEXT_FORMATS = ("csv", "json")
_TRUTH = dict.fromkeys(["true", "yes", "y", "on"], "true")
_TRUTH |= dict.fromkeys(["false", "no", "n", "off"], "false")
# These options take text, so that `nullValue: No` means the word.
_TAKES_TEXT = (
    r".*(value|inf|format|filter|record|tag|name)|sep|delimiter|quote|escape|comment|locale"
)
_BUILT_IN_ENCODING = r"(?i)us-ascii|iso-8859-1|utf-(8|16|16be|16le|32)"
# By Spark's condition code, or by the text where there is none.
_REMEDIES = {
    "MALFORMED_CSV_RECORD": WRONG_LENGTH,
    "CSV header does not conform": f"{ONE_HEADER} Remove any title above it.",
    "Unescaped quote character": "Close each quoted value, and double the quotes inside it.",
    "Malformed records": (  # Spark 3.5 gives no code while it infers a schema.
        "Mend it. JSON needs one object a line, or else the option multiLine."
    ),
    "DATA_SOURCE_NOT_FOUND": "Check the format. Delta and Iceberg need their jars on the session.",
    "PATH_NOT_FOUND": "Check the path.",
    "TABLE_OR_VIEW_NOT_FOUND": "Check the name, and that the session has that catalog.",
    "UNABLE_TO_INFER_SCHEMA": f"It holds no files of this format. {NESTED}",
    "CANNOT_READ_FILE_FOOTER": "It is damaged, or not a Parquet file. Check the format.",
}


def read_source(
    spark: SparkSession, source: Source, time_zone: str, slice_by: Sequence[str] = ()
) -> DataFrame:
    """Return a source's rows, with its added columns and its filter.

    Each slice expression that needs a text file's numbers becomes a column, named as it is typed.
    """
    rows = _open(spark, source, time_zone)
    is_text = source.path is not None and source.file_format in _TEXT_FORMATS

    def typed(sql: str) -> str:
        return with_numbers(sql, rows) if is_text else sql

    if source.columns:
        added = {name: typed(sql) for name, sql in source.columns.items()}
        plain, rows = rows, rows.withColumns({name: F.expr(sql) for name, sql in added.items()})
        if is_text and source.file_format == "csv":
            marks = {name: {MARK: mark_of(sql, plain)} for name, sql in source.columns.items()}
            schema = StructType()
            for field in rows.schema:
                schema.add(
                    field.name, field.dataType, metadata=marks.get(field.name, field.metadata)
                )
            rows = rows.to(schema)
    columns = set(map(loosely, rows.columns))
    slices = {key: typed(key) for key in slice_by if loosely(key) not in columns}
    rows = rows.where(typed(source.filter)) if source.filter else rows
    rows = rows.select("*", *(F.expr(sql).alias(key) for key, sql in slices.items() if sql != key))
    _ = rows.schema  # Spark Connect reports a wrong name only when it is asked.
    return rows


def _open(spark: SparkSession, source: Source, time_zone: str) -> DataFrame:
    options = {key.lower(): _spell(key.lower(), value) for key, value in source.options.items()}
    encoding = options.get("encoding") or options.get("charset")
    if encoding and not re.fullmatch(_BUILT_IN_ENCODING, encoding):
        # Spark 4 refuses the others. It asks again as it reads, so the setting has to stay.
        spark.conf.set("spark.sql.legacy.javaCharsets", "true")
    if source.table:
        if str(describe(spark, source.table).get("Provider")).lower() in _TEXT_FORMATS:
            options = {"mode": "FAILFAST"} | options
        return spark.read.options(**options).table(source.table)

    path, file_format = str(source.path), str(source.file_format)
    if file_format in _TEXT_FORMATS:
        options = {"timezone": time_zone} | options
    if file_format == "json":
        # All columns stay text: the scan parses them, and names any value that it cannot.
        options = {"mode": "FAILFAST", "primitivesasstring": "true"} | options
    refuse_skipped_files(spark, path, file_format, options)
    if file_format == "csv":
        return read_csv(spark, path, options)
    return spark.read.load(path, file_format, None, **options)


def _spell(key: str, value: str | bool) -> str:
    """Return an option as Spark reads it, which knows no other truth values than true and false."""
    if isinstance(value, str) and re.fullmatch(_TAKES_TEXT, key):
        return value
    return _TRUTH.get(str(value).lower(), str(value))


@contextmanager
def explaining(
    action: str, source: Source | None = None, columns: Collection[str] = ()
) -> Iterator[None]:
    """Turn a failure of Spark into one message that says what could not be done, and why."""
    try:
        yield
    except MissingColumnError as error:
        if source is None or source.file_format != "csv":
            raise
        raise MissingColumnError(
            f"{error} The first full row of {source} was read as its header: {list(columns)[:8]}. "
            "If that is wrong, remove what is above it, or name the separator in the option sep."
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
