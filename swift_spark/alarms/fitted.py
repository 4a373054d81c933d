"""Everything that verdicts rest on. It holds no rows and no model."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from swift_spark.alarms.thresholds import Thresholds
from swift_spark.base.names import loosely
from swift_spark.base.periods import GRANULARITIES, Calendar, TimeColumn
from swift_spark.counts.cells import Slice
from swift_spark.counts.layout import Layout
from swift_spark.counts.reference import ReferencePeriods
from swift_spark.counts.summary import Summary
from swift_spark.errors import ConfigError
from swift_spark.scan.binding import Vector, as_frame, bind_inputs
from swift_spark.scan.scanning import Scan, accumulators_of, scan
from swift_spark.scan.worker.plan import ScanPlan
from swift_spark.scan.worker.times import Clock
from swift_spark.signals.profile import Profile
from swift_spark.signals.registry import Signals


class Former(NamedTuple):
    """The id that a fit had in format 1, and the id of that same fit today."""

    id_then: str
    id_now: str


@dataclass(frozen=True, eq=False)
class Fit:
    """The fitted state of a monitor.

    Attributes
    ----------
    reference, thresholds
        For the whole table and each slice of the reference, its counts and its usual scores.
    periods
        For the same, the counts over time, from which thresholds can be found with no scan.
    former
        For a monitor that began in format 1, what finds its stored history.
    """

    signals: Signals
    vector: Vector
    time: TimeColumn | None
    slice_by: tuple[str, ...]
    reference: dict[Slice, Summary]
    thresholds: dict[Slice, Thresholds]
    notes: tuple[str, ...]
    periods: dict[Slice, ReferencePeriods] = field(default_factory=dict)
    former: Former | None = None

    @property
    def profile(self) -> Profile:
        return self.signals.profile

    @property
    def layout(self) -> Layout:
        return self.profile.layout

    def time_column(
        self, name: str | None, granularity: str | None, zone: str | None, time_format: str | None
    ) -> TimeColumn:
        """Return the time settings of a scan, with those of the fit for any that are not given."""
        if name is None and self.time is None:
            raise ConfigError("Tracking needs time_col, since the fit was given none.")
        fitted = self.time or TimeColumn("", Calendar())
        calendar = Calendar(
            granularity or fitted.calendar.granularity, zone or fitted.calendar.time_zone
        )
        name = fitted.name if name is None else name
        spelling = time_format or fitted.time_format
        return TimeColumn(name, calendar, spelling, or_iso=not time_format).checked()

    def period_for(self, windows: Calendar) -> Calendar:
        """Return the unit in which to count windows: hours or days, of which all are made."""
        fitted = self.time.calendar.granularity if self.time else windows.granularity
        if GRANULARITIES.index(windows.granularity) < GRANULARITIES.index(fitted):
            raise ConfigError(
                f"The monitor was fitted by {fitted}, so it cannot judge windows of one "
                f"{windows.granularity}. Fit it with granularity {windows.granularity!r}."
            )
        return windows._replace(granularity="hour" if fitted == "hour" else "day")

    def sliced_by(self, keys: Sequence[str]) -> Fit:
        """Return this fit with its slice columns spelled as in `keys`, since names bind loosely."""
        names = {loosely(k): k for k in keys if k not in self.slice_by and not {*"'\""} & {*k}}
        spelled = {k: names.get(loosely(k), k) for k in self.slice_by if k not in keys}

        def renamed(by_slice: dict[Slice, Any]) -> dict[Slice, Any]:
            return {Slice(spelled.get(str(k), k), value): x for (k, value), x in by_slice.items()}

        thresholds, periods = renamed(self.thresholds), renamed(self.periods)
        return replace(
            self, reference=renamed(self.reference), thresholds=thresholds, periods=periods
        )

    def count(self, table: Any, clock: Clock | None = None, slice_by: Sequence[str] = ()) -> Scan:
        """Gather what the signals need from a pandas or Spark frame, in one pass."""
        frame, features = as_frame(table), self.profile.features
        inputs = bind_inputs(frame, features, self.vector, self.layout.columns[len(features) :])
        accumulators = [*accumulators_of(self.layout), *self.signals.accumulators]
        return scan(frame, ScanPlan(inputs, accumulators, clock, slice_by), self.layout)
