"""A digest as text for 80 columns. Everything goes through `Text`, which reads no markup."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from io import StringIO

from rich.console import Console, Group, RenderableType
from rich.table import Table
from rich.text import Text

from swift_spark.base.words import counted, interval, number, p_value, printable, shorten
from swift_spark.reporting.digest import Digest, Line

_STYLES = {"drift": "bold red", "calm": "", "unknown": "bold yellow"}
_MOST_LINES = 12
_MOST_REASONS = 8


def render(digest: Digest) -> Group:
    """Return the verdict, and then each section that has something to say."""
    verdict = Text(digest.verdict, _STYLES[digest.tone] or "bold green")
    reasons = [f"{row['story']}{_since(row['began'])}." for row in digest.alarms]
    slices = list(digest.slices)
    sections: list[list[RenderableType]] = [
        [_scores(digest), *_dim(digest.rest(_MOST_LINES))] if digest.rows else [],
        [_metrics(digest), *_dim(" ".join(digest.about_metrics))] if digest.metrics else [],
        _bullets("Why", reasons[:_MOST_REASONS]) + _more(reasons[_MOST_REASONS:], "explanation"),
        _lines("Slice in alarm", slices[:_MOST_LINES]) + _more(slices[_MOST_LINES:], "slice"),
        _lines("Window", digest.recent),
        _bullets("Notes", digest.notes),
    ]
    body = (each for section in sections if section for each in (Text(), *section))
    return Group(verdict, *_dim(digest.context), *body)


def as_text(digest: Digest) -> str:
    """Return the same display without colours."""
    text = StringIO()
    Console(file=text, width=80, color_system=None, force_jupyter=False).print(render(digest))
    return "\n".join(line.rstrip() for line in text.getvalue().splitlines())


def _table(headers: Sequence[str], numeric: Iterable[int]) -> Table:
    table = Table(box=None, pad_edge=False, header_style="bold")
    for position, header in enumerate(headers):
        if position in numeric:
            table.add_column(header, justify="right", no_wrap=True)
        else:
            table.add_column(header, overflow="fold")
    return table


def _scores(digest: Digest) -> Table:
    table = _table(["Feature", "Score", "Threshold", "p-value", "Shift", "Status"], range(1, 5))
    for row in digest.top(_MOST_LINES):
        table.add_row(
            Text(shorten(row["label"], 24), "" if row["kind"] == "feature" else "italic"),
            Text(number(row["swift_score"])),
            Text(number(row["threshold"])),
            Text(p_value(row["p_value"])),
            Text(number(row["shift"], "+")),
            Text(row["status"], _STYLES[row["tone"]]),
        )
    return table


def _metrics(digest: Digest) -> Table:
    headers = ["Metric", "Reference", "Estimated", "Interval", "Realised", "Status"]
    table = _table(headers, range(1, 5))
    for row in digest.metrics:
        table.add_row(
            Text(row["label"]),
            Text(number(row["reference"])),
            Text(number(row["estimated"])),
            Text(interval(row["low"], row["high"])),
            Text(number(row["realised"])),
            Text(row["status"], _STYLES[row["tone"]]),
        )
    return table


def _lines(title: str, lines: Sequence[Line]) -> list[RenderableType]:
    has_slices = any(line.slices_in_alarm for line in lines)
    table = _table([title, "Rows", "Verdict", *["Slices in drift"] * has_slices], (1, 3))
    for line in lines:
        table.add_row(
            Text(shorten(line.label, 32)),
            Text(f"{line.n_rows:,}"),
            Text(printable(line.finding), _STYLES[line.tone]),
            *[Text(f"{line.slices_in_alarm:,}")] * has_slices,
        )
    return [table] if lines else []


def _bullets(title: str, items: Sequence[str]) -> list[RenderableType]:
    table = Table.grid(padding=(0, 1))
    table.add_column()
    table.add_column(overflow="fold")
    for item in items:
        table.add_row("-", Text(printable(item)))
    return [Text(title, "bold"), table] if items else []


def _since(window: str | None) -> str:
    return f" (in drift since {window})" if window else ""


def _more(rest: Sequence[object], noun: str) -> list[RenderableType]:
    return _dim(counted(len(rest), f"more {noun}") if rest else "")


def _dim(text: str) -> list[RenderableType]:
    return [Text(text, "dim")] if text else []
