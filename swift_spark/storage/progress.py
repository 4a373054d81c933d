"""How far a series has come. It spares each run a look at the whole history."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import Self

from pydantic import Field

from swift_spark.base.periods import Calendar, earliest
from swift_spark.base.settings import Strict

Span = tuple[int, int]


class _Changeable(Strict):
    def but(self, **changes: object) -> Self:
        return self.model_copy(update=changes)


class View(_Changeable):
    """One series of results that is made from the counts. Its times are window starts.

    Attributes
    ----------
    first
        Where its results that are kept up to date begin.
    outdated_from, is_revision
        From when the counts have changed since they were judged, and whether by a backfill alone.
    closed
        The latest closed window when a run last finished judging.
    late_from
        The first window with an alarm that was raised late.
    unlogged_from
        The first window whose metrics MLflow lacks.
    """

    first: int
    outdated_from: int | None = None
    is_revision: bool = False
    closed: int | None = None
    late_from: int | None = None
    unlogged_from: int | None = None

    def outdated(self, instant: int, is_revision: bool) -> View:
        """Return this view once counts from an instant on have changed."""
        is_revision &= self.outdated_from is None or self.is_revision
        return self.but(
            outdated_from=earliest(self.outdated_from, instant), is_revision=is_revision
        )


class Progress(_Changeable):
    """What has been read and judged.

    Attributes
    ----------
    read
        The spans of time that were scanned, in order. The last ends in the present of its run.
    first, last_rows
        The first time that has rows or was asked for, and the last period that has rows.
    statistics
        The names of what the scans have gathered.
    kept
        The periods that had lost rows in the source when it was last read.
    labels
        For the periods within the horizon of labels, a checksum of those that were counted.
    former_results
        For a series of results that began in format 1, the id under which it goes on.
    """

    read: list[Span] = Field(default_factory=list)
    first: int | None = None
    last_rows: int | None = None
    statistics: list[str] = Field(default_factory=list)
    kept: list[int] = Field(default_factory=list)
    labels: dict[int, int] = Field(default_factory=dict)
    views: dict[str, View] = Field(default_factory=dict)
    former_results: dict[str, str] = Field(default_factory=dict)

    def with_read(self, spans: Iterable[Span]) -> Progress:
        """Return the progress once more time has been scanned."""
        joined: list[Span] = []
        for start, end in sorted([*self.read, *spans]):
            if joined and start <= joined[-1][1]:
                start, end = joined[-1][0], max(joined.pop()[1], end)
            joined += [(start, end)] * (start < end)
        return self.but(read=joined)

    def unread(self, start: int, end: int) -> Iterator[Span]:
        """Yield the parts of a span that no scan has covered."""
        for first, until in [*self.read, (end, end)]:
            if start < min(first, end):
                yield start, min(first, end)
            start = max(start, until)

    def windows(self, calendar: Calendar, first: int) -> list[int]:
        """Return the windows from `first` on of which any part was scanned."""
        spans = [(max(start, first), end) for start, end in self.read if end > first]
        return sorted({window for span in spans for window in calendar.windows(*span)})

    def before(self, calendar: Calendar, instant: int, steps: int) -> int:
        """Step back over scanned windows from an instant, and return the last that was reached."""
        for _ in range(steps):
            ends = [min(end, instant) for start, end in self.read if start < instant]
            instant = calendar.start(ends[-1] - 1) if ends else instant
        return instant

    def is_open(self, calendar: Calendar, window: int) -> bool:
        """Whether a window had not ended when it was last scanned."""
        last = calendar.end(window)
        return not any(start < last <= end for start, end in self.read)

    def reach(self, calendar: Calendar, window: int) -> int:
        """Return how far an open window has been scanned."""
        last = calendar.end(window)
        return max((end for _, end in self.read if window < end < last), default=window)
