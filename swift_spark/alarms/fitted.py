"""Everything that a fit learns. It holds no rows and no model."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from swift_spark.alarms.backtest import Calibration
from swift_spark.base.arrays import Bools, Floats
from swift_spark.base.periods import TimeColumn
from swift_spark.counts.summary import Layout, Slice, Summary
from swift_spark.scan.frame import Frame
from swift_spark.scan.scanning import Vector, as_frame, bind_inputs
from swift_spark.scan.worker.inputs import Input
from swift_spark.types import BucketSet


@dataclass(frozen=True, eq=False)
class Fit:
    """The fitted state of a monitor.

    Attributes
    ----------
    used, importance, explained
        For each feature: whether any tree splits on it, its mean absolute SHAP value, and the share
        of its SHAP variance that its levels explain.
    output_sd, prediction_sd
        The standard deviations, on the reference, of the raw output and of any prediction column.
    covariation
        For each output, the variance of a row's summed levels over the sum of their variances.
    scale, classes
        What the raw output is, such as "log-odds", and the names of a multiclass model's outputs.
    reference, calibrations
        For the whole table and each slice of the reference, its counts and its usual levels.
    """

    layout: Layout
    vector: Vector
    used: Bools
    importance: Floats
    explained: Floats
    output_sd: float
    prediction_sd: float | None
    covariation: Floats
    scale: str
    classes: tuple[str, ...]
    time: TimeColumn | None
    slice_by: tuple[str, ...]
    reference: dict[Slice, Summary]
    calibrations: dict[Slice, Calibration]
    notes: tuple[str, ...]

    @property
    def n_features(self) -> int:
        return len(self.used)

    @property
    def features(self) -> tuple[BucketSet, ...]:
        return self.layout.columns[: self.n_features]

    @property
    def prediction_col(self) -> str | None:
        return None if self.prediction_sd is None else self.layout.names[-1]

    def bind(self, table: Any, *, features_only: bool = False) -> tuple[Frame, list[Input]]:
        """Find the monitored columns in a pandas or Spark frame, without reading a row."""
        frame = as_frame(table)
        columns = self.features if features_only else self.layout.columns
        return frame, bind_inputs(frame, columns, self.n_features, self.vector)
