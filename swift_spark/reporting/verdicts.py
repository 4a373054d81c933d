"""The one line that sums up a window, in which each fault is told once."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from typing import Any, Literal

from swift_spark.alarms.fitted import Fit
from swift_spark.alarms.outcome import Status
from swift_spark.base.periods import Calendar
from swift_spark.base.words import counted, during, listed, shorten
from swift_spark.counts.cells import WHOLE, Slice
from swift_spark.signals.net_shift import NetShift
from swift_spark.signals.volume import Volume

Row = dict[str, Any]
Tone = Literal["drift", "calm", "unknown"]

# A slice is the source of the table's alarm where it accounts for this much of the move.
_MOST_OF_IT = 0.7


def tell_once(alarms: Sequence[Row]) -> tuple[list[Row], Slice | None]:
    """Return one row for each fault, and the slice that is the source of all the table's, if any.

    The table's alarm speaks for its slices, unless one of them accounts for it.
    """
    by_name = defaultdict(list)
    for row in alarms:
        by_name[row["window_start"], row["position"]].append(row)
    own, sources, apart = [], set(), []
    for rows in by_name.values():
        if whole := next((row for row in rows if row["where"] == WHOLE), None):
            source = _source(whole, [row for row in rows if row is not whole])
            own.append(source or whole)
            sources.add(source["where"] if source else None)
        else:
            apart += rows
    return own + apart, next(iter(sources)) if len(sources) == 1 else None


def one_metric_each(alarms: Sequence[Row]) -> list[Row]:
    """Of the metrics that fell together and for one cause, keep the leading one."""
    leading: dict[tuple[Any, ...], Row] = {}
    for row in sorted((x for x in alarms if x["cause"]), key=lambda x: x["position"]):
        if (row["window_start"], row["cause"], WHOLE) not in leading:
            leading.setdefault((row["window_start"], row["cause"], row["where"]), row)
    kept = set(map(id, leading.values()))
    return [row for row in alarms if not row["cause"] or id(row) in kept]


def verdict_on(
    fit: Fit, rows: Sequence[Row], when: str, told: Sequence[Row], source: Slice | None = None
) -> tuple[Tone, str]:
    """Sum up the whole table's rows of one window, and the alarms that are `told` of it."""
    in_table = [row for row in rows if row["tone"] == "drift"]
    kinds, shared = [row["kind"] for row in in_table], {row["position"] for row in in_table}
    drifted = [x.headline(kinds.count(x.kind)) for x in fit.signals.watched if x.kind in kinds]
    if source:
        drifted[-1] += f", {'all ' * (len(kinds) > 1)}from {shorten(str(source), 48)}"
    apart = [row for row in told if row["position"] not in shared]
    others = {row["where"] for row in apart} - {source}
    (whole,) = (row for row in rows if row["kind"] == NetShift.kind)
    if whole["status"] == Status.NO_DATA:
        return "unknown", f"No data{when}: nothing was judged."
    if whole["status"] == Status.TOO_FEW_ROWS and set(kinds) <= {Volume.kind} and not others:
        fewest = min(whole["n_rows"], whole["n_baseline_rows"] or whole["n_rows"])
        return "unknown", f"Too few rows{when}: {fewest:,} cannot rule out drift."
    if others and not drifted and not any(row["n_rows"] for row in apart):
        return "drift", f"Missing data{when}: the rows of {counted(len(others), 'slice')} stopped."
    if others:
        drifted.append(counted(len(others), "other slice" if source else "slice"))
    if drifted:
        return "drift", f"Drift{when}: {listed(drifted, 5)}."
    features = counted(len(fit.profile.features), "feature")
    is_accepted = any(row["status"] == Status.ACCEPTED for row in rows)
    return "calm", f"No {'new ' * is_accepted}drift{when}: {features} checked."


def with_waiting(tone: Tone, verdict: str, waiting: Sequence[Row]) -> tuple[Tone, str]:
    """Add the alarms that a window was too quiet to judge."""
    return (
        ("drift", f"{verdict} Still in alarm: {_names(waiting)}.") if waiting else (tone, verdict)
    )


def with_other_windows(
    calendar: Calendar, tone: Tone, verdict: str, late: Sequence[Row], under_way: Sequence[Row]
) -> tuple[Tone, str]:
    """Add the alarms of earlier windows and of the open one to the latest closed one's verdict."""
    found = []
    if late and tone != "drift":
        found.append(f"Drift {_first(calendar, late)}, found only now: {_names(late)}.")
    if under_way:
        is_silent = all(x["kind"] == Volume.kind and x["shift"] < 0 for x in under_way)
        lead = "Missing data" if is_silent else "Drift"
        found.append(
            f"{lead} {_first(calendar, under_way)}, which is still open: {_names(under_way)}."
        )
    if not found:
        return tone, verdict
    return "drift", " ".join(
        [verdict, *found] if tone == "drift" else found + [verdict] * (tone != "calm")
    )


def _source(whole: Row, slices: Sequence[Row]) -> Row | None:
    """Return the smallest slice's row that, alone of its key, accounts for the table's move."""
    keys = [row["slice_key"] for row in slices]
    found = (
        row
        for row in slices
        if keys.count(row["slice_key"]) == 1
        and row["n_rows"] < whole["n_rows"]
        and _size(row) >= _MOST_OF_IT * _size(whole)
    )
    return min(found, key=lambda row: row["n_rows"], default=None)


def _size(row: Row) -> float:
    """Return a move in a form that adds up over slices."""
    if row["kind"] == Volume.kind:
        return abs(row["n_rows"] - (row["n_baseline_rows"] or 0))
    return (row["swift_score"] or 0) * row["n_rows"]


def _first(calendar: Calendar, rows: Sequence[Row]) -> str:
    return during(calendar, int(min(row["window_start"] for row in rows).timestamp()))


def _names(rows: Sequence[Row]) -> str:
    told = one_metric_each(tell_once(rows)[0])
    return listed([x["label"] + f" where {x['where']}" * (x["where"] != WHOLE) for x in told])
