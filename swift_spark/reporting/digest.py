"""What a result or a report has to say. The terminal, the notebook and the page all show this."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from swift_spark.alarms.fitted import Fit
from swift_spark.alarms.record import RECENT_WINDOWS, Record, between
from swift_spark.alarms.state import ALARMS, UNJUDGED, Status
from swift_spark.alarms.table import of_slice, starts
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
from swift_spark.signals.explanation import format_shares
from swift_spark.signals.feature import Features
from swift_spark.signals.net_shift import NetShift
from swift_spark.signals.registry import Signals

Row = dict[str, Any]
Tone = Literal["drift", "calm", "unknown"]

_NOTABLE_SHARE = 0.05
_ODD_SHARES = {
    "null_share": "is missing",
    "out_of_range_share": "is outside the reference's range",
    "unseen_share": "has an unseen category",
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
        The judged rows of the whole table: alarms first, then by score, and last the net shift.
        Each gains a `label`, a `tone`, a `reason` if it is in alarm, and when that `began`.
    slices
        The rows of each slice that calls for action, likewise, under its line.
    late
        The alarms of earlier windows that were raised late, likewise.
    """

    tone: Tone
    verdict: str
    context: str
    rows: list[Row]
    notes: list[str]
    recent: list[Line] = field(default_factory=list)
    slices: dict[Line, list[Row]] = field(default_factory=dict)
    late: list[Row] = field(default_factory=list)

    @property
    def alarms(self) -> list[Row]:
        """The whole table's rows in alarm, those of slices that add a name, and late ones."""
        whole = [row for row in self.rows if row["tone"] == "drift"]
        shown = {row["label"] for row in whole}
        added = [r for rows in self.slices.values() for r in rows if r["label"] not in shown]
        return whole + added + self.late

    def top(self, most: int) -> list[Row]:
        """Return the leading features, and whatever else is judged beside the features."""
        features = [row for row in self.rows if row["kind"] == Features.kind]
        return features[:most] + self.rows[len(features) :]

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
    tone, verdict = _verdict(fit, rows, "")
    return Digest(
        tone,
        verdict,
        _context(rows[0]),
        rows,
        _share_notes(fit, rows, baseline) + fit.signals.notes(),
    )


def of_report(record: Record, table: pa.Table) -> Digest:
    """Digest a report. The notes cover the windows in `table`."""
    fit, calendar, latest = record.policy.fit, record.calendar, record.latest
    grid = Grid(record, table)
    recent, notes = _recent(grid, record.recent), [*_gap_notes(grid), *record.notes]
    notes += fit.signals.notes()
    if latest is None:
        verdict = f"No verdict: the report has no closed {calendar.granularity} yet."
        return Digest("unknown", verdict, _span(record), [], notes, recent)

    whole = of_slice(between(record.recent, latest, latest + 1), WHOLE)
    rows = _ranked(fit.signals, whole.to_pylist(), calendar)
    alarms = _ranked(fit.signals, record.alarms().to_pylist(), calendar)
    slices = _slices([row for row in alarms if not row["raised_late"]])
    late = [row for row in alarms if row["raised_late"]]
    tone, verdict = _verdict(fit, rows, f" {during(calendar, latest)}", list(slices))
    if late and tone != "drift":
        verdict = _late_verdict(calendar, late) + f" {verdict}" * (tone != "calm")
        tone = "drift"
    context = f"{_context(rows[0])} {_span(record)}".strip()
    gaps = [
        f"The {calendar.granularity} of {window_label(calendar, latest)} has {note}."
        for note in whole["note"].drop_null().to_pylist()
    ]
    if any(row["status"] not in UNJUDGED for row in rows):
        notes += [
            f"{r['label']} has {r['status']}, and no verdict."
            for r in rows
            if r["status"] in UNJUDGED
        ][:3]
    rows = [row for row in rows if row["status"] not in UNJUDGED]
    notes = gaps + _share_notes(fit, rows, fit.reference[WHOLE]) + notes
    if any(row["compared_with"] == "whole reference" for row in alarms):
        notes.append(
            "Slices that the fit does not know are compared with the whole reference, from which "
            "they may always have differed. Give slice_by to the fit too."
        )
    return Digest(tone, verdict, context, rows, notes, recent, slices, late)


def _ranked(signals: Signals, rows: list[Row], calendar: Calendar | None = None) -> list[Row]:
    for row in rows:
        row["position"] = signals.positions[row["kind"], row["feature_name"]]
        signal, index = signals.owners[row["position"]]
        row["label"], row["began"] = signal.label(index), None
        row["tone"] = "unknown" if row["status"] in UNJUDGED else "calm"
        if row["status"] in ALARMS:
            row |= {"tone": "drift", "reason": _reason(row, calendar)}
            if calendar and not row["raised_late"]:
                row["began"] = window_label(calendar, int(row["since"].timestamp()))
    kinds = [signal.kind for signal in signals]
    return sorted(
        rows, key=lambda r: (kinds.index(r["kind"]), r["tone"] != "drift", -(r["swift_score"] or 0))
    )


def _reason(row: Row, calendar: Calendar | None) -> str:
    where, reason = Slice(row["slice_key"], row["slice_value"]), row["explanation"]
    if row["status"] == Status.ONGOING_DRIFT and "reference" not in row["compared_with"]:
        reason = f"{row['label']} still differs from the reference: {reason}"
    scope = [f"where {where}"] * (where != WHOLE)
    if calendar and row["raised_late"]:
        scope.insert(0, during(calendar, int(row["window_start"].timestamp())))
    lead = " ".join(scope)
    return f"{lead[0].upper()}{lead[1:]}, {reason}" if lead else str(reason)


