"""Segments whose rows score high, for the search to choose from."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from swift_spark.segments.axes import Axis
from swift_spark.segments.scored import Scored, Segment
from swift_spark.segments.splits import LUCK, best_split, sharpness

# How many columns are tried as a first condition, and how many as the second of each.
_SEEDS, _PARTNERS = 24, 2


def proposals(scored: Scored, axes: Sequence[Axis]) -> Iterator[Segment]:
    """Yield each column's best condition, alone and with those that narrow it best.

    Each of a pair is fitted again within the other, and must set rows apart there.
    """
    alone = (best_split(axis, scored.total(axis)) for axis in axes)
    seeds = [split for split in alone if split.strength > -LUCK / 2]
    seeds.sort(key=lambda x: -x.strength * max(sharpness(x, scored.total(x.axis)), 0) ** 2)
    for seed in seeds[:_SEEDS]:
        if seed.strength > LUCK:
            yield (seed,)
        part = scored.part(seed.rows())
        partners = [scored.narrowing(x, part) for x in axes if x is not seed.axis]
        for second in sorted(partners, key=lambda split: -split.strength)[:_PARTNERS]:
            if second.strength > 0:
                first = scored.narrowing(seed.axis, scored.part(second.rows()))
                second = scored.narrowing(second.axis, scored.part(first.rows()))
                if min(first.strength, second.strength) > LUCK:
                    yield first, second
