"""What a result or a report has to say. The terminal, the notebook and the page all show this."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from swift_spark.alarms.baselines import ACCEPTED
from swift_spark.alarms.fitted import Fit
from swift_spark.alarms.outcome import ALARMS, UNJUDGED, Status
from swift_spark.alarms.record import RECENT_WINDOWS, Record, between
from swift_spark.alarms.table import memories_after, of_slice, starts
from swift_spark.base.periods import Calendar
from swift_spark.base.words import (
    baseline_name,
    counted,
    during,
    listed,
    shorten,
    window_label,
)
from swift_spark.counts.cells import WHOLE, Slice
from swift_spark.counts.summary import Summary, odd_shares
from swift_spark.reporting.grid import Grid
from swift_spark.reporting.verdicts import (
    Row,
    Tone,
    one_metric_each,
    tell_once,
    verdict_on,
    with_other_windows,
    with_waiting,
)
from swift_spark.signals.explanation import format_shares
from swift_spark.signals.feature import Features
from swift_spark.signals.net_shift import NetShift
from swift_spark.signals.performance.signal import Performance
from swift_spark.signals.registry import Signals
from swift_spark.signals.volume import Volume

_NOTABLE_SHARE = 0.05
_ODD_SHARES = {
    "null_share": "is missing",
    "out_of_range_share": "is outside the reference's range",
    "unseen_share": "has an unseen category",
}
_UNDER_THRESHOLD = {
    "drift": "not yet back to normal",
    "integrity": "with unusual values",
    "break": "changed suddenly",
}


class Line(NamedTuple):
    """One window or one slice, in brief."""

    label: str
    n_rows: int
    tone: Tone
    finding: str
    slices_in_alarm: int = 0


@dataclass(frozen=True)
class Digest:
    """The verdict, and what lies behind it.

    Attributes
    ----------
    rows
        The judged rows of the whole table: alarms first, then by score, and then other kinds.
        Each gains a `label`, a `tone` and its slice `where`. An alarm has a `story` and `began`.
    alarms
        The rows to tell of, likewise: one for each fault, in any slice or window.
    slices
        The rows of each slice that calls for action, likewise, under its line.
    """

    tone: Tone
    verdict: str
    context: str
    rows: list[Row]
    notes: list[str]
    alarms: list[Row]
    recent: list[Line] = field(default_factory=list)
    slices: dict[Line, list[Row]] = field(default_factory=dict)

    def top(self, most: int) -> list[Row]:
        """Return the leading features, and whatever else is judged beside the features."""
        features = [row for row in self.rows if row["kind"] == Features.kind]
        others = [row for row in self.rows[len(features) :] if row["kind"] != Performance.kind]
        return features[:most] + others

    @property
    def metrics(self) -> list[Row]:
        """The rows of the model's metrics, which have a table of their own."""
        found = (row for row in self.rows if row["kind"] == Performance.kind)
        return sorted(found, key=lambda row: row["position"])

    @property
    def about_metrics(self) -> list[str]:
        """How many rows have a label, and each remark on the metrics once."""
        if not (metrics := self.metrics):
            return []
        share, names = metrics[0]["labelled_share"], defaultdict(list)
        for row in metrics:
            for remark in filter(None, (row["note"] or "").split("; ")):
                names[remark].append(row["label"])
        labelled = f"{format_shares(0, share)[1]} of the rows have" if share else "No row has"
        return [f"{labelled} a label."] + [
            f"{text[0].upper()}{text[1:]}{f' ({listed(x, 5)})' * (len(x) < len(metrics))}."
            for text, x in names.items()
        ]

    def rest(self, most: int) -> str:
        """Count the features that `top` leaves out."""
        left = [row["tone"] for row in self.rows if row["kind"] == Features.kind][most:]
        state = "with too few rows" if "unknown" in left else "none in drift"
        if "drift" in left:
            state = f"{left.count('drift'):,} in drift"
        return f"{counted(len(left), 'more feature')}, {state}" if left else ""


def of_result(fit: Fit, table: pa.Table, baseline: Summary) -> Digest:
    """Digest the rows of one test."""
    rows = _ranked(fit.signals, table.to_pylist())
    alarms = [row for row in rows if row["tone"] == "drift"]
    tone, verdict = verdict_on(fit, rows, "", alarms)
    notes = _reason_notes(rows) + _share_notes(fit, rows, baseline) + fit.signals.notes()
    return Digest(tone, verdict, _context(rows), rows, notes, one_metric_each(alarms))