def _late_verdict(calendar: Calendar, late: Sequence[Row]) -> str:
    first = int(min(row["window_start"] for row in late).timestamp())
    names = listed(list(dict.fromkeys(row["label"] for row in late)))
    return f"Drift {during(calendar, first)}, found only now: {names}."


def _verdict(
    fit: Fit, rows: Sequence[Row], when: str, slices: Sequence[Line] = ()
) -> tuple[Tone, str]:
    kinds = [row["kind"] for row in rows if row["tone"] == "drift"]
    features, tones = counted(len(fit.profile.features), "feature"), [x.tone for x in slices]
    drifted = [each.headline(kinds.count(each.kind)) for each in fit.signals if each.kind in kinds]
    drifted += [counted(tones.count("drift"), "slice")] * ("drift" in tones)
    (whole,) = (row for row in rows if row["kind"] == NetShift.kind)
    if drifted:
        return "drift", f"Drift{when}: {listed(drifted, 4)}."
    if whole["status"] == Status.NO_DATA:
        return "unknown", f"No data{when}: nothing was judged."
    if whole["status"] == Status.TOO_FEW_ROWS:
        fewest = min(whole["n_rows"], whole["n_baseline_rows"] or whole["n_rows"])
        return "unknown", f"Too few rows{when}: {fewest:,} cannot rule out drift."
    if slices:
        return (
            "unknown",
            f"Missing data{when}: the rows of {counted(len(slices), 'slice')} stopped.",
        )
    return "calm", f"No drift{when}: {features} checked."


def _context(row: Row) -> str:
    if (name := row["compared_with"]) is None:
        return ""
    baseline = baseline_name(name)
    return f"{counted(row['n_rows'], 'row')} against {row['n_baseline_rows']:,} in the {baseline}."


def _span(record: Record) -> str:
    calendar = record.calendar
    length = counted(calendar.steps(record.first, record.last) + 1, calendar.granularity)
    first = window_label(calendar, record.first)
    return f"The report covers {length} from {first} ({calendar.time_zone})."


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


def _gap_notes(grid: Grid) -> list[str]:
    notes = []
    for status in UNJUDGED:
        gaps = np.array(grid.windows)[grid.has(status).all(axis=1)].tolist()
        if closed := [window for window in gaps if window not in grid.open_windows]:
            labels = listed([window_label(grid.calendar, window) for window in closed[::-1]])
            length = counted(len(closed), grid.calendar.granularity)
            notes.append(f"{length} had {status} and got no verdict: {labels}.")
    return notes


def _drift_in(names: Sequence[str]) -> str:
    """Name as many columns as fit a table's cell, and count the others."""
    short = [shorten(name, 24) for name in names]
    texts = [f"drift: {listed(short, most)}" for most in (4, 3, 2, 1)]
    return next((text for text in texts if len(text) <= 42), texts[-1])


def _recent(grid: Grid, table: pa.Table) -> list[Line]:
    first = max(len(grid.windows) - RECENT_WINDOWS, 0)
    cells = table.select(["window_start", "slice_key", "slice_value", "status"])
    cells = cells.filter(np.isin(starts(cells), grid.windows[first:]))
    cells = cells.filter(pc.field("status").isin(ALARMS) & pc.field("slice_key").is_valid())
    alarmed = starts(cells.group_by(["window_start", "slice_key", "slice_value"]).aggregate([]))

    is_no_feature = [kind != Features.kind for kind, _ in grid.signals.keys]

    def line(position: int, window: int) -> Line:
        label = window_label(grid.calendar, window) + " (open)" * (window in grid.open_windows)
        by_score = np.lexsort((-grid.score[position], is_no_feature)).tolist()
        names = [grid.names[column] for column in by_score if grid.in_alarm[position, column]]
        n_rows, n_slices = int(grid.n_rows[position]), int((alarmed == window).sum())
        if not grid.is_judged[position]:
            return Line(label, n_rows, "unknown", grid.status(position), n_slices)
        if names:
            return Line(label, n_rows, "drift", _drift_in(names), n_slices)
        if n_slices:
            return Line(label, n_rows, "drift", "drift in slices only", n_slices)
        return Line(label, n_rows, "calm", "no drift")

    return [line(*each) for each in enumerate(grid.windows[first:], first)]


def _slices(alarms: Sequence[Row]) -> dict[Line, list[Row]]:
    by_slice = defaultdict(list)
    for row in alarms:
        by_slice[Slice(row["slice_key"], row["slice_value"])].append(row)
    by_slice.pop(WHOLE, None)
    found = {}
    for where, rows in by_slice.items():
        rows = [row for row in rows if row["tone"] == "drift"]
        if rows:
            finding = _drift_in([row["label"] for row in rows])
            found[Line(str(where), rows[0]["n_rows"], "drift", finding)] = rows
        else:
            found[Line(str(where), 0, "unknown", "no data: its rows stopped")] = rows
    # A slice without rows has no score, and must not be cut from a long list.
    worst = {line: rows[0]["swift_score"] if rows else np.inf for line, rows in found.items()}
    return dict(sorted(found.items(), key=lambda each: -worst[each[0]]))
