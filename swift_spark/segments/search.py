"""Chooses the segments without which a table looks like the baseline again."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from swift_spark.base.arrays import Bools, Floats
from swift_spark.scan.worker.conditions import Condition
from swift_spark.segments.axes import Axis
from swift_spark.segments.drift import Drift
from swift_spark.segments.evidence import Judge
from swift_spark.segments.misfit import Misfit, bands
from swift_spark.segments.proposals import proposals
from swift_spark.segments.scored import Scored, Segment, rows_of

_MOST_SEGMENTS = 5
# What a segment must take off the misfit: four standard errors, and a tenth of all there was.
_LEAST_GAIN, _LEAST_PART = 4**2, 0.1
_SECOND_CONDITION = 0.9  # What is left of a segment's strength if it needs two.
_MOSTLY = 0.8


class _Choice(NamedTuple):
    strength: float
    misfit: float
    segment: Segment
    scored: Scored
    is_isolated: bool


class Search:
    """Takes one segment after the other out of the sample, so that none is found twice."""

    def __init__(self, drift: Drift) -> None:
        sketch, band_of = drift.sketch, bands(drift)
        axes = map(Axis.of, drift.columns, sketch.columns)
        self._fine = {axis.coarse(): axis for axis in axes if not axis.is_id}
        self._offsets = np.bincount(band_of, sketch.counts * drift.offsets)
        self._band, self._weights = band_of[sketch.buckets], sketch.weights.astype(float)
        before, after = (np.bincount(band_of, each) for each in (drift.before, sketch.counts))
        # A segment's counts are scaled up from the sample, which bounds how finely they can fit.
        self._first = self._misfit = Misfit(before, after, most_rows=10 * self._weights.sum())
        self._scale = after.sum() / self._weights.sum()
        self._least_gain = max(_LEAST_GAIN, _LEAST_PART * self._first.total)
        self._taken: list[Bools] = []

    def segments(self) -> list[tuple[Condition, ...]]:
        """Return the segments, best first."""
        found: list[tuple[tuple[Condition, ...], bool]] = []
        n_trusted = 0
        while len(found) < _MOST_SEGMENTS and self._offsets.any():
            if not (choices := list(self._choices())):
                break
            conditions, rows = self._exact(best := self._best(choices))
            found.append((conditions, best.is_isolated))
            self._misfit = self._misfit.less(self._counts(rows))
            self._weights, self._taken = self._weights * ~rows, [*self._taken, rows]
            if self._first.is_mended_in(self._misfit):
                n_trusted = len(found)
        # Where the other rows have moved too, a segment may always have stood out.
        return [each for i, (each, is_isolated) in enumerate(found) if i < n_trusted or is_isolated]

    def _choices(self) -> Iterator[_Choice]:
        misfit, axes = self._misfit, list(self._fine)
        if misfit.total < self._least_gain + misfit.noise / 4:
            return
        for surplus in misfit.surpluses(self._offsets):
            scored = Scored(self._weights, surplus[self._band])
            judge = Judge(scored, axes)
            for segment in proposals(scored, axes):
                rows = rows_of(segment)
                left = misfit.without(self._counts(rows))
                is_new = all(rows[earlier].mean() < _MOSTLY for earlier in self._taken)
                is_worthy = is_new and misfit.total - left >= self._least_gain
                if is_worthy and (evidence := judge.evidence(segment)):
                    # Misfits within what noise gives count about alike.
                    left += misfit.noise
                    strength = evidence.strength * _SECOND_CONDITION ** (len(segment) - 1)
                    yield _Choice(strength, left, segment, scored, evidence.is_isolated)

    def _best(self, choices: Sequence[_Choice]) -> _Choice:
        """The misfit tells where a fault lies, but hardly minds healthy rows around it."""
        lead = rows_of(max(choices, key=lambda x: x.strength / x.misfit).segment)

        def lies_within(choice: _Choice) -> bool:
            weights = self._weights * rows_of(choice.segment)
            return bool(weights[lead].sum() >= _MOSTLY * weights.sum())

        return max(filter(lies_within, choices), key=lambda choice: choice.strength)

    def _counts(self, rows: Bools) -> Floats:
        return self._scale * np.bincount(self._band[rows], self._weights[rows], len(self._offsets))

    def _exact(self, choice: _Choice) -> tuple[tuple[Condition, ...], Bools]:
        """Return a segment's conditions, with edges moved from steps to values, and its rows."""
        splits, conditions = [], []
        for split, part in choice.scored.contexts(choice.segment):
            if (axis := self._fine[split.axis]) is not split.axis:
                split = choice.scored.narrowing(axis, part)
            splits.append(split)
            conditions.append(axis.condition(split.chosen, part.tally(axis).sizes > 0))
        return tuple(sorted(conditions, key=lambda x: x.column.position)), rows_of(tuple(splits))
