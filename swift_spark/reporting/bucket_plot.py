"""A feature's levels, beside the share of each sample's rows in its buckets."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator

from swift_spark.base.arrays import Floats
from swift_spark.base.words import listed, shorten
from swift_spark.bucketing import build_buckets
from swift_spark.counts.lookup import NULL_BUCKET
from swift_spark.counts.summary import Summary
from swift_spark.errors import ConfigError, UnknownKeyError
from swift_spark.reporting import canvas
from swift_spark.signals.explanation import lower_edge, name_labels
from swift_spark.signals.prediction import Prediction
from swift_spark.signals.registry import Signals
from swift_spark.types import BucketSet

_MOST_BARS = 24
_MOST_CATEGORIES = 12
_SAMPLE_STYLES: tuple[dict[str, Any], ...] = (
    {"facecolor": canvas.GREY, "linewidth": 0},
    {"facecolor": canvas.ORANGE + "26", "edgecolor": canvas.ORANGE, "linewidth": 1.3},
)


def plot_buckets(
    signals: Signals,
    feature: str,
    samples: Mapping[str, Summary],
    *,
    by: str = "auto",
    class_name: str | None = None,
    title: str | None = None,
    figsize: canvas.Size = (8, 5),
) -> tuple[Figure, Any]:
    """Return a figure and its two axes: of the levels, and of the shares of one or two samples."""
    if by not in ("auto", "value", "bucket"):
        raise ConfigError(f"by must be 'auto', 'value' or 'bucket', not {by!r}.")
    (signal, _), layout = signals.bucketed(feature), signals.profile.layout
    buckets = layout.columns[layout.position(feature)]
    shares = np.array([each.bucket_counts(feature) / each.n_rows for each in samples.values()])
    outputs = _outputs(signal.classes, buckets, class_name)
    levels = buckets.levels[outputs]
    if isinstance(signal, Prediction):
        buckets, levels, shares = _cropped(buckets, levels, shares)

    title = shorten(feature, int(8 * figsize[0])) if title is None else title
    if buckets.is_categorical:
        figure, axes = canvas.new_figure(figsize, title, ncols=2, sharey=True)
        _draw_categories(axes, buckets, levels, shares, canvas.name_width(figure))
    else:
        figure, axes = canvas.new_figure(figsize, title, nrows=2, sharex=True)
        _draw_intervals(axes, buckets, levels, shares, by, int(figsize[0]))
    level_axis, share_axis = (each.xaxis if buckets.is_categorical else each.yaxis for each in axes)
    level_axis.set_label_text(f"Level\n({signal.unit()})")
    share_axis.set_label_text("Share of rows")
    share_axis.set_major_formatter(lambda share, _: f"{100 * share:g}%")
    for axis in (level_axis, share_axis):
        axis.grid(color=canvas.FAINT)
    figure.align_ylabels()

    entries: dict[str, Artist] = {
        name: Patch(**style) for name, style in zip(samples, _SAMPLE_STYLES, strict=False)
    }
    if signal.classes:
        for output, colour in zip(outputs, canvas.CLASS_COLOURS, strict=False):
            entries[f"class {shorten(signal.classes[output], 20)}"] = Line2D([], [], color=colour)
    canvas.add_legend(figure, entries)
    return figure, axes


def _outputs(classes: Sequence[str], buckets: BucketSet, class_name: str | None) -> list[int]:
    """Return the class that was asked for, or those whose levels vary most."""
    if class_name is None:
        widest = np.argsort(-np.ptp(buckets.levels, axis=1), kind="stable")
        return sorted(widest[: len(canvas.CLASS_COLOURS)].tolist())
    if len(buckets.levels) == 1 or str(class_name) not in classes:
        known = listed(classes, 10) if len(buckets.levels) > 1 else "one output only"
        raise UnknownKeyError(f"There is no class {class_name!r}: the levels are for {known}.")
    return [classes.index(str(class_name))]


def _cropped(
    buckets: BucketSet, levels: Floats, shares: Floats
) -> tuple[BucketSet, Floats, Floats]:
    """Leave out the empty intervals at either end, whose levels would dwarf all others."""
    filled = np.flatnonzero(shares[:, 1:].any(axis=0))
    first, last = (filled[0], filled[-1]) if len(filled) else (0, buckets.num_buckets - 2)
    kept = np.r_[NULL_BUCKET, first + 1 : last + 2]
    inner = build_buckets(buckets.decision_points[first:last], buckets.feature_name)
    return inner, levels[:, kept], shares[:, kept]


def _draw_intervals(
    axes: Any, buckets: BucketSet, levels: Floats, shares: Floats, by: str, n_ticks: int
) -> None:
    cuts = buckets.decision_points
    has_scale = len(cuts) > 1 and np.abs(cuts).max() < 1e300 and np.ptp(cuts) > 1e-30
    if has_scale and (by == "value" or (by == "auto" and _is_spread(cuts, shares))):
        margin = np.ptp(cuts) / 12
        edges = np.r_[cuts[0] - margin, cuts, cuts[-1] + margin]
        locator = MaxNLocator(n_ticks + 2, steps=canvas.ROUND_STEPS)
        round_values = np.array(locator.tick_values(cuts[0], cuts[-1]))
        ticks = {x: f"{x:,.10g}" for x in round_values if edges[0] <= x <= edges[-1]}
        axes[1].set_xlabel("Value (the outer buckets are open-ended)")
    else:
        edges = np.arange(len(cuts) + 2.0)
        named = range(1, len(cuts) + 1, len(cuts) // (n_ticks + 1) + 1)
        ticks = {x: edge.text for x in named if (edge := lower_edge(buckets, x + 1))}
        axes[1].set_xlabel("Value, with one step a bucket")

    # Neighbours share a bar, since 250 bars show only noise.
    even = np.linspace(edges[0], edges[-1], _MOST_BARS + 1)
    bounds = np.unique(np.abs(edges[:, None] - even).argmin(axis=0))
    bars = np.add.reduceat(shares[:, 1:], bounds[:-1], axis=1)
    pieces = [(levels[:, 1:], edges, bars, edges[bounds])]
    if shares[:, NULL_BUCKET].any():
        aside = edges[0] - np.ptp(edges) * np.array([0.18, 0.12])
        pieces.append((levels[:, :1], aside, shares[:, :1], aside))
        ticks[aside.mean()] = "missing"
    for steps, step_edges, heights, bar_edges in pieces:
        for each, colour in zip(steps, canvas.CLASS_COLOURS, strict=False):
            axes[0].stairs(each, step_edges, baseline=None, color=colour, linewidth=1.6)
        for each, style in zip(heights, _SAMPLE_STYLES, strict=False):
            axes[1].stairs(each, bar_edges, fill=True, **style)
    axes[0].axhline(0, color=canvas.GREY, linewidth=0.8, zorder=0.9)
    axes[1].set_xticks(list(ticks), list(ticks.values()))


def _is_spread(cuts: Floats, shares: Floats) -> bool:
    """Whether the feature's own scale leaves its buckets wide enough to see."""
    widths = np.diff(cuts) / np.ptp(cuts)
    in_slivers = shares[:, 2:-1] @ (widths < 1e-3)
    low, high = np.quantile(cuts, [0.1, 0.9])
    return bool(len(cuts) > 12 and high - low > 0.3 * np.ptp(cuts) and in_slivers.max() < 0.25)


