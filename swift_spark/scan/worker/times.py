"""Reads a column of times, of any type, into windows and periods."""

from __future__ import annotations

from datetime import datetime, timedelta

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from swift_spark.base.arrays import Bools, Ints
from swift_spark.base.periods import Calendar, TimeColumn
from swift_spark.errors import DataError, SchemaError

NO_TIME = -(2**62)
OUT_OF_RANGE = NO_TIME + 1

# Every zone's offset is a whole number of these, so all times in one share their window.
_QUARTER = 900
_FIRST, _LAST = -11_676_096_000, 253_370_764_800  # The years 1600 and 9999.
_TICKS = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}
_ISO = (
    r"^(?P<day>\d{4}-\d\d-\d\d)(?:[Tt ](?P<minute>\d\d:\d\d)(?::\d\d(?:[.,]\d+)?)? ?"
    r"(?P<offset>[Zz]|UTC|[+-]\d\d(?::?\d\d)?)?)?$"
)


class Clock:
    """Gives each row the window that it is counted in, and the period that it lies in.

    Without a `window` granularity all rows share one cell, and without `period` none is recorded.
    Rows in windows outside ``[start, end)`` get the window `OUT_OF_RANGE`. A window's rows from its
    period `present` on are counted apart, one second after its start.
    """

    def __init__(
        self,
        column: TimeColumn,
        window: str | None,
        period: str | None,
        start: int | None = None,
        end: int | None = None,
        present: int | None = None,
    ) -> None:
        self.column, self.start, self.end, self.present = column, start, end, present
        self.has_windows, self.notes_periods = window is not None, period is not None
        zone = column.calendar.time_zone
        self._calendars = [Calendar(unit, zone) if unit else None for unit in (window, period)]
        self._known: dict[int, tuple[int, int]] = {}
        self._last = range(0), (NO_TIME, NO_TIME)

    def read(self, times: pa.Array) -> tuple[Ints, Ints]:
        """Return each row's window and period."""
        if not (pa.types.is_timestamp(times.type) or pa.types.is_date(times.type)):
            spellings = self._as_text(times).dictionary_encode(null_encoding="encode")
            rows = spellings.indices.to_numpy()
            windows, periods = self._place(*self._parse(spellings.dictionary))
            return windows[rows], periods[rows]
        if pa.types.is_date(times.type):
            times = times.cast(pa.timestamp("s"))
        return self._place(_seconds(times), np.array(times.type.tz is None))

    def _place(self, seconds: Ints, is_local: Bools) -> tuple[Ints, Ints]:
        rows, keys = pd.factorize(seconds // _QUARTER * 2 + is_local, sort=True)
        if len(self._known) > 500_000:
            self._known.clear()
        found = [self._known.get(key) or self._work_out(key) for key in keys.tolist()]
        windows, periods = np.array(found, dtype=np.int64).reshape(-1, 2).T
        return windows[rows], periods[rows]

    def _work_out(self, key: int) -> tuple[int, int]:
        quarter, is_local = divmod(key, 2)
        if quarter == NO_TIME // _QUARTER:
            return NO_TIME, NO_TIME
        instant = min(max(quarter * _QUARTER, _FIRST), _LAST)
        if is_local:
            on_the_wall = datetime(1970, 1, 1) + timedelta(seconds=instant)
            instant = self.column.calendar.instant(on_the_wall)
        same_place, place = self._last
        if instant not in same_place:
            self._last = same_place, place = self._around(instant)
        self._known[key] = place
        return place

    def _around(self, instant: int) -> tuple[range, tuple[int, int]]:
        """Return the instants from this one on that share its window and period, and those two."""
        starts = [c.start(instant) if c else NO_TIME for c in self._calendars]
        ends = [c.end(start) for c, start in zip(self._calendars, starts, strict=True) if c]
        window, period = starts
        early = self.start is not None and window < self.start
        if early or (self.end is not None and window >= self.end):
            window = OUT_OF_RANGE
        elif self.present is not None and window < self.present <= period:
            window += 1
        return range(instant, min(ends, default=instant)), (window, period)

    def _as_text(self, times: pa.Array) -> pa.Array:
        is_number = pa.types.is_integer(times.type) or pa.types.is_floating(times.type)
        if is_number and not self.column.time_format and times.null_count < len(times):
            raise SchemaError(
                f"The time column {self.column.name!r} holds numbers. Set time_format, such as "
                "'%Y%m%d', or convert the column to a timestamp."
            )
        text = pc.utf8_trim_whitespace(
            (times.cast(pa.int64(), safe=False) if is_number else times).cast(pa.string())
        )
        return pc.if_else(pc.equal(text, ""), None, text)

    def _parse(self, text: pa.Array) -> tuple[Ints, Bools]:
        """Return seconds, and whether they are a local reading rather than an instant."""
        if not (time_format := self.column.time_format):
            return self._parse_iso(text, "is not an ISO time such as 2024-03-31 14:00")
        has_offset = "%z" in time_format.lower()
        try:
            parsed = pd.to_datetime(
                text.to_pandas(), format=time_format, errors="coerce", utc=has_offset
            )
        except ValueError as error:
            raise DataError(f"time_format {time_format!r} cannot be used: {error}.") from None
        times, problem = (
            pa.array(parsed, from_pandas=True),
            f"does not match time_format {time_format!r}",
        )
        # Only beside year, day and month in that order is an ISO time ambiguous.
        if not self.column.or_iso or time_format.startswith("%Y-%d"):
            self._refuse(text, times.is_null(), problem)
        seconds, is_local = self._parse_iso(pc.if_else(times.is_null(), text, None), problem)
        is_iso = seconds != NO_TIME
        return np.where(is_iso, seconds, _seconds(times)), np.where(
            is_iso, is_local, not has_offset
        )

    def _parse_iso(self, text: pa.Array, problem: str) -> tuple[Ints, Bools]:
        parts = pc.extract_regex(text, _ISO)
        day, minute, offset = parts.flatten()
        minute = pc.if_else(pc.equal(minute, ""), "00:00", minute)
        is_local = pc.equal(offset, "")
        offset = pc.if_else(pc.match_substring_regex(offset, "^[+-]"), offset, "Z")
        spelled = pc.binary_join_element_wise(day, "T", minute, offset, "")
        self._refuse(text, parts.is_null(), problem)
        try:
            times = spelled.cast(pa.timestamp("s", "UTC"))
        except pa.ArrowInvalid as error:
            raise DataError(
                f"The time column {self.column.name!r} holds a day or hour that does not exist "
                f"({error}). Mend it, or set time_format."
            ) from None
        return _seconds(times), is_local.fill_null(False).to_numpy(zero_copy_only=False)

    def _refuse(self, text: pa.Array, failed: pa.Array, problem: str) -> None:
        if len(unread := text.filter(failed).drop_null()):
            raise DataError(
                f"The time column {self.column.name!r} holds {unread[0].as_py()[:80]!r}, which "
                f"{problem}. Set time_format to its spelling, such as '%d-%m-%Y'."
            )


def _seconds(times: pa.Array) -> Ints:
    ticks = times.cast(pa.int64())
    seconds = ticks.fill_null(0).to_numpy() // _TICKS[times.type.unit]
    if ticks.null_count:
        seconds[ticks.is_null().to_numpy(zero_copy_only=False)] = NO_TIME
    return seconds
