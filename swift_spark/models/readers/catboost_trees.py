"""Turns the trees of CatBoost's JSON document into `Tree`s."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from swift_spark.base import limits
from swift_spark.base.arrays import Bools, Floats, Ints
from swift_spark.errors import ModelError
from swift_spark.models.forest import LEAF, Tree
from swift_spark.models.readers.catboost_library import UNSEEN_CODE, Json, Library
from swift_spark.models.readers.cuts import above_float32

SYMMETRIC = "oblivious_trees"
# CatBoost takes a weight below 1e-13 for none.
_LEAST_WEIGHT = 1e-12


class Nodes(NamedTuple):
    """One tree for all outputs. `split` numbers the `Conditions`, and `value` has a column each."""

    split: Ints
    left: Ints
    right: Ints
    cover: Floats
    value: Floats


@dataclass(frozen=True)
class Conditions:
    """Every question that a split may ask, in CatBoost's numbering. The last entry is a leaf's.

    Attributes
    ----------
    feature
        The position of the feature that is read, or `LEAF` where several are.
    members
        As in `Tree`, for each condition on a categorical feature that is not `combined`.
    combined
        The categorical features whose labels enter a combination of columns.
    """

    feature: Ints
    cut: Floats
    missing_left: Bools
    members: Mapping[int, tuple[Ints, bool]]
    combined: set[int]

    def trees(self, nodes: Nodes) -> Iterator[Tree]:
        """Yield one tree for each output."""
        split = nodes.split
        shape = self.feature[split], nodes.left, nodes.right, self.cut[split]
        numbered = enumerate(split.tolist() if self.members else ())
        members = {node: self.members[i] for node, i in numbered if i in self.members}
        for output, value in enumerate(nodes.value.T):
            arrays = *shape, self.missing_left[split], nodes.cover, value
            yield Tree(*arrays, members=members, output=output)

    def outline(self, library: Library) -> Iterator[Tree]:
        """Yield stumps that tell apart all that the model can.

        The borders inside combinations are among the conditions, and labels there stand alone.
        """
        for i in [*np.flatnonzero(~np.isnan(self.cut)).tolist(), *self.members]:
            yield _stump(self.feature[i], self.cut[i], self.missing_left[i], self.members.get(i))
        for position in sorted(self.combined):
            # Each label has its own pattern of bits, and none has the zeros of the unseen code.
            patterns = np.arange(1, len(library.texts[position]) + 1)
            for bit in range(len(patterns).bit_length()):
                yield _stump(position, np.nan, True, (np.flatnonzero(patterns >> bit & 1), False))


def conditions_of(document: Json, library: Library) -> Conditions:
    """List the borders of numbers, then one-hot labels, then the borders of target statistics."""
    info = document["features_info"]
    numeric, categorical = info.get("float_features", []), info.get("categorical_features", [])
    borders: list[float] = []
    combined: set[int] = set()
    feature, missing_left = [], []
    for each in numeric:
        own = each.get("borders") or []
        is_high = each["has_nans"] and each["nan_value_treatment"] == "AsTrue"
        feature += [each["flat_feature_index"]] * len(own)
        missing_left += [not is_high] * len(own)
        borders += own
    for each in categorical:
        feature += [each["flat_feature_index"]] * len(each.get("values", ()))
    for ctr in info.get("ctrs", ()):
        columns = [x["cat_feature_index"] for x in ctr["elements"] if "cat_feature_index" in x]
        read = [categorical[column]["flat_feature_index"] for column in columns]
        is_alone = len(ctr["elements"]) == 1
        combined.update(() if is_alone else read)
        feature += [read[0] if is_alone else LEAF] * len(ctr["borders"])

    cut = np.full(len(feature) + 1, np.nan)
    cut[: len(borders)] = above_float32(np.array(borders, np.float32).astype(np.float64))
    missing_left += [True] * (len(cut) - len(borders))
    members = {}
    by_label = [i for i in range(len(borders), len(feature)) if feature[i] not in {LEAF, *combined}]
    for i, right in _sides(document, library, by_label):
        unseen_right = bool(right[UNSEEN_CODE])
        members[i] = np.flatnonzero(right != unseen_right), unseen_right
        missing_left[i] = not unseen_right
    return Conditions(np.array([*feature, LEAF]), cut, np.array(missing_left), members, combined)


def _sides(document: Json, library: Library, splits: list[int]) -> Iterable[tuple[int, Bools]]:
    """Ask which codes go right, so that CatBoost alone decides what a label's statistics are."""
    if not splits:
        return []
    if SYMMETRIC not in document:
        # Only a symmetric tree's leaf shows the side at every split, so each gets a stump.
        stumps = [{"splits": [{"split_index": i}], "leaf_values": [0, 1]} for i in splits]
        document = {key: document.get(key, {}) for key in ("features_info", "ctr_data")}
        document |= {"model_info": {}, SYMMETRIC: stumps}
        library = library.loading(document)
    places = {
        split["split_index"]: (number, level)
        for number, tree in enumerate(document[SYMMETRIC])
        for level, split in enumerate(tree["splits"] or ())
    }
    trees, levels = np.array([places[i] for i in splits], np.uint32).T
    return zip(splits, library.goes_right(trees, levels), strict=True)


