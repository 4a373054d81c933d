"""Reads LightGBM's model text, which alone keeps infinite thresholds and category labels."""

from __future__ import annotations

import json
import re
from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np

from swift_spark import limits
from swift_spark.arrays import Floats, Ints
from swift_spark.errors import ModelError
from swift_spark.lookup import Label
from swift_spark.models.forest import LEAF, Feature, Forest, Tree
from swift_spark.models.reading import Hints, Reading, above, codes_of, parsing, shap_values
from swift_spark.names import loosely

# The predictor reads every value within this distance of zero as zero.
_ZERO = float(np.float32(1e-35))
_ZERO_GAP = (-_ZERO, float(np.nextafter(_ZERO, np.inf)))
_MISSING_NONE, _MISSING_ZERO = 0, 1
_SCALES = {
    **dict.fromkeys(["binary", "cross_entropy", "multiclassova"], "log-odds"),
    **dict.fromkeys(["regression", "regression_l1", "huber", "fair", "quantile"], "prediction"),
    **dict.fromkeys(["poisson", "gamma", "tweedie"], "log of the prediction"),
}


def read_object(model: Any, hints: Hints) -> Reading:
    """Read a `Booster` or one of the scikit-learn wrappers."""
    if not getattr(model, "fitted_", hasattr(model, "model_to_string")):
        raise ModelError(f"The {type(model).__name__} is not fitted. Train it first.")
    booster = getattr(model, "booster_", model)
    # The text stops at the best iteration, as predictions do.
    return read_text(booster.model_to_string(), hints, getattr(model, "classes_", None), booster)


def read_text(
    text: str, hints: Hints, classes: Sequence[Any] | None = None, booster: Any = None
) -> Reading:
    """Read the text that `save_model` or SynapseML's `saveNativeModel` writes."""
    with parsing("LightGBM model"):
        body, end, footer = text.replace("\r\n", "\n").partition("\nend of trees")
        if not end:
            raise ValueError("the text ends before its last tree")
        head, *blocks = re.split(r"\nTree=\d+\n", body)
        limits.TREES.check(len(blocks), "The model")
        header = _fields(head)
        outputs = int(header["num_tree_per_iteration"])
        limits.CLASSES.check(outputs, "The model")
        if outputs < 1 or len(blocks) % outputs or int(header["num_class"]) != outputs:
            raise ValueError("the trees do not divide among the classes")
        # In rf mode the model serves the mean of its trees, but its raw score is their sum.
        rounds = len(blocks) // outputs if "average_output" in header else 1
        trees = [_tree(_fields(block), i % outputs, rounds) for i, block in enumerate(blocks)]
        forest = Forest(
            _features(header, footer, trees, hints),
            tuple(trees),
            np.zeros(outputs),
            _SCALES.get(header.get("objective", "").split(" ")[0], "raw score"),
            tuple(map(str, range(outputs) if classes is None else classes)) if outputs > 1 else (),
        )

    @cache
    def loaded() -> Any:
        return _load(body)

    def predict(rows: Floats) -> Floats:
        raw = (booster or loaded()).predict(rows, raw_score=True)
        return np.asarray(raw).reshape(len(rows), outputs) / rounds

    def explain(rows: Floats) -> Floats:
        return shap_values(loaded(), rows, outputs) / rounds

    return Reading(forest, predict, explain)


def _load(body: str) -> Any:
    import lightgbm

    # LightGBM trusts the byte offsets in tree_sizes and aborts the process where they are off.
    text = re.sub(r"\ntree_sizes=.*", "", body) + "\nend of trees\n"
    try:
        booster = lightgbm.Booster(model_str=text)
    except lightgbm.basic.LightGBMError as error:
        raise ModelError(f"LightGBM cannot load the model ({error}). Export it again.") from error
    booster.params["objective"] = "regression"  # Else old versions of shap add a negative class.
    return booster


def _fields(block: str) -> dict[str, str]:
    return {key: value for key, _, value in (line.partition("=") for line in block.split("\n"))}


