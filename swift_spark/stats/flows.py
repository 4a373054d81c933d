"""How rows divide at some splits, beyond what chance and each feature's own drift explain.

A split's *flow* is the share of all rows that reach it and would have gone the other way before.
Where features move but keep their ranks, the rows in a box change by no more than those that cross
its sides, however the features depend on each other. So that much of a flow is explained.
"""

import math
from typing import Any

import numpy as np

from swift_spark.base.arrays import Floats, Ints
from swift_spark.base.compiling import compiled

# Chance gets the credit for this many standard errors of any estimate.
CHANCE = 2.0
# A split shows that its feature depends on those above it, if independence would move it by
# this many times what chance and drift explain.
_CLEAR = 2.0
# A dependence that takes more rows than this to show is a quirk, which comes and goes.
_TELLING_ROWS = 10_000


@compiled(nogil=True, error_model="numpy")
def flows(
    paths: Any, kinship: Floats, together: Floats, before: Any, after: Any
) -> tuple[Floats, Floats, Floats, Floats]:
    """Compare pairs of counts, whose periods hold so many rows `together`.

    Each of those adds a split's `kinship` to the variance that one independent row would have.

    For each pair and split, return the unexplained flow less chance, and its standard error. For
    each pair and feature, return the share of rows in which it has come loose from the others: how
    far its splits went towards what independence would give. Last comes, for each pair, the log of
    Bernstein's bound on the chance of its most striking flow.
    """
    n_pairs, n_splits = len(before.nodes), len(paths.firsts) - 1
    rests, errors = np.zeros((n_pairs, n_splits)), np.zeros((n_pairs, n_splits))
    loose, log_chances = np.zeros((n_pairs, len(paths.starts) - 1)), np.zeros(n_pairs)
    for pair in range(n_pairs):
        shares, crossing = _shares(paths, before.buckets[pair], after.buckets[pair])
        a, b, weights = before.nodes[pair], after.nodes[pair], np.zeros(loose.shape[1])
        for split in range(n_splits):
            left_a, left_b = a[2 * split], b[2 * split]
            n_a, n_b = left_a + a[2 * split + 1], left_b + b[2 * split + 1]
            if not (n_a and n_b):  # A split further up has the flow.
                continue
            reach, share = n_b / after.n_rows[pair], (left_a + left_b) / (n_a + n_b)
            clumping = kinship[split] * together[pair]
            per_a = (before.rows_per_draw[pair] + clumping) / n_a
            per_b = (after.rows_per_draw[pair] + clumping) / n_b
            flow, step = reach * (left_b / n_b - left_a / n_a), reach * max(per_a, per_b)
            error = reach * math.sqrt(share * (1 - share) * (per_a + per_b))
            errors[pair, split], explained = error, 0.0
            for k in range(paths.firsts[split], paths.firsts[split + 1]):
                explained += crossing[paths.rules[k]]
            rest = max(abs(flow) - explained, 0.0)
            if rest > 0:
                rests[pair, split] = max(rest - CHANCE * error - step / 2, 0)
                log_chance = -(rest**2) / (2 * (error**2 + rest * step / 3))
                log_chances[pair] = min(log_chances[pair], log_chance)

            left, right = shares[paths.halves + 2 * split], shares[paths.halves + 2 * split + 1]
            if_loose = reach * (left / (left + right) - left_a / n_a)
            least = math.sqrt(2 * reach * share * (1 - share) / _TELLING_ROWS)
            margin = CHANCE * max(error + step / 2, least + 0.5 / _TELLING_ROWS) + explained
            if abs(if_loose) > _CLEAR * margin:
                # Least squares, less the error that it has if all splits err together.
                towards = flow * np.sign(if_loose) - margin
                own = paths.features[paths.rules[paths.firsts[split]]]
                loose[pair, own] += towards * abs(if_loose) / margin**2
                weights[own] += (if_loose / margin) ** 2
        for feature in range(len(weights)):
            loose[pair, feature] = min(max(loose[pair, feature], 0) / max(weights[feature], 1), 1)
    return rests, errors, loose, log_chances


@compiled(nogil=True, error_model="numpy")
def _shares(paths: Any, a: Ints, b: Ints) -> tuple[Floats, Floats]:
    """Return each set's share of all rows in `b`, and how far that has moved, less chance."""
    below_a, below_b = np.zeros(len(a) + 1, np.int64), np.zeros(len(b) + 1, np.int64)
    for k in range(len(a)):
        below_a[k + 1], below_b[k + 1] = below_a[k] + a[k], below_b[k] + b[k]
    n_a, n_b = below_a[paths.starts[1]], below_b[paths.starts[1]]
    shares, moves = np.zeros(len(paths.first_edges) - 1), np.zeros(paths.halves)
    for i in range(len(shares)):
        in_a = in_b = 0
        for k in range(paths.first_edges[i], paths.first_edges[i + 1], 2):
            in_a += below_a[paths.edges[k + 1]] - below_a[paths.edges[k]]
            in_b += below_b[paths.edges[k + 1]] - below_b[paths.edges[k]]
        shares[i], pooled = in_b / n_b, (in_a + in_b) / (n_a + n_b)
        if i < len(moves):
            error = math.sqrt(pooled * (1 - pooled) * (1 / n_a + 1 / n_b))
            moves[i] = max(abs(shares[i] - in_a / n_a) - CHANCE * error, 0)
    return shares, moves
