"""Verdicts as rows: the one table form that results, reports and stored tables share."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from swift_spark.alarms.policy import Comparison
from swift_spark.alarms.state import ALARMS, CALM, Memory, Outcome, State, Status
from swift_spark.base.arrays import Ints, Numbers
from swift_spark.base.words import listed, window_label
from swift_spark.counts.cells import WHOLE, Slice
from swift_spark.counts.history import History
from swift_spark.counts.summary import odd_shares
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
        "needs_action": pa.bool_(),
        "since": INSTANT,
        "raised_late": pa.bool_(),
        "note": pa.string(),
        "memory": pa.string(),
    }
)
ON_MODEL_ROWS = ("swift_max", "swift_mean", "swift_weighted", "note")
OF_WINDOWS = (*SCHEMA.names[:5], "since", "raised_late", "note")


def tabulate(
    signals: Signals, outcomes: Sequence[Outcome], history: History | None = None
) -> pa.Table:
    """Return, for each outcome, a row per signal name. Without a history they have no window."""
    layout, shape = signals.profile.layout, (len(outcomes), len(signals.keys))
    cells, currents, comparisons, _ = zip(*(o.evidence for o in outcomes), strict=True)
    sizes = [*np.diff(layout.starts).tolist(), None]
    by_name: dict[str, Sequence[Any]] = {
        "kind": [kind for kind, _ in signals.keys],
        "feature_name": [name for _, name in signals.keys],
        "num_buckets": [sizes[column] for column in signals.columns],
    }
    by_cell: dict[str, Sequence[Any]] = {
        "is_open": [bool(history and cell.start in history.open_windows) for cell in cells],
        "slice_key": [cell.slice.key for cell in cells],
        "slice_value": [cell.slice.value for cell in cells],
        "n_rows": [current.n_rows for current in currents],
        "compared_with": [each and each.baseline.name for each in comparisons],
        "n_baseline_rows": [each and each.baseline.summary.n_rows for each in comparisons],
        "raised_late": [False] * len(cells),
    }
    by_row = {
        "status": np.stack([o.status for o in outcomes]),
        "needs_action": np.stack([o.needs_action for o in outcomes]),
        "explanation": np.stack([_sentences(signals, o) for o in outcomes]),
    }
    for name, shares in odd_shares(layout, currents).items():
        by_row[name] = np.where(signals.columns < 0, np.nan, shares[:, signals.columns])
    if history:
        ends = {start: history.calendar.end(start) for start in {cell.start for cell in cells}}
        by_cell["window_start"] = [cell.start * 10**6 for cell in cells]
        by_cell["window_end"] = [ends[cell.start] * 10**6 for cell in cells]
        since = np.ma.masked_equal([o.state.since for o in outcomes], CALM)
        by_row["since"] = since * 10**6
        by_row["note"] = _on_model_rows(signals, [_gaps(history, o) for o in outcomes])
        by_row["memory"] = _on_model_rows(signals, [o.state.memory.to_json() for o in outcomes])

    cell_of, name_of = np.divmod(np.arange(np.prod(shape)), shape[1])
    columns = _verdicts(signals, comparisons)
    for source, rows in ((by_cell, cell_of), (by_name, name_of)):
        columns |= {k: pa.array(x, SCHEMA.field(k).type).take(rows) for k, x in source.items()}
    columns |= {name: _column(name, values) for name, values in by_row.items()}
    return conformed(pa.table(columns), SCHEMA)


def conformed(table: pa.Table, schema: pa.Schema) -> pa.Table:
    """Return a table in this schema, with nulls for the columns that it lacks."""
    known = set(table.column_names)
    columns = [
        table[field.name].cast(field.type)
        if field.name in known
        else pa.nulls(len(table), field.type)
        for field in schema
    ]
    return pa.table(columns, schema=schema)


def to_pandas(table: pa.Table, time_zone: str = "UTC") -> pd.DataFrame:
    """Return rows with times in a zone. A verdict that was not reached is NA, never False."""
    nullable = {pa.bool_(): pd.BooleanDtype(), pa.int64(): pd.Int64Dtype()}
    frame = table.to_pandas(types_mapper=nullable.get, coerce_temporal_nanoseconds=False)
    for name in (field.name for field in table.schema if field.type == INSTANT):
        frame[name] = frame[name].dt.tz_convert(time_zone)
    return frame


def starts(table: pa.Table) -> Ints:
    """Return the window of each row, in seconds since 1970."""
    return table["window_start"].cast(pa.int64()).to_numpy() // 10**6


def positions(signals: Signals, table: pa.Table) -> Ints:
    """Return where each row's signal name stands."""
    keys = pc.binary_join_element_wise(table["kind"], table["feature_name"], ":")
    return pc.index_in(keys, pa.array(map(":".join, signals.keys))).fill_null(-1).to_numpy()


