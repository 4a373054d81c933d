"""Verdicts as rows: the one table form that results, reports and stored tables share."""

from __future__ import annotations

from collections.abc import Sequence
from enum import StrEnum
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from swift_spark.alarms.fitted import Fit
from swift_spark.alarms.policy import Comparison
from swift_spark.counts.lookup import NULL_BUCKET
from swift_spark.counts.summary import WHOLE, Slice, Summary
from swift_spark.signals.explanation import explain, format_effect, scale_of

NET_SHIFT = "net_shift"
INSTANT = pa.timestamp("us", "UTC")
SCHEMA = pa.schema(
    {
        "window_start": INSTANT,
        "window_end": INSTANT,
        "is_open": pa.bool_(),
        "slice_key": pa.string(),
        "slice_value": pa.string(),
        "kind": pa.string(),
        "feature_name": pa.string(),
        "status": pa.string(),
        "n_rows": pa.int64(),
        "compared_with": pa.string(),
        "n_baseline_rows": pa.int64(),
        "swift_score": pa.float64(),
        "p_value": pa.float64(),
        "is_significant": pa.bool_(),
        "threshold": pa.float64(),
        "threshold_rule": pa.string(),
        "is_drifted": pa.bool_(),
        "shift": pa.float64(),
        "class_name": pa.string(),
        "num_buckets": pa.int64(),
        "null_share": pa.float64(),
        "unseen_share": pa.float64(),
        "out_of_range_share": pa.float64(),
        "explanation": pa.string(),
        "swift_max": pa.float64(),
        "swift_mean": pa.float64(),
        "swift_weighted": pa.float64(),
    }
)


class Kind(StrEnum):
    """What a row judges."""

    FEATURE = "feature"
    PREDICTION = "prediction"
    MODEL = "model"


class Status(StrEnum):
    """Where a column stands in a window, given the windows before it."""

    OK = "ok"
    NEW_DRIFT = "new drift"
    ONGOING_DRIFT = "ongoing drift"
    RECOVERED = "recovered"
    TOO_FEW_ROWS = "too few rows"
    NO_DATA = "no data"


ALARMS = (Status.NEW_DRIFT.value, Status.ONGOING_DRIFT.value)
UNJUDGED = (Status.TOO_FEW_ROWS.value, Status.NO_DATA.value)


class Outcome(NamedTuple):
    """What became of one cell. A cell with no rows, or too few, has no comparison."""

    current: Summary
    comparison: Comparison | None
    status: Sequence[str]
    compared_with: str | None
    slice: Slice = WHOLE
    start: int | None = None
    end: int | None = None
    is_open: bool = False


def row_keys(fit: Fit) -> list[tuple[str, str]]:
    """Return the kind and the name of each row of a cell."""
    kinds = [Kind.FEATURE.value] * fit.n_features + [Kind.PREDICTION.value]
    return [*zip(kinds, fit.layout.names, strict=False), (Kind.MODEL.value, NET_SHIFT)]


def tabulate(fit: Fit, outcomes: Sequence[Outcome]) -> pa.Table:
    """Return, for each outcome, a row per monitored column and one for the model."""
    if not outcomes:
        return SCHEMA.empty_table()
    keys = row_keys(fit)
    cell_of, key_of = np.divmod(np.arange(len(outcomes) * len(keys)), len(keys))
    judged = [o.comparison for o in outcomes if o.comparison]
    is_judged = np.array([o.comparison is not None for o in outcomes])[cell_of]
    places = pa.array(is_judged.cumsum() - 1, mask=~is_judged)

    def micros(instant: int | None) -> int | None:
        return None if instant is None else instant * 10**6

    by_cell: dict[str, list[Any]] = {
        "window_start": [micros(o.start) for o in outcomes],
        "window_end": [micros(o.end) for o in outcomes],
        "is_open": [o.is_open for o in outcomes],
        "slice_key": [o.slice.key for o in outcomes],
        "slice_value": [o.slice.value for o in outcomes],
        "n_rows": [o.current.n_rows for o in outcomes],
        "compared_with": [o.compared_with for o in outcomes],
        "n_baseline_rows": [o.comparison and o.comparison.baseline.n_rows for o in outcomes],
    }
    by_key: dict[str, list[Any]] = {
        "kind": [kind for kind, _ in keys],
        "feature_name": [name for _, name in keys],
        "num_buckets": [*np.diff(fit.layout.starts).tolist(), None],
    }
    by_row = {"status": np.concatenate([np.array(o.status, dtype=object) for o in outcomes])}
    by_row |= _shares(fit, [o.current for o in outcomes])

    def column(field: pa.Field) -> pa.Array:
        for source, rows in ((by_cell, cell_of), (by_key, key_of)):
            if field.name in source:
                return pa.array(source[field.name], field.type).take(rows)
        if field.name in by_row:
            return pa.array(by_row[field.name].ravel(), field.type, from_pandas=True)
        if not judged:
            return pa.nulls(len(cell_of), field.type)
        return pa.array(verdicts[field.name].ravel(), field.type, from_pandas=True).take(places)

    verdicts = _verdicts(fit, judged) if judged else {}
    return pa.table([column(field) for field in SCHEMA], schema=SCHEMA)


