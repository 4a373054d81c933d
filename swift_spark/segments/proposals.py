"""Segments whose rows score high, each with the evidence that a fault lies in it."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from swift_spark.segments.axes import Axis
from swift_spark.segments.scored import Scored, Segment, rows_of
from swift_spark.segments.splits import LUCK, best_split, sharpness

_SEEDS, _PARTNERS, _RIVALS = 24, 2, 3
_LEAST_SHARPNESS, _LEAST_NOVELTY = 0.4, 0.4
_FLAT = 0.1


class Evidence(NamedTuple):
    """How far a segment stands out, and whether its columns tell nothing of the other rows."""

    strength: float
    is_isolated: bool


class Proposals:
    """Grows segments from each column's best condition."""

    def __init__(self, scored: Scored, axes: Sequence[Axis]) -> None:
        self.scored, self._axes = scored, axes
        self._rivals = sorted(axes, key=lambda axis: -scored.usual(axis).spread)[:_RIVALS]

    def __iter__(self) -> Iterator[Segment]:
        scored = self.scored
        alone = (best_split(axis, scored.total(axis)) for axis in self._axes)
        seeds = [split for split in alone if split.strength > -LUCK / 2]
        seeds.sort(key=lambda x: -x.strength * max(sharpness(x, scored.total(x.axis)), 0) ** 2)
        for seed in seeds[:_SEEDS]:
            if seed.strength > LUCK:
                yield (seed,)
            part = scored.part(seed.rows())
            partners = [scored.narrowing(x, part) for x in self._axes if x is not seed.axis]
            for second in sorted(partners, key=lambda split: -split.strength)[:_PARTNERS]:
                if second.strength > 0:
                    first = scored.narrowing(seed.axis, scored.part(second.rows()))
                    second = scored.narrowing(second.axis, scored.part(first.rows()))
                    if min(first.strength, second.strength) > LUCK:
                        yield first, second

    def evidence(self, segment: Segment) -> Evidence | None:
        """Return None for a segment that looks like a mere correlation.

        That is one with a blunt border, or one whose scores are much as some column foretells from
        the rows outside it.
        """
        scored, whole = self.scored, self.scored.whole
        part = scored.part(rows_of(segment))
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
        # Outside one of its two values, a flag has nothing left to tell apart.
        is_isolated = all(
            each.spread < _FLAT * contrast and (each.sizes > 0).sum() > 1
            for each in (usual[split.axis] for split in segment)
        )
        return Evidence(strength * sharp, is_isolated)
