"""Hours, days, weeks and months of a time zone. Instants are seconds since 1970 in UTC."""

from __future__ import annotations

from datetime import UTC, date, datetime, timedelta
from typing import Literal, NamedTuple, get_args
from zoneinfo import ZoneInfo, available_timezones

from swift_spark.base.limits import WINDOWS
from swift_spark.base.names import as_name
from swift_spark.errors import ConfigError, did_you_mean

Granularity = Literal["hour", "day", "week", "month"]
GRANULARITIES: tuple[str, ...] = get_args(Granularity)
Moment = str | date | datetime

DAY, WEEK = 86_400, 7 * 86_400

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_HOURS = {"hour": 1, "day": 24, "week": 7 * 24, "month": 365.2425 * 2}
# From a window's start, this far lands in the next window, whatever the clocks do.
_STRIDE_HOURS = {"hour": 1.25, "day": 36, "week": 8 * 24, "month": 33 * 24}


class Calendar(NamedTuple):
    """Windows of one length in one time zone, each named by the instant at which it starts."""

    granularity: str = "day"
    time_zone: str = "UTC"

    def checked(self) -> Calendar:
        """Return this calendar, or refuse its settings."""
        if self.granularity not in GRANULARITIES:
            raise ConfigError(
                f"granularity must be one of {', '.join(GRANULARITIES)}, not {self.granularity!r}."
            )
        try:
            ZoneInfo(self.time_zone)
        except (LookupError, OSError, TypeError, ValueError):
            hint = did_you_mean(str(self.time_zone), available_timezones())
            raise ConfigError(
                f"The time zone {self.time_zone!r} is unknown{hint}. "
                "Use a name such as 'UTC' or 'America/New_York'."
            ) from None
        return self

    @property
    def seconds(self) -> float:
        """The length of an average window."""
        return _HOURS[self.granularity] * 3600

    def local(self, instant: int) -> datetime:
        """Return an instant as the zone's clocks show it."""
        return (_EPOCH + timedelta(seconds=instant)).astimezone(ZoneInfo(self.time_zone))

    def instant(self, moment: Moment) -> int:
        """Return the instant of a date or time, which is local unless it has an offset."""
        try:
            time = moment if isinstance(moment, datetime) else datetime.fromisoformat(str(moment))
        except ValueError:
            raise ConfigError(
                f"{moment!r} is not a time. Write it as 2024-03-31 or 2024-03-31T14:00."
            ) from None
        return int(time.replace(tzinfo=time.tzinfo or ZoneInfo(self.time_zone)).timestamp())

    def start(self, instant: int) -> int:
        """Return the window that holds an instant. Weeks start on Monday."""
        time = self.local(instant)
        if self.granularity == "hour":
            first = instant - 60 * time.minute - time.second
            while first + 60 <= instant and self.local(first).utcoffset() != time.utcoffset():
                first += 60  # Where the clocks move by half an hour, that begins a window.
            return first
        days_in = {"day": 0, "week": time.weekday(), "month": time.day - 1}[self.granularity]
        return self.instant(datetime(time.year, time.month, time.day) - timedelta(days=days_in))

    def end(self, window: int) -> int:
        """Return the start of the next window."""
        stride = int(_STRIDE_HOURS[self.granularity] * 3600)
        following = self.start(window + stride)
        return following if following > window else self.start(window + 2 * stride)

    def steps(self, first: int, until: int) -> int:
        """Return the number of windows between the starts of two."""
        return round((until - first) / self.seconds)

    def day(self, instant: int) -> date:
        """Return the local date of an instant."""
        return self.local(instant).date()

    def windows(self, first: int, until: int) -> list[int]:
        """Return every window from the one that holds `first` that starts before `until`."""
        span = f"The time from {self.local(first):%Y-%m-%d} to {self.local(until):%Y-%m-%d}"
        found, window = [], self.start(first)
        while window < until:
            found.append(window)
            WINDOWS.check(len(found), span)
            window = self.end(window)
        return found


class TimeColumn(NamedTuple):
    """A column of times, the `strptime` format of its text, and the periods that it is cut into.

    With `or_iso`, the format is only the fit's, so text that does not match may be an ISO time.
    """

    name: str
    calendar: Calendar
    time_format: str | None = None
    or_iso: bool = False

    def checked(self) -> TimeColumn:
        """Return this column, or refuse its settings."""
        name = as_name(self.name, "time_col")
        if self.time_format is not None and "%" not in str(self.time_format):
            raise ConfigError(
                f"time_format {self.time_format!r} has no % codes. "
                "Write it as for Python's strptime, such as '%d-%m-%Y %H:%M'."
            )
        self.calendar.checked()
        return self._replace(name=name)


def earliest(*instants: int | None) -> int | None:
    """Return the first of the instants that are given."""
    return min((each for each in instants if each is not None), default=None)
