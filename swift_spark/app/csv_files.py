"""Reads CSV files with Spark. No text is rewritten, so labels and times keep their spelling."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping

from pyspark.sql import DataFrame, SparkSession, Window
from pyspark.sql import functions as F
from pyspark.sql.types import StructType

from swift_spark.app.csv_head import read_head
from swift_spark.app.folders import NESTED
from swift_spark.errors import ConfigError, DataError
from swift_spark.scan.spellings import MARK, STATED_COMMA, shown_mark

_HEAD_LINES = 1000
_LINE, _FILE = "`swift line`", "_metadata.file_path"  # No partition column has such a name.
_STRICT = {"header": "true", "mode": "FAILFAST", "enforceschema": "false", "escape": '"'}
_TRIMMING = ["ignoreleadingwhitespace", "ignoretrailingwhitespace"]
# Whole lines. Spark's text format would not decode them.
_AS_LINES = {"sep": "\uffff", "quote": "", "header": "false", "multiline": "true"}
_AS_LINES |= dict.fromkeys(_TRIMMING, "false") | {"maxcharspercolumn": "-1"}
_NOT_UTF_8 = (
    "The text is not UTF-8. Save the file as UTF-8, or name its encoding in the option encoding."
)
WRONG_LENGTH = (
    "A row has more or fewer fields than the header. Mend or remove it. If quoted values hold "
    "line breaks, set the option multiLine."
)
ONE_HEADER = "Give all files one header, with a name for each column."

Load = Callable[..., DataFrame]


def read_csv(spark: SparkSession, path: str, given: Mapping[str, str]) -> DataFrame:
    """Return the rows of a file or folder, with each column's decimal mark in its metadata."""
    options = {**_STRICT, **dict.fromkeys(_TRIMMING, "true"), **given}
    stated = {"": "", ".": ".", ",": STATED_COMMA}.get(given.get("decimal", ""))
    if stated is None:
        raise ConfigError(f"The option decimal must be '.' or ',', not {given['decimal']!r}.")

    def load(schema: StructType | str | None = None, **more: str) -> DataFrame:
        return spark.read.load(path, "csv", schema, **options | more)

    lines = load(f"{_LINE} string", **_AS_LINES)
    partitions, tops = lines.columns[1:], _tops(lines, path)
    head = read_head(tops[0], options)
    options["sep"] = head.separator
    # Spark can split UTF-16 and UTF-32 into lines only after it has decoded a whole file.
    if re.match("(?i)utf.?(16|32)", given.get("encoding") or given.get("charset", "")):
        options.setdefault("multiline", str("linesep" not in given))
    elif head.has_breaks and "multiline" not in given:
        _refuse_open_quotes(lines, options.get("quote", '"'))
        options = {"multiline": "true", "unescapedquotehandling": "RAISE_ERROR"} | options
    # Under other options, a line that differs from the others may well be the header.
    is_strict = all(options[key].lower() == value.lower() for key, value in _STRICT.items())
    if is_strict and (head.has_title or any(read_head(top, options).has_title for top in tops[1:])):
        rows, names = _below_titles(load, head.header, partitions)
    else:
        rows, names = _from_first_line(load)

    # Spark checks a row's length only if it reads every column. Rows of bare separators drop out.
    line = F.concat_ws("", *rows.columns[: len(names) - len(partitions)])
    is_filled = F.when(line.contains("\ufffd"), F.raise_error(_NOT_UTF_8)).otherwise(line != "")
    schema = StructType()
    for i, field in enumerate(rows.schema):
        mark = stated or shown_mark({row[i] for row in head.rows if i < len(row)})
        schema.add(field.name, field.dataType, metadata={MARK: mark})
    return rows.where(is_filled).to(schema).toDF(*names)


def _tops(lines: DataFrame, path: str) -> list[list[str]]:
    """Return the source's first filled lines, file by file."""
    tops: dict[str, list[str]] = {}
    for line, file in lines.select(_LINE, _FILE).limit(_HEAD_LINES).collect():
        if (line := (line or "").removeprefix("\ufeff")).strip():
            tops.setdefault(file, []).append(line)
    if not tops:
        raise DataError(f"{path} is empty, or holds only folders. It needs a header. {NESTED}")
    if any("\ufffd" in top[0] or "\0" in top[0] for top in tops.values()):
        raise DataError(f"Cannot read {path}: {_NOT_UTF_8}")
    return list(tops.values())


def _refuse_open_quotes(lines: DataFrame, quote: str) -> None:
    """Under multiLine, an open quote would swallow the rows after it."""
    quotes = F.length(_LINE) - F.length(F.replace(F.col(_LINE), F.lit(quote), F.lit("")))
    if found := lines.groupBy(_FILE).agg(F.sum(quotes).alias("n")).where("n % 2 = 1").first():
        raise DataError(
            f"A quote in {found[0]} is never closed. Mend it or, if the file is right, "
            "set the option multiLine."
        )


def _from_first_line(load: Load) -> tuple[DataFrame, list[str]]:
    """Return the rows, with columns by position (``c0``, ``c1``, ...), and the columns' names."""
    rows = load()
    names = rows.columns
    # Spark makes up names for blank headers, such as pandas' index, then finds that they differ.
    if blank := [name for i, name in enumerate(names) if name == f"_c{i}"]:
        if len(rows.inputFiles()) == 1:
            rows = load(rows.schema, enforceschema="true")
        elif len(blank) == 1:
            rows = load(rows.withColumnRenamed(blank[0], "").schema)
    return rows.toDF(*(f"c{i}" for i in range(len(names)))), names


def _below_titles(load: Load, header: list[str], more: list[str]) -> tuple[DataFrame, list[str]]:
    """Spark cannot skip lines, so read them all, and keep those below each file's header."""
    width, names = len(header), [*(name or f"_c{i}" for i, name in enumerate(header)), *more]
    columns = [f"c{i}" for i in range(len(names))]
    schema = ", ".join(f"`swift {i}` string" for i in [*range(width), "malformed"])
    rows = load(
        schema, header="false", mode="PERMISSIVE", columnnameofcorruptrecord="swift malformed"
    )
    place = F.struct("_metadata.file_block_start", F.monotonically_increasing_id())
    rows = rows.select("*", _FILE, place).toDF(
        *columns[:width], "malformed", *columns[width:], "file", "place"
    )
    cells = [F.lower(F.btrim(F.concat_ws("", c), F.lit("\ufeff "))) for c in columns[:width]]
    is_header = F.array(*cells) == F.array(*map(F.lower, map(F.lit, header)))
    start = F.min(F.when(is_header, F.col("place"))).over(Window.partitionBy("file"))
    differs = F.concat("file", F.lit(f" lacks the header {header[:8]}. {ONE_HEADER}"))
    malformed = F.concat(F.lit("Malformed row '"), "malformed", F.lit(f"'. {WRONG_LENGTH}"))
    is_kept = (
        F.when(F.col("start").isNull(), F.raise_error(differs))
        .when(F.col("place") <= F.col("start"), False)
        .when(F.trim("malformed") != "", F.raise_error(malformed))
        .otherwise(True)
    )
    return rows.withColumn("start", start).where(is_kept).select(*columns), names
