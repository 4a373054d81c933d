"""What users hold: the result of one test, and the report of many windows."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field, fields
from functools import cache, cached_property, partial
from typing import TYPE_CHECKING, Any

import pandas as pd
import pyarrow as pa

from swift_spark.alarms import table as rows
from swift_spark.alarms.baselines import Baseline
from swift_spark.alarms.outcome import ALARMS, Status
from swift_spark.alarms.policy import Policy
from swift_spark.alarms.record import Record
from swift_spark.base.names import Name
from swift_spark.base.periods import Moment
from swift_spark.base.words import baseline_name, window_label
from swift_spark.counts.cells import WHOLE, Slice
from swift_spark.counts.summary import Summary
from swift_spark.errors import UnknownKeyError
from swift_spark.reporting.findings import Findings
from swift_spark.scan.worker.slices import spell
from swift_spark.signals.explanation import Explanation
from swift_spark.signals.feature import Features
from swift_spark.signals.joint import Joint
from swift_spark.signals.net_shift import NetShift
from swift_spark.signals.output import Output
from swift_spark.signals.prediction import Prediction
from swift_spark.signals.signal import Watched
from swift_spark.signals.skew import Skew
from swift_spark.signals.volume import Volume

if TYPE_CHECKING:
    from collections.abc import Iterator, Sequence

    from matplotlib.figure import Figure

    from swift_spark.reporting.digest import Digest
    from swift_spark.reporting.grid import Grid


@dataclass(frozen=True)
class FeatureResult:
    """The verdict on one feature, on the prediction column, or on a signal of the whole model."""

    feature_name: str
    swift_score: float
    p_value: float
    is_significant: bool
    threshold: float
    threshold_rule: str
    is_drifted: bool
    shift: float
    class_name: str | None
    num_buckets: int | None
    null_share: float | None
    unseen_share: float | None
    out_of_range_share: float | None
    explanation: str | None
    n_sampled_rows: int | None
    psi: float | None
    # The same rows give equal results, whatever came before them.
    status: str = field(compare=False)
    reason: str | None = field(compare=False)


@dataclass(frozen=True)
class JointResult(FeatureResult):
    """The verdict on how features occur together, and in an alarm those involved, most first."""

    features: tuple[str, ...]


# From a row's position to what its verdict rests on: a baseline, and the rows that were judged.
Compared = Callable[[int], tuple[Baseline, Summary]]
# A result takes the first of these that any of its rows has.
_TELLING = (
    Status.NEW_DRIFT,
    Status.ONGOING_DRIFT,
    Status.TOO_FEW_ROWS,
    Status.RECOVERED,
    Status.ACCEPTED,
    Status.OK,
)


class SWIFTResult(Findings):
    """The verdicts of one `SWIFTMonitor.test`, or of one cell of a report.

    Attributes
    ----------
    feature_results
        A `FeatureResult` for each feature, in the model's order. ``result[name]`` gives one.
    prediction, model, volume
        The verdicts on any prediction column, on the net shift and, in a report, on the row count.
    output, joint, skew
        The verdicts on the model's own output, on how features occur together, and on whether the
        logged predictions are this model's. Each is None where the fit or the cell lacks it.
    swift_max, swift_mean, swift_weighted
        The largest score, the mean score, and the mean weighted by mean absolute SHAP value.
    """

    def __init__(self, policy: Policy, table: pa.Table, compared: Compared) -> None:
        self.fit, self.table, self._policy, self._compared = policy.fit, table, policy, compared
        records = table.to_pylist()
        results = [FeatureResult(*(r[f.name] for f in fields(FeatureResult))) for r in records]
        statuses = {each.status for each in results}
        self.status = next(each.value for each in _TELLING if each in statuses)
        self.n_rows: int = records[0]["n_rows"]
        self.needs_action = any(record["needs_action"] for record in records)
        keys = [(record["kind"], record["feature_name"]) for record in records]
        self._results = {
            self.fit.signals.positions[k]: x for k, x in zip(keys, results, strict=True)
        }
        span = self.fit.signals.span
        self.feature_results, (whole,) = tuple(results[span(Features)]), records[span(NetShift)]
        self.model = results[span(NetShift).start]
        self.prediction, self.volume = self._of(Prediction), self._of(Volume)
        self.output, self.skew = self._of(Output), self._of(Skew)
        self.swift_max: float = whole["swift_max"]
        self.swift_mean: float = whole["swift_mean"]
        self.swift_weighted: float = whole["swift_weighted"]

    @cached_property
    def joint(self) -> JointResult | None:
        """The verdict on how features occur together. Slices have none."""
        if (found := self._of(Joint)) is None:
            return None
        features: tuple[str, ...] = ()
        if found.is_drifted or found.status in ALARMS:
            baseline, current = self._compared(self.fit.signals.span(Joint).start)
            features = self.fit.signals.of(Joint).features(baseline.summary, current)
        return JointResult(**vars(found), features=features)

    @property
    def drifted_features(self) -> list[str]:
        """The names of the features that drifted, highest score first."""
        in_alarm = (each for each in self.feature_results if each.status in ALARMS)
        return [each.feature_name for each in sorted(in_alarm, key=lambda each: -each.swift_score)]

    @property
    def num_drifted(self) -> int:
        """The number of features that drifted."""
        return len(self.drifted_features)

    @property
    def net_shift(self) -> float:
        """The sum of the features' shifts: about the change of the model's mean raw output."""
        return self.model.shift

    @property
    def has_drift(self) -> bool:
        """Whether a feature or any other signal is in alarm."""
        return self.status in ALARMS

    @property
    def summary(self) -> Summary:
        """The counts of the rows that were judged."""
        return self._compared(self.fit.signals.n_compared)[1]

    def __getitem__(self, name: str | int) -> FeatureResult:
        if (position := self.fit.signals.find(name)) not in self._results:
            raise UnknownKeyError(
                f"This result has no {name!r}. Only tracked windows have a volume, and only the "
                "whole table has a joint signal."
            )
        return self._results[position]

    def keys(self) -> list[str]:
        """Return the names of the features, and then that of any prediction column."""
        return list(self.fit.layout.names)

    def __iter__(self) -> Iterator[str]:
        return iter(self.keys())

    def __contains__(self, name: object) -> bool:
        return str(name) in self.keys()

    def __len__(self) -> int:
        return len(self.keys())  # Never zero, so a result is true with drift or without.

    def explain(self, feature: str) -> Explanation:
        """Return the ranges or categories that account for a feature's shift."""
        signal, index = self.fit.signals.bucketed(feature)
        baseline, current = self._compared(self.fit.signals.find(feature))
        output = signal.highest_output(
            baseline.summary, current, index, self._policy.settings.order
        )
        return signal.explain(baseline.summary, current, index, output)

    def calibration(self) -> pd.DataFrame:
        """Return the labelled rows' `mean_predicted`, `mean_observed` and `n_rows`, in groups.

        A classifier has up to ten, by the probability of the positive or else the leading class.
        """
        self.fit.signals.require_performance()
        assert self.fit.figures is not None
        return self.fit.figures.calibration(self.summary)

    def plot_buckets(self, feature: str, **options: Any) -> tuple[Figure, Any]:
        """Plot a feature's levels, and both samples' shares of rows. Returns figure and axes.

        The options are `by` ("auto", "value" or "bucket"), `class_name`, `title` and `figsize`.
        """
        from swift_spark.reporting.bucket_plot import plot_buckets

        return plot_buckets(
            self.fit.signals, feature, self._samples(self.fit.signals.find(feature)), **options
        )

    def plot_swift_scores(
        self, other: SWIFTResult | None = None, **options: Any
    ) -> tuple[Figure, Any]:
        """Plot the scores and thresholds, beside those of any `other`. Returns figure and axes.

        The options are `labels` for two results, `top`, `title` and `figsize`.
        """
        from swift_spark.reporting.score_plot import plot_swift_scores

        tables = [self.table] if other is None else [self.table, other.table]
        return plot_swift_scores(self.fit.profile.scale, tables, **options)

    def _of(self, kind: type[Watched]) -> FeatureResult | None:
        span = self.fit.signals.span(kind)
        return self._results.get(span.start) if span.stop else None

    def _samples(self, position: int) -> dict[str, Summary]:
        baseline, current = self._compared(position)
        return {baseline_name(baseline.name): baseline.summary, "current": current}

    def _columns(self) -> list[str]:
        return [name for name in super()._columns() if name not in rows.OF_WINDOWS]

    def _digest(self) -> Digest:
        from swift_spark.reporting import digest

        baseline, _ = self._compared(self.fit.signals.n_compared)
        return digest.of_result(self.fit, self.table, baseline.summary)

    def _page(self) -> str:
        from swift_spark.reporting import page

        return page.page(self._digest(), self._policy, lambda row: self._samples(row["position"]))


