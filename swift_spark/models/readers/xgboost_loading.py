"""Loads a model file into XGBoost without letting a damaged one crash the process.

XGBoost follows the indices in a file unchecked. So it gets the file's own thresholds, leaves and
rules, inside bookkeeping that is derived from the trees as they were checked.
"""

from __future__ import annotations

import json
import subprocess
import sys
from collections.abc import Sequence
from typing import Any

import numpy as np

from swift_spark.errors import ModelError
from swift_spark.models.forest import LEAF, Forest, Tree
from swift_spark.models.reading import require

_NO_PARENT = 2**31 - 1
_CODES = 2**24  # XGBoost's own bound: larger integers do not survive float32.
_CONVERT = """
import sys, xgboost
xgboost.set_config(verbosity=0)
booster = xgboost.Booster(model_file=bytearray(sys.stdin.buffer.read()))
sys.stdout.buffer.write(booster.save_raw("ubj"))
"""


def converted(binary: bytes) -> bytes:
    """Return a binary model as UBJSON. Nothing here can check it, so another process opens it."""
    release = require("xgboost").__version__
    done = subprocess.run([sys.executable, "-P", "-c", _CONVERT], input=binary, capture_output=True)
    if done.returncode:
        raise ModelError(
            f"The model is in XGBoost's old binary format, and XGBoost {release} cannot open it. "
            "Releases since 3.1 read no such file: load it in an earlier one, and save it as JSON."
        )
    return done.stdout


def load(
    forest: Forest,
    stored: Sequence[tuple[dict[str, Any], int, float]],
    sizes: dict[str, str],
    objective: dict[str, Any],
) -> Any:
    """Return a `Booster` of the stored trees, each given with its output and its dart weight."""
    xgboost = require("xgboost")
    n_features = str(len(forest.features))
    fields, _, weights = zip(*stored, strict=True)
    pairs = enumerate(zip(forest.trees, fields, strict=True))
    booster: dict[str, Any] = {
        "name": "gbtree",
        "model": {
            "gbtree_model_param": {"num_parallel_tree": "1", "num_trees": str(len(stored))},
            "iteration_indptr": [0, len(stored)],
            "tree_info": [tree.output for tree in forest.trees],
            "trees": [_tree(number, *pair, n_features) for number, pair in pairs],
        },
    }
    if any(weight != 1 for weight in weights):
        booster = {"name": "dart", "gbtree": booster, "weight_drop": list(map(float, weights))}
    is_multiclass = int(sizes["num_class"]) > 1
    learner = {
        "attributes": {},
        "gradient_booster": booster,
        "learner_model_param": {
            "base_score": sizes["base_score"],
            "num_class": str(len(forest.base) if is_multiclass else 0),
            "num_feature": n_features,
            "num_target": str(1 if is_multiclass else len(forest.base)),
        },
        "objective": objective,
    }
    text = json.dumps({"learner": learner, "version": [2, 0, 0]})
    return xgboost.Booster(model_file=bytearray(text.encode()))


def _tree(number: int, tree: Tree, fields: dict[str, Any], n_features: str) -> dict[str, Any]:
    size, splits = len(tree.feature), np.flatnonzero(tree.feature != LEAF)
    parents = np.zeros(size, np.int64)
    parents[0] = _NO_PARENT
    parents[tree.left[splits]] = parents[tree.right[splits]] = splits
    nodes = sorted(tree.members)
    sets = [tree.members[node][0] for node in nodes]
    if not all(len(codes) and codes.min() >= 0 and codes.max() < _CODES for codes in sets):
        raise ValueError("a set of categories is empty or out of range")
    if nodes != splits[np.asarray(fields["split_type"])[splits] == 1].tolist():
        raise ValueError("the categorical splits do not match their sets")
    if (tree.right[splits] != tree.left[splits] + 1).any():
        raise ValueError("the children of a split are not neighbours")
    lengths = [len(codes) for codes in sets]
    return {
        "id": number,
        "tree_param": {"num_feature": n_features, "num_nodes": str(size), "size_leaf_vector": "1"},
        "parents": parents.tolist(),
        "left_children": tree.left.tolist(),
        "right_children": np.where(tree.feature == LEAF, LEAF, tree.right).tolist(),
        "split_indices": tree.feature.clip(0).tolist(),
        "split_conditions": np.asarray(fields["split_conditions"], dtype=float).tolist(),
        "split_type": np.isin(np.arange(size), nodes).astype(int).tolist(),
        "default_left": tree.missing_left.astype(int).tolist(),
        "sum_hessian": tree.cover.tolist(),
        "base_weights": [0.0] * size,
        "loss_changes": [0.0] * size,
        "categories": [code for codes in sets for code in codes.tolist()],
        "categories_nodes": nodes,
        "categories_segments": np.cumsum([0, *lengths])[:-1].tolist(),
        "categories_sizes": lengths,
    }
