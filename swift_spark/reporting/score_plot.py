"""The features' scores against their thresholds, for one result or two."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import pyarrow as pa
from matplotlib.artist import Artist
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from swift_spark.alarms.outcome import ALARMS, Status
from swift_spark.base.words import shorten
from swift_spark.errors import ConfigError, DataError
from swift_spark.reporting import canvas
from swift_spark.signals.feature import Features

_BARS: dict[str, tuple[str, dict[str, Any]]] = {
    Status.NEW_DRIFT: ("drift", {"facecolor": canvas.ORANGE}),
    Status.ONGOING_DRIFT: ("drift", {"facecolor": canvas.ORANGE}),
    Status.OK: ("no drift", {"facecolor": canvas.PALE_BLUE}),
    Status.RECOVERED: ("no drift", {"facecolor": canvas.PALE_BLUE}),
    Status.ACCEPTED: ("no drift", {"facecolor": canvas.PALE_BLUE}),
    Status.TOO_FEW_ROWS: ("too few rows", canvas.NOT_JUDGED),
}
_THRESHOLD: dict[str, Any] = {"color": canvas.INK, "marker": "|", "ms": 12, "mew": 1.5, "ls": ""}


def plot_swift_scores(
    scale: str,
    tables: Sequence[pa.Table],
    *,
    labels: Sequence[str] = ("first", "second"),
    top: int = 20,
    title: str | None = None,
    figsize: canvas.Size | None = None,
) -> tuple[Figure, Any]:
    """Return a figure and its axes: one for one result's rows, a pair for two."""
    if top < 1 or len(labels) < len(tables):
        raise ConfigError("Give top as 1 or more, and labels as one name for each result.")
    results = [
        {row["feature_name"]: row for row in table.to_pylist() if row["kind"] == Features.kind}
        for table in tables
    ]
    if odd := sorted(results[0].keys() ^ results[-1].keys()):
        raise DataError(f"Only one of the results has {odd[:5]}. Compare results of like features.")

    def rank(name: str) -> tuple[bool, float]:
        return max((x[name]["status"] in ALARMS, x[name]["swift_score"] or 0) for x in results)

    names = sorted(results[0], key=rank, reverse=True)[:top]
    if title is None:
        is_cut = len(names) < len(results[0])
        title = "SWIFT scores" + f": top {top:,} of {len(results[0]):,} features" * is_cut
    size = figsize or (8, 1.6 + 0.25 * len(names))
    figure, axes = canvas.new_figure(size, title, ncols=len(results), sharex=True, sharey=True)
    entries: dict[str, Artist] = {}
    for panel, result, label in zip(figure.axes, results, labels, strict=False):
        rows = [result[name] for name in names]
        for status, (meaning, style) in _BARS.items():
            if places := [i for i, row in enumerate(rows) if row["status"] == status]:
                panel.barh(places, [rows[i]["swift_score"] or 0 for i in places], 0.62, **style)
                entries[meaning] = Patch(**style)
        panel.plot([row["threshold"] for row in rows], range(len(rows)), **_THRESHOLD)
        panel.set_xlabel(f"Score ({scale})")
        panel.grid(axis="x", color=canvas.FAINT)
        canvas.name_rows(panel, [shorten(name, canvas.name_width(figure)) for name in names])
        if len(results) > 1:
            panel.set_title(shorten(label, 30), loc="left", size=10, **canvas.LITERAL)
    figure.axes[0].set_xlim(left=0)
    canvas.add_legend(figure, entries | {"threshold": Line2D([], [], **_THRESHOLD)})
    return figure, axes
