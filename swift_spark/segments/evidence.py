"""Tells a segment with a fault from one that has always gone with the feature."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from swift_spark.segments.axes import Axis
from swift_spark.segments.scored import Scored, Segment, rows_of
from swift_spark.segments.splits import sharpness

_RIVALS = 3
_LEAST_SHARPNESS, _LEAST_NOVELTY = 0.4, 0.4
_FLAT = 0.1  # Of the contrast between a segment and the other rows.
_STARK = 2.5  # Standard deviations of the other rows.


class Evidence(NamedTuple):
    """How far a segment stands out, and whether its columns tell nothing of the other rows."""

    strength: float
    is_isolated: bool


class Judge:
    """Holds segments against the columns that foretell the scores best."""

    def __init__(self, scored: Scored, axes: Sequence[Axis]) -> None:
        self._scored = scored
        self._rivals = sorted(axes, key=lambda axis: -scored.usual(axis).spread)[:_RIVALS]

    def evidence(self, segment: Segment) -> Evidence | None:
        """Return None for a segment that looks like a mere correlation.

        That is one with a blunt border, or one whose scores are much as some column foretells from
        the rows outside it.
        """
        scored, whole = self._scored, self._scored.whole
        part = scored.part(rows := rows_of(segment))
        others = 1 - part.size / whole.size
        if not 0 < others < 1 or (contrast := (part.mean - whole.mean) / others) <= 0:
            return None
        sharp = min(sharpness(x, context.tally(x.axis)) for x, context in scored.contexts(segment))
        tallies = {axis: part.tally(axis) for axis in [*self._rivals, *(x.axis for x in segment)]}
        usual = {axis: scored.usual(axis, tally) for axis, tally in tallies.items()}
        foretold = max((tallies[x].sizes * usual[x].means).sum() / part.size for x in tallies)
        novelty = min(1 - foretold / contrast, 1)
        if sharp < _LEAST_SHARPNESS or novelty < _LEAST_NOVELTY:
            return None
        strength = (novelty * contrast) ** 2 * part.size * others / whole.variance
        # Outside one of its two values a flag has nothing to tell apart, so it must be stark.
        is_stark = contrast**2 > _STARK**2 * scored.part(~rows).variance
        is_isolated = all(
            each.spread < _FLAT * contrast and (is_stark or (each.sizes > 0).sum() > 1)
            for each in (usual[split.axis] for split in segment)
        )
        return Evidence(strength * sharp, is_isolated)