class DriftReport(Findings):
    """The verdicts of `SWIFTMonitor.track` or of a job, for each window and slice.

    Attributes
    ----------
    null_times
        The number of rows that had no time, and so are in no window.
    latest_window
        The start of the latest closed window, in seconds since 1970.
    """

    def __init__(self, record: Record) -> None:
        self.record, self.fit = record, record.policy.fit
        self.time_zone = record.calendar.time_zone
        self.null_times, self.latest_window = record.null_times, record.latest

    @cached_property
    def table(self) -> pa.Table:
        """All rows. A job's report reads its earlier windows from the stored results on demand."""
        return self.record.rows()

    @property
    def needs_action(self) -> bool:
        """Whether there are `alarms`, or the history has no rows at all."""
        return bool(len(self.record.alarms())) or not len(self.record.cell(WHOLE))

    def alarms(self) -> pd.DataFrame:
        """Return the rows that call for action.

        Those are the latest closed window's alarms, its lack of rows, and the open window's new
        alarms. A job adds earlier alarms that it could only raise late.
        """
        return rows.to_pandas(self.record.alarms().select(self._columns()), self.time_zone)

    def result(
        self, window: Moment | None = None, slice_key: str | None = None, slice_value: Any = None
    ) -> SWIFTResult:
        """Return one cell as a result.

        `window` is any time in it. By default it is the slice's latest closed window with rows.
        """
        record, where = self.record, self._slice(slice_key, slice_value)
        start = None if window is None else record.calendar.start(record.calendar.instant(window))
        if not len(cell := record.cell(where, start)):
            raise UnknownKeyError(
                f"The report has no rows for {where} in {window or 'any window'}."
            )
        return SWIFTResult(record.policy, cell, partial(record.compared, cell))

    def explain(
        self,
        feature: str,
        window: Moment | None = None,
        slice_key: str | None = None,
        slice_value: Any = None,
    ) -> Explanation:
        """Return why a feature moved in one cell, which is chosen as for `result`."""
        return self.result(window, slice_key, slice_value).explain(feature)

    def plot_timeline(
        self, feature: str, slice_key: str | None = None, slice_value: Any = None, **options: Any
    ) -> tuple[Figure, Any]:
        """Plot a feature's score, threshold and shift in each window. Returns figure and axes.

        `feature` may be "net_shift". The options are `title` and `figsize`.
        """
        from swift_spark.reporting.history_plots import plot_timeline

        return plot_timeline(self._grid(self._slice(slice_key, slice_value)), feature, **options)

    def plot_heatmap(
        self,
        features: Sequence[str] | None = None,
        slice_key: str | None = None,
        slice_value: Any = None,
        **options: Any,
    ) -> tuple[Figure, Any]:
        """Plot the verdict on each feature in each window. Returns figure and axes.

        The options are `top`, which applies when no `features` are named, `title` and `figsize`.
        """
        from swift_spark.reporting.history_plots import plot_heatmap

        return plot_heatmap(self._grid(self._slice(slice_key, slice_value)), features, **options)

    def plot_performance(
        self,
        metrics: str | Sequence[str] | None = None,
        slice_key: str | None = None,
        slice_value: Any = None,
        **options: Any,
    ) -> tuple[Figure, Any]:
        """Plot each metric's estimate against its realised value. Returns figure and axes.

        The options are `title` and `figsize`.
        """
        from swift_spark.reporting.performance_plot import plot_performance

        grid = self._grid(self._slice(slice_key, slice_value))
        return plot_performance(grid, metrics, **options)

    def _slice(self, key: Name | None, value: Any) -> Slice:
        return Slice(None if key is None else str(key), spell(value))

    def _grid(self, where: Slice, table: pa.Table | None = None) -> Grid:
        from swift_spark.reporting.grid import Grid, columns_for

        table = (
            self.record.rows([where], columns=columns_for(self.record)) if table is None else table
        )
        return Grid(self.record, table, where)

    def _digest(self) -> Digest:
        from swift_spark.reporting import digest

        return digest.of_report(self.record, self.record.recent)

    def _page(self) -> str:
        from swift_spark.reporting import digest, grid, page

        record, cell_of = self.record, cache(self.record.cell)
        table = record.rows(page.plotted_slices(self._digest()), columns=grid.columns_for(record))

        def samples(row: dict[str, Any]) -> dict[str, Summary]:
            window = int(row["window_start"].timestamp())
            cell = cell_of(Slice(row["slice_key"], row["slice_value"]), window)
            baseline, current = record.compared(cell, row["position"])
            names = baseline_name(baseline.name), window_label(record.calendar, window)
            return dict(zip(names, (baseline.summary, current), strict=True))

        grid_of = partial(self._grid, table=table)
        return page.page(digest.of_report(record, table), record.policy, samples, grid_of)
