"""A filter on the time column that Spark can hand to the source, to skip files and partitions."""

from __future__ import annotations

import re
from datetime import date, timedelta

from pyspark.sql import Column
from pyspark.sql import functions as F
from pyspark.sql import types as T

from swift_spark.scan.worker.times import Clock


def time_filter(name: str, kind: T.DataType, clock: Clock) -> Column | None:
    """Return a condition that keeps at least the clock's range, or None to keep all rows.

    The clock makes the exact cut. Null times stay in, so that they are counted and reported.
    """
    column, time_format = F.col(name), clock.column.time_format or "%Y-%m-%d"
    year_first = re.match(r"%Y(\W?)%m\1%d", time_format)
    is_text = isinstance(kind, T.StringType | T.CharType | T.VarcharType)
    if is_text:  # Drops any collation, which orders text otherwise and may rule out patterns.
        column = column.cast("string")

    def edge(instant: int, days: int) -> Column | None:
        if isinstance(kind, T.TimestampType):
            return F.timestamp_seconds(F.lit(instant))
        # Other types need not say their zone, and no two zones are two days apart.
        day: date = clock.column.calendar.local(instant).date() + timedelta(days=days)
        if isinstance(kind, T.DateType | T.TimestampNTZType):
            return F.lit(day.isoformat()).cast(kind)
        if is_text and year_first:
            return F.lit(day.strftime(year_first[0]))
        if isinstance(kind, T.IntegralType) and time_format == "%Y%m%d":
            return F.lit(int(day.strftime(time_format)))
        return None

    start = None if clock.start is None else edge(clock.start, -2)
    end = None if clock.end is None else edge(clock.end, 3)
    if start is None and end is None:
        return None
    wanted = F.lit(True) if start is None else column >= start
    if end is not None:
        wanted &= column < end
    if is_text and year_first:
        # Only padded dates sort as text. Others stay in, for the clock to read or to refuse.
        wanted |= ~column.rlike(r"^\d{4}" + 2 * (re.escape(year_first[1]) + r"\d\d"))
    return wanted | column.isNull()
