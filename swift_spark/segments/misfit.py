"""How far a feature's counts lie from the baseline's, and how far once some rows are left out."""

from __future__ import annotations

from statistics import NormalDist

import numpy as np

from swift_spark.base.arrays import Floats, Ints, Numbers
from swift_spark.counts.lookup import NULL_BUCKET
from swift_spark.segments.drift import Drift

_BANDS = 12  # Few enough that noise does not drown a small fault.
_STRIKING = 4**2  # The misfit from which a bucket is a band of its own.
_MOST_LEFT = 0.1  # The part of the misfit that may remain once the faults are out.


def bands(drift: Drift) -> Ints:
    """Join the buckets into a few bands of equal size. Nulls and striking buckets stand alone."""
    before, after = drift.before.astype(float), drift.sketch.counts.astype(float)
    shares = (before / before.sum() + after / after.sum()) / 2
    terms = Misfit(before, after).terms(after)
    alone = np.argsort(-terms, kind="stable")[:_BANDS]
    alone = np.union1d(alone[terms[alone] > _STRIKING], [NULL_BUCKET])
    shares[alone] = 0
    order, found = _in_order(drift), np.empty(len(shares), np.intp)
    found[order] = (shares[order].cumsum() - shares[order] / 2) * _BANDS // (shares.sum() or 1)
    found[alone] = -1 - alone
    return np.unique(found, return_inverse=True)[1]


def heights(drift: Drift) -> Floats:
    """Return each bucket's place in the baseline, as a standard normal value. Nulls have 0."""
    order = _in_order(drift)
    order = order[order != NULL_BUCKET]
    counts, found = drift.before[order] + 1.0, np.zeros(len(drift.before))
    places = [NormalDist().inv_cdf(x) for x in (counts.cumsum() - counts / 2) / counts.sum()]
    found[order] = places - np.average(places, weights=counts)
    return found


def _in_order(drift: Drift) -> Ints:
    """Return the buckets by their values, or for categories by their levels."""
    if drift.buckets.is_categorical:
        return np.argsort(drift.offsets, kind="stable")
    return np.arange(len(drift.before))


class Misfit:
    """Pearson's chi-squared between two sets of counts. Chance seldom gives more than `noise`."""

    def __init__(self, before: Numbers, after: Numbers, most_rows: float = np.inf) -> None:
        self._before, self._after, self._most_rows = before, after, most_rows
        self._shares = before / before.sum()
        pooled = (before + after + 1) / (before.sum() + after.sum())
        self._variances = pooled * (1 / before.sum() + 1 / min(after.sum(), most_rows))
        self.total, self.noise = float(self.terms(after).sum()), 2 * len(after)

    def terms(self, counts: Floats) -> Floats:
        return self._errors(counts) ** 2

    def without(self, counts: Floats) -> float:
        """Return the misfit of the other rows on this scale, where fewer rows fit no better."""
        rest = np.maximum(self._after - counts, 0)
        return float(self.terms(rest).sum()) if rest.any() else np.inf

    def pull(self, counts: Floats) -> float:
        """Return the misfit between all rows and those that are left without some."""
        rest = np.maximum(self._after - counts, 1e-9)
        return float(((self._errors(rest) - self._errors(self._after)) ** 2).sum())

    def less(self, counts: Floats) -> Misfit:
        """Return the misfit of the other rows, on a scale of their own."""
        return Misfit(self._before, np.maximum(self._after - counts, 1e-9), self._most_rows)

    def is_mended_in(self, rest: Misfit) -> bool:
        """Whether the rows that are left show little misfit."""
        share = rest._after.sum() / self._after.sum()
        return bool(rest.total < _MOST_LEFT * share * self.total + self.noise)

    def surpluses(self, offsets: Numbers) -> list[Floats]:
        """Return the part of each band's rows that the baseline does not account for.

        The bands that raise the output and those that lower it are taken in turn, so that faults
        which cancel are not joined.
        """
        shares = self._after / self._after.sum()
        surplus = (shares - self._shares) / np.maximum(np.maximum(shares, self._shares), 1e-12)
        grown = self.terms(self._after) * (surplus > 0)
        sides = (
            side for side in (offsets > 0, offsets <= 0) if grown[side].sum() > grown.sum() / 10
        )
        return [np.where(side, surplus, np.minimum(surplus, 0)) for side in sides]

    def _errors(self, counts: Floats) -> Floats:
        return (counts / counts.sum() - self._shares) / np.sqrt(self._variances)
