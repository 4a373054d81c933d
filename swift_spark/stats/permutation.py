"""The permutation test on counts, with the levels held fixed."""

import math
from typing import Any

import numpy as np

from swift_spark.base.arrays import Floats, Ints
from swift_spark.base.compiling import compiled
from swift_spark.stats.sampling import draw, index_rows, uniform
from swift_spark.stats.transport import distance


@compiled(nogil=True, error_model="numpy")
def p_values(
    ranking: Any, a: Ints, b: Ints, power: int, enough: int, most_draws: int, seed: int
) -> Floats:
    """Return each column's p-value for its largest distance over the outputs.

    Drawing stops at `enough` draws that are at least as large (Besag and Clifford's rule), and
    does not start where a tail bound is already below what `most_draws` could resolve.
    """
    found = np.ones(len(ranking.starts) - 1)
    for column in range(len(found)):
        levels, orders, drawn, pooled = _distinct_levels(ranking, column, a, b)
        total = pooled.sum()
        if 2 * drawn.sum() > total:
            for k in range(len(pooled)):
                drawn[k] = pooled[k] - drawn[k]
        size = drawn.sum()
        spare = np.zeros_like(pooled)
        # Counts tie often; rounding must not turn a tie into evidence of drift.
        observed = _largest(levels, orders, drawn, pooled, size, total, power, spare) * (1 - 1e-12)
        if observed == 0:
            continue

        bound = 0.0
        for output in range(len(levels)):
            bound += _tail_bound(levels[output], orders[output], pooled, size, observed, power)
        if bound * (most_draws + 1) <= 1:
            found[column] = max(bound, 1e-300)
            continue

        state = np.full(1, seed, np.uint64)
        for count in pooled:  # Windows must not share their Monte Carlo error.
            state[0] ^= np.uint64(uniform(state) * 2.0**53) + np.uint64(count)
        firsts, guide = index_rows(pooled)
        as_large = draws = 0
        while as_large < enough and draws < most_draws:
            draw(pooled, firsts, guide, size, state, drawn, spare)
            as_large += (
                _largest(levels, orders, drawn, pooled, size, total, power, spare) >= observed
            )
            draws += 1
        found[column] = enough / draws if as_large == enough else (as_large + 1) / (draws + 1)
    return found


@compiled(nogil=True)
def _distinct_levels(
    ranking: Any, column: int, a: Ints, b: Ints
) -> tuple[Floats, Ints, Ints, Ints]:
    """Drop a column's empty buckets and join those of equal level.

    Return the rising levels and their order for each output, the counts of `a`, and pooled counts.
    """
    first, last, outputs = ranking.starts[column], ranking.starts[column + 1], len(ranking.levels)
    group = np.full(last - first, -1)  # Set for the first bucket of each group.
    own, pooled = np.zeros_like(group), np.zeros_like(group)
    n = leader = 0
    for bucket in ranking.order[0, first:last]:
        if a[bucket] + b[bucket]:
            is_new = n == 0
            for output in range(outputs):
                is_new |= ranking.levels[output, bucket] != ranking.levels[output, leader]
            if is_new:
                group[bucket - first], leader = n, bucket
                n += 1
            own[n - 1] += a[bucket]
            pooled[n - 1] += a[bucket] + b[bucket]
    levels, orders = np.empty((outputs, n)), np.empty((outputs, n), np.int64)
    for output in range(outputs):
        k = 0
        for bucket in ranking.order[output, first:last]:
            if group[bucket - first] >= 0:
                levels[output, k] = ranking.levels[output, bucket]
                orders[output, k] = group[bucket - first]
                k += 1
    return levels, orders, own[:n], pooled[:n]


@compiled(nogil=True, error_model="numpy")
def _largest(
    levels: Floats,
    orders: Ints,
    drawn: Ints,
    pooled: Ints,
    size: int,
    total: int,
    power: int,
    rest: Ints,
) -> float:
    for k in range(len(pooled)):
        rest[k] = pooled[k] - drawn[k]
    n_drawn, n_rest, largest = float(size), float(total - size), 0.0
    for output in range(len(levels)):
        found = distance(levels[output], orders[output], drawn, rest, n_drawn, n_rest, power)
        largest = max(largest, found)
    return largest


@compiled(nogil=True, error_model="numpy")
def _tail_bound(
    levels: Floats, order: Ints, pooled: Ints, size: int, observed: float, power: int
) -> float:
    """Return an upper bound on the chance of a distance as large as `observed`.

    W1 is a weighted sum of the deviations of hypergeometric counts. Each count is a sum of
    independent Bernoulli variables, so it obeys Bernstein's inequality with its true variance, and
    by convexity ``P(W1 >= noise * sqrt(2x) + reach * x / 3) <= 2 exp(-x)``.
    """
    total, span = float(pooled.sum()), levels[-1] - levels[0]
    if span == 0:
        return 0.0
    per_row = total / (size * (total - size))
    noise = below = 0.0
    for i in range(len(levels) - 1):
        below += pooled[order[i]]
        noise += (levels[i + 1] - levels[i]) * math.sqrt(below * (total - below))
    noise *= math.sqrt(per_row / (total * (total - 1)))
    reach = per_row * span
    w1 = observed if power == 1 else observed**2 / span  # No row moves farther than the span.
    root_2x = 2 * w1 / (noise + math.sqrt(noise**2 + 2 * reach * w1 / 3))
    return 2 * math.exp(-(root_2x**2) / 2)
