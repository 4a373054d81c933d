"""Stage 5: p-values, and their correction for the number of features."""

from __future__ import annotations

import math

import numpy as np
from scipy.stats import false_discovery_control

from swift_spark.base.arrays import Bools, Floats
from swift_spark.base.settings import VerdictSettings
from swift_spark.counts.statistics import BUCKETS
from swift_spark.stats.pairs import Pairs

_MOST_EXTRA_DRAWS = 10**6


def permutation_p_values(
    pair: Pairs, columns: slice, n_tests: int, settings: VerdictSettings
) -> Floats:
    """Return the p-values of some columns. They depend on the counts and the settings alone.

    A p-value of 0.05 or less rests on at least `n_permutations` draws. More are allowed where a
    lone drifted feature would need them to pass the correction among `n_tests`.
    """
    from swift_spark.stats.permutation import p_values

    needed = math.ceil(min(2 * n_tests / settings.alpha, _MOST_EXTRA_DRAWS))
    needed *= settings.alpha * _MOST_EXTRA_DRAWS >= 1  # Below that, no number of them would do.
    return p_values(
        pair.layout.ranking.of(columns),
        pair.before[BUCKETS][0],
        pair.after[BUCKETS][0],
        settings.order,
        max(settings.n_permutations // 20, 10),
        max(settings.n_permutations, needed),
        settings.random_state,
    )


def correct(p_values: Floats, settings: VerdictSettings) -> Bools:
    """Return which p-values are significant as a family.

    >>> correct(np.array([0.01, 0.03, 0.9]), VerdictSettings()).tolist()
    [True, True, False]
    """
    # Both corrections only raise p-values, and most windows have none that is small.
    if settings.correction == "bonferroni" or not (p_values <= settings.alpha).any():
        return p_values * len(p_values) <= settings.alpha
    return np.atleast_1d(false_discovery_control(p_values)) <= settings.alpha
