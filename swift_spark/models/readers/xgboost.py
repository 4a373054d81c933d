"""Reads XGBoost's model document, which it writes as JSON or as UBJSON."""

from __future__ import annotations

import json
import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from itertools import pairwise
from typing import Any

import numpy as np

from swift_spark.base import limits
from swift_spark.base.arrays import Floats
from swift_spark.counts.lookup import Label
from swift_spark.errors import ConfigError, ModelError
from swift_spark.models.forest import LEAF, Feature, Forest, Tree
from swift_spark.models.readers import ubjson, xgboost_loading, xgboost_sentinels
from swift_spark.models.readers.cuts import above_float32, at_float32
from swift_spark.models.reading import (
    Hints,
    Reading,
    class_names,
    codes_of,
    parsing,
    require,
    wrong_labels,
)

_LARGEST = np.finfo(np.float32).max
_LOGISTIC = ("binary:logistic", "reg:logistic")
_LOGARITHMIC = ("count:poisson", "reg:gamma", "reg:tweedie", "survival:aft", "survival:cox")
_EXPECTILE = "reg:expectileerror"
# By objective, or else by its family.
_SCALES = {
    **dict.fromkeys([*_LOGISTIC, "binary:logitraw"], "log-odds"),
    **dict.fromkeys(_LOGARITHMIC, "log of the prediction"),
    "reg": "prediction",
    "rank": "ranking score",
    "multi": "class score",
}


def read_object(model: Any, hints: Hints) -> Reading:
    """Read a `Booster` or one of the scikit-learn wrappers, once fitted."""
    booster = model.get_booster() if hasattr(model, "get_booster") else model
    try:
        content = bytes(booster.save_raw("ubj"))
    except ValueError as error:
        raise ModelError("The Booster is not fitted. Train it or load a model first.") from error
    return read_bytes(content, with_sentinel(hints, getattr(model, "missing", None)), booster)


def read_binary(content: bytes, hints: Hints) -> Reading:
    """Read the binary format that was the default before release 2.1."""
    return read_bytes(xgboost_loading.converted(content), hints)


def with_sentinel(hints: Hints, recorded: float | None) -> Hints:
    """Return the hints with the sentinel that a wrapper holds, unless they contradict it."""
    # A wrapper that was loaded from a file says NaN whatever it was trained with.
    if recorded is None or np.isnan(recorded):
        return hints
    if hints.missing not in (None, recorded):
        raise ConfigError(
            f"missing={hints.missing} contradicts the model's own {recorded}. Leave it unset."
        )
    return replace(hints, missing=recorded)


@parsing("XGBoost model")
def read_bytes(
    content: bytes, hints: Hints, booster: Any = None, *, takes_codes: bool = False
) -> Reading:
    """Read what `save_model` writes. `takes_codes` says that it was trained on Spark's vectors."""
    xgboost = require("xgboost")
    document = json.loads(content) if re.match(rb'\s*\{\s*"', content) else ubjson.loads(content)
    learner = document["learner"]
    outer, sizes = learner["gradient_booster"], learner["learner_model_param"]
    if outer["name"] == "gblinear":
        raise ModelError("The model is linear (gblinear), so it has no splits. Use gbtree or dart.")
    model = outer.get("gbtree", outer)["model"]
    outputs = max(int(sizes["num_class"]), int(sizes.get("num_target", 1)), 1)
    limits.CLASSES.check(outputs, "The model")
    limits.TREES.check(len(model["trees"]), "The model")

    # Early stopping keeps the extra rounds in the model.
    best = learner["attributes"].get("best_iteration")
    rounds = 0 if best is None else int(best) + 1
    served = _trees_in(rounds, model, outputs) if rounds else len(model["trees"])
    # Releases differ in where they keep dart's weights.
    weights = outer.get("weight_drop", model.get("weight_drop", ()))
    weights = weights if len(weights) else np.ones(len(model["trees"]))
    each = list(zip(model["trees"], model["tree_info"], weights, strict=True))
    trees = [_tree(fields, int(output), float(weight)) for fields, output, weight in each[:served]]

    # Up to release 1.7 a wrapper wrote its settings into the file.
    wrapper = json.loads(learner["attributes"].get("scikit_learn", "{}"))
    hints = with_sentinel(hints, wrapper.get("missing")) if hints.missing is None else hints
    missing = np.nan if hints.missing is None else float(np.float32(hints.missing))
    objective = learner["objective"]["name"]
    scale = _SCALES.get(objective) or _SCALES.get(objective.partition(":")[0], "raw score")
    forest = Forest(
        _features(document, model, trees, missing, hints, takes_codes),
        tuple(trees),
        _base(sizes["base_score"], objective) + np.zeros(outputs),
        "raw score" if objective == _EXPECTILE and outputs > 1 else scale,
        class_names(None, outputs),
    )

    @cache
    def loaded() -> Any:
        return booster or xgboost_loading.load(forest, each[:served], sizes, learner["objective"])

    options = {"iteration_range": (0, rounds if booster else 0), "validate_features": False}

    @parsing("XGBoost model")
    def predict(rows: Floats) -> Floats:
        raw = loaded().inplace_predict(rows, predict_type="margin", missing=missing, **options)
        return raw.reshape(-1, outputs)

    @parsing("XGBoost model")
    def explain(rows: Floats) -> Floats:
        narrow = rows.astype(np.float32)
        # Unlike inplace_predict, a DMatrix rejects infinities.
        finite = np.where(narrow == missing, np.nan, narrow).clip(-_LARGEST, _LARGEST)
        values = loaded().predict(xgboost.DMatrix(finite), pred_contribs=True, **options)
        return values.reshape(len(rows), outputs, -1)[:, :, :-1]

    # Spark's estimator records its sentinel, even where that is NaN.
    doubt = None if takes_codes or hints.missing is not None else xgboost_sentinels.doubt(forest)
    # XGBoost's SHAP divides by cover, of which updater="refresh" may leave a node none.
    its_shap = explain if all(tree.cover.all() for tree in trees) else None
    # XGBoost adds up in float32.
    return Reading(forest, predict, its_shap, tolerance=1e-4, absent=np.nan, doubt=doubt)


