"""Everything that verdicts rest on. It holds no rows and no model."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from swift_spark.alarms.thresholds import Thresholds
from swift_spark.base.arrays import Floats
from swift_spark.base.names import loosely
from swift_spark.base.periods import DAY, GRANULARITIES, Calendar, TimeColumn
from swift_spark.counts.cells import WHOLE, Slice
from swift_spark.counts.layout import Layout
from swift_spark.counts.peers import Peers
from swift_spark.counts.summary import Summary
from swift_spark.errors import ConfigError
from swift_spark.scan.binding import Vector, as_frame, bind_inputs
from swift_spark.scan.scanning import Scan, accumulators_of, scan
from swift_spark.scan.worker.plan import ScanPlan
from swift_spark.scan.worker.times import Clock
from swift_spark.signals.performance.figures import Figures
from swift_spark.signals.profile import Profile
from swift_spark.signals.registry import Signals
from swift_spark.stats.psi import Bins


class Former(NamedTuple):
    """The id that a fit had in format 1, and the id of that same fit today."""

    id_then: str
    id_now: str


@dataclass(frozen=True, eq=False)
class Fit:
    """The fitted state of a monitor.

    Attributes
    ----------
    reference
        The counts of the whole table, and of each slice that has enough rows.
    peers
        For the same, where it differs from those: the counts by season, weekday or hour, and
        without outages.
    rhythms
        For the same, how the rows are spread over the week.
    shares
        With a time column, each slice's share of the rows: at first, at last or in all, if less.
    last_period
        With a time column, the start of the reference's last period.
    former
        For a monitor that began in format 1, what finds its stored history.
    """

    signals: Signals
    vector: Vector
    time: TimeColumn | None
    slice_by: tuple[str, ...]
    reference: dict[Slice, Summary]
    notes: tuple[str, ...]
    thresholds: Thresholds = field(default_factory=Thresholds)
    peers: dict[Slice, Peers] = field(default_factory=dict)
    rhythms: dict[Slice, Floats] = field(default_factory=dict)
    shares: dict[Slice, float] = field(default_factory=dict)
    last_period: int | None = None
    former: Former | None = None

    @property
    def profile(self) -> Profile:
        return self.signals.profile

    @property
    def layout(self) -> Layout:
        return self.profile.layout

    @cached_property
    def bins(self) -> Bins:
        """The bins of the PSI."""
        return Bins(self.layout, self.reference[WHOLE].counts)

    @cached_property
    def figures(self) -> Figures | None:
        """What gives the model's metrics, if the fit had labels."""
        signal = self.signals.performance
        return None if signal is None else Figures(signal, self.reference)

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

    def in_own_periods(self, summary: Summary) -> Summary:
        """Return a summary of days as one of weeks or months, if the fit counts in those."""
        if self.time is None or self.time.calendar.seconds <= DAY:
            return summary
        noons = (summary.periods + DAY // 2).tolist()
        return replace(summary, periods=np.unique([*map(self.time.calendar.start, noons)]))

    def least_share(self, where: Slice) -> float:
        """Return the share of the rows that a slice can be expected to have."""
        n_rows = self.reference[where].n_rows if where in self.reference else 0
        return self.shares.get(where, n_rows / self.reference[WHOLE].n_rows)

    def may_hold_reference(self, summary: Summary) -> bool:
        """Whether some rows are not known to be later than the reference."""
        return self.last_period is None or not (summary.periods[:1] > self.last_period).any()

    def sliced_by(self, keys: Sequence[str]) -> Fit:
        """Return this fit with its slice columns spelled as in `keys`, since names bind loosely."""
        names = {loosely(k): k for k in keys if k not in self.slice_by and not {*"'\""} & {*k}}
        spelled = {k: names.get(loosely(k), k) for k in self.slice_by if k not in keys}

        def renamed(by_slice: Mapping[Slice, Any]) -> dict[Slice, Any]:
            return {Slice(spelled.get(str(k), k), value): x for (k, value), x in by_slice.items()}

        peaks = {spelled.get(str(k), k): x for k, x in self.thresholds.peaks.items()}
        return replace(
            self,
            reference=renamed(self.reference),
            thresholds=replace(self.thresholds, usual=renamed(self.thresholds.usual), peaks=peaks),
            peers=renamed(self.peers),
            rhythms=renamed(self.rhythms),
            shares=renamed(self.shares),
        )

    def count(
        self,
        table: Any,
        clock: Clock | None = None,
        slice_by: Sequence[str] = (),
        *,
        buckets_only: bool = False,
    ) -> Scan:
        """Gather what the signals need from a pandas or Spark frame, in one pass."""
        frame, features = as_frame(table), self.profile.features
        inputs = bind_inputs(frame, features, self.vector, self.layout.columns[len(features) :])
        plan = ScanPlan(inputs, accumulators_of(self.layout), clock, slice_by)
        return scan(
            frame, plan if buckets_only else self.signals.added_to(plan, frame), self.layout
        )
