"""A digest as HTML: one page that needs nothing beside it, or a fragment for a notebook."""

from __future__ import annotations

import re
import warnings
from base64 import b64encode
from collections.abc import Callable
from functools import cache
from io import BytesIO
from typing import TYPE_CHECKING, Any, NamedTuple

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup, escape

from swift_spark.alarms.fitted import Fit
from swift_spark.alarms.policy import Policy
from swift_spark.base import words
from swift_spark.counts.cells import WHOLE, Slice
from swift_spark.counts.summary import Summary
from swift_spark.reporting.digest import Digest
from swift_spark.reporting.grid import Grid
from swift_spark.reporting.verdicts import Row
from swift_spark.signals.bucketed import Bucketed
from swift_spark.signals.explanation import Explanation, format_shares
from swift_spark.signals.feature import Features

if TYPE_CHECKING:
    from matplotlib.figure import Figure

Samples = Callable[[Row], dict[str, Summary]]

# These bound the page's size and time, whatever the size of the report.
_MOST_PLOTTED = 10
_MOST_CARDS = 500
_MOST_MAPPED = 20
# In inches. Two plots fill a desktop's row, and one is legible on a phone.
_HALF, _FULL = 4.5, 9.4
_PANEL = (_HALF, 3.6)


class Card(NamedTuple):
    """One alarm: its row, the slice that it is in, why it moved, and its plots by description."""

    row: Row
    where: Slice
    explanation: Explanation | None
    plots: dict[str, str]


def fragment(digest: Digest) -> str:
    """Return the digest without plots, styled so that it leaves the page around it alone."""
    return _templates().get_template("fragment.html").render(digest=digest)


def page(
    digest: Digest, policy: Policy, samples: Samples, grid_of: Callable[[Slice], Grid] | None = None
) -> str:
    """Return the whole page.

    `samples` gives the baseline and the rows that a row in alarm judges, by name. A report also
    gives `grid_of`, for the history of a slice.
    """
    fit, grid_of = policy.fit, grid_of and cache(grid_of)
    alarms = digest.alarms
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph|Matplotlib currently")  # Browsers draw the text.
        cards = [
            _card(policy, row, samples, grid_of, is_plotted=position < _MOST_PLOTTED)
            for position, row in enumerate(alarms[:_MOST_CARDS])
        ]
        heatmaps = _heatmaps(grid_of(WHOLE)) if grid_of else []
        metric_plots = _metric_plots(grid_of(WHOLE)) if grid_of else []
    return (
        _templates()
        .get_template("page.html")
        .render(
            digest=digest,
            profile=fit.profile,
            notes=fit.notes,
            settings=policy.settings,
            cards=cards[:_MOST_PLOTTED],
            folded_cards=cards[_MOST_PLOTTED:],
            n_without_card=len(alarms) - len(cards),
            heatmaps=heatmaps,
            metric_plots=metric_plots,
            movers=_movers(fit, digest),
        )
    )


def plotted_slices(digest: Digest) -> set[Slice]:
    """Return the slices whose history the page draws."""
    return {Slice(row["slice_key"], row["slice_value"]) for row in digest.alarms[:_MOST_PLOTTED]}


def _card(
    policy: Policy,
    row: Row,
    samples: Samples,
    grid_of: Callable[[Slice], Grid] | None,
    *,
    is_plotted: bool,
) -> Card:
    from swift_spark.reporting import bucket_plot, history_plots, performance_plot

    where, name = Slice(row["slice_key"], row["slice_value"]), row["feature_name"]
    explanation, figures = None, {}
    fit = policy.fit
    signal, index = fit.signals.owners[row["position"]]
    if isinstance(signal, Bucketed):
        pair = samples(row)
        baseline, current = pair.values()
        output = signal.highest_output(baseline, current, index, policy.settings.order)
        explanation = signal.explain(baseline, current, index, output)
        if is_plotted:
            title = "Where the rows lie"
            figures[title], _ = bucket_plot.plot_buckets(
                fit.signals,
                name,
                pair,
                class_name=explanation.class_name,
                title=title,
                figsize=_PANEL,
            )
    if is_plotted and grid_of and row["cause"]:
        title = "Since when"
        figures[title], _ = performance_plot.plot_performance(
            grid_of(where), name, title=title, figsize=_PANEL
        )
    # Plots go by name, and a feature may have taken that of another signal.
    elif is_plotted and grid_of and fit.signals.find(name) == row["position"]:
        title = "Since when"
        figures[title], _ = history_plots.plot_timeline(
            grid_of(where), name, title=title, figsize=_PANEL
        )
    return Card(row, where, explanation, {title: _image(f) for title, f in figures.items()})


def _movers(fit: Fit, digest: Digest) -> list[Row]:
    """Return the largest terms of the net shift. With classes, each row has its own class."""
    features = [
        row for row in digest.rows if row["kind"] == Features.kind and not fit.profile.classes
    ]
    return sorted(features, key=lambda row: -abs(row["shift"] or 0))[:6]


def _heatmaps(grid: Grid) -> list[str]:
    """Return the heat map for a wide screen and for a narrow one."""
    from swift_spark.reporting.history_plots import plot_heatmap

    height = 1.4 + 0.2 * min(len(grid.names), _MOST_MAPPED + 1)
    sizes = [(_FULL, height), (_HALF, height + 0.4)]
    return [_image(plot_heatmap(grid, top=_MOST_MAPPED, figsize=size)[0]) for size in sizes]


def _metric_plots(grid: Grid) -> list[str]:
    """Return the leading metric's history for a wide screen and for a narrow one, if it has any."""
    from swift_spark.reporting.performance_plot import plot_performance

    if (signal := grid.signals.performance) is None:
        return []
    title, sizes = "Estimated and realised", [(_FULL, 3.2), _PANEL]
    figures = (plot_performance(grid, signal.names[0], title=title, figsize=x)[0] for x in sizes)
    return list(map(_image, figures))


def _image(figure: Figure) -> str:
    """Return a figure as the address of an image, in which nothing can run or be fetched."""
    from matplotlib import rc_context

    image = BytesIO()
    # Text stays text, which is smaller, and the salt makes equal reports give equal pages.
    with rc_context({"svg.fonttype": "none", "svg.hashsalt": "swift", "svg.image_inline": True}):
        figure.savefig(image, format="svg", dpi=200, metadata={"Date": None, "Creator": None})
    return f"data:image/svg+xml;base64,{b64encode(image.getvalue()).decode()}"


def _dated(text: str) -> Markup:
    """Escape a text, and keep its dates from breaking at their hyphens."""
    safe = str(escape(words.printable(text)))
    return Markup(re.sub(r"\d{4}-\d\d-\d\d", r"<time>\g<0></time>", safe))


@cache
def _templates() -> Environment:
    def as_text(value: Any) -> Any:
        return words.printable(value) if type(value) is str else value  # Not a macro's markup.

    templates = Environment(
        loader=PackageLoader("swift_spark.reporting"),
        autoescape=True,
        undefined=StrictUndefined,
        finalize=as_text,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters |= {
        "dated": _dated,
        "interval": words.interval,
        "number": words.number,
        "p_value": words.p_value,
        "counted": words.counted,
        "shares": format_shares,
        "thousands": "{:,}".format,
    }
    return templates
