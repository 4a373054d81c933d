"""Exact path-dependent TreeSHAP by Gauss-Legendre quadrature.

Give each feature on a path the factor ``t*s + (1-t)*z``, where s says whether the row meets the
path's conditions on that feature and z is the product of their cover ratios. A feature's SHAP value
is the integral over t in [0, 1] of the derivative, in that feature, of the sum over leaves of value
times factors. The integrand is a polynomial, so a few points give it exactly.

At a split the factors of the two children add up to the factor ``f`` before it. With the cover
ratio r of the left child and ``u = s * (goes left - r)``, the left child takes the part
``r + u*t/f`` of the weight that reaches the split, and the split credits its feature with
``weight * (left mean - right mean) * u*z/f**2``. That is one pass down and one up.
"""

from typing import Any

import numpy as np

from swift_spark.base.arrays import Floats, Ints
from swift_spark.base.compiling import compiled

# Rows that move through a tree together: enough for vector loops, few enough for the cache.
BLOCK = 128


@compiled(nogil=True)
def size_up(splits: Any, roots: Ints, n_features: int) -> tuple[Ints, Ints, Floats]:
    """Return each tree's depth, its most distinct features on a path, and its mean output."""
    depths = np.zeros(len(roots), np.int64)
    widths = np.zeros(len(roots), np.int64)
    means = np.zeros(len(roots))
    uses = np.zeros(n_features, np.int64)
    for tree in range(len(roots)):
        width = 0
        pending = [(np.int64(roots[tree]), 0, 1.0)]
        while pending:
            node, depth, weight = pending.pop()
            feature = splits.feature[node]
            if depth < 0:  # Both subtrees are done.
                uses[feature] -= 1
                width -= uses[feature] == 0
            elif feature < 0:
                depths[tree] = max(depths[tree], depth)
                widths[tree] = max(widths[tree], width)
                means[tree] += weight * splits.value[node]
            else:
                width += uses[feature] == 0
                uses[feature] += 1
                share = splits.left_share[node]
                pending.append((node, -1, 0.0))
                pending.append((np.int64(splits.left[node]), depth + 1, weight * share))
                pending.append((np.int64(splits.right[node]), depth + 1, weight * (1 - share)))
    return depths, widths, means


@compiled(nogil=True)
def interval_rule(splits: Any, node: int) -> tuple[int, int, int, bool]:
    flip = splits.flip_start[node], splits.flip_end[node]
    return splits.first_right[node], flip[0], flip[1], splits.missing_left[node]


@compiled(nogil=True)
def interval_goes_left(bucket: int, rule: tuple[int, int, int, bool]) -> bool:
    """Return the side of a bucket at a numeric split, without a branch that would stop vectors."""
    first_right, flip_start, flip_end, missing_left = rule
    left = (bucket < first_right) ^ (bucket >= flip_start) ^ (bucket >= flip_end)
    return ((bucket == 0) & missing_left) | ((bucket != 0) & left)


@compiled(nogil=True, fastmath=True, error_model="numpy")
def add_shap(
    splits: Any,
    roots: Ints,
    outputs: Ints,
    n_points: Ints,
    points: Floats,
    point_weights: Floats,
    max_depth: int,
    buckets: Ints,
    shap: Floats,
) -> None:
    """Add the given trees' SHAP values to `shap`.

    `buckets` has shape (blocks, features, BLOCK) and `shap` (blocks, outputs, features, BLOCK).
    Row n of `points` and of `point_weights` holds the quadrature rule with n points.
    """
    feature_of, left_of, right_of = splits.feature, splits.left, splits.right
    value_of, share_of, routes = splits.value, splits.left_share, splits.routes
    levels, most = max_depth + 1, points.shape[1]
    # One entry for each level of the path that leads to the current split.
    path = np.zeros(levels, np.int64)
    sides_done = np.zeros(levels, np.int64)
    earlier = np.zeros(levels, np.int64)  # The level below the last split on the same feature.
    cover = np.ones(levels)
    meets = np.ones((levels, BLOCK))
    meets_left = np.zeros((levels, BLOCK))
    pull = np.zeros((levels, BLOCK))
    weight = np.zeros((levels, most, BLOCK))
    # Subtree means, at 2 * level + side. Entry 1 stays zero, and stands in for leaves.
    mean = np.zeros((2 * levels, most, BLOCK))
    latest = np.zeros(buckets.shape[1], np.int64)

    for tree in range(len(roots)):
        if feature_of[roots[tree]] < 0:
            continue
        rule, output = n_points[tree], outputs[tree]
        for q in range(rule):
            for row in range(BLOCK):
                weight[0, q, row] = point_weights[rule, q]
        for block in range(len(buckets)):
            level = 0
            path[0], sides_done[0] = roots[tree], 0
            while level >= 0:
                node = path[level]
                feature, share, side = feature_of[node], share_of[node], sides_done[level]
                if side == 0:
                    earlier[level] = latest[feature]
                    latest[feature] = level + 1
                above = earlier[level]
                z = cover[above]

                if side == 0:
                    start = splits.route_start[node]
                    if start >= 0:
                        for row in range(BLOCK):
                            listed = routes[np.uint64(start + buckets[block, feature, row])]
                            meets_left[level, row] = meets[above, row] * listed
                    else:
                        asked = interval_rule(splits, node)
                        for row in range(BLOCK):
                            left = interval_goes_left(buckets[block, feature, row], asked)
                            meets_left[level, row] = meets[above, row] * left
                    for row in range(BLOCK):
                        pull[level, row] = meets_left[level, row] - share * meets[above, row]

                if side < 2:
                    sides_done[level] += 1
                    child = right_of[node] if side else left_of[node]
                    if feature_of[child] < 0:
                        continue
                    part, sign = (1 - share, -1.0) if side else (share, 1.0)
                    below = level + 1
                    cover[below] = z * part
                    for row in range(BLOCK):
                        meets[below, row] = side * meets[above, row] + sign * meets_left[level, row]
                    for q in range(rule):
                        t = points[rule, q]
                        slope = sign * t / (t + (1 - t) * z)
                        for row in range(BLOCK):
                            taken = part + slope * pull[level, row]
                            weight[below, q, row] = weight[level, q, row] * taken
                    level = below
                    path[level], sides_done[level] = child, 0
                    continue

                left_child, right_child = left_of[node], right_of[node]
                from_left = 1 if feature_of[left_child] < 0 else 2 * level + 2
                from_right = 1 if feature_of[right_child] < 0 else 2 * level + 3
                left_value, right_value = value_of[left_child], value_of[right_child]
                target = 2 * level + sides_done[level - 1] - 1 if level else 0
                for q in range(rule):
                    t = points[rule, q]
                    inverse = 1 / (t + (1 - t) * z)
                    slope, credit = t * inverse, z * inverse * inverse
                    for row in range(BLOCK):
                        right_mean = mean[from_right, q, row] + right_value
                        step = mean[from_left, q, row] + left_value - right_mean
                        pulled = pull[level, row] * step
                        mean[target, q, row] = right_mean + share * step + slope * pulled
                        shap[block, output, feature, row] += credit * weight[level, q, row] * pulled
                latest[feature] = above
                level -= 1