def of_slice(table: pa.Table, where: Slice) -> pa.Table:
    """Return the rows of one slice."""
    key, value = (
        pc.field(column).is_null() if wanted is None else pc.field(column) == wanted
        for column, wanted in zip(("slice_key", "slice_value"), where, strict=True)
    )
    return table.filter(key & value)


def in_order(signals: Signals, table: pa.Table) -> pa.Table:
    """Return rows as `tabulate` gave them: a stored table keeps no order."""
    keys = {
        "window": table["window_start"],
        "is_slice": table["slice_key"].is_valid(),
        "key": table["slice_key"],
        "value": table["slice_value"],
        "position": positions(signals, table),
    }
    return table.take(pc.sort_indices(pa.table(keys), [(key, "ascending") for key in keys]))


def states_after(signals: Signals, window: pa.Table) -> dict[Slice, State]:
    """Return the state that the rows of one window, in order, leave to the next."""
    since = (
        window["since"].cast(pa.int64()).fill_null(CALM).to_numpy().reshape(-1, len(signals.keys))
    )
    cells = window.filter(pc.field("kind") == NetShift.kind).select(
        ["slice_key", "slice_value", "memory"]
    )
    return {
        Slice(key, value): State(
            np.where(began == CALM, CALM, began // 10**6), Memory.from_json(memory)
        )
        for key, value, memory, began in zip(*cells.to_pydict().values(), since, strict=True)
    }


def _column(name: str, values: Numbers) -> pa.Array:
    return pa.array(values.ravel(), SCHEMA.field(name).type, from_pandas=True)


def _on_model_rows(signals: Signals, values: Any) -> Numbers:
    found = np.full((len(values), len(signals.keys)), None)
    found[:, signals.span(NetShift).start] = values
    return found


def _verdicts(signals: Signals, comparisons: Sequence[Comparison | None]) -> dict[str, pa.Array]:
    """Return the columns that only a comparison fills."""
    if not (judged := [each for each in comparisons if each]):
        return {}
    renamed = {"swift_score": "score", "threshold_rule": "rule", "class_name": "output"}
    plain = ["p_value", "is_significant", "threshold", "is_drifted", "shift"]
    found = {
        name: np.stack([getattr(each, renamed.get(name, name)) for each in judged])
        for name in [*renamed, *plain]
    }
    classes = np.array([*signals.profile.classes, None], object)
    has_classes = [bool(signal.classes) for signal, _ in signals.owners]
    found["class_name"] = classes[np.where(has_classes, found["class_name"], -1)]
    scores = found["swift_score"][:, signals.span(Features)]
    for name, values in signals.of(Features).aggregates(scores).items():
        found[name] = _on_model_rows(signals, values)

    has_verdict = np.repeat([each is not None for each in comparisons], len(signals.keys))
    places = has_verdict.cumsum() - 1
    has_verdict[has_verdict] = np.concatenate([each.is_counted for each in judged])
    rows = pa.array(places, mask=~has_verdict)
    return {name: _column(name, values).take(rows) for name, values in found.items()}


def _sentences(signals: Signals, outcome: Outcome) -> Numbers:
    """Explain each alarm by the comparison that holds it, and any other drift by its own."""
    found, comparison = np.full(len(signals.keys), None), outcome.evidence.comparison
    if comparison is None or outcome.holder is None:
        return found
    for position in np.flatnonzero(comparison.is_drifted | outcome.needs_action).tolist():
        status = outcome.status[position]
        if status in ALARMS or comparison.is_drifted[position]:
            cause = outcome.holder if status == Status.ONGOING_DRIFT else comparison
            signal, index = signals.owners[position]
            move = Move(index, cause.output[position], cause.shift[position])
            found[position] = signal.sentence(cause.baseline.summary, cause.current, move)
    return found


def _gaps(history: History, outcome: Outcome) -> str | None:
    """Name the hours or days that a closed window of the whole table lacks."""
    (window, where), periods = outcome.evidence.cell, outcome.evidence.current.periods
    if window is None or where != WHOLE or window in history.open_windows or not len(periods):
        return None
    end, unit = history.calendar.end(window), history.period
    if len(periods) >= unit.steps(window, end):
        return None
    missing = sorted(set(unit.windows(window, end)) - set(periods.tolist()))
    return f"no rows for {listed([window_label(unit, each) for each in missing])}"