def weigh_empty_leaves(document: Json) -> bool:
    """Give the leaves a least weight if any without one has a value, and return whether so.

    Monotone constraints and rows of weight zero make such leaves. CatBoost's SHAP values leave them
    out, and then do not add up to its output.
    """
    trees = document[SYMMETRIC]
    if not all(tree.get("leaf_weights") for tree in trees):
        raise ModelError(
            "The model records no leaf weights, which SHAP values need. Hand in the model as "
            "CatBoost trained it, not one that was converted from another format."
        )
    weights, values = (
        np.array([x for tree in trees for x in tree[key]])
        for key in ("leaf_weights", "leaf_values")
    )
    if not values.reshape(len(weights), -1)[weights < _LEAST_WEIGHT].any():
        return False
    for tree in trees:
        tree["leaf_weights"] = [max(weight, _LEAST_WEIGHT) for weight in tree["leaf_weights"]]
    return True


def nodes_of(document: Json, outputs: int) -> Iterator[Nodes]:
    """Yield the trees for the first `outputs` outputs, with the model's scale applied."""
    key, read = (SYMMETRIC, _symmetric) if SYMMETRIC in document else ("trees", _nested)
    limits.TREES.check(len(document[key]) * outputs, "The model")
    for nodes in map(read, document[key]):
        yield nodes._replace(value=document["scale_and_bias"][0] * nodes.value[:, :outputs])


def _symmetric(tree: Json) -> Nodes:
    """Lay the tree out level by level. Its last split is the root, as in CatBoost's own SHAP."""
    splits = [split["split_index"] for split in reversed(tree["splits"] or ())]
    n_leaves = 2 ** len(splits)
    value = np.reshape(tree["leaf_values"], (n_leaves, -1))
    covers = [np.array(tree["leaf_weights"], np.float64)]
    for _ in splits:
        covers.insert(0, covers[0][::2] + covers[0][1::2])
    left = 2 * np.arange(2 * n_leaves - 1) + 1
    return Nodes(
        np.repeat([*splits, LEAF], 2 ** np.arange(len(covers))),
        left,
        left + 1,
        np.concatenate(covers),
        np.concatenate([np.zeros_like(value[1:]), value]),
    )


def _nested(root: Json) -> Nodes:
    nodes, left = [root], []
    for node in nodes:  # The list grows by each split's children.
        left.append(len(nodes))
        nodes += [node["left"], node["right"]] if "split" in node else []
    split = np.array([node["split"]["split_index"] if "split" in node else LEAF for node in nodes])
    cover = np.array([node.get("weight", 0) for node in nodes], np.float64)
    for parent in np.flatnonzero(split != LEAF)[::-1]:
        cover[parent] = cover[left[parent]] + cover[left[parent] + 1]
    value = np.zeros((len(nodes), np.size(nodes[-1]["value"])))
    value[split == LEAF] = [np.atleast_1d(node["value"]) for node in nodes if "split" not in node]
    return Nodes(split, np.array(left), np.array(left) + 1, cover, value)


def _stump(feature: int, cut: float, missing_left: bool, members: tuple[Ints, bool] | None) -> Tree:
    return Tree(
        feature=np.array([feature, LEAF, LEAF]),
        left=np.array([1, LEAF, LEAF]),
        right=np.array([2, LEAF, LEAF]),
        cut=np.full(3, cut),
        missing_left=np.full(3, missing_left),
        cover=np.array([2.0, 1.0, 1.0]),
        value=np.zeros(3),
        members={0: members} if members else {},
    )
