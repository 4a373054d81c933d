"""`SWIFTMonitor`, which wires the stages together."""

from __future__ import annotations

import warnings
from collections.abc import Mapping, Sequence, Sized
from functools import partial
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, TransformerMixin

from swift_spark import distance
from swift_spark.alarms.baselines import FIRST_TABLE, Baseline
from swift_spark.alarms.evaluation import evaluate, judge_once
from swift_spark.alarms.fitted import Fit
from swift_spark.alarms.policy import Policy
from swift_spark.alarms.record import Held, Record
from swift_spark.alarms.thresholds import last
from swift_spark.alarms.tracking import scan_history
from swift_spark.base.files import Location
from swift_spark.base.names import Name, as_name
from swift_spark.base.periods import Calendar, Moment, TimeColumn
from swift_spark.base.settings import Acceptance, Accepting, BaselineChoice, Settings
from swift_spark.counts.cells import WHOLE
from swift_spark.counts.lookup import Label
from swift_spark.counts.summary import Summary, require_rows
from swift_spark.errors import ConfigError, DataError, NotFittedError
from swift_spark.reporting.outlook import Outlook
from swift_spark.results import DriftReport, SWIFTResult
from swift_spark.scan.binding import as_frame, bind_inputs, converted, slice_keys
from swift_spark.scan.frame import Frame
from swift_spark.scan.worker.times import Clock
from swift_spark.segments.inquiry import Inquiry
from swift_spark.storage import monitor_file
from swift_spark.types import BucketSet