def of_report(record: Record, table: pa.Table) -> Digest:
    """Digest a report. The notes cover the windows in `table`."""
    fit, calendar, latest = record.policy.fit, record.calendar, record.latest
    grid = Grid(record, table)
    recent, notes = _recent(grid, record.recent), [*_gap_notes(grid), *record.notes]
    notes += fit.signals.notes()
    alarms = _ranked(fit.signals, record.alarms().to_pylist(), calendar)
    late, under_way = ([row for row in alarms if row[key]] for key in ("raised_late", "is_open"))
    others = tell_once(late)[0] + tell_once(under_way)[0]
    if latest is None:
        verdict = f"No verdict: the report has no closed {calendar.granularity} yet."
        tone, verdict = with_other_windows(calendar, "unknown", verdict, late, under_way)
        return Digest(tone, verdict, _span(record), [], notes, one_metric_each(others), recent)

    whole = of_slice(between(record.recent, latest, latest + 1), WHOLE)
    rows = _ranked(fit.signals, whole.to_pylist(), calendar)
    current = [r for r in alarms if r["tone"] == "drift" and not (r["raised_late"] or r["is_open"])]
    told, source = tell_once(current)
    tone, verdict = verdict_on(fit, rows, f" {during(calendar, latest)}", told, source)
    tone, verdict = with_waiting(
        tone, verdict, [r for r in alarms if r["tone"] != "drift" and r["reason"]]
    )
    tone, verdict = with_other_windows(calendar, tone, verdict, late, under_way)
    context = f"{_context(rows)} {_span(record)}".strip()
    gaps = [
        f"The {calendar.granularity} of {window_label(calendar, latest)} has {note}."
        for note in whole.filter(pc.field("kind") == NetShift.kind)["note"].drop_null().to_pylist()
    ]
    if any(row["status"] not in UNJUDGED for row in rows if row["kind"] != Volume.kind):
        notes += [
            f"{r['label']} has {r['status']}, and no verdict."
            for r in rows
            if r["status"] in UNJUDGED
        ][:3]
    notes += [
        f"{r['label']} was {r['explanation']}" for r in rows if r["status"] == Status.ACCEPTED
    ][:5]
    notes += _new_slices(record, latest) + _idle_entries(record)
    rows = [row for row in rows if row["swift_score"] is not None and row["status"] not in UNJUDGED]
    notes = gaps + _reason_notes(rows) + _share_notes(fit, rows, fit.reference[WHOLE]) + notes
    told = one_metric_each(told + others)
    return Digest(tone, verdict, context, rows, notes, told, recent, _slices(current))


def _ranked(signals: Signals, rows: list[Row], calendar: Calendar | None = None) -> list[Row]:
    for row in rows:
        row["position"] = signals.positions[row["kind"], row["feature_name"]]
        signal, index = signals.owners[row["position"]]
        row["label"], row["began"] = signal.label(index), None
        row["where"] = Slice(row["slice_key"], row["slice_value"])
        row["tone"] = "unknown" if row["status"] in UNJUDGED else "calm"
        if row["status"] in ALARMS:
            row |= {"tone": "drift", "story": _story(row, calendar)}
            if calendar and not (row["raised_late"] or row["is_open"]):
                row["began"] = window_label(calendar, int(row["since"].timestamp()))
    kinds = [signal.kind for signal in signals.watched]
    return sorted(
        rows, key=lambda r: (kinds.index(r["kind"]), r["tone"] != "drift", -(r["swift_score"] or 0))
    )


def _story(row: Row, calendar: Calendar | None) -> str:
    scope = [f"where {row['where']}"] * (row["where"] != WHOLE)
    if calendar and (row["raised_late"] or row["is_open"]):
        when = during(calendar, int(row["window_start"].timestamp()))
        scope.insert(0, f"so far {when}" if row["is_open"] else when)
    if row["reason"] == "break" and row["kind"] != Volume.kind:
        scope.append("in a sudden change")
    lead = " ".join(scope)
    return f"{lead[0].upper()}{lead[1:]}, {row['explanation']}" if lead else str(row["explanation"])


def _context(rows: Sequence[Row]) -> str:
    """Name the baseline, which only accepted names do not share."""
    row = min(rows[:-1] or rows, key=lambda each: each["compared_with"] == ACCEPTED)
    if (name := row["compared_with"]) is None:
        return ""
    baseline = baseline_name(name)
    return f"{counted(row['n_rows'], 'row')} against {row['n_baseline_rows']:,} in the {baseline}."


def _span(record: Record) -> str:
    calendar = record.calendar
    length = counted(calendar.steps(record.first, record.last) + 1, calendar.granularity)
    first = window_label(calendar, record.first)
    return f"The report covers {length} from {first} ({calendar.time_zone})."


def _reason_notes(rows: Sequence[Row]) -> list[str]:
    """Say why rows are in alarm where their score and threshold do not show it."""
    names = defaultdict(list)
    for row in rows:
        if row["tone"] == "drift" and row["swift_score"] <= row["threshold"] and not row["cause"]:
            why = _UNDER_THRESHOLD["drift" if row["kind"] == Volume.kind else row["reason"]]
            is_rate = (
                row["reason"] == "drift" and row["is_drifted"] and row["kind"] == Features.kind
            )
            names["it moves a rare outcome" if is_rate else why].append(row["label"])
    return [f"Under the threshold, but {why}: {listed(each)}." for why, each in names.items()]


