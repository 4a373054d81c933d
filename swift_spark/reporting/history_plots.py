"""Verdicts over time: one feature's timeline, and a heat map of features by windows."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any
from zoneinfo import ZoneInfo

import numpy as np
from matplotlib import dates
from matplotlib.artist import Artist
from matplotlib.colors import ListedColormap
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from swift_spark.base.arrays import Floats
from swift_spark.base.words import shorten
from swift_spark.counts.cells import WHOLE
from swift_spark.errors import ConfigError
from swift_spark.reporting import canvas
from swift_spark.reporting.grid import Grid
from swift_spark.signals.feature import Features

# In rising order of concern: windows that share a cell show their worst.
_SHADES = {
    "no drift": "#eaf2f8",
    "no drift, high score": canvas.PALE_BLUE,
    "not judged": "none",
    "drift": "#f2a65a",
    "drift, 2\N{MULTIPLICATION SIGN} threshold": canvas.ORANGE,
    "drift, 4\N{MULTIPLICATION SIGN} threshold": "#7f2f00",
}
_NOT_JUDGED = list(_SHADES).index("not judged")
_CELLS_AN_INCH = 48
MOST_AS_VECTORS = 400  # In SVG, a year of hours would take megabytes.


def plot_timeline(
    grid: Grid, feature: str, *, title: str | None = None, figsize: canvas.Size = (8, 4.5)
) -> tuple[Figure, Any]:
    """Return a figure and its two axes: of the score with its threshold, and of the shift."""
    column = grid.signals.find(feature)
    signal, _ = grid.signals.owners[column]
    if title is None:
        title = shorten(in_slice(grid, grid.names[column]), int(8 * figsize[0]))
    figure, axes = canvas.new_figure(figsize, title, nrows=2, sharex=True, height_ratios=[3, 2])
    edges = time_axis(axes[1], grid)
    middles, score = (edges[:-1] + edges[1:]) / 2, grid.score[:, column]
    dot, in_alarm = (4 if len(score) <= 80 else 1.5), grid.in_alarm[:, column]
    steps, threshold = edges.repeat(2)[1:-1], grid.threshold[:, column].repeat(2)
    entries: dict[str, Artist] = {
        "score": axes[0].plot(middles, score, ".-", color=canvas.BLUE, ms=dot, lw=dot / 5 + 0.5)[0],
        "threshold": axes[0].plot(steps, threshold, "--", color=canvas.INK, lw=1)[0],
        "drift": axes[0].plot(
            middles[in_alarm], score[in_alarm], "o", color=canvas.ORANGE, ms=dot + 1.5
        )[0],
    }
    shift = np.nan_to_num(grid.shift[:, column]).repeat(2)
    axes[1].fill_between(steps, shift, color=canvas.PALE_BLUE, linewidth=0)
    axes[1].axhline(0, color=canvas.MUTED, linewidth=0.8)
    axes[0].set_ylim(0, 1.08 * axes[0].get_ylim()[1])

    gaps = edges[np.flatnonzero(np.diff(np.r_[0, ~grid.is_judged, 0]))].reshape(-1, 2)
    for each, label in zip(axes, ("Score", "Shift"), strict=True):
        each.set_ylabel(f"{label}\n({signal.unit()})")
        each.grid(axis="y", color=canvas.FAINT)
        if len(gaps):
            spans = [(start, end - start) for start, end in gaps]
            each.broken_barh(
                spans, (0, 1), transform=each.get_xaxis_transform(), **canvas.NOT_JUDGED
            )
            entries["not judged"] = Patch(**canvas.NOT_JUDGED)
        for drawn in (*each.lines, *each.collections):
            drawn.set_rasterized(len(score) > MOST_AS_VECTORS)
    figure.align_ylabels()
    canvas.add_legend(figure, entries)
    return figure, axes


def plot_heatmap(
    grid: Grid,
    features: Sequence[str] | None = None,
    *,
    top: int = 25,
    title: str | None = None,
    figsize: canvas.Size | None = None,
) -> tuple[Figure, Any]:
    """Return a figure and its axes, with the given features or those most often in drift."""
    with np.errstate(divide="ignore", invalid="ignore"):
        ratio = grid.score / grid.threshold
    shades = np.where(grid.in_alarm, _NOT_JUDGED + 1 + (ratio >= 2) + (ratio >= 4), ratio >= 0.75)
    shades[~grid.is_judged] = _NOT_JUDGED
    n_features = len(grid.signals.of(Features).names)
    if top < 1 or (features is not None and not len(features)):
        raise ConfigError("A heat map needs a feature. Name one, or give top as 1 or more.")
    if features is None:
        # An alarm that is open now must not lose its row to old ones.
        is_open = grid.in_alarm[grid.is_judged][-2:].any(axis=0)
        keys = np.array([np.nansum(grid.score, axis=0), grid.in_alarm.sum(axis=0), is_open])
        ranked = np.lexsort(-keys[:, :n_features])[:top].tolist()
        columns = [*ranked, *range(n_features, len(grid.names))]
    else:
        columns = [
            grid.signals.find(name)
            for name in ([features] if isinstance(features, str) else features)
        ]

    size = figsize or (9, 1.7 + 0.22 * len(columns))
    if title is None:
        cut = f": top {top:,} of {n_features:,} features" * (features is None and top < n_features)
        title = shorten(in_slice(grid, f"Drift by {grid.calendar.granularity}") + cut, 80)
    figure, axes = canvas.new_figure(size, title)
    edges = time_axis(axes, grid)
    # A cell narrower than a pixel could hide an alarm.
    pooled = math.ceil(len(shades) / (_CELLS_AN_INCH * size[0]))
    firsts = np.arange(0, len(shades), pooled)
    if pooled > 1:
        axes.set_xlabel(f"{axes.get_xlabel()}\nA cell shows the worst of {pooled} windows")
    cells = np.maximum.reduceat(shades[:, columns], firsts).T
    axes.patch.set(**canvas.NOT_JUDGED)
    rows = np.arange(len(columns) + 1) - 0.5
    edges = np.r_[edges[firsts], edges[-1]]
    colours = ListedColormap(list(_SHADES.values()))
    axes.pcolormesh(edges, rows, cells, cmap=colours, vmin=0, vmax=len(_SHADES), rasterized=True)
    axes.hlines(rows, edges[0], edges[-1], color="white", linewidth=1.5, clip_on=False)
    if len(firsts) <= 7 * size[0]:
        axes.vlines(edges, rows[0], rows[-1], color="white", linewidth=1, clip_on=False)
    axes.spines[:].set_visible(False)
    canvas.name_rows(axes, [shorten(grid.names[c], canvas.name_width(figure)) for c in columns])
    entries: dict[str, Artist] = {name: Patch(facecolor=shade) for name, shade in _SHADES.items()}
    canvas.add_legend(figure, entries | {"not judged": Patch(**canvas.NOT_JUDGED)})
    return figure, axes


def in_slice(grid: Grid, title: str) -> str:
    return title if grid.where == WHOLE else f"{title}, {grid.where}"


def time_axis(axes: Any, grid: Grid) -> Floats:
    """Show local time along the axes, and return where the windows begin and end on it."""
    calendar = grid.calendar
    instants = np.array([*grid.windows, calendar.end(grid.windows[-1])], "datetime64[s]")
    edges, zone = dates.date2num(instants), ZoneInfo(calendar.time_zone)
    least, most = (3, 8) if axes.figure.get_figwidth() > 6 else (2, 6)
    locator = dates.AutoDateLocator(zone, minticks=least, maxticks=most)
    axes.xaxis.set_major_locator(locator)
    formats = ["%Y", "%b", "%b %d", "%H:%M", "%H:%M", "%H:%M"]
    firsts = ["%Y", "%b\n%Y", "%b %d", "%b %d", "%H:%M", "%H:%M"]
    axes.xaxis.set_major_formatter(
        dates.ConciseDateFormatter(locator, zone, formats, zero_formats=firsts, show_offset=False)
    )
    years = dict.fromkeys(str(calendar.local(grid.windows[i]).year) for i in (0, -1))
    axes.set(xlim=(edges[0], edges[-1]), xlabel=f"{' to '.join(years)}, {calendar.time_zone}")
    return edges
