"""The usual drift statistics, for samples that are given as the number of copies of each row."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import special
from scipy.spatial.distance import jensenshannon

from swift_spark.base.arrays import Floats, Ints

_LEAST_SHARE = 1e-4  # PSI is infinite for an empty bin.


class Statistics(NamedTuple):
    """One column's KS or chi-squared p-value, PSI, and normalised W1 or Jensen-Shannon distance."""

    p_value: float
    psi: float
    distance: float


class Column:
    """One column of two pools, coded by its distinct values. Code 0 is null.

    KS and Wasserstein cannot see nulls, so a numeric column is also judged as the category
    "null or not", and the worse of the two findings counts.
    """

    def __init__(self, before: pd.Series, after: pd.Series) -> None:
        self._is_numeric = before.dtype.kind == "f"
        both = pd.concat([x if self._is_numeric else x.astype(object) for x in (before, after)])
        codes, values = pd.factorize(both, sort=True)
        self._codes, self._values = np.split(codes + 1, [len(before)]), values.to_numpy()

    def compare(self, before: Ints, after: Ints) -> Statistics:
        a, b = (
            np.bincount(codes, copies, len(self._values) + 1)
            for codes, copies in zip(self._codes, (before, after), strict=True)
        )
        if not self._is_numeric:
            return _of_categories(a, b)
        below_a, below_b = a[1:].cumsum(), b[1:].cumsum()
        n_a, n_b = below_a[-1], below_b[-1]
        nulls = _of_categories(np.array([a[0], n_a]), np.array([b[0], n_b]))
        if not n_b:
            return nulls

        gaps = np.abs(below_a / n_a - below_b / n_b)
        ks = special.kolmogorov(gaps.max() * np.sqrt(n_a * n_b / (n_a + n_b)))
        mean = a[1:] @ self._values / n_a
        sd = np.sqrt(a[1:] @ (self._values - mean) ** 2 / n_a)
        deciles = np.unique(np.searchsorted(below_a, n_a * np.arange(1, 10) / 10))
        bins = np.r_[0, 1, deciles[deciles < len(gaps) - 1] + 2]
        return Statistics(
            min(ks, nulls.p_value),
            _psi(np.add.reduceat(a, bins), np.add.reduceat(b, bins)),
            max(gaps[:-1] @ np.diff(self._values) / sd, nulls.distance),
        )


def _of_categories(a: Floats | Ints, b: Floats | Ints) -> Statistics:
    table = np.stack([a, b])[:, a + b > 0]
    if table.shape[1] == 1:
        return Statistics(1.0, 0.0, 0.0)
    expected = np.outer(table.sum(axis=1), table.sum(axis=0)) / table.sum()
    p_value = special.chdtrc(table.shape[1] - 1, ((table - expected) ** 2 / expected).sum())
    return Statistics(p_value, _psi(a, b), jensenshannon(a, b))


def _psi(a: Floats | Ints, b: Floats | Ints) -> float:
    p, q = (np.maximum(counts / counts.sum(), _LEAST_SHARE) for counts in (a, b))
    return float((p - q) @ np.log(p / q))
