"""How rows divide at some splits, beyond what chance and each feature's own drift explain."""

import math
from typing import Any

import numpy as np

from swift_spark.base.arrays import Floats, Ints
from swift_spark.base.compiling import compiled

# Chance gets the credit for this many standard errors, of a flow and of a feature's own move.
CHANCE = 2.0


@compiled(nogil=True, error_model="numpy")
def flows(paths: Any, before: Any, after: Any) -> Floats:
    """Return three arrays of shape (pairs, splits), given each side's counts.

    A split's flow is the share of all rows that reach it and would have gone the other way before.
    Where features move but keep their ranks, the rows in a box change by no more than those that
    cross its sides, whatever the features' dependence. So that much of a flow is explained.

    First comes the rest of the flow, less chance. Then follow its standard error, and the log of
    Bernstein's bound on the chance of such a rest.
    """
    found = np.zeros((3, len(before.nodes), len(paths.firsts) - 1))
    for pair in range(len(before.nodes)):
        crossing = _crossing(paths, before.buckets[pair], after.buckets[pair])
        a, b, n_after = before.nodes[pair], after.nodes[pair], after.n_rows[pair]
        for split in range(len(paths.firsts) - 1):
            left_a, left_b = a[2 * split], b[2 * split]
            n_a, n_b = left_a + a[2 * split + 1], left_b + b[2 * split + 1]
            if not (n_a and n_b):  # A split further up has the flow.
                continue
            reach, share = n_b / n_after, (left_a + left_b) / (n_a + n_b)
            per_a, per_b = before.rows_per_draw[pair] / n_a, after.rows_per_draw[pair] / n_b
            error = reach * math.sqrt(share * (1 - share) * (per_a + per_b))
            rest, step = reach * abs(left_b / n_b - left_a / n_a), reach * max(per_a, per_b)
            found[1, pair, split] = error
            if rest <= CHANCE * error:
                continue
            for k in range(paths.firsts[split], paths.firsts[split + 1]):
                rest -= crossing[paths.rules[k]]
            if rest > 0:
                found[0, pair, split] = max(rest - CHANCE * error - step / 2, 0)
                found[2, pair, split] = -(rest**2) / (2 * (error**2 + rest * step / 3))
    return found


@compiled(nogil=True, error_model="numpy")
def _crossing(paths: Any, a: Ints, b: Ints) -> Floats:
    """Return, for each rule, how far the share on its sides has moved in all rows, less chance."""
    below_a, below_b = np.zeros(len(a) + 1, np.int64), np.zeros(len(b) + 1, np.int64)
    for k in range(len(a)):
        below_a[k + 1], below_b[k + 1] = below_a[k] + a[k], below_b[k] + b[k]
    n_a, n_b = below_a[paths.first_end], below_b[paths.first_end]
    found = np.zeros(len(paths.first_edges) - 1)
    for rule in range(len(found)):
        right_a = right_b = 0
        for k in range(paths.first_edges[rule], paths.first_edges[rule + 1], 2):
            right_a += below_a[paths.edges[k + 1]] - below_a[paths.edges[k]]
            right_b += below_b[paths.edges[k + 1]] - below_b[paths.edges[k]]
        share = (right_a + right_b) / (n_a + n_b)
        error = math.sqrt(share * (1 - share) * (1 / n_a + 1 / n_b))
        found[rule] = max(abs(right_b / n_b - right_a / n_a) - CHANCE * error, 0)
    return found
