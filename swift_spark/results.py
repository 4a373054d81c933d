"""What users hold: the result of one test, and the report of many windows."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass, fields
from functools import cached_property
from typing import TYPE_CHECKING, Any

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from swift_spark.alarms import table as rows
from swift_spark.alarms.history import History, baseline_of
from swift_spark.alarms.policy import Comparison, Policy
from swift_spark.alarms.table import Outcome, Status
from swift_spark.base.periods import Moment
from swift_spark.counts.cells import WHOLE, Cell, Slice
from swift_spark.counts.summary import Summary
from swift_spark.errors import UnknownKeyError
from swift_spark.reporting.findings import Findings
from swift_spark.reporting.words import baseline_name, window_label
from swift_spark.scan.worker.slices import spell
from swift_spark.signals.explanation import Explanation
from swift_spark.signals.feature import Features
from swift_spark.signals.net_shift import NetShift
from swift_spark.signals.prediction import Prediction

if TYPE_CHECKING:
    from collections.abc import Iterator, Sequence

    from matplotlib.figure import Figure

    from swift_spark.reporting.digest import Digest
    from swift_spark.reporting.grid import Grid


@dataclass(frozen=True)
class FeatureResult:
    """The verdict on one feature, on the prediction column, or on the model's net shift."""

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


class SWIFTResult(Findings):
    """The verdicts of one `SWIFTMonitor.test`.

    Attributes
    ----------
    feature_results
        A `FeatureResult` for each feature, in the model's order. ``result[name]`` gives one.
    prediction, model
        The verdicts on the prediction column, if one is monitored, and on the net shift.
    swift_max, swift_mean, swift_weighted
        The largest score, the mean score, and the mean weighted by mean absolute SHAP value.
    """

    def __init__(self, policy: Policy, comparison: Comparison) -> None:
        self.fit, self.comparison, self._policy = policy.fit, comparison, policy
        self._samples = {
            baseline_name(comparison.baseline.name): comparison.baseline.summary,
            "current": comparison.current,
        }
        self.n_rows = comparison.current.n_rows
        # A few rows can show drift, but cannot show that there is none.
        fewest = min(self.n_rows, comparison.baseline.summary.n_rows)
        calm = Status.OK if fewest >= policy.settings.min_rows else Status.TOO_FEW_ROWS
        status = [(Status.NEW_DRIFT if each else calm).value for each in comparison.is_drifted]
        self.status = (Status.NEW_DRIFT if comparison.is_drifted.any() else calm).value
        outcome = Outcome(comparison.current, comparison, status)
        self.table = rows.tabulate(self.fit.signals, [outcome])

        records = self.table.to_pylist()
        results = [FeatureResult(*(r[f.name] for f in fields(FeatureResult))) for r in records]
        span = self.fit.signals.span
        self._results, self.feature_results = results, tuple(results[span(Features)])
        self.prediction = next(iter(results[span(Prediction)]), None)
        (self.model,), (whole,) = results[span(NetShift)], records[span(NetShift)]
        self.swift_max: float = whole["swift_max"]
        self.swift_mean: float = whole["swift_mean"]
        self.swift_weighted: float = whole["swift_weighted"]

    @property
    def drifted_features(self) -> list[str]:
        """The names of the features that drifted, highest score first."""
        ranked = sorted(self.feature_results, key=lambda each: -each.swift_score)
        return [each.feature_name for each in ranked if each.is_drifted]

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
        """Whether a feature, the prediction column or the net shift drifted."""
        return self.status == Status.NEW_DRIFT

    def __getitem__(self, name: str | int) -> FeatureResult:
        return self._results[self.fit.signals.find(name)]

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
        found, signals = self.comparison, self.fit.signals
        signal, index = signals.bucketed(feature)
        output = found.output[signals.find(feature)]
        return signal.explain(found.baseline.summary, found.current, index, output)

    def plot_buckets(self, feature: str, **options: Any) -> tuple[Figure, Any]:
        """Plot a feature's levels, and both samples' shares of rows. Returns figure and axes.

        The options are `by` ("auto", "value" or "bucket"), `class_name`, `title` and `figsize`.
        """
        from swift_spark.reporting.bucket_plot import plot_buckets

        return plot_buckets(self.fit.signals, feature, self._samples, **options)

    def plot_swift_scores(
        self, other: SWIFTResult | None = None, **options: Any
    ) -> tuple[Figure, Any]:
        """Plot the scores and thresholds, beside those of any `other`. Returns figure and axes.

        The options are `labels` for two results, `top`, `title` and `figsize`.
        """
        from swift_spark.reporting.score_plot import plot_swift_scores

        tables = [self.table] if other is None else [self.table, other.table]
        return plot_swift_scores(self.fit.profile.scale, tables, **options)

    def _columns(self) -> list[str]:
        return self.table.column_names[self.table.column_names.index("kind") :]

    def _digest(self) -> Digest:
        from swift_spark.reporting import digest

        return digest.of_result(self.fit, self.table, self.comparison.baseline.summary)

    def _page(self) -> str:
        from swift_spark.reporting import page

        return page.page(self._digest(), self._policy, lambda _: self._samples)