def _trees_in(rounds: int, model: dict[str, Any], outputs: int) -> int:
    if "iteration_indptr" in model:  # Since release 2.0.
        return int(model["iteration_indptr"][rounds])
    return rounds * outputs * int(model["gbtree_model_param"].get("num_parallel_tree", 1))


def _base(text: str, objective: str) -> Floats:
    """Return the base score, which is stored as a prediction, as a raw output."""
    score = np.array(text.strip("[]").split(","), dtype=np.float32).astype(np.float64)
    if objective in _LOGISTIC:
        return np.log(score / (1 - score))
    if objective == _EXPECTILE:
        # Each further output is the step up to the next expectile, before a softplus.
        steps = (np.diff(score) - 1e-6).clip(1e-6)
        return np.concatenate([score[:1], steps + np.log(-np.expm1(-steps))])
    return np.log(score) if objective in _LOGARITHMIC else score


def _tree(fields: dict[str, Any], output: int, weight: float) -> Tree:
    if int(fields["tree_param"]["size_leaf_vector"]) > 1:
        raise ModelError(
            "The model has vector leaves, which record no cover for each output. "
            "Train it with multi_strategy='one_output_per_tree'."
        )

    def column(key: str, dtype: type = np.int64) -> Any:
        return np.asarray(fields[key], dtype=dtype)

    # JSON holds the shortest decimals that give back the float32, not the numbers themselves.
    left, conditions = column("left_children"), column("split_conditions", np.float32)
    if (column("split_indices")[left != LEAF] < 0).any():
        raise ValueError("a split has no feature")
    codes, keys = column("categories"), ("nodes", "segments", "sizes")
    sets = zip(*(column(f"categories_{key}").tolist() for key in keys), strict=True)
    return Tree(
        feature=np.where(left == LEAF, LEAF, column("split_indices")),
        left=left,
        right=column("right_children"),
        cut=at_float32(conditions),
        missing_left=column("default_left") != 0,
        cover=column("sum_hessian", np.float32).astype(np.float64),
        value=conditions.astype(np.float64) * weight,
        # A pruned split stays listed.
        members={n: (codes[at : at + size], False) for n, at, size in sets if left[n] != LEAF},
        output=output,
    )


def _features(
    document: dict[str, Any],
    model: dict[str, Any],
    trees: Sequence[Tree],
    missing: float,
    hints: Hints,
    takes_codes: bool,
) -> tuple[Feature, ...]:
    learner = document["learner"]
    recorded = learner.get("feature_names")
    names = hints.names(recorded, int(learner["learner_model_param"]["num_feature"]))
    given, holds_labels = hints.labels(names), hints.holds_labels(names)
    sentinel = np.array([missing])
    gap = None if np.isnan(missing) else (at_float32(sentinel)[0], above_float32(sentinel)[0])

    listed: dict[int, set[int]] = defaultdict(set)
    listed.update({i: set() for i, t in enumerate(learner.get("feature_types", ())) if t == "c"})
    for tree in trees:
        for node, (codes, _) in tree.members.items():
            listed[int(tree.feature[node])].update(codes.tolist())
    entries = model.get("cats", {}).get("enc", ())
    stored = {i: _labels(entry, list(document["version"])) for i, entry in enumerate(entries)}

    # Only a pandas frame, which leaves its column names behind, can have had other labels.
    from_pandas = recorded and not takes_codes
    unlabelled = [i for i in sorted(listed) if not stored.get(i) and i not in given]
    if lacking := [names[i] for i in unlabelled if from_pandas or i in holds_labels]:
        raise ModelError(
            f"The model does not record the labels of the categorical features {lacking}. Set "
            "categories to a mapping from each to its labels in the order of training, such as "
            "list(frame[name].cat.categories), or to 0, 1, 2 and so on if it holds codes."
        )

    def feature(i: int, name: str) -> Feature:
        labels = list(given.get(i) or stored.get(i) or ())
        if i not in listed:
            return Feature(name, codes_of(labels) or None, gap=gap)
        known = sorted(listed[i])
        if labels and (labels != (stored.get(i) or labels) or max(known, default=0) >= len(labels)):
            raise wrong_labels(name, stored.get(i) or known)
        # An unseen code goes left at every split, while NaN takes each split's default side.
        unseen = -2.0 if missing == -1 else -1.0
        own: dict[Label, float] = {code: float(code) for code in known}
        own |= {int(missing): missing} if missing.is_integer() else {}
        return Feature(name, codes_of(labels) or own, np.nan, unseen, not labels, gap)

    return tuple(feature(i, name) for i, name in enumerate(names))


def _labels(entry: dict[str, Any], version: list[int]) -> list[Label]:
    """Return one feature's stored labels, or none where they cannot be trusted."""
    values = np.asarray(entry["values"])
    if "offsets" not in entry:
        return list(values.tolist())
    text = values.astype(np.int64).astype(np.uint8).tobytes()
    # Before 3.4 the offsets count characters in place of bytes, and the text is cut short.
    if not text.isascii() and version < [3, 4]:
        return []
    return [text[start:end].decode() for start, end in pairwise(entry["offsets"])]
