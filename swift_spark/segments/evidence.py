"""Tells a segment with a fault from one that has always gone with the feature."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from swift_spark.base.arrays import Bools
from swift_spark.segments.axes import Axis
from swift_spark.segments.scored import Scored, Segment, rows_of
from swift_spark.segments.splits import LEAST_SHARPNESS, sharpness

_RIVALS = 3  # How many columns try to foretell a segment's scores.
_LEAST_NOVELTY = 0.4  # The part of its contrast with the other rows that they must leave.
# What its own columns tell of the other rows, over that contrast: nothing, and a plain trend.
_FLAT, _SLOPED = 0.1, 0.2
_LARGE = 0.15  # This share of the rows, cut from a trend, can offset a move of all rows.
_LEAST_OTHERS = 0.4  # With fewer rows outside a segment, it is they that stand out.
_SURE = 7**2  # The strength that the best of all segments does not reach by luck.
# In standard deviations of the other rows: a contrast worth naming, and one that correlations
# seldom give.
_CLEAR, _STARK = 0.6, 2.5
_RELATED = 0.3  # The correlation from which a column goes with the feature.
_ONE_VALUE = 0.95  # A column whose other rows share a value this often can tell nothing of them.


class Evidence(NamedTuple):
    """How a segment stands out: by what `contrast` in mean score, and `strength` as a squared z.

    An isolated one surely does, on columns that tell nothing of the other rows. A clear one
    is far enough from them to be worth naming, and a stark one farther than correlations reach.
    """

    strength: float
    contrast: float
    is_isolated: bool
    is_clear: bool
    is_stark: bool


class Judge:
    """Holds segments against the columns that foretell the scores best.

    The search ran on `scored`, which is `raw` less any trends. `heights` scores the feature itself.
    """

    def __init__(self, heights: Scored, raw: Scored, scored: Scored, axes: Sequence[Axis]) -> None:
        self._heights = heights
        self._raw, self._scored, self._rivals = raw, scored, scored.telling(axes)[:_RIVALS]

    def evidence(self, segment: Segment) -> Evidence | None:
        """Return None for a segment that looks like a mere correlation.

        That is one with a blunt border, one whose scores are much as some column foretells from
        the rows outside it, or a large one whose columns go with the scores of those rows too.
        """
        raw, scored, whole = self._raw, self._scored, self._scored.whole
        part = scored.part(rows := rows_of(segment))
        others = 1 - part.size / whole.size
        if not 0 < others < 1 or (contrast := (part.mean - whole.mean) / others) <= 0:
            return None
        sharp = min(sharpness(x, context.tally(x.axis)) for x, context in scored.contexts(segment))
        tallies = {axis: part.tally(axis) for axis in [*self._rivals, *(x.axis for x in segment)]}
        foretold = max((y.sizes * scored.usual(x, y).means).sum() for x, y in tallies.items())
        novel = min(contrast - foretold / part.size, contrast)
        inside = raw.part(rows)
        whole_contrast = max((inside.mean - raw.whole.mean) / others, contrast)
        if sharp < LEAST_SHARPNESS or novel < _LEAST_NOVELTY * whole_contrast:
            return None
        outside = [raw.usual(x.axis, inside.tally(x.axis)) for x in segment]
        told = max(each.spread for each in outside)
        if told > _SLOPED * contrast and 1 - others > _LARGE:
            return None

        strength = sharp * novel**2 * part.size * others / whole.variance
        deviation = raw.part(~rows).variance ** 0.5
        is_stark = contrast > _STARK * deviation
        can_tell = all(each.sizes.max() < _ONE_VALUE * each.sizes.sum() for each in outside)
        is_flat = told < _FLAT * contrast and (can_tell or is_stark)
        stands_out = strength > _SURE and others > _LEAST_OTHERS
        is_isolated = stands_out and is_flat and not self._is_related(segment, rows)
        return Evidence(strength, contrast, is_isolated, novel > _CLEAR * deviation, is_stark)

    def _is_related(self, segment: Segment, rows: Bools) -> bool:
        """Whether one of a segment's columns goes with the feature in the other rows."""
        heights = self._heights
        inside, least = heights.part(rows), _RELATED * heights.part(~rows).variance ** 0.5
        return any(heights.usual(x.axis, inside.tally(x.axis)).spread > least for x in segment)
