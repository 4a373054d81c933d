"""Verdicts as rows: the one table form that results, reports and stored tables share."""

from __future__ import annotations

from collections.abc import Sequence
from enum import StrEnum
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from swift_spark.alarms.policy import Comparison
from swift_spark.base.arrays import Ints
from swift_spark.counts.cells import WHOLE, Slice
from swift_spark.counts.summary import Summary, odd_shares
from swift_spark.signals.feature import Features
from swift_spark.signals.net_shift import NetShift
from swift_spark.signals.registry import Signals
from swift_spark.signals.signal import Move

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
    slice: Slice = WHOLE
    start: int | None = None
    end: int | None = None
    is_open: bool = False


def tabulate(signals: Signals, outcomes: Sequence[Outcome]) -> pa.Table:
    """Return, for each outcome, a row per signal name."""
    if not outcomes:
        return SCHEMA.empty_table()
    keys = signals.keys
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
        "compared_with": [o.comparison and o.comparison.baseline.name for o in outcomes],
        "n_baseline_rows": [
            o.comparison and o.comparison.baseline.summary.n_rows for o in outcomes
        ],
    }
    sizes = [*np.diff(signals.profile.layout.starts).tolist(), None]
    by_key: dict[str, list[Any]] = {
        "kind": [kind for kind, _ in keys],
        "feature_name": [name for _, name in keys],
        "num_buckets": [sizes[column] for column in signals.columns],
    }
    by_row = {"status": np.concatenate([np.array(o.status, dtype=object) for o in outcomes])}
    for name, shares in odd_shares(signals.profile.layout, [o.current for o in outcomes]).items():
        by_row[name] = np.where(signals.columns < 0, np.nan, shares[:, signals.columns])

    def column(field: pa.Field) -> pa.Array:
        for source, rows in ((by_cell, cell_of), (by_key, key_of)):
            if field.name in source:
                return pa.array(source[field.name], field.type).take(rows)
        if field.name in by_row:
            return pa.array(by_row[field.name].ravel(), field.type, from_pandas=True)
        if not judged:
            return pa.nulls(len(cell_of), field.type)
        return pa.array(verdicts[field.name].ravel(), field.type, from_pandas=True).take(places)

    verdicts = _verdicts(signals, judged) if judged else {}
    return pa.table([column(field) for field in SCHEMA], schema=SCHEMA)


def to_pandas(table: pa.Table, time_zone: str = "UTC") -> pd.DataFrame:
    """Return rows with times in a zone. A verdict that was not reached is NA, never False."""
    nullable = {pa.bool_(): pd.BooleanDtype(), pa.int64(): pd.Int64Dtype()}
    frame = table.to_pandas(types_mapper=nullable.get, coerce_temporal_nanoseconds=False)
    for name in {"window_start", "window_end"} & set(frame.columns):
        frame[name] = frame[name].dt.tz_convert(time_zone)
    return frame


def starts(table: pa.Table) -> Ints:
    """Return the window of each row, in seconds since 1970."""
    return table["window_start"].cast(pa.int64()).to_numpy() // 10**6


def positions(signals: Signals, table: pa.Table) -> Ints:
    """Return where each row's signal name stands."""
    keys = pc.binary_join_element_wise(table["kind"], table["feature_name"], ":")
    return pc.index_in(keys, pa.array(map(":".join, signals.keys))).to_numpy()


def _verdicts(signals: Signals, comparisons: Sequence[Comparison]) -> dict[str, Any]:
    renamed = {"swift_score": "score", "threshold_rule": "rule", "class_name": "output"}
    plain = ["p_value", "is_significant", "threshold", "is_drifted", "shift"]
    found = {
        name: np.stack([getattr(each, renamed.get(name, name)) for each in comparisons])
        for name in [*renamed, *plain]
    }
    outputs, shape = found["class_name"], found["shift"].shape
    classes = [np.array([*signal.classes, None], object) for signal, _ in signals.owners]
    found["class_name"] = np.stack([*map(np.take, classes, outputs.T)], axis=1)

    scores = found["swift_score"][:, signals.span(Features)]
    for name, values in signals.of(Features).aggregates(scores).items():
        found[name] = np.full(shape, np.nan)
        found[name][:, signals.span(NetShift)] = values[:, None]

    found["explanation"] = np.full(shape, None)
    for cell, position in np.argwhere(found["is_drifted"]).tolist():
        found["explanation"][cell, position] = _sentence(signals, comparisons[cell], position)
    return found


def _sentence(signals: Signals, comparison: Comparison, position: int) -> str:
    signal, index = signals.owners[position]
    move = Move(index, comparison.output[position], comparison.shift[position])
    return signal.sentence(comparison.baseline.summary, comparison.current, move)