def to_pandas(table: pa.Table, time_zone: str = "UTC") -> pd.DataFrame:
    """Return rows with times in a zone. A verdict that was not reached is NA, never False."""
    nullable = {pa.bool_(): pd.BooleanDtype(), pa.int64(): pd.Int64Dtype()}
    frame = table.to_pandas(types_mapper=nullable.get, coerce_temporal_nanoseconds=False)
    for name in {"window_start", "window_end"} & set(frame.columns):
        frame[name] = frame[name].dt.tz_convert(time_zone)
    return frame


def _verdicts(fit: Fit, comparisons: Sequence[Comparison]) -> dict[str, Any]:
    renamed = {"swift_score": "score", "threshold_rule": "rule", "class_name": "output"}
    plain = ["p_value", "is_significant", "threshold", "is_drifted", "shift"]
    found = {
        name: np.stack([getattr(each, renamed.get(name, name)) for each in comparisons])
        for name in [*renamed, *plain]
    }
    found["class_name"] = np.array(fit.classes or [None], dtype=object)[found["class_name"]]
    found["class_name"][:, fit.n_features : -1] = None

    scores = found["swift_score"][:, : fit.n_features]
    aggregates = {
        "swift_max": scores.max(axis=1),
        "swift_mean": scores.mean(axis=1),
        "swift_weighted": (scores * fit.importance).sum(axis=1) / (fit.importance.sum() or 1),
    }
    for name, values in aggregates.items():
        found[name] = np.full(found["shift"].shape, np.nan)
        found[name][:, -1] = values

    found["explanation"] = np.full(found["shift"].shape, None)
    for cell, column in np.argwhere(found["is_drifted"]).tolist():
        found["explanation"][cell, column] = _sentence(fit, comparisons[cell], column)
    return found


def _sentence(fit: Fit, comparison: Comparison, column: int) -> str:
    output, shift = comparison.output[column], comparison.shift[column]
    if column < len(fit.layout.columns):
        return explain(fit, comparison.baseline, comparison.current, column, output).sentence
    scale = scale_of(fit, column, fit.classes[output] if fit.classes else None)
    verb = "raise" if shift > 0 else "lower"
    return f"all features together {verb} the {scale} by {format_effect(shift)}"


def _shares(fit: Fit, summaries: Sequence[Summary]) -> dict[str, Any]:
    layout = fit.layout
    is_categorical = np.array([column.is_categorical for column in layout.columns])
    slots = np.stack(
        [
            layout.starts[:-1] + NULL_BUCKET,
            layout.starts[1:] - 1,
            np.arange(layout.n_buckets, layout.size),
        ]
    )
    shares = np.full((3, len(summaries), len(layout.columns) + 1), np.nan)
    for i, summary in enumerate(summaries):
        if summary.n_rows:
            shares[:, i, :-1] = summary.counts[slots] / summary.n_rows
    shares[1, :, :-1] *= is_categorical
    return dict(zip(["null_share", "unseen_share", "out_of_range_share"], shares, strict=True))
