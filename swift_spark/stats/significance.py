"""Stage 5: p-values, and their correction for the number of features."""

from __future__ import annotations

import math

import numpy as np

from swift_spark.base.arrays import Bools, Floats
from swift_spark.base.settings import VerdictSettings
from swift_spark.counts.summary import Summary

_MOST_EXTRA_DRAWS = 10**6


def permutation_p_values(
    baseline: Summary, current: Summary, n_tests: int, settings: VerdictSettings
) -> Floats:
    """Return each column's p-value. It depends on the counts and the settings alone.

    A p-value of 0.05 or less rests on at least `n_permutations` draws. More are allowed where a
    lone drifted feature would need them to pass the correction among `n_tests`.
    """
    from swift_spark.stats.permutation import p_values

    needed = math.ceil(min(2 * n_tests / settings.alpha, _MOST_EXTRA_DRAWS))
    return p_values(
        current.layout.ranking,
        baseline.counts.astype(np.int64),
        current.counts.astype(np.int64),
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
    if settings.correction == "bonferroni":
        return p_values * len(p_values) <= settings.alpha
    rising = np.sort(p_values)
    passing = rising[rising * len(rising) <= settings.alpha * np.arange(1, len(rising) + 1)]
    return p_values <= passing.max(initial=-1)


def net_shift_p_value(
    baseline: Summary, current: Summary, net_shifts: Floats, n_features: int, covariation: Floats
) -> float:
    """Return a two-sided normal p-value for the largest net shift over the model's outputs.

    Counts do not say how features vary together, so that factor comes from the fit sample.
    """
    layout = current.layout
    end, total = layout.starts[n_features], baseline.n_rows + current.n_rows
    shares = (baseline.counts[:end].astype(np.float64) + current.counts[:end]) / total
    levels = layout.ranking.levels[:, :end]
    means = np.add.reduceat(levels * shares, layout.starts[:n_features], axis=1)
    variances = (levels * levels * shares).sum(axis=1) - np.square(means).sum(axis=1)
    output = np.abs(net_shifts).argmax()
    variance = covariation[output] * variances[output] * (1 / baseline.n_rows + 1 / current.n_rows)
    if variance <= 0:
        return float(net_shifts[output] == 0)
    return min(len(net_shifts) * math.erfc(abs(net_shifts[output]) / math.sqrt(2 * variance)), 1.0)