def _share_notes(fit: Fit, rows: Sequence[Row], baseline: Summary) -> list[str]:
    """Point out values that suggest a broken feed, whether or not they move the model."""
    usual, found = odd_shares(fit.layout, [baseline]), []
    for row in rows:
        column = fit.signals.columns[row["position"]]
        for name, what in _ODD_SHARES.items():
            if column >= 0 and (rise := row[name] - usual[name][0, column]) >= _NOTABLE_SHARE:
                before, after = format_shares(usual[name][0, column], row[name])
                found.append((rise, f"{row['label']} {what} in {after} of rows, up from {before}."))
    notes = [note for _, note in sorted(found, key=lambda each: -each[0])]
    return (
        notes if len(notes) <= 6 else [*notes[:5], f"{len(notes) - 5:,} more shares rose likewise."]
    )


def _new_slices(record: Record, window: int) -> list[str]:
    """Name the slices that have rows enough, but nothing to be compared with yet."""
    is_new = (pc.field("kind") == NetShift.kind) & pc.field("compared_with").is_null()
    is_new &= pc.field("n_rows") >= record.policy.settings.min_rows
    rows = between(record.recent, window, window + 1).filter(is_new).to_pylist()
    names = listed(
        [shorten(str(Slice(x["slice_key"], x["slice_value"])), 48) for x in rows] or [""]
    )
    return [f"New, and judged from the next window on: {names}."] * bool(rows)


def _idle_entries(record: Record) -> list[str]:
    """Name the entries of `accept` that have accepted nothing, as after a slip in a date."""
    memories = memories_after(between(record.recent, record.last, record.last + 1))
    used = {number for each in memories.values() for number in each.entries}
    return [
        f"The entry of accept for {each.signal} on {each.date} has found no alarm"
        + "".join(f" where {key} = {value}" for key, value in (each.slice or {}).items())
        + "."
        for number, each in enumerate(record.policy.accept)
        if number not in used
    ]


def _gap_notes(grid: Grid) -> list[str]:
    notes = []
    for status in UNJUDGED:
        gaps = np.array(grid.windows)[grid.has(status)[:, :-1].all(axis=1)].tolist()
        if closed := [window for window in gaps if window not in grid.open_windows]:
            labels = listed([window_label(grid.calendar, window) for window in closed[::-1]])
            length = counted(len(closed), grid.calendar.granularity)
            notes.append(f"{length} had {status} and got no verdict: {labels}.")
    return notes


def _drift_in(names: Sequence[str]) -> str:
    """Name as many columns as fit a table's cell, and count the others."""
    short = [shorten(name, 24) for name in dict.fromkeys(names)]
    texts = [f"drift: {listed(short, most)}" for most in (4, 3, 2, 1)]
    return next((text for text in texts if len(text) <= 42), texts[-1])


def _recent(grid: Grid, table: pa.Table) -> list[Line]:
    first = max(len(grid.windows) - RECENT_WINDOWS, 0)
    cells = table.select(["window_start", "slice_key", "slice_value", "status"])
    cells = cells.filter(np.isin(starts(cells), grid.windows[first:]))
    cells = cells.filter(pc.field("status").isin(ALARMS) & pc.field("slice_key").is_valid())
    alarmed = starts(cells.group_by(["window_start", "slice_key", "slice_value"]).aggregate([]))

    is_no_feature = [kind != Features.kind for kind, _ in grid.signals.keys]
    labels = [
        kind if kind == Performance.kind else name
        for (kind, _), name in zip(grid.signals.keys, grid.names, strict=True)
    ]

    def line(position: int, window: int) -> Line:
        label = window_label(grid.calendar, window) + " (open)" * (window in grid.open_windows)
        by_score = np.lexsort((-grid.score[position], is_no_feature)).tolist()
        names = [labels[column] for column in by_score if grid.in_alarm[position, column]]
        n_rows, n_slices = int(grid.n_rows[position]), int((alarmed == window).sum())
        if not grid.is_judged[position]:
            is_early = n_rows and window in grid.open_windows and not names
            return Line(
                label,
                n_rows,
                "unknown",
                "not judged yet" if is_early else grid.status(position),
                n_slices,
            )
        if names:
            return Line(label, n_rows, "drift", _drift_in(names), n_slices)
        if n_slices:
            return Line(label, n_rows, "drift", "drift in slices only", n_slices)
        return Line(label, n_rows, "calm", "no drift")

    return [line(*each) for each in enumerate(grid.windows[first:], first)]


def _slices(alarms: Sequence[Row]) -> dict[Line, list[Row]]:
    by_slice = defaultdict(list)
    for row in alarms:
        by_slice[row["where"]].append(row)
    by_slice.pop(WHOLE, None)
    found = {}
    # A slice without rows must not be cut from a long list.
    for where, rows in sorted(
        by_slice.items(), key=lambda x: (x[1][0]["n_rows"] > 0, -(x[1][0]["swift_score"] or 0))
    ):
        n_rows = rows[0]["n_rows"]
        finding = (
            _drift_in([row["kind"] if row["cause"] else row["label"] for row in rows])
            if n_rows
            else "no data: its rows stopped"
        )
        found[Line(str(where), n_rows, "drift", finding)] = rows
    return found
