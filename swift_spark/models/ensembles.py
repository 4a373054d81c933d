"""Averages models that read the same features."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from swift_spark.base.arrays import Floats
from swift_spark.models.reading import Reading


def mean_of(members: Sequence[Reading]) -> Reading:
    """Return the reading whose raw output is the mean of the members'."""
    if len(members) == 1:
        return members[0]

    def mean(functions: list[Callable[[Floats], Floats]]) -> Callable[[Floats], Floats]:
        return lambda rows: np.mean([function(rows) for function in functions], axis=0)

    forests, explain = [x.forest for x in members], [x.explain for x in members if x.explain]
    forest = replace(
        forests[0],
        trees=tuple(replace(t, value=t.value / len(forests)) for x in forests for t in x.trees),
        base=np.mean([each.base for each in forests], axis=0),
        is_outline=any(each.is_outline for each in forests),
    )
    return replace(
        members[0],
        forest=forest,
        predict=mean([each.predict for each in members]),
        explain=mean(explain) if len(explain) == len(members) else None,
        notes=tuple(dict.fromkeys(note for each in members for note in each.notes)),
        serve=None,
    )
