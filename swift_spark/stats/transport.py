"""The Wasserstein distance between two sets of counts on the same levels."""

from typing import Any

import numpy as np

from swift_spark.base.arrays import Floats, Ints
from swift_spark.base.compiling import compiled


@compiled(nogil=True, error_model="numpy")
def distance(
    levels: Floats, order: Ints, a: Ints, b: Ints, n_a: float, n_b: float, power: int
) -> float:
    """Return W1 or W2. `levels` rise, and ``a[order[i]]`` of `n_a` rows lie at ``levels[i]``.

    Shares are compared as cross products of counts, so that equal shares cancel exactly.
    """
    total = 0.0
    if power == 1:  # The area between the two distribution functions.
        below_a = below_b = 0
        for i in range(len(levels) - 1):
            below_a += a[order[i]]
            below_b += b[order[i]]
            total += abs(below_a * n_b - below_b * n_a) * (levels[i + 1] - levels[i])
        return total / (n_a * n_b)

    i = j = 0
    below_a, below_b, done = a[order[0]], b[order[0]], 0.0
    while True:  # Walk both quantile functions, from one step of either to the next.
        end_a, end_b = below_a * n_b, below_b * n_a
        total += (min(end_a, end_b) - done) * (levels[i] - levels[j]) ** 2
        done = min(end_a, end_b)
        if end_a <= end_b:
            i += 1
        else:
            j += 1
        if max(i, j) == len(levels):
            return np.sqrt(total / (n_a * n_b))
        if end_a <= end_b:
            below_a += a[order[i]]
        else:
            below_b += b[order[j]]


@compiled(nogil=True, error_model="numpy")
def distances(ranking: Any, a: Ints, b: Ints, power: int) -> tuple[Floats, Floats]:
    """Return distances and changes of mean level, each with shape (pairs, outputs, columns).

    Row p of `a` and of `b` hold the counts of pair p.
    """
    starts, levels = ranking.starts, ranking.levels
    found = np.zeros((len(a), len(levels), len(starts) - 1))
    shifts = np.zeros_like(found)
    for pair in range(len(a)):
        before, after = a[pair], b[pair]
        n_a, n_b = float(before[: starts[1]].sum()), float(after[: starts[1]].sum())
        for output in range(len(levels)):
            for column in range(len(starts) - 1):
                first, last = starts[column], starts[column + 1]
                ranked, order = ranking.ranked_levels[output], ranking.order[output]
                found[pair, output, column] = distance(
                    ranked[first:last], order[first:last], before, after, n_a, n_b, power
                )
                moved = 0.0
                for k in range(first, last):
                    moved += (after[k] * n_a - before[k] * n_b) * (
                        levels[output, k] - ranked[first]
                    )
                shifts[pair, output, column] = moved / (n_a * n_b)
    return found, shifts
