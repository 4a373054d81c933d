"""The model's metrics over time: estimated, with an interval, against realised."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.figure import Figure

from swift_spark.base.words import shorten
from swift_spark.errors import UnknownKeyError
from swift_spark.reporting import canvas
from swift_spark.reporting.grid import Grid
from swift_spark.reporting.history_plots import MOST_AS_VECTORS, in_slice, time_axis
from swift_spark.signals.performance.signal import Performance


def plot_performance(
    grid: Grid,
    metrics: str | Sequence[str] | None = None,
    *,
    title: str | None = None,
    figsize: canvas.Size | None = None,
) -> tuple[Figure, Any]:
    """Return a figure, and an array with the axes of each metric."""
    known = grid.signals.require_performance().names
    names = [metrics] if isinstance(metrics, str) else list(metrics or known)
    if unknown := [name for name in names if name not in known]:
        raise UnknownKeyError(f"This model has no metric {unknown[0]!r}. It has {list(known)}.")
    size = figsize or (8, 1.6 + 1.5 * len(names))
    if title is None:
        title = shorten(in_slice(grid, "Performance"), int(8 * size[0]))
    figure, axes = canvas.new_figure(size, title, nrows=len(names), sharex=True, squeeze=False)
    edges = time_axis(axes[-1, 0], grid)
    middles, steps = (edges[:-1] + edges[1:]) / 2, edges.repeat(2)[1:-1]
    dot, entries = 4.5 if len(middles) <= 80 else 1.5, dict[str, Artist]()
    for panel, name in zip(axes[:, 0], names, strict=True):
        column = grid.signals.positions[Performance.kind, name]
        reference, estimated, low, high, realised = (
            grid.values(each)[:, column]
            for each in ("reference", "estimated", "low", "high", "realised")
        )
        in_alarm, shown = (
            grid.in_alarm[:, column],
            np.where(np.isnan(realised), estimated, realised),
        )
        band = panel.fill_between(steps, low.repeat(2), high.repeat(2), color="#d7e7f3", lw=0)
        entries = {
            "estimated": panel.plot(steps, estimated.repeat(2), color=canvas.BLUE, lw=1.3)[0],
            "95% interval": band,
            "realised": panel.plot(middles, realised, "o", color=canvas.INK, ms=dot - 1)[0],
            "reference": panel.plot(steps, reference.repeat(2), "--", color=canvas.MUTED, lw=1)[0],
            "alarm": panel.plot(
                middles[in_alarm], shown[in_alarm], "o", mfc="none", mec=canvas.ORANGE, ms=dot + 3
            )[0],
        }
        panel.set_ylabel(name)
        panel.grid(axis="y", color=canvas.FAINT)
        for drawn in (*panel.lines, *panel.collections):
            drawn.set_rasterized(len(middles) > MOST_AS_VECTORS)
    figure.align_ylabels()
    canvas.add_legend(figure, entries)
    return figure, axes[:, 0]
