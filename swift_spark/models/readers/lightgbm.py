"""Reads LightGBM's model text, which alone keeps infinite thresholds and category labels."""

from __future__ import annotations

import json
import re
from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np

from swift_spark.base import limits
from swift_spark.base.arrays import Floats, Ints
from swift_spark.errors import ModelError
from swift_spark.models.forest import LEAF, Feature, Forest, Tree
from swift_spark.models.readers import lightgbm_codes
from swift_spark.models.readers.cuts import above
from swift_spark.models.readers.lightgbm_labels import assign_labels
from swift_spark.models.reading import Hints, Reading, class_names, codes_of, parsing

# The predictor reads every value within this distance of zero as zero.
_ZERO = float(np.float32(1e-35))
_ZERO_GAP = (-_ZERO, float(np.nextafter(_ZERO, np.inf)))
_END = r"\n(?:end of trees|feature importances:)"
_MISSING_NONE, _MISSING_ZERO = 0, 1
_SCALES = {
    **dict.fromkeys(["binary", "cross_entropy", "multiclassova"], "log-odds"),
    **dict.fromkeys(["regression", "regression_l1", "huber", "fair", "quantile"], "prediction"),
    **dict.fromkeys(["poisson", "gamma", "tweedie"], "log of the prediction"),
    **dict.fromkeys(["lambdarank", "rank_xendcg"], "ranking score"),
    "multiclass": "class score",
}
_SPLIT_FIELDS = [
    "split_feature", "threshold", "decision_type", "left_child", "right_child", "internal_count"
]  # fmt: skip


def read_object(model: Any, hints: Hints) -> Reading:
    """Read a `Booster` or one of the scikit-learn wrappers, once fitted."""
    booster = getattr(model, "booster_", model)
    # The text stops at the best iteration, as predictions do.
    return read_text(booster.model_to_string(), hints, getattr(model, "classes_", None), booster)


@parsing("LightGBM model")
def read_text(
    text: str, hints: Hints, classes: Sequence[Any] | None = None, booster: Any = None
) -> Reading:
    """Read the text that `save_model` or SynapseML's `saveNativeModel` writes."""
    hints.refuse_missing("LightGBM")
    # Before release 2.2 no line marks the end of the trees.
    body, *rest = re.split(_END, text.replace("\r\n", "\n"), maxsplit=1)
    if not rest:
        raise ValueError("the text ends before its last tree")
    footer = rest[0]
    header, *blocks = map(_fields, re.split(r"\nTree=\d+\n", body))
    limits.TREES.check(len(blocks), "The model")
    outputs = int(header["num_tree_per_iteration"])
    limits.CLASSES.check(outputs, "The model")
    if outputs < 1 or len(blocks) % outputs or int(header["num_class"]) != outputs:
        raise ValueError("the trees do not divide among the classes")
    # In rf mode the model serves the mean of its trees, but its raw score is their sum.
    rounds = len(blocks) // outputs if "average_output" in header else 1
    trees = [_tree(block, i % outputs, rounds) for i, block in enumerate(blocks)]
    objective, *options = header.get("objective", "").split(" ")
    forest = Forest(
        _features(header, footer, trees, hints),
        tuple(trees),
        np.zeros(outputs),
        "raw score" if "sqrt" in options else _SCALES.get(objective, "raw score"),
        class_names(classes, outputs),
    )

    @cache
    def loaded() -> Any:
        return booster or _load(blocks, len(forest.features), outputs)

    @parsing("LightGBM model")
    def ask(rows: Floats, **what: bool) -> Floats:
        return loaded().predict(rows, **what).reshape(rows.shape[0], outputs, -1) / rounds

    def predict(rows: Any) -> Floats:
        # The wrapper takes a pipeline's objects as float64, where a Booster would round them.
        is_of_objects = isinstance(rows, np.ndarray) and rows.dtype == object
        return ask(rows.astype(float) if is_of_objects else rows, raw_score=True)[:, :, 0]

    def explain(rows: Floats) -> Floats:
        # This is the routine that shap.TreeExplainer calls for a LightGBM model.
        return ask(rows, pred_contrib=True)[:, :, :-1]

    return Reading(
        forest,
        predict,
        # It divides by cover, and early releases kept the base score in a tree that has none.
        explain if all(tree.cover.all() for tree in trees) else None,
        doubt=lightgbm_codes.doubt(forest, header["feature_infos"].split(" "), footer),
    )


def _load(blocks: list[dict[str, str]], n_features: int, outputs: int) -> Any:
    """Give LightGBM only the fields that were checked here: on a damaged one it aborts Python."""
    import lightgbm

    lines = [
        "tree",
        f"num_class={outputs}",
        f"num_tree_per_iteration={outputs}",
        "label_index=0",
        f"max_feature_idx={n_features - 1}",
        "feature_names=" + " ".join(f"f{i}" for i in range(n_features)),
        "feature_infos=" + " ".join(["none"] * n_features),
    ]
    for number, fields in enumerate(blocks):
        keys = ["num_leaves", "num_cat", "leaf_value"]
        keys += [*_SPLIT_FIELDS, "leaf_count"] if int(fields["num_leaves"]) > 1 else []
        keys += ["cat_boundaries", "cat_threshold"] if int(fields["num_cat"]) else []
        if not all(re.fullmatch(r"(?:[-+. 0-9e]++|inf)++", fields[key]) for key in keys):
            raise ValueError(f"tree {number} holds something other than numbers")
        lines += ["", f"Tree={number}", *(f"{key}={fields[key]}" for key in keys)]
    return lightgbm.Booster(model_str="\n".join([*lines, "", "end of trees", ""]))


