"""`SWIFTMonitor`, which wires the stages together."""

from __future__ import annotations

import warnings
from collections.abc import Mapping, Sequence
from typing import Any, Self

import pandas as pd
from sklearn.base import BaseEstimator

from swift_spark import distance
from swift_spark.alarms.baselines import Baseline
from swift_spark.alarms.evaluation import evaluate
from swift_spark.alarms.fitted import Fit
from swift_spark.alarms.history import scan_history
from swift_spark.alarms.policy import Policy
from swift_spark.base.files import Location
from swift_spark.base.periods import Calendar, Moment, TimeColumn
from swift_spark.base.settings import BaselineChoice, Settings
from swift_spark.counts.cells import WHOLE
from swift_spark.counts.lookup import Label
from swift_spark.counts.summary import Summary, require_rows
from swift_spark.errors import ConfigError, DataError, NotFittedError
from swift_spark.results import DriftReport, SWIFTResult
from swift_spark.scan.binding import as_frame, bind_inputs, slice_keys
from swift_spark.scan.worker.times import Clock
from swift_spark.storage import monitor_file
from swift_spark.types import BucketSet


class SWIFTMonitor(BaseEstimator):
    """Finds the features of a tree model that drifted in ways that move its output.

    Every `X` is a Spark, pandas, Polars or Arrow table, whose columns bind to features by name.

    Parameters
    ----------
    model
        A fitted tree model, the path of one, or an MLflow URI.
    order
        The order of the Wasserstein distance, 1 or 2.
    alpha, correction
        The significance level, and "benjamini-hochberg" or "bonferroni".
    n_permutations
        The least number of draws behind a small p-value.
    min_effect
        The least score that counts as drift, in standard deviations of the model's raw output.
    n_synthetic
        The number of reference rows that are moved into an empty bucket to give it a level.
    max_fit_rows
        The most reference rows that levels are fitted on. All rows are counted.
    random_state
        The seed of the fit sample and of the draws.
    min_rows
        A window with fewer rows gets the status "too few rows".
    features_col
        A vector or array column that holds all features, used in frames that have it.
    feature_names, categories, missing
        What a model may not record: its features in order, each categorical feature's labels in
        the order of their codes, and the value that stood for missing in training.
    """

    def __init__(
        self,
        model: Any = None,
        order: int = 1,
        alpha: float = 0.05,
        correction: str = "benjamini-hochberg",
        n_permutations: int = 1000,
        min_effect: float = 0.05,
        n_synthetic: int = 100,
        max_fit_rows: int = 100_000,
        random_state: int = 42,
        *,
        min_rows: int = 30,
        features_col: str | None = None,
        feature_names: Sequence[str] | None = None,
        categories: Mapping[str, Sequence[Label]] | None = None,
        missing: float | None = None,
    ) -> None:
        self.model = model
        self.order = order
        self.alpha = alpha
        self.correction = correction
        self.n_permutations = n_permutations
        self.min_effect = min_effect
        self.n_synthetic = n_synthetic
        self.max_fit_rows = max_fit_rows
        self.random_state = random_state
        self.min_rows = min_rows
        self.features_col = features_col
        self.feature_names = feature_names
        self.categories = categories
        self.missing = missing

    def fit(
        self,
        X: Any,
        time_col: str | None = None,
        granularity: str = "day",
        time_zone: str = "UTC",
        time_format: str | None = None,
        slice_by: Sequence[str] = (),
        prediction_col: str | None = None,
    ) -> Self:
        """Learn buckets, levels and thresholds from the reference, in three Spark passes.

        With `time_col`, thresholds also reflect how far the reference's own periods move. With
        `slice_by`, `track` compares each slice with the same slice of the reference.
        """
        from swift_spark.fit import fitting  # Scoring needs none of the readers.

        settings, calendar = self._settings(), Calendar(granularity, time_zone).checked()
        time = None if time_col is None else TimeColumn(time_col, calendar, time_format).checked()
        self.fit_ = fitting.fit(
            self.model, settings, as_frame(X), time, slice_keys(slice_by), prediction_col
        )
        for note in self.notes_:
            warnings.warn(note, stacklevel=2)
        return self

    def fit_transform(self, X: Any, y: Any = None, **fit_params: Any) -> Any:
        """Fit on `X` and return it in SHAP space. `y` is ignored."""
        return self.fit(X, **fit_params).transform(X)

    def transform(self, X: Any) -> Any:
        """Return `X` with each feature replaced by its bucket's level. Lazy on Spark."""
        fit = self._fitted()
        frame, features = as_frame(X), fit.profile.features
        inputs = bind_inputs(frame, features, fit.vector)
        return frame.transform(inputs, [feature.levels for feature in features])

    def summarize(self, X: Any) -> Summary:
        """Count the rows per bucket in one pass. `score` and `test` take this for a frame."""
        fit = self._fitted()
        if isinstance(X, Summary):
            X.check_fit(fit.layout)
            return X
        clock = None
        if fit.time and as_frame(X).has(fit.time.name):
            clock = Clock(fit.time, None, fit.time.calendar.granularity)
        return fit.count(X, clock).total()

    def score(self, X: Any, X_compare: Any = None) -> dict[str, float]:
        """Return each feature's SWIFT score: `X` against the reference, or against `X_compare`."""
        order = self._settings().order
        scores = distance.scores(*self._pair(X, X_compare), order)
        return {name: scores[name] for name in self.bucket_sets_}

    def test(self, X: Any, X_compare: Any = None) -> SWIFTResult:
        """Judge `X` against the reference or, given `X_compare`, judge that against `X`."""
        policy = self.policy()
        first, current = self._pair(X, X_compare)
        require_rows(first, current)
        n_earlier = max(round(len(first.periods) / max(len(current.periods), 1)), 1)
        baseline = (
            policy.baseline() if X_compare is None else Baseline(first, "first table", n_earlier)
        )
        return SWIFTResult(policy, policy.compare(baseline, current))

    def track(
        self,
        X: Any,
        time_col: str | None = None,
        granularity: str | None = None,
        slice_by: Sequence[str] = (),
        baseline: str | int = "reference",
        *,
        time_zone: str | None = None,
        time_format: str | None = None,
        start: Moment | None = None,
        end: Moment | None = None,
        as_of: Moment | None = None,
    ) -> DriftReport:
        """Judge every window, for the whole table and for each slice, in one pass.

        The time settings default to those of the fit. `baseline` is "reference", "previous" or a
        number of earlier windows. `start` and `end` limit the windows that are read. Windows up to
        `as_of` are reported even if empty, and one that ends after it is marked as open.
        """
        policy = self.policy(baseline)
        column = time_column(policy.fit, time_col, granularity, time_zone, time_format)
        span = (None if t is None else column.calendar.instant(t) for t in (start, end, as_of))
        history = scan_history(policy.fit, X, column, slice_keys(slice_by), *span)
        if history.null_times:
            message = f"{history.null_times:,} rows have no {column.name!r}, and are in no window."
            warnings.warn(message, stacklevel=2)
        if not history.windows:
            raise DataError(
                "The table has no rows with a time. Check its path and any filter, or give as_of "
                "to have the empty window reported."
            )
        return DriftReport(policy, history, evaluate(policy, history))

    def plot_buckets(
        self, feature: str, X: Any = None, X_compare: Any = None, **options: Any
    ) -> tuple[Any, Any]:
        """Plot a feature's levels and shares of rows: of the reference, or as `test` pairs them.

        Returns figure and axes. The options are those of `SWIFTResult.plot_buckets`.
        """
        from swift_spark.reporting.bucket_plot import plot_buckets

        fit = self._fitted()
        fit.layout.position(feature)  # A wrong name fails before any scan.
        if X is None and X_compare is None:
            return plot_buckets(
                fit.signals, feature, {"reference": fit.reference[WHOLE]}, **options
            )
        tables = (X_compare,) if X is None else (X, X_compare)
        return self.test(*tables).plot_buckets(feature, **options)

    def plot_swift_scores(
        self, result: SWIFTResult, other: SWIFTResult | None = None, **options: Any
    ) -> tuple[Any, Any]:
        """Plot a result's scores and thresholds, as `SWIFTResult.plot_swift_scores` does."""
        return result.plot_swift_scores(other, **options)

    def save(self, path: Location) -> None:
        """Write the monitor as JSON, atomically. Loading it needs no model library."""
        monitor_file.save(path, self._fitted(), self._settings())

    @classmethod
    def load(cls, path: Location) -> Self:
        """Read a saved monitor. It has no `model`, which only another fit would need."""
        fit, settings = monitor_file.load(path)
        monitor = cls(**dict(settings))
        monitor.fit_ = fit
        return monitor

    @property
    def bucket_sets_(self) -> dict[str, BucketSet]:
        """Each feature's buckets, with their levels."""
        return {feature.feature_name: feature for feature in self._fitted().profile.features}

    @property
    def features_(self) -> pd.DataFrame:
        """Each feature's buckets, mean absolute SHAP value, and explained SHAP variance."""
        profile = self._fitted().profile
        return pd.DataFrame(
            {
                "feature_name": list(self.bucket_sets_),
                "is_used": profile.used,
                "num_buckets": [feature.num_buckets for feature in profile.features],
                "mean_abs_shap": profile.importance,
                "explained_variance": profile.explained,
            }
        )

    @property
    def notes_(self) -> tuple[str, ...]:
        """What the fit had to do otherwise than asked, such as sampling fewer rows."""
        return self._fitted().notes

    def policy(self, baseline: str | int = "reference") -> Policy:
        """Return the fit together with the current settings, which turns counts into verdicts."""
        settings = self._settings()
        return Policy(self._fitted(), settings, BaselineChoice.parse(baseline))

    def __sklearn_clone__(self) -> Self:
        return type(self)(**self.get_params(deep=False))  # A cloned model would be unfitted.

    def _settings(self) -> Settings:
        return Settings.parse({name: getattr(self, name) for name in Settings.model_fields})

    def _fitted(self) -> Fit:
        if "fit_" not in vars(self):
            raise NotFittedError("This SWIFTMonitor is not fitted. Call fit, or load a saved one.")
        return self.fit_

    def _pair(self, X: Any, X_compare: Any) -> tuple[Summary, Summary]:
        if X_compare is None:
            return self._fitted().reference[WHOLE], self.summarize(X)
        return self.summarize(X), self.summarize(X_compare)


def time_column(
    fit: Fit, name: str | None, granularity: str | None, zone: str | None, time_format: str | None
) -> TimeColumn:
    """Return the time settings of a scan, with those of the fit for any that are not given."""
    if name is None and fit.time is None:
        raise ConfigError("Tracking needs time_col, since the fit was given none.")
    fitted = fit.time or TimeColumn("", Calendar())
    calendar = Calendar(
        granularity or fitted.calendar.granularity, zone or fitted.calendar.time_zone
    )
    return TimeColumn(name or fitted.name, calendar, time_format or fitted.time_format).checked()
