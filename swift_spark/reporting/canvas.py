"""What all plots share: colours, a figure that pyplot does not know of, and literal text."""

from __future__ import annotations

from collections.abc import Sequence
from io import BytesIO
from typing import Any

from matplotlib.artist import Artist
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

# From Okabe and Ito's palette, which stays distinct under each kind of colour blindness.
BLUE, ORANGE = "#0072b2", "#d55e00"
CLASS_COLOURS = (BLUE, "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000")
INK, MUTED, GREY, FAINT, PALE_BLUE = "#1c2430", "#5b6673", "#b4bcc6", "#e8ebef", "#9cc5e0"
NOT_JUDGED: dict[str, Any] = {
    "facecolor": GREY,
    "edgecolor": "white",
    "hatch": "////",
    "linewidth": 0,
}
# Names are the user's, and may hold dollar signs.
LITERAL: dict[str, Any] = {"parse_math": False, "usetex": False}
ROUND_STEPS = (1, 2, 5, 10)

Size = tuple[float, float]


class _Figure(Figure):
    def _repr_png_(self) -> bytes:
        """Notebooks show a plain figure only once pyplot has set them up."""
        image = BytesIO()
        self.savefig(image, format="png")
        return image.getvalue()


def new_figure(size: Size, title: str, **grid: Any) -> tuple[Figure, Any]:
    """Return a figure and its axes, arranged as by `Figure.subplots`."""
    figure = _Figure(figsize=size, facecolor="white")
    FigureCanvasAgg(figure)
    figure.set_layout_engine("constrained", w_pad=0.06, h_pad=0.05, wspace=0.06)
    axes = figure.subplots(**grid)
    figure.suptitle(title, x=0.01, ha="left", size=11, weight="bold", color=INK, **LITERAL)
    for each in figure.axes:
        each.set(facecolor="white", axisbelow=True)
        each.spines[["top", "right"]].set_visible(False)
        each.spines[["left", "bottom"]].set_color(GREY)
        each.tick_params(labelsize=9, labelcolor=INK, color=GREY)
        for axis in (each.xaxis, each.yaxis):
            axis.set_major_locator(MaxNLocator(5, steps=ROUND_STEPS, min_n_ticks=3))
            axis.label.set(size=9, color=MUTED, **LITERAL)
    return figure, axes


def add_legend(figure: Figure, entries: dict[str, Artist]) -> None:
    """Put a legend below the axes, where it hides nothing, in as many columns as fit."""
    inches, room = [0.42 + 0.068 * len(label) for label in entries], figure.get_figwidth()
    legend = figure.legend(
        list(entries.values()),
        ["-"] * len(entries),  # Matplotlib would drop a label that starts with an underscore.
        loc="outside lower center",
        ncols=len(inches) if sum(inches) < room else max(int(room / max(inches)), 1),
        frameon=False,
        fontsize=9,
        columnspacing=1.2,
        handlelength=1.4,
    )
    for text, label in zip(legend.get_texts(), entries, strict=True):
        text.set(text=label, color=INK, **LITERAL)


def name_rows(axes: Any, names: Sequence[str]) -> None:
    """Label the rows of a horizontal plot, from the top down."""
    axes.set_yticks(range(len(names)), names, **LITERAL)
    axes.set_ylim(len(names) - 0.5, -0.5)
    axes.tick_params(axis="y", length=0)


def name_width(figure: Figure) -> int:
    """Return how many characters of a name leave room for the plot beside it."""
    return int(4 * figure.get_figwidth())
