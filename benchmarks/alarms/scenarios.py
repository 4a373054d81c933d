"""Ten ways for a population to drift, each at a severity between 0 and 1."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np
import pandas as pd

from swift_spark import SWIFTMonitor
from swift_spark.base.arrays import Bools, Floats


class Drift:
    """A copy of a pool, and each row's chance to be drawn. A scenario changes either in place."""

    def __init__(
        self, pool: pd.DataFrame, monitor: SWIFTMonitor, severity: float, rng: np.random.Generator
    ) -> None:
        self.rows, self.chances = pool.copy(), np.full(len(pool), 1 / len(pool))
        self._severity, self._rng, self._buckets = severity, rng, monitor.bucket_sets_
        ranked = monitor.features_.sort_values("mean_abs_shap", ascending=False)["feature_name"]
        self._numeric = [name for name in ranked if not self._buckets[name].is_categorical]
        self._categorical = [name for name in ranked if name not in self._numeric]

    def none(self) -> None:
        """Nothing changes."""

    def strong_mean(self) -> None:
        """Two of the three strongest numeric features move by up to one standard deviation."""
        self._shift(self._pick(self._numeric[:3], 2), self._severity)

    def weak_mean(self) -> None:
        """Two of the three weakest move by up to two standard deviations."""
        self._shift(self._pick(self._numeric[-3:], 2), 2 * self._severity)

    def variance(self) -> None:
        """Two numeric features widen or narrow by up to three times."""
        for name in self._pick(self._numeric, 2):
            values, factor = self.rows[name], 3.0 ** (self._severity * self._sign())
            self.rows[name] = values.mean() + factor * (values - values.mean())

    def subpopulation(self) -> None:
        """Up to half the rows have a new label, and lie two deviations off in three features."""
        new, (name,) = self._some(self._severity / 2), self._pick(self._categorical, 1)
        self._shift(self._pick(self._numeric, 3), np.where(new, 2.0, 0.0))
        self.rows[name] = self.rows[name].cat.add_categories("new").mask(new, "new")

    def category_frequencies(self) -> None:
        """The labels of one feature become more or less common, and bring their rows along."""
        labels = self.rows[self._pick(self._categorical, 1)[0]].cat
        odds = np.exp(2 * self._severity * self._rng.normal(size=len(labels.categories)))
        self.chances = odds[labels.codes] / odds[labels.codes].sum()

    def null_rate(self) -> None:
        """One feature loses up to all of its values."""
        (name,) = self._pick(self._numeric + self._categorical, 1)
        self.rows[name] = self.rows[name].mask(self._some(self._severity))

    def jitter(self) -> None:
        """Up to all numeric values move to a random place in their bucket, if it is bounded."""
        for name in self._numeric:
            cuts, values = self._buckets[name].decision_points, self.rows[name].to_numpy(copy=True)
            above = np.searchsorted(cuts, values, side="right")
            moves = (above > 0) & (above < len(cuts)) & self._some(self._severity)
            lower, upper = cuts[above[moves] - 1], cuts[above[moves]]
            values[moves] = np.minimum(self._rng.uniform(lower, upper), np.nextafter(upper, lower))
            self.rows[name] = values

    def correlation(self) -> None:
        """In up to all rows, two strong features trade values so as to rise or fall together."""
        leader, follower = self._pick(self._numeric[:3], 2)
        some = self.rows[self._some(self._severity)]
        places = some.sort_values(leader, ascending=self._sign() > 0, kind="stable").index
        self.rows.loc[places, follower] = np.sort(some[follower])

    def gradual(self) -> None:
        """Every numeric feature creeps through the window, by up to one deviation at its end."""
        self._shift(self._numeric, self._severity * np.linspace(0, 1, len(self.rows)))

    def _shift(self, names: list[str], deviations: float | Floats) -> None:
        for name in names:
            self.rows[name] += self._sign() * deviations * self.rows[name].std()

    def _pick(self, names: list[str], n: int) -> list[str]:
        return [str(name) for name in self._rng.choice(names, n, replace=False)]

    def _sign(self) -> int:
        return int(self._rng.choice([-1, 1]))

    def _some(self, share: float) -> Bools:
        return self._rng.random(len(self.rows)) < share


SCENARIOS: dict[str, Callable[[Drift], None]] = {
    "no drift": Drift.none,
    "mean of strong features": Drift.strong_mean,
    "mean of weak features": Drift.weak_mean,
    "variance": Drift.variance,
    "new subpopulation": Drift.subpopulation,
    "category frequencies": Drift.category_frequencies,
    "null rate": Drift.null_rate,
    "jitter inside buckets": Drift.jitter,
    "correlation only": Drift.correlation,
    "gradual drift": Drift.gradual,
}