def _tree(fields: dict[str, str], output: int, rounds: int) -> Tree:
    """Number the splits first and the leaves after them."""
    if fields.get("is_linear", "0") != "0":
        raise ModelError(
            "The model has linear trees, whose output varies inside a bucket and which have no "
            "TreeSHAP values. Train it with linear_tree=False."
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

    members = {}
    if by_category.any():
        bounds = column("cat_boundaries", np.int64, int(fields["num_cat"]) + 1)
        words = column("cat_threshold", np.uint32, bounds[-1])
        if bounds[0] or (np.diff(bounds) < 0).any() or (threshold[by_category] < 0).any():
            raise ValueError("the category sets overlap")
        for node in np.flatnonzero(by_category).tolist():
            which = int(threshold[node])
            bits = words[bounds[which] : bounds[which + 1]].view(np.uint8)
            members[node] = (np.flatnonzero(np.unpackbits(bits, bitorder="little")), True)

    return Tree(
        feature=padded(column("split_feature", np.int64), LEAF),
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
    recorded = header["feature_names"].split(" ")
    if len(recorded) != int(header["max_feature_idx"]) + 1:
        raise ValueError("the feature names do not match the number of features")
    names = hints.names(recorded, len(recorded))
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
    labels = _assign_labels(lists, names, infos, seen, hints)

    def feature(i: int, name: str) -> Feature:
        gap = _ZERO_GAP if i in with_gap else None
        if i in labels:
            return Feature(name, codes_of(labels[i]), gap=gap)
        if i in seen:
            return Feature(name, {code: float(code) for code in sorted(seen[i])}, truncates=True)
        return Feature(name, gap=gap)

    return tuple(feature(i, name) for i, name in enumerate(names))


def _assign_labels(
    lists: list[list[Label]],
    names: list[str],
    infos: list[str],
    seen: dict[int, set[int]],
    hints: Hints,
) -> dict[int, Sequence[Label]]:
    """Find the feature that owns each label list.

    The file has one list per pandas category column, in column order but without names. Such a
    column may be split as a number, and a categorical feature may have no list.
    """
    given = hints.labels(names)
    label_columns = {loosely(column) for column in hints.label_columns}
    holds_labels = {i for i, name in enumerate(names) if loosely(name) in label_columns}

    def can_own(i: int, labels: list[Label]) -> bool:
        if i in given:
            return list(given[i]) == labels
        if i in seen:
            return max(seen[i], default=-1) < len(labels)
        ends = [] if infos[i] == "none" else map(float, infos[i][1:-1].split(":"))
        return all(end.is_integer() and 0 <= end < len(labels) for end in ends)

    def is_backed(i: int, labels: list[Label]) -> bool:
        """Whether the reference agrees: text labels must come from a column of labels."""
        is_text = any(isinstance(label, str) for label in labels)
        return can_own(i, labels) and (i in holds_labels or (i in seen and not is_text))

    def match(fits: Any, backwards: bool) -> list[int] | None:
        step = -1 if backwards else 1
        left = iter(range(len(names))[::step])
        owners = [
            next((i for i in left if fits(i, labels) or list(given.get(i, ())) == labels), -1)
            for labels in lists[::step]
        ]
        return None if -1 in owners else owners[::step]

    if lists and len(given) >= len(lists) and match(lambda *_: False, False):
        return given
    for fits in (is_backed, lambda i, labels: i in seen and can_own(i, labels), can_own):
        earliest, latest = match(fits, False), match(fits, True)
        if earliest is None:
            continue
        # Exactly one reading fits when matching from either end gives the same owners.
        if earliest == latest:
            return {**dict(zip(earliest, lists, strict=True)), **given}
        break
    if len(given) >= len(lists):
        return given
    raise ModelError(
        f"The model holds {len(lists)} list(s) of category labels, starting "
        f"{[labels[:3] for labels in lists[:5]]}, and does not say which feature owns each. "
        "Set categories to a mapping from each such feature to its labels, in the same order."
    )