def _fields(block: str) -> dict[str, str]:
    return {key: value for key, _, value in (line.partition("=") for line in block.split("\n"))}


def _tree(fields: dict[str, str], output: int, rounds: int) -> Tree:
    """Number the splits first and the leaves after them."""
    if fields.get("is_linear", "0") != "0":
        raise ModelError(
            "The model has linear trees, whose output varies inside a bucket and which have no "
            "TreeSHAP values. Train it with linear_tree=False."
        )
    if "num_cat" not in fields and "leaf_parent" in fields:
        raise ModelError(
            "The model was saved by LightGBM before 2.0.6, in a layout that later releases do not "
            "read. Train it again with a current one."
        )
    leaves = int(fields["num_leaves"])

    def column(key: str, dtype: type, size: int = leaves - 1) -> Any:
        values: Any = np.array(fields[key].split() if size else [], dtype=dtype)
        if len(values) != size:
            raise ValueError(f"{key} has {len(values)} entries in place of {size}")
        return values

    def padded(values: Any, filler: float) -> Any:
        return np.concatenate([values, np.full(leaves, filler, dtype=values.dtype)])

    def children(key: str) -> Ints:
        child = column(key, np.int64)
        if (child >= leaves - 1).any():
            raise ValueError(f"{key} points past the last split")
        return padded(np.where(child < 0, leaves - 1 + ~child, child), LEAF)

    values = column("leaf_value", np.float64, leaves) / rounds
    counts = column("leaf_count", np.float64, leaves) if leaves > 1 else np.ones(1)
    decision, threshold = column("decision_type", np.int64), column("threshold", np.float64)
    by_category, missing = decision & 1 == 1, decision >> 2 & 3
    cut = np.where(
        np.abs(threshold) <= _ZERO, np.where(threshold < 0, *_ZERO_GAP), above(threshold)
    )
    # A split that saw no missing value in training treats one as zero.
    missing_left = np.where(missing == _MISSING_NONE, threshold >= 0, decision & 2 == 2)

    feature = column("split_feature", np.int64)
    if (feature < 0).any() or (decision >> 4).any():
        raise ValueError("a split has an unknown feature or rule")

    members = {}
    if by_category.any() or int(fields["num_cat"]):
        bounds = column("cat_boundaries", np.int64, int(fields["num_cat"]) + 1)
        words = column("cat_threshold", np.uint32, bounds[-1])
        if bounds[0] or (np.diff(bounds) < 0).any() or (threshold[by_category] < 0).any():
            raise ValueError("the category sets overlap")
        for node in np.flatnonzero(by_category).tolist():
            which = int(threshold[node])
            bits = words[bounds[which] : bounds[which + 1]].view(np.uint8)
            members[node] = (np.flatnonzero(np.unpackbits(bits, bitorder="little")), True)

    return Tree(
        feature=padded(feature, LEAF),
        left=children("left_child"),
        right=children("right_child"),
        cut=padded(cut, np.nan),
        missing_left=padded(missing_left & ~by_category, False),
        cover=np.concatenate([column("internal_count", np.float64), counts]),
        value=np.concatenate([np.zeros(leaves - 1), values]),
        gap_is_missing=padded(missing == _MISSING_ZERO, False),
        members=members,
        output=output,
    )


def _features(
    header: dict[str, str], footer: str, trees: Sequence[Tree], hints: Hints
) -> tuple[Feature, ...]:
    names = hints.names(header["feature_names"].split(" "), int(header["max_feature_idx"]) + 1)
    infos = header["feature_infos"].split(" ")

    # The codes that training saw, for each feature that is split by category.
    seen = {
        i: {int(code) for code in info.split(":")} - {-1}
        for i, info in enumerate(infos)
        if info != "none" and not info.startswith("[")
    }
    with_gap: set[int] = set()
    for tree in trees:
        with_gap.update(tree.feature[tree.gap_is_missing].tolist())
        for node, (codes, _) in tree.members.items():
            seen.setdefault(int(tree.feature[node]), set()).update(codes.tolist())
    declared = re.search(r"^\[categorical_feature: ([\d,]+)\]$", footer, re.MULTILINE)
    for position in declared[1].split(",") if declared else ():
        seen.setdefault(int(position), set())

    listed = re.search(r"^pandas_categorical:(.*)$", footer, re.MULTILINE)
    lists = (json.loads(listed[1]) if listed else None) or []
    labels = assign_labels(lists, names, infos, seen, hints)

    def feature(i: int, name: str) -> Feature:
        gap = _ZERO_GAP if i in with_gap else None
        if i in labels:
            return Feature(name, codes_of(labels[i]), gap=gap)
        if i in seen:
            return Feature(name, {code: float(code) for code in sorted(seen[i])}, truncates=True)
        return Feature(name, gap=gap)

    return tuple(feature(i, name) for i, name in enumerate(names))
