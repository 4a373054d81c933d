"""The rows of a Spark DataFrame that a scan would count in one window."""

from __future__ import annotations

from datetime import UTC

import pandas as pd
import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql import functions as F
from pyspark.sql.pandas.functions import pandas_udf

from swift_spark.base.periods import TimeColumn
from swift_spark.scan import sql
from swift_spark.scan.on_spark import SparkFrame
from swift_spark.scan.pushdown import time_filter
from swift_spark.scan.shipping import ship
from swift_spark.scan.worker.coercion import as_plain
from swift_spark.scan.worker.times import Clock


def rows_during(rows: DataFrame, time: TimeColumn, window: int) -> tuple[DataFrame, str | None]:
    """Return a window's rows, and their predicate unless the times are text or numbers."""
    frame, calendar = SparkFrame(rows), time.calendar
    position, edges = frame.position(time.name), (window, calendar.end(window))
    column, kind = sql.quoted(frame.columns[position]), frame.kind(position)

    def on_the_wall(instant: int) -> float:
        local = calendar.local(instant)
        # Times in an hour that the clocks repeat all count in the first of the two.
        return local.replace(tzinfo=UTC).timestamp() + 3600 * local.fold

    if kind == "instant":
        predicate = sql.within(column, *edges, kind)
    elif kind in ("date", "wall time"):
        is_by_day = kind == "date" and calendar.granularity != "hour"
        start, end = map(on_the_wall, edges)
        predicate = sql.within(column, start, end, "date" if is_by_day else "wall time")
    else:
        clock = Clock(time, calendar.granularity, None, *edges)
        if (near := time_filter(column, frame.fields[position].dataType, clock)) is not None:
            rows = rows.where(near)
        return _by_clock(rows, column, clock), None
    return rows.where(predicate), predicate


def _by_clock(rows: DataFrame, column: str, clock: Clock) -> DataFrame:
    """Spark cannot read Python's time formats, so the clock itself picks the rows."""

    def is_inside(times: pd.Series) -> pd.Series:
        windows, _ = clock.read(as_plain(pa.array(times), clock.column.name))
        return pd.Series(windows == clock.start)

    fetch = ship(rows.sparkSession, is_inside)
    udf = pandas_udf(lambda times: fetch()(times), "boolean")  # type: ignore[call-overload]
    return rows.where(udf(F.expr(column)))