class DriftReport(Findings):
    """The verdicts of `SWIFTMonitor.track`, for each window and slice."""

    def __init__(self, policy: Policy, history: History, table: pa.Table) -> None:
        self.fit, self.history, self.table = policy.fit, history, table
        self.time_zone = history.calendar.time_zone
        self._policy = policy

    @property
    def null_times(self) -> int:
        """The number of rows that had no time, and so are in no window."""
        return self.history.null_times

    @cached_property
    def latest_window(self) -> int | None:
        """The start of the latest closed window, in seconds since 1970."""
        return max(set(self.history.windows) - self.history.open_windows, default=None)

    def alarms(self) -> pd.DataFrame:
        """Return the rows of the latest closed window that call for action.

        Those are drift, a whole table without enough rows, and a slice that has just lost its rows.
        """
        return rows.to_pandas(pa.Table.from_pylist(self._alarms(), rows.SCHEMA), self.time_zone)

    def _alarms(self) -> list[dict[str, Any]]:
        closed = [w for w in self.history.windows if w not in self.history.open_windows][-3:]
        starts = pa.array([window * 10**6 for window in closed], rows.INSTANT)
        telling = pc.field("status").isin(rows.ALARMS) | (pc.field("kind") == NetShift.kind)
        recent = self.table.filter(pc.field("window_start").isin(starts) & telling).to_pylist()
        latest = max((row["window_start"] for row in recent), default=None)
        earlier: dict[Slice, list[str]] = defaultdict(list)
        for row in recent:
            if row["window_start"] != latest and row["kind"] == NetShift.kind:
                earlier[Slice(row["slice_key"], row["slice_value"])].append(row["status"])

        def calls_for_action(row: dict[str, Any]) -> bool:
            if row["status"] not in rows.UNJUDGED or row["kind"] != NetShift.kind:
                return row["status"] in rows.ALARMS
            # A feed that dies early in a window leaves too few rows there, and none in the next.
            before = earlier[Slice(row["slice_key"], row["slice_value"])]
            was_alive = bool(set(before) - set(rows.UNJUDGED)) and before[-1] != Status.NO_DATA
            return row["slice_key"] is None or (was_alive and not row["n_rows"])

        return [row for row in recent if row["window_start"] == latest and calls_for_action(row)]

    def result(
        self, window: Moment | None = None, slice_key: str | None = None, slice_value: Any = None
    ) -> SWIFTResult:
        """Return one cell as a result.

        `window` is any time in it. By default it is the slice's latest closed window with rows.
        """
        history = self.history
        where = Slice(slice_key, spell(slice_value))
        with_rows = history.windows_with_rows.get(where, [])
        if window is not None:
            start = history.calendar.start(history.calendar.instant(window))
        else:
            start = max(with_rows, key=lambda w: (w not in history.open_windows, w), default=0)
        if start not in with_rows:
            raise UnknownKeyError(
                f"The report has no rows for {where} in {window or 'any window'}."
            )
        baseline = baseline_of(self._policy, history, start, where)
        current = history.cells[Cell(start, where)]
        return SWIFTResult(self._policy, self._policy.compare(baseline, current, where))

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

        return plot_timeline(self._grid(Slice(slice_key, spell(slice_value))), feature, **options)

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

        return plot_heatmap(self._grid(Slice(slice_key, spell(slice_value))), features, **options)

    def _columns(self) -> list[str]:
        return self.table.column_names

    def _grid(self, where: Slice) -> Grid:
        from swift_spark.reporting.grid import Grid

        return Grid(self.fit.signals, self.history, self.table, where)

    def _digest(self) -> Digest:
        from swift_spark.reporting import digest

        return digest.of_report(
            self.fit, self._grid(WHOLE), self.table, self.latest_window, self._alarms()
        )

    def _page(self) -> str:
        from swift_spark.reporting import page

        return page.page(self._digest(), self._policy, self._samples, self._grid)

    def _samples(self, row: dict[str, Any]) -> dict[str, Summary]:
        window = int(row["window_start"].timestamp())
        where = Slice(row["slice_key"], row["slice_value"])
        # An alarm that the windows before do not show is one that the reference keeps open.
        baseline = self._policy.baseline(where)
        if row["is_drifted"]:
            baseline = baseline_of(self._policy, self.history, window, where)
        return {
            baseline_name(baseline.name): baseline.summary,
            window_label(self.history.calendar, window): self.history.cells[Cell(window, where)],
        }
