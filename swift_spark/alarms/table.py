"""Verdicts as rows: the one table form that results, reports and stored tables share."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from swift_spark.alarms import reading_aids
from swift_spark.alarms.comparison import Comparison, Rule
from swift_spark.alarms.memory import Memory
from swift_spark.alarms.outcome import Outcome
from swift_spark.alarms.policy import Policy
from swift_spark.alarms.sentences import sentences
from swift_spark.alarms.volume import Count
from swift_spark.base.arrays import Ints, Numbers
from swift_spark.base.words import counted, listed, window_label
from swift_spark.counts.cells import WHOLE, Slice
from swift_spark.counts.history import History
from swift_spark.counts.statistics import N_RUN, SAMPLE
from swift_spark.counts.summary import Summary, odd_shares
from swift_spark.signals.feature import Features
from swift_spark.signals.net_shift import NetShift
from swift_spark.signals.performance import figures
from swift_spark.signals.registry import Signals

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
        "reason": pa.string(),
        "n_sampled_rows": pa.int64(),
        "psi": pa.float64(),
        **dict.fromkeys(figures.COLUMNS + figures.CALIBRATION, pa.float64()),
        "cause": pa.string(),
    }
)
OF_METRICS = (*figures.COLUMNS, *figures.CALIBRATION, "cause")
ON_MODEL_ROWS = ("swift_max", "swift_mean", "swift_weighted", "note", *OF_METRICS)
_VERDICTS = [*SCHEMA.names[9:19], *ON_MODEL_ROWS[:3]]
OF_WINDOWS = (*SCHEMA.names[:5], "since", "raised_late", "note")


def tabulate(
    policy: Policy,
    outcomes: Sequence[Outcome],
    history: History | None = None,
    first_table: Summary | None = None,
) -> pa.Table:
    """Return, for each outcome, a row per name. Without a history they have no window."""
    signals, cells = policy.fit.signals, [each.cell for each in outcomes]
    layout, shape = signals.profile.layout, (len(outcomes), len(signals.keys))
    sizes = [*np.diff(layout.starts).tolist(), None]
    by_name: dict[str, Sequence[Any]] = {
        "kind": [kind for kind, _ in signals.keys],
        "feature_name": [name for _, name in signals.keys],
        "num_buckets": [sizes[column] for column in signals.columns],
    }
    by_cell: dict[str, Sequence[Any]] = {
        "is_open": [each.is_open for each in outcomes],
        "slice_key": [cell.slice.key for cell in cells],
        "slice_value": [cell.slice.value for cell in cells],
        "n_rows": [each.counted.n_rows for each in outcomes],
        "raised_late": [False] * len(cells),
    }
    statuses, needs_action = map(
        np.stack, zip(*(o.statuses(policy) for o in outcomes), strict=True)
    )
    told = [sentences(policy, *each) for each in zip(outcomes, statuses, strict=True)]
    reasons, since = _holders(outcomes, shape)
    by_row = {"status": statuses, "needs_action": needs_action, "explanation": np.stack(told)}
    by_row["reason"] = reasons
    for name, shares in odd_shares(layout, [each.counted for each in outcomes]).items():
        by_row[name] = np.where(signals.columns < 0, np.nan, shares[:, signals.columns])
    n_run = [each.judged.statistics.get(SAMPLE, [np.nan])[N_RUN] for each in outcomes]
    is_sampled = [bool(getattr(signal, "sampled", ())) for signal, _ in signals.owners]
    by_row["n_sampled_rows"] = np.where(is_sampled, np.array(n_run)[:, None], np.nan)
    by_row["psi"] = reading_aids.psi(policy.fit, outcomes, first_table)
    by_row |= reading_aids.metrics(policy.fit, outcomes)
    if history:
        starts = [cell.start or 0 for cell in cells]
        ends = {start: history.calendar.end(start) for start in set(starts)}
        by_cell["window_start"] = [start * 10**6 for start in starts]
        by_cell["window_end"] = [ends[start] * 10**6 for start in starts]
        by_row["since"] = since * 10**6
        notes = by_row.setdefault("note", np.full(shape, None))
        notes[:, signals.span(NetShift).start] = [_note(history, each) for each in outcomes]
        by_row["memory"] = _on_model_rows(signals, [each.after.to_json() for each in outcomes])

    cell_of, name_of = np.divmod(np.arange(np.prod(shape)), shape[1])
    columns: dict[str, pa.Array] = {}
    for source, rows in ((by_cell, cell_of), (by_name, name_of)):
        columns |= {k: pa.array(x, SCHEMA.field(k).type).take(rows) for k, x in source.items()}
    columns |= {name: _column(name, values) for name, values in by_row.items()}
    table = conformed(pa.table(columns | _verdicts(policy, outcomes)), SCHEMA)
    is_kept = np.array([cell.slice == WHOLE for cell in cells])[:, None] | signals.is_for_slices
    return table if is_kept.all() else table.filter(is_kept.ravel())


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


def memories_after(window: pa.Table) -> dict[Slice, Memory]:
    """Return what the rows of one window leave to the next."""
    cells = window.filter(pc.field("kind") == NetShift.kind)
    found = zip(
        *(cells[x].to_pylist() for x in ("slice_key", "slice_value", "memory")), strict=True
    )
    return {Slice(key, value): Memory.from_json(memory) for key, value, memory in found}


def _column(name: str, values: Numbers) -> pa.Array:
    return pa.array(values.ravel(), SCHEMA.field(name).type, from_pandas=True)


def _on_model_rows(signals: Signals, values: Any) -> Numbers:
    found = np.full((len(values), len(signals.keys)), None)
    found[:, signals.span(NetShift).start] = values
    return found


def _holders(outcomes: Sequence[Outcome], shape: tuple[int, int]) -> tuple[Numbers, Numbers]:
    """Return which question holds each open alarm, and since when."""
    reasons, since = np.full(shape, None), np.zeros(shape, np.int64)
    for i, outcome in enumerate(outcomes):
        for position, alarm in outcome.after.holders().items():
            reasons[i, position], since[i, position] = alarm.reason, alarm.since
        if (began := outcome.after.traffic.since) is not None:
            reasons[i, -1], since[i, -1] = "break", began
    return reasons, np.ma.masked_array(since, pd.isna(reasons))


def _verdicts(policy: Policy, outcomes: Sequence[Outcome]) -> dict[str, pa.Array]:
    """Return the columns that only a comparison, or a count of the volume, fills."""
    signals = policy.fit.signals
    comparisons = [each.comparison for each in outcomes if each.comparison]
    counts = [_of_volume(policy, each.volume) for each in outcomes if each.volume]
    parts = [pa.Table.from_pylist(counts, SCHEMA).select(_VERDICTS)]
    places = np.full((len(outcomes), len(signals.keys)), -1)
    places[[each.volume is not None for each in outcomes], -1] = np.arange(len(counts))
    if comparisons:
        parts.append(
            pa.table({k: _column(k, x) for k, x in _compared(signals, comparisons).items()}).select(
                _VERDICTS
            )
        )
        is_counted = np.stack([each.is_counted for each in comparisons])
        own = len(counts) + np.arange(is_counted.size).reshape(is_counted.shape)
        places[[each.comparison is not None for each in outcomes], :-1] = np.where(
            is_counted, own, -1
        )
    rows = pa.concat_tables(parts).take(pa.array(places.ravel(), mask=places.ravel() < 0))
    return dict(zip(rows.column_names, rows.columns, strict=True))


def _compared(signals: Signals, comparisons: Sequence[Comparison]) -> dict[str, Numbers]:
    renamed = {"swift_score": "score", "threshold_rule": "rule", "class_name": "output"}
    plain = ["p_value", "is_significant", "threshold", "is_drifted", "shift"]
    found = {
        name: np.stack([getattr(each, renamed.get(name, name)) for each in comparisons])
        for name in [*renamed, *plain]
    }
    baselines = [baseline for each in comparisons for baseline in each.baselines.tolist()]
    found["compared_with"] = np.array([each.name for each in baselines], object)
    found["n_baseline_rows"] = np.array([each.summary.n_rows for each in baselines])
    classes = np.array([*signals.profile.classes, None], object)
    has_classes = [bool(signal.classes) for signal, _ in signals.compared]
    found["class_name"] = classes[np.where(has_classes, found["class_name"], -1)]
    scores = found["swift_score"][:, signals.span(Features)]
    for name, values in signals.of(Features).aggregates(scores).items():
        found[name] = _on_model_rows(signals, values)[:, :-1]
    return found


def _of_volume(policy: Policy, count: Count) -> dict[str, Any]:
    return {
        "compared_with": "earlier windows",
        "n_baseline_rows": round(count.expected),
        "swift_score": abs(count.error),
        "shift": count.error,
        "p_value": count.p_value,
        "is_significant": count.p_value <= policy.settings.alpha,
        "threshold": count.threshold,
        "threshold_rule": Rule.USUAL.value,
        "is_drifted": count.is_drifted,
    }


def _note(history: History, outcome: Outcome) -> str | None:
    """Say what an open window of the whole table is judged on, and what a closed one lacks."""
    (window, where), periods, unit = outcome.cell, outcome.judged.periods, history.period
    if window is None or where != WHOLE or not outcome.counted.n_rows:
        return None
    if outcome.is_open:
        return f"{counted(len(periods), f'completed {unit.granularity}')} to judge"
    end = history.calendar.end(window)
    if len(periods) >= unit.steps(window, end):
        return None
    missing = sorted(set(unit.windows(window, end)) - set(periods.tolist()))
    return f"no rows for {listed([window_label(unit, each) for each in missing])}"
