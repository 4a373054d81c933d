"""SHAP values by the `shap` package, for libraries that compute none themselves."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from swift_spark.base.arrays import Floats
from swift_spark.models.forest import LEAF, Forest, Tree

# Past this size, shap needs seconds for a few rows and copies the whole forest.
_MOST_NODES = 500_000


def explain_with_shap(forest: Forest) -> Callable[[Floats], Floats] | None:
    """Return `Reading.explain`, or None for categorical splits and for very large forests."""
    nodes = sum(len(tree.feature) for tree in forest.trees)
    if nodes > _MOST_NODES or any(tree.members for tree in forest.trees):
        return None

    def explain(rows: Floats) -> Floats:
        import shap

        # shap gets plain arrays, as its own loaders lose the side that NaN takes in some releases.
        models = (
            {"trees": [_arrays(tree) for tree in forest.trees if tree.output == output]}
            for output in range(len(forest.base))
        )
        values = [shap.TreeExplainer(m).shap_values(rows, check_additivity=False) for m in models]
        return np.stack(values, axis=1)

    return explain


def _arrays(tree: Tree) -> dict[str, Any]:
    left, right = (np.where(tree.feature == LEAF, LEAF, side) for side in (tree.left, tree.right))
    return {
        "children_left": left,
        "children_right": right,
        "children_default": np.where(tree.missing_left, left, right),
        "features": tree.feature,
        "thresholds": np.where(np.isnan(tree.cut), np.inf, np.nextafter(tree.cut, -np.inf)),
        "values": tree.value[:, None].copy(),
        "node_sample_weight": tree.cover.copy(),
    }
