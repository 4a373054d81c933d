"""Stops a fit whose model was evidently trained on another reading of the reference's values.

The proof cannot see this, since the library is handed the same misread numbers. Two witnesses can:
the cover of the trees, and a logged prediction. Neither need agree with a right reading, as the
reference may have drifted and cover may be weighted. So a reading falls only to a rival that fits
where it does not.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import softmax
from sklearn.isotonic import isotonic_regression

from swift_spark.base.arrays import Floats, Ints
from swift_spark.errors import ModelError
from swift_spark.fit import cover
from swift_spark.fit.extraction import BucketForest
from swift_spark.fit.raw_rows import ROWS, raw_rows
from swift_spark.models.reading import Doubt, Reading
from swift_spark.scan.frame import Frame
from swift_spark.scan.worker.drawing import Sample
from swift_spark.scan.worker.inputs import Input

# Boosting weighs cover by hessians, which start out equal. So a feature's first trees speak for it.
_TREES_PER_FEATURE, _MOST_TREES = 8, 64
# Misfits, as mean squares of log-odds: the least that counts, and one that drift seldom causes.
_SLIGHT, _GROSS = 0.02, 0.5
# How many times smaller a rival's misfit must be to earn a warning, and to stop the fit.
_BETTER, _FAR_BETTER = 2, 5
# The least share of starved splits that counts, and how many times fewer a rival must leave.
_STARVED, _TIMES_FEWER = 0.05, 10
# LightGBM's list of codes leaves out the rarest hundredth of the rows.
_UNLISTED = 0.02
# The shares of a logged prediction's variance that rounding, and that a right reading, may leave.
_ROUNDING, _EXPLAINED, _TIMES_CLOSER = 1e-4, 0.02, 10
_LEAST_LOGGED = 100


def check_reading(
    reading: Reading,
    forest: BucketForest,
    sample: Sample,
    frame: Frame,
    inputs: Sequence[Input],
    prediction: Input | None,
    seed: int,
) -> list[str]:
    """Stop if a rival reading clearly wins, and return a note if one only leads.

    This costs a pass over the frame, but only if `sample` looks misread.
    """
    doubt = reading.doubt
    if doubt is None or not any(len(forest.partitions[j].trees) for j in doubt.features):
        return []
    some = np.random.default_rng(seed).permutation(sample.buckets.shape[1])[:ROWS]
    logged = sample.predictions[some] if prediction else sample.predictions
    suspects = _Trial(reading, doubt, forest, sample.buckets[:, some], logged).suspects()
    if not suspects:
        return []
    rows, columns = raw_rows(frame, inputs, prediction, doubt.features, seed)
    ours, notes = _Trial(reading, doubt, forest, rows.buckets, rows.predictions), []
    trials = [(ours.reading_as(x.numbers), x) for x in doubt.rivals(columns, suspects)]
    # Several may win, and the advice must be that of the best.
    trials.sort(key=lambda pair: (pair[0].unexplained or 0, pair[0].misfit(suspects)))
    for theirs, rival in trials:
        moved = [j for j in suspects if (ours.buckets[j] != theirs.buckets[j]).any()]
        if not moved or ours.predicts_better_than(theirs):
            continue
        subject = f"the reference's {[inputs[j].name for j in moved[:5]]}"
        ending = f"if {rival.claim}. {rival.remedy}."
        if theirs.predicts_better_than(ours):
            raise ModelError(f"The logged prediction follows from {subject} only {ending}")
        misfit, other = ours.misfit(moved), theirs.misfit(moved)
        wins = misfit > max(_FAR_BETTER * other, _SLIGHT) and not ours.isolates(theirs, moved)
        if (wins or theirs.feeds_what_starves(ours, moved)) and not rival.is_mimicked:
            raise ModelError(f"The model's splits divide {subject} as in training only {ending}")
        if misfit > max(_BETTER * other, _SLIGHT):
            notes.append(f"The model may be misread: its splits suit {subject} better {ending}")
    return notes[:1]


@dataclass(frozen=True)
class _Trial:
    """Some rows under one reading, as bucket indices, and their logged predictions."""

    reading: Reading
    doubt: Doubt
    forest: BucketForest
    buckets: Ints
    logged: Floats

    def reading_as(self, numbers: Mapping[int, Floats]) -> _Trial:
        buckets = self.buckets.copy()
        for j, column in numbers.items():
            buckets[j] = self.forest.partitions[j].buckets.lookup.locate(column, "")
        return _Trial(self.reading, self.doubt, self.forest, buckets, self.logged)

    def suspects(self) -> list[int]:
        """Return the features in doubt, the worst first, or none if no rival could win."""
        used = [j for j in self.doubt.features if len(self.forest.partitions[j].trees)]
        # A sentinel can only keep rows from the side of missing values.
        misfits = {j: self.misfit([j], one_sided=not self.doubt.is_of_codes) for j in used}
        looks_misread = max(misfits.values()) > (_GROSS if self.doubt.is_faint else _SLIGHT)
        if self.unexplained is not None:
            looks_misread = self.unexplained > _ROUNDING
        return sorted(used, key=lambda j: -misfits[j]) if looks_misread else []

    def predicts_better_than(self, other: _Trial) -> bool:
        ours, theirs = self.unexplained, other.unexplained
        if ours is None or theirs is None:
            return False
        return ours < _EXPLAINED and theirs > max(_TIMES_CLOSER * ours, _ROUNDING)

    def feeds_what_starves(self, other: _Trial, features: Sequence[int]) -> bool:
        """Whether only this reading feeds the splits of several features. One may be filtered."""
        feature, weight, _, is_starved = other._splits
        weight = weight * np.isin(feature, features)
        is_revived = is_starved & ~self._splits.is_starved & (weight > 0)
        bar = np.maximum(_TIMES_FEWER * weight @ self._splits.is_starved, _STARVED * weight.sum())
        return len(set(feature[is_revived])) > 1 and bool(weight @ is_starved > bar)

    def isolates(self, other: _Trial, features: Sequence[int]) -> bool:
        """Whether some splits need on their own side the rows that the other takes for missing."""
        feature, _, excess, _ = self._splits
        is_spoilt = other._splits.excess > np.abs(excess) + 1
        n_spoilt = np.count_nonzero(is_spoilt & np.isin(feature, features))
        return bool(n_spoilt > 1) and not self.doubt.is_of_codes

    def misfit(self, features: Sequence[int], *, one_sided: bool = False) -> float:
        """Return 0 if the splits on these features divide the rows as in training, or else more."""
        feature, weight, excess, _ = self._splits
        on = np.isin(feature, features)
        squares = np.square(excess[on].clip(max=0) if one_sided else excess[on])
        found = weight[on] @ squares / max(weight[on].sum(), 1e-300)
        # Labels of equal shares can pass for codes at every split, but some will be unknown.
        for j in features if self.doubt.is_of_codes else ():
            if (buckets := self.forest.partitions[j].buckets).is_categorical:
                unlisted = np.mean(self.buckets[j] == buckets.num_buckets - 1)
                found += max(unlisted - _UNLISTED, 0) / len(features)
        return float(found)

    @cached_property
    def _splits(self) -> cover.Misfit:
        firsts = [self.forest.partitions[j].trees[:_TREES_PER_FEATURE] for j in self.doubt.features]
        trees = np.unique(np.concatenate(firsts))[:_MOST_TREES]
        return cover.misfit(self.forest, trees, self.buckets)

    @cached_property
    def unexplained(self) -> float | None:
        """The share of a logged prediction's variance that no monotone link to the trees gives."""
        known = np.flatnonzero(np.isfinite(self.logged))
        logged = self.logged[known]
        if len(logged) < _LEAST_LOGGED or not logged.std():
            return None
        pairs = zip(self.forest.partitions, self.buckets[:, known], strict=True)
        raw = self.reading.predict(np.column_stack([p.examples[b] for p, b in pairs]))
        if raw.shape[1] > 1:
            shares = softmax(raw, axis=1)
            raw = np.column_stack([raw, shares, shares.max(axis=1), shares.argmax(axis=1)])
        return min(_residual(sign * x, logged) for x in raw.T for sign in (1, -1))


def _residual(output: Floats, logged: Floats) -> float:
    _, groups, sizes = np.unique(output, return_inverse=True, return_counts=True)
    fitted = isotonic_regression(np.bincount(groups, logged) / sizes, sample_weight=sizes)
    return float(np.square(logged - fitted[groups]).mean() / logged.var())
