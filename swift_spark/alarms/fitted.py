"""Everything that verdicts rest on. It holds no rows and no model."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from swift_spark.alarms.thresholds import Thresholds
from swift_spark.base.periods import TimeColumn
from swift_spark.counts.cells import Slice
from swift_spark.counts.layout import Layout
from swift_spark.counts.summary import Summary
from swift_spark.scan.binding import Vector, as_frame, bind_inputs
from swift_spark.scan.scanning import Scan, accumulators_of, scan
from swift_spark.scan.worker.plan import ScanPlan
from swift_spark.scan.worker.times import Clock
from swift_spark.signals.profile import Profile
from swift_spark.signals.registry import Signals


@dataclass(frozen=True, eq=False)
class Fit:
    """The fitted state of a monitor.

    Attributes
    ----------
    reference, thresholds
        For the whole table and each slice of the reference, its counts and its usual scores.
    """

    signals: Signals
    vector: Vector
    time: TimeColumn | None
    slice_by: tuple[str, ...]
    reference: dict[Slice, Summary]
    thresholds: dict[Slice, Thresholds]
    notes: tuple[str, ...]

    @property
    def profile(self) -> Profile:
        return self.signals.profile

    @property
    def layout(self) -> Layout:
        return self.profile.layout

    def count(self, table: Any, clock: Clock | None = None, slice_by: Sequence[str] = ()) -> Scan:
        """Gather what the signals need from a pandas or Spark frame, in one pass."""
        frame, features = as_frame(table), self.profile.features
        inputs = bind_inputs(frame, features, self.vector, self.layout.columns[len(features) :])
        accumulators = [*accumulators_of(self.layout), *self.signals.accumulators]
        return scan(frame, ScanPlan(inputs, accumulators, clock, slice_by), self.layout)
