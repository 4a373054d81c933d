"""Chooses the segments without which a table looks like the baseline again."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from swift_spark.base.arrays import Bools, Floats
from swift_spark.counts.lookup import NULL_BUCKET
from swift_spark.scan.worker.conditions import Condition
from swift_spark.segments.axes import Axis
from swift_spark.segments.drift import Drift
from swift_spark.segments.evidence import Evidence, Judge
from swift_spark.segments.misfit import Misfit, bands, heights
from swift_spark.segments.proposals import proposals
from swift_spark.segments.scored import Scored, Segment, rows_of

_MOST_SEGMENTS = 5
# What a segment must take off the misfit: four standard errors, or two if it is the first and
# isolated, and a tenth of all there was.
_LEAST_GAIN, _MODEST_GAIN, _LEAST_PART = 4**2, 2**2, 0.1
_LEAST_RISE = 1  # In standard errors: a smaller move of the mean height is not looked into.
_MORE_NULLS = 0.01  # The rise in the share of nulls from which they get a search of their own.
_FAR = 1.5  # The contrast needed amid a larger move, in standard deviations of the baseline.
_SECOND_CONDITION = 0.9  # What is left of a segment's strength if it needs two.
_MOSTLY = 0.8  # The share of its rows with which a segment lies within another.


class _Choice(NamedTuple):
    segment: Segment
    scored: Scored
    evidence: Evidence
    rows: Bools
    counts: Floats

    @property
    def strength(self) -> float:
        return self.evidence.strength * _SECOND_CONDITION ** (len(self.segment) - 1)


class Search:
    """Takes one segment after the other out of the sample, so that none is found twice."""

    def __init__(self, drift: Drift) -> None:
        sketch, band_of = drift.sketch, bands(drift)
        axes = map(Axis.of, drift.columns, sketch.columns)
        self._fine = {axis.coarse(): axis for axis in axes if not axis.is_id}
        self._offsets = np.bincount(band_of, sketch.counts * drift.offsets)
        self._band, self._weights = band_of[sketch.buckets], sketch.weights.astype(float)
        self._heights, self._is_null = heights(drift)[sketch.buckets], sketch.buckets == NULL_BUCKET
        self._null_share = (drift.before[NULL_BUCKET] + 1) / (drift.before.sum() + 2)
        before, after = (np.bincount(band_of, each) for each in (drift.before, sketch.counts))
        # A segment's counts are scaled up from the sample, which bounds how finely they can fit.
        self._first = self._misfit = Misfit(before, after, most_rows=10 * self._weights.sum())
        self._scale = after.sum() / self._weights.sum()
        self._taken: list[Bools] = []

    def segments(self) -> list[tuple[Condition, ...]]:
        """Return the segments, best first."""
        found: list[tuple[tuple[Condition, ...], bool]] = []
        n_trusted = 0
        while len(found) < _MOST_SEGMENTS and self._offsets.any():
            if not (picked := self._pick()):
                break
            lead, best = picked
            is_isolated = lead.evidence.is_isolated and best.evidence.is_clear
            if not is_isolated and not self._gains(lead, _LEAST_GAIN):
                break
            conditions, rows = self._exact(best)
            found.append((conditions, is_isolated))
            if self._mends(lead.counts) or self._mends(self._counts(rows)):
                n_trusted = len(found)
            self._misfit = self._misfit.less(self._counts(rows))
            self._weights, self._taken = self._weights * ~rows, [*self._taken, rows]
        # Where the other rows have moved too, a segment may always have stood out.
        return [each for i, (each, is_isolated) in enumerate(found) if i < n_trusted or is_isolated]

    def _pick(self) -> tuple[_Choice, _Choice] | None:
        """Return the segment that tells where a fault lies, and the strongest one within it.

        They differ because the misfit hardly minds healthy rows around a fault.
        """
        misfit, weights = self._misfit, self._weights
        choices: list[_Choice] = []
        for scorings in self._scorings():
            choices += (choice for scoring in scorings for choice in self._choices(*scoring))
            if any(map(self._explains, choices)):
                break

        def promise(choice: _Choice) -> tuple[bool, float]:
            # Misfits within what noise gives count about alike.
            left = misfit.without(choice.counts) + misfit.noise
            return choice.evidence.is_isolated or self._explains(choice), choice.strength / left

        if not (lead := max(filter(self._can_lead, choices), key=promise, default=None)):
            return None
        around = weights * lead.rows
        within = (x for x in choices if around @ x.rows >= _MOSTLY * (weights @ x.rows))
        return lead, max(within, key=lambda choice: choice.strength)

    def _scorings(self) -> Iterator[list[tuple[Scored, Scored]]]:
        """Yield the likely ways to score the rows and then the others, each raw and as searched.

        A surplus over the baseline shows a fault of any shape, but only if the other rows stayed.
        Heights and nulls, in the baseline's standard deviations, show one wherever those went.
        """
        misfit, weights, is_null = self._misfit, self._weights, self._is_null
        known = weights * ~is_null
        rise = known @ self._heights * np.sqrt(self._scale / max(known.sum(), 1))

        def plain(scores: Floats) -> tuple[Scored, Scored]:
            return (scored := Scored(weights, scores)), scored

        def by_height(sign: float) -> list[tuple[Scored, Scored]]:
            raw = Scored(known, sign * self._heights)
            return [(raw, raw.detrended(list(self._fine)))] if known.any() else []

        sign = np.copysign(1, rise)
        if misfit.total < max(_LEAST_GAIN, _LEAST_PART * self._first.total) + misfit.noise / 4:
            if abs(rise) > _LEAST_RISE and not self._taken:
                yield by_height(sign)
            return
        yield [*(plain(x[self._band]) for x in misfit.surpluses(self._offsets)), *by_height(sign)]
        yield by_height(-sign)
        usual = self._null_share
        if weights @ is_null > (usual + _MORE_NULLS) * weights.sum():
            yield [plain(is_null / np.sqrt(usual * (1 - usual)))]

    def _choices(self, raw: Scored, scored: Scored) -> Iterator[_Choice]:
        axes = list(self._fine)
        judge = Judge(Scored(self._weights * ~self._is_null, self._heights), raw, scored, axes)
        for segment in proposals(scored, axes):
            rows = rows_of(segment)
            is_new = all(rows[earlier].mean() < _MOSTLY for earlier in self._taken)
            if is_new and (evidence := judge.evidence(segment)):
                yield _Choice(segment, scored, evidence, rows, self._counts(rows))

    def _can_lead(self, choice: _Choice) -> bool:
        """Whether the baseline speaks for a segment, or has been left too far behind to tell."""
        misfit, evidence = self._misfit, choice.evidence
        if not evidence.is_isolated:
            return self._gains(choice, _LEAST_GAIN)
        is_swamped = misfit.total > misfit.pull(choice.counts) + _LEAST_GAIN + misfit.noise
        is_far = evidence.is_stark and evidence.contrast > _FAR
        least = _LEAST_GAIN if self._taken else _MODEST_GAIN
        return self._gains(choice, least) or (is_swamped and is_far)

    def _explains(self, choice: _Choice) -> bool:
        return self._gains(choice, _LEAST_GAIN) and self._mends(choice.counts)

    def _gains(self, choice: _Choice, least: float) -> bool:
        gain = self._misfit.total - self._misfit.without(choice.counts)
        return gain >= max(least, _LEAST_PART * self._first.total)

    def _mends(self, counts: Floats) -> bool:
        return self._first.is_mended_in(self._misfit.less(counts))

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