# scikit-learn's wrapper for set_output cannot convert the tables of Spark or Arrow.
class SWIFTMonitor(TransformerMixin, BaseEstimator, auto_wrap_output_keys=None):  # type: ignore[call-arg]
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
        The least score that counts as drift, in standard deviations of the model's raw output. A
        mapping gives it by name, and under "default" for the others.
    n_synthetic
        The number of reference rows that are moved into an empty bucket to give it a level.
    max_fit_rows
        The most reference rows that levels are fitted on. All rows are counted.
    random_state
        The seed of the fit sample and of the draws.
    min_rows
        A window with fewer rows gets the status "too few rows".
    false_alarm_rate
        The share of healthy windows that may raise any new alarm, over all signals and slices.
    features_col
        A vector or array column that holds all features, used in frames that have it.
    feature_names, categories, missing
        What a model may not record: its features in order, each categorical feature's labels in
        the order of their codes, and the value that stood for missing in training.
    decision_threshold
        For a fit with labels of two classes, the probability from which a row counts as positive.
    trust_model
        Whether `model` may be a file that can run code as it is loaded: a pickle, a joblib file, or
        a skops file with types from outside the model libraries. A saved monitor does not keep it.
    """

    _output = "default"
    _columns_out: Sequence[str] = ()

    def __init__(
        self,
        model: Any = None,
        order: int = 1,
        alpha: float = 0.05,
        correction: str = "benjamini-hochberg",
        n_permutations: int = 1000,
        min_effect: float | Mapping[str, float] = 0.05,
        n_synthetic: int = 100,
        max_fit_rows: int = 100_000,
        random_state: int = 42,
        *,
        min_rows: int = 30,
        false_alarm_rate: float = 0.02,
        features_col: str | None = None,
        feature_names: Sequence[str] | None = None,
        categories: Mapping[str, Sequence[Label]] | None = None,
        missing: float | None = None,
        decision_threshold: float = 0.5,
        trust_model: bool = False,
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
        self.false_alarm_rate = false_alarm_rate
        self.features_col = features_col
        self.feature_names = feature_names
        self.categories = categories
        self.missing = missing
        self.decision_threshold = decision_threshold
        self.trust_model = trust_model

    def fit(
        self,
        X: Any,
        y: Any = None,
        granularity: str = "day",
        time_zone: str = "UTC",
        time_format: str | None = None,
        slice_by: Name | Sequence[Name] = (),
        prediction_col: Name | None = None,
        *,
        time_col: Name | None = None,
        label_col: Name | None = None,
    ) -> Self:
        """Learn buckets, levels and thresholds from the reference, as a rule in three passes.

        With `time_col`, a backtest on the reference's periods chooses peers and thresholds. With
        `slice_by`, `track` compares each slice with the same slice of the reference. With
        `label_col`, results have the model's `performance`. A target in `y` is ignored, and a
        column's name in its place stands for `time_col`. Further passes are taken for a pipeline,
        for CatBoost's labels, for a classifier's, and if the reference looks misread.
        """
        from swift_spark.fit import fitting  # Scoring needs none of the readers.

        settings, calendar = self.settings(), Calendar(granularity, time_zone).checked()
        name = _time_col(y, time_col)
        time = None if name is None else TimeColumn(name, calendar, time_format).checked()
        logged = None if prediction_col is None else as_name(prediction_col, "prediction_col")
        label = None if label_col is None else as_name(label_col, "label_col")
        frame, keys = as_frame(X), slice_keys(slice_by)
        self.fit_ = fitting.fit(self.model, settings, frame, time, keys, logged, label)
        self._columns_out = self._transformed(frame)
        self.policy()  # Refuses a min_effect of a name that the model lacks.
        for note in self.notes_:
            warnings.warn(note, stacklevel=2)
        return self

    def fit_transform(self, X: Any, y: Any = None, **fit_params: Any) -> Any:
        """Fit on `X` and return it in SHAP space."""
        return self.fit(X, y, **fit_params).transform(X)

    def transform(self, X: Any) -> Any:
        """Return `X` with each feature replaced by its bucket's level. Lazy where `X` is."""
        fit = self._fitted()
        frame, features = as_frame(X), fit.profile.features
        inputs = bind_inputs(frame, features, fit.vector)
        table = frame.transform(inputs, [feature.levels for feature in features])
        return table if self._output == "default" else converted(table, self._output)

    def set_output(self, *, transform: str | None = None) -> Self:
        """Have `transform` return "pandas" or "polars", or by "default" the kind that it gets."""
        if transform not in (None, "default", "pandas", "polars"):
            raise ConfigError(
                f"transform must be 'default', 'pandas' or 'polars', not {transform!r}."
            )
        self._output = transform or self._output
        return self

    def get_feature_names_out(self, input_features: Sequence[Name] | None = None) -> NDArray[Any]:
        """Return the columns that `transform` gives for these columns, or for the reference's.

        A loaded monitor knows only the features among the reference's columns.
        """
        if input_features is None:
            return np.array(self._columns_out or self.feature_names_in_, dtype=object)
        frame = as_frame(pd.DataFrame(columns=input_features))
        return np.array(self._transformed(frame), dtype=object)

    def summarize(self, X: Any) -> Summary:
        """Count all that the signals need, in one pass. `score` and `test` take it for a frame."""
        return self._summary(X, for_verdicts=True)

    def score(self, X: Any, X_compare: Any = None) -> dict[str, float]:
        """Return each feature's SWIFT score: `X` against the reference, or against `X_compare`."""
        order = self.settings().order
        scores = distance.scores(*self._pair(X, X_compare, for_verdicts=False), order)
        return {name: scores[name] for name in self.bucket_sets_}

    def test(self, X: Any, X_compare: Any = None) -> SWIFTResult:
        """Judge `X` against the reference or, given `X_compare`, judge that against `X`."""
        policy = self.policy()
        first, current = self._pair(X, X_compare, for_verdicts=True)
        require_rows(first, current)
        n_earlier = max(round(len(first.periods) / max(len(current.periods), 1)), 1)
        baseline = Baseline(first, FIRST_TABLE, last(n_earlier))
        if X_compare is None:
            baseline = Baseline.of_reference(policy.fit, WHOLE, current)
        return SWIFTResult(
            policy, judge_once(policy, baseline, current), partial(_same_pair, (baseline, current))
        )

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
        accept: Sequence[Mapping[str, Any]] = (),
    ) -> DriftReport:
        """Judge every window, for the whole table and for each slice, in one pass.

        The time settings default to those of the fit. `baseline` is "reference", "previous" or a
        number of earlier windows. `start` and `end` limit the windows that are read. Windows up to
        `as_of` are reported even if empty, and one that ends after it is marked as open. Each
        entry of `accept` has a `signal`, a `date`, a `reason`, and perhaps a `slice`.
        """
        keys = slice_keys(slice_by)
        policy = self.policy(baseline, keys, Accepting.parse({"accept": accept}, "accept").accept)
        column = policy.fit.time_column(time_col, granularity, time_zone, time_format)
        span = (None if t is None else column.calendar.instant(t) for t in (start, end, as_of))
        history, left_out = scan_history(policy, X, column, keys, *span)
        if left_out.null_times:
            message = f"{left_out.null_times:,} rows have no {column.name!r}, and are in no window."
            warnings.warn(message, stacklevel=2)
        if left_out.strays:
            warnings.warn(left_out.about_strays(column.calendar), stacklevel=2)
        if not history.windows:
            raise DataError(
                "The table has no rows with a time. Check its path and any filter, or give as_of "
                "to have the empty window reported."
            )
        table = evaluate(policy, history)
        held, first = Held(table, {**history.cells, **history.completed}), history.windows[0]
        return DriftReport(Record(policy, column.calendar, keys, first, table, held, left_out))

    def find_segments(
        self, X: Any, feature: Name, by: Name | Sequence[Name] | None = None
    ) -> pd.DataFrame:
        """Return the segments of `X` that account for a feature's drift, in at most two passes.

        A segment has one or two conditions on the columns in `by`: by default all plain ones but
        the feature and the prediction. The frame has, best first, each `segment` as a predicate of
        Spark SQL, its `share` of the rows, and its `effect`, which is its part of the feature's
        shift. It is empty if nothing drifted, or all rows alike.
        """
        inquiry = Inquiry(self._fitted(), feature, self.settings().order, X)
        return inquiry.segments(inquiry.drift(inquiry.candidates(by)))

    def rows_behind(self, X: Any, feature: Name) -> Any:
        """Return the rows of `X` in the ranges or categories of a feature that grew beyond noise.

        One pass finds those, as `test(X).explain(feature)` does. The result is lazy where `X` is.
        """
        inquiry = Inquiry(self._fitted(), feature, self.settings().order, X)
        return inquiry.frame.rows_in(inquiry.feature, inquiry.drift().grown())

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
        monitor_file.save(path, self._fitted(), self.settings())

    @classmethod
    def load(cls, path: Location) -> Self:
        """Read a saved monitor. It has no `model`, which only another fit would need."""
        fit, settings = monitor_file.load(path)
        monitor = cls(**dict(settings))
        monitor.fit_ = fit
        for note in fit.signals.notes():
            warnings.warn(note, stacklevel=2)
        return monitor

    @property
    def feature_names_in_(self) -> NDArray[Any]:
        """The names of the model's features, in its order."""
        return np.array(list(self.bucket_sets_), dtype=object)

    @property
    def n_features_in_(self) -> int:
        """The number of the model's features."""
        return len(self.bucket_sets_)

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
    def psi_edges_(self) -> dict[str, NDArray[Any]]:
        """Where the bins of each numeric column's PSI meet. An edge belongs to the upper bin."""
        fit = self._fitted()
        numeric = np.flatnonzero(~fit.layout.has_labels).tolist()
        return {fit.layout.names[j]: fit.bins.edges(j) for j in numeric}

    @property
    def backtest_(self) -> Outlook:
        """What the backtest lets one expect of tracking with the fit's slices. Print it."""
        return Outlook(self.policy(slice_by=self._fitted().slice_by))

    @property
    def notes_(self) -> tuple[str, ...]:
        """What the fit did otherwise than asked, and any outage or trend in the reference."""
        return (*self._fitted().notes, *self._fitted().signals.notes())

    def policy(
        self,
        baseline: str | int = "reference",
        slice_by: Sequence[str] = (),
        accept: Sequence[Acceptance] = (),
    ) -> Policy:
        """Return the fit together with the current settings, which turns counts into verdicts."""
        settings, choice = self.settings(), BaselineChoice.parse(baseline)
        if signal := self._fitted().signals.performance:
            fitted = signal.learned["estimator"].get("threshold", settings.decision_threshold)
            if fitted != settings.decision_threshold:
                raise ConfigError(
                    f"The monitor counts at a decision_threshold of {fitted}. Fit again."
                )
        return Policy(self._fitted().sliced_by(slice_by), settings, choice, slice_by, accept)

    def __sklearn_clone__(self) -> Self:
        copy = type(self)(**self.get_params(deep=False))  # A cloned model would be unfitted.
        return copy.set_output(transform=self._output)

    def settings(self) -> Settings:
        """Return the parameters, validated."""
        return Settings.parse({name: getattr(self, name) for name in Settings.model_fields})

    def _fitted(self) -> Fit:
        if "fit_" not in vars(self):
            raise NotFittedError("This SWIFTMonitor is not fitted. Call fit, or load a saved one.")
        return self.fit_

    def _transformed(self, frame: Frame) -> list[str]:
        fit = self._fitted()
        return frame.transformed_places(bind_inputs(frame, fit.profile.features, fit.vector))[0]

    def _summary(self, X: Any, *, for_verdicts: bool) -> Summary:
        fit = self._fitted()
        if isinstance(X, Summary):
            X.check_fit(fit.layout)
            return X
        if not for_verdicts:
            return fit.count(X, buckets_only=True).total()
        clock = None
        if fit.time and as_frame(X).has(fit.time.name):
            clock = Clock(fit.time._replace(or_iso=True), None, fit.time.calendar.granularity)
        return fit.count(X, clock).total()

    def _pair(self, X: Any, X_compare: Any, *, for_verdicts: bool) -> tuple[Summary, Summary]:
        summary = partial(self._summary, for_verdicts=for_verdicts)
        if X_compare is None:
            return self._fitted().reference[WHOLE], summary(X)
        return summary(X), summary(X_compare)


def _same_pair(pair: tuple[Baseline, Summary], position: int) -> tuple[Baseline, Summary]:
    """A test rests on one comparison. Unlike a lambda, this leaves its result picklable."""
    return pair


def _time_col(y: Any, time_col: Name | None) -> str | None:
    """Return the time column of a fit, whose second argument a pipeline fills with the target."""
    # Times, or a list of one name, are a mistake: to ignore them would lose the usual levels.
    holds_times = getattr(getattr(y, "dtype", None), "kind", None) == "M"
    is_target = isinstance(y, Sized) and not isinstance(y, str) and len(y) > 1 and not holds_times
    if y is None or is_target:
        return None if time_col is None else as_name(time_col, "time_col")
    name = as_name(y, "time_col")
    if time_col is not None:
        raise ConfigError(f"time_col is given twice, as {y!r} and {time_col!r}. Give it once.")
    return name
