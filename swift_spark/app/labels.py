"""Joins labels to their rows, and finds the periods whose labels have changed."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

import numpy as np
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F
from pyspark.sql.types import StringType

from swift_spark.alarms.fitted import Fit
from swift_spark.base.names import bind, loosely
from swift_spark.base.periods import Calendar
from swift_spark.errors import MissingColumnError
from swift_spark.scan.on_spark import SparkFrame
from swift_spark.scan.scanning import checksums
from swift_spark.scan.sql import quoted
from swift_spark.scan.worker.times import Clock
from swift_spark.storage.progress import Span

# Each pass costs some seconds, however few rows it reads.
_MOST_PASSES = 12


def joined(rows: DataFrame, labels: DataFrame, key: Sequence[str], column: str) -> DataFrame:
    """Return the rows with the label of their key, in place of any that they have."""
    own = _named(rows, key, "the rows")
    *theirs, label = _named(labels, [*key, column], "the labels")
    names = [f"label key {i}" for i in range(len(key))]
    ours, theirs_alike = zip(
        *(_alike(rows, x, labels, y) for x, y in zip(own, theirs, strict=True)), strict=True
    )
    by_key = (
        labels.where(_column(label).isNotNull())
        .groupBy(*(x.alias(name) for x, name in zip(theirs_alike, names, strict=True)))
        .agg(F.max(_column(label)).alias("label 0"), F.count("*").alias("label count"))
    )
    # Raised only for a key that a scanned row has, so it takes no pass of its own.
    twice = F.concat(
        F.lit(f"The labels hold the key ({', '.join(key)}) = ("),
        F.concat_ws(", ", *(_column(name).cast("string") for name in names)),
        F.lit(") more than once. Keep one label for each key, or add columns to labels.key."),
    )
    value = F.when(_column("label count") > 1, F.raise_error(twice)).otherwise(_column("label 0"))
    matches = [x == _column(name) for x, name in zip(ours, names, strict=True)]
    kept = [_column(name) for name in rows.columns if loosely(name) != loosely(column)]
    return rows.join(by_key, matches, "left").select(
        *kept, value.alias(column, metadata=labels.schema[label].metadata)
    )


def fingerprints(rows: DataFrame, fit: Fit, key: Sequence[str], clock: Clock) -> dict[int, int]:
    """Return a number for each period that changes with its labels. It reads few columns."""
    frame, performance = SparkFrame(rows), fit.signals.performance
    if performance is None or not frame.has(performance.gauge.column):
        return {}
    # Labels in the input have no key, so a column that tells rows apart stands in for one.
    leading = fit.profile.prediction_col or fit.layout.names[int(fit.profile.importance.argmax())]
    apart = key or [x for x in (fit.vector.column, leading) if x and frame.has(x)][-1:]
    time, label, *others = _named(rows, [clock.column.name, performance.gauge.column, *apart], "it")
    hashes = F.pmod(F.xxhash64(*map(_column, [time, label, *others])), F.lit(2**24))
    marked = rows.select(_column(time), hashes.alias(f"{time} hash"))
    return checksums(SparkFrame(marked), 1, clock)


def spans_of(periods: Iterable[int], calendar: Calendar) -> list[Span]:
    """Return the runs of windows that hold some periods. Too many are joined across short gaps."""
    if not (windows := sorted({*map(calendar.start, periods)})):
        return []
    ends = [*map(calendar.end, windows)]
    gaps = np.subtract(windows[1:], ends[:-1])
    breaks = sorted(i for i in np.argsort(-gaps, kind="stable")[: _MOST_PASSES - 1] if gaps[i])
    firsts, lasts = [0, *(i + 1 for i in breaks)], [*breaks, -1]
    return [(windows[a], ends[b]) for a, b in zip(firsts, lasts, strict=True)]


def _column(name: str) -> Column:
    return F.col(quoted(name))


def _named(table: DataFrame, names: Sequence[str], what: str) -> list[str]:
    try:
        return [table.columns[position] for position in bind(names, table.columns)]
    except MissingColumnError as error:
        raise MissingColumnError(f"Cannot join the labels, going by {what}. {error}") from None


def _alike(left: DataFrame, one: str, right: DataFrame, other: str) -> tuple[Column, Column]:
    """Read a key in text as the other side's type. Spark would compare long ids as doubles."""
    kinds = left.schema[one].dataType, right.schema[other].dataType
    typed = [kind for kind in kinds if not isinstance(kind, StringType)]
    if len(typed) != 1:
        return _column(one), _column(other)
    as_typed = f"try_cast({{}} AS {typed[0].simpleString()})"
    return F.expr(as_typed.format(quoted(one))), F.expr(as_typed.format(quoted(other)))
