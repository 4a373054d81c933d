"""What a pair's shares of rows say beside their distance: its noise, and signs of a broken feed."""

from typing import Any

import numpy as np

from swift_spark.base.arrays import Floats, Ints
from swift_spark.base.compiling import compiled
from swift_spark.counts.lookup import NULL_BUCKET


@compiled(nogil=True, error_model="numpy")
def noises(ranking: Any, counts: Ints) -> Floats:
    """Return each column's W1 from sampling alone, before its factor ``sqrt(1/n + 1/m)``."""
    starts = ranking.starts
    found = np.zeros((len(counts), len(starts) - 1))
    for row in range(len(counts)):
        own = counts[row]
        n_rows = float(own[: starts[1]].sum())
        for output in range(len(ranking.levels)):
            levels, order = ranking.ranked_levels[output], ranking.order[output]
            for column in range(len(starts) - 1):
                below, total = 0, 0.0
                for i in range(starts[column], starts[column + 1] - 1):
                    below += own[order[i]]
                    total += (levels[i + 1] - levels[i]) * np.sqrt(below * (n_rows - below))
                found[row, column] = max(found[row, column], total / n_rows)
    return found


@compiled(nogil=True, error_model="numpy")
def oddities(
    ranking: Any, has_labels: Any, a: Ints, b: Ints, outside_a: Ints, outside_b: Ints
) -> Floats:
    """Return shares of rows: null, unseen, out of range, and in the largest bucket.

    The shape is (3, pairs, 4, columns): the shares in `a`, those in `b`, and how far a row's level
    moves on average when it joins them.
    """
    starts = ranking.starts
    found = np.zeros((3, len(a), 4, len(starts) - 1))
    for pair in range(len(a)):
        n_a, n_b = float(a[pair, : starts[1]].sum()), float(b[pair, : starts[1]].sum())
        for column in range(len(starts) - 1):
            first, last = starts[column], starts[column + 1]
            before, after = a[pair, first:last], b[pair, first:last]
            unseen, pile = len(after) - 1, after.argmax()
            was = before[NULL_BUCKET], before[unseen], outside_a[pair, column], before.max()
            now = after[NULL_BUCKET], after[unseen], outside_b[pair, column], after[pile]
            for check in range(4):
                if check == 1 and not has_labels[column]:
                    continue
                found[0, pair, check, column] = was[check] / n_a
                found[1, pair, check, column] = now[check] / n_b
                if now[check] / n_b <= was[check] / n_a:
                    continue
                bucket = (NULL_BUCKET, unseen, 0, pile)[check]
                if check == 2:  # Counts do not say where those rows lie, but that bucket grew.
                    bucket = (after / n_b - before / n_a).argmax()
                for levels in ranking.levels:
                    own, apart = levels[first:last], 0.0
                    for k in range(len(own)):
                        apart += before[k] * abs(own[k] - own[bucket])
                    found[2, pair, check, column] = max(found[2, pair, check, column], apart / n_a)
    return found


@compiled(nogil=True, error_model="numpy")
def displacements(starts: Ints, has_labels: Any, a: Ints, b: Ints) -> Floats:
    """Return how the rows moved among the buckets, whatever their levels, as (3, pairs, columns).

    First comes the share that changed its bucket. For numbers, there follow the mean number of
    buckets that they moved, as a part of all, and the size of that from sampling alone.
    """
    found = np.zeros((3, len(a), len(starts) - 1))
    for pair in range(len(a)):
        n_a, n_b = float(a[pair, : starts[1]].sum()), float(b[pair, : starts[1]].sum())
        for column in range(len(starts) - 1):
            first, last = starts[column], starts[column + 1]
            before, after = a[pair, first:last], b[pair, first:last]
            for k in range(len(after)):
                found[0, pair, column] += max(after[k] / n_b - before[k] / n_a, 0)
            known_a, known_b = n_a - before[NULL_BUCKET], n_b - after[NULL_BUCKET]
            if has_labels[column] or not known_a * known_b:
                continue
            below_a = below_b = apart = noise = 0.0
            for k in range(NULL_BUCKET + 1, len(after) - 1):
                below_a += before[k] / known_a
                below_b += after[k] / known_b
                apart += abs(below_a - below_b)
                noise += np.sqrt(max((below_a + below_b) * (2 - below_a - below_b), 0)) / 2
            found[1, pair, column] = apart / len(after)
            found[2, pair, column] = noise / len(after) * np.sqrt(1 / known_a + 1 / known_b)
    return found