def _draw_categories(
    axes: Any, buckets: BucketSet, levels: Floats, shares: Floats, width: int
) -> None:
    interest = np.abs(shares[-1] - shares[0]) + 0.05 * shares.max(axis=0)
    order = np.argsort(-interest, kind="stable")[: np.count_nonzero(interest)].tolist()
    shown, rest = order[:_MOST_CATEGORIES], order[_MOST_CATEGORIES:]
    shown.sort(key=lambda index: -levels[0, index])
    names = [shorten(_category(buckets, index), width) for index in shown]
    for each, colour in zip(levels[:, shown], canvas.CLASS_COLOURS, strict=False):
        axes[0].plot(each, range(len(shown)), "o", color=colour, markersize=5)
    bars = shares[:, shown]
    if rest:  # As a bar, their sum would dwarf the others.
        total = " to ".join(f"{share:.0%}" for share in shares[:, rest].sum(axis=1))
        axes[1].text(0, len(shown), f" {total}", va="center", size=9, color=canvas.MUTED)
        names.append(f"{len(rest):,} more")
    height = min(0.72, 0.13 * len(names)) / len(bars)
    for i, (each, style) in enumerate(zip(bars, _SAMPLE_STYLES, strict=False)):
        axes[1].barh(
            np.arange(len(shown)) + (i + 0.5 - len(bars) / 2) * height, each, height, **style
        )
    axes[0].axvline(0, color=canvas.GREY, linewidth=0.8, zorder=0.9)
    axes[0].grid(axis="y", color=canvas.FAINT)
    axes[0].margins(x=0.1)
    axes[1].tick_params(axis="y", length=0)
    for each in axes:
        each.locator_params(axis="x", nbins=max(width // 8, 3))
    canvas.name_rows(axes[0], names)


def _category(buckets: BucketSet, index: int) -> str:
    if index == NULL_BUCKET:
        return "missing"
    return name_labels(buckets, [index]) if buckets.buckets[index].categories else "unseen"
