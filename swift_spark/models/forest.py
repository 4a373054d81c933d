"""The one model form that everything downstream of a reader works on."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field

import numpy as np

from swift_spark.base import limits
from swift_spark.base.arrays import Bools, Floats, Ints
from swift_spark.counts.lookup import Label
from swift_spark.errors import ModelError

LEAF = -1
_SURROGATE = re.compile("[\ud800-\udfff]")


def _is_label(value: object) -> bool:
    # JSON can spell half of a surrogate pair, which no UTF-8 text can hold.
    return isinstance(value, Label) and not _SURROGATE.search(str(value))


@dataclass(frozen=True)
class Feature:
    """One model input, and how a column's value becomes the number that the trees compare.

    Attributes
    ----------
    codes
        For a categorical feature, the number that stands for each label. None for a numeric one.
    null_code, unseen_code
        The numbers that stand for null and for a label without a code.
    truncates
        Whether the labels are themselves integer codes, of which the library drops any fraction.
    gap
        An interval ``[low, high)`` of numbers that splits may treat as missing, such as a sentinel.
    """

    name: str
    codes: Mapping[Label, float] | None = None
    null_code: float = np.nan
    unseen_code: float = np.nan
    truncates: bool = False
    gap: tuple[float, float] | None = None

    def __eq__(self, other: object) -> bool:
        # From Python 3.13 on, a dataclass takes even the same NaN for another value.
        return isinstance(other, Feature) and vars(self) == vars(other)


@dataclass(frozen=True)
class Tree:
    """One tree, as arrays with an entry per node. Node 0 is the root.

    Attributes
    ----------
    feature
        The position of the feature that the node splits on, or `LEAF`.
    cut
        The smallest float64 that goes right. NaN sends every number left.
    missing_left
        The side for NaN, in numeric and in categorical splits.
    cover
        The amount of training data that reached the node, as the library's SHAP counts it.
    value
        At a leaf, what it adds to the raw output, with every weight and average applied.
    gap_is_missing
        Whether the node treats its feature's gap as missing. None means that all nodes do.
    members
        For each categorical split, the listed codes and whether they go left. Other codes go the
        other way.
    flips
        For a split whose side changes again past its cut, the first number after each change.
    output
        The position of the model output (the class) that the tree adds to.
    """

    feature: Ints
    left: Ints
    right: Ints
    cut: Floats
    missing_left: Bools
    cover: Floats
    value: Floats
    gap_is_missing: Bools | None = None
    members: Mapping[int, tuple[Ints, bool]] = field(default_factory=dict)
    flips: Mapping[int, Floats] = field(default_factory=dict)
    output: int = 0

    @property
    def treats_gap_as_missing(self) -> Bools:
        flags = self.gap_is_missing
        return np.ones(len(self.feature), bool) if flags is None else flags

    def rule(self, node: int) -> Hashable:
        """Return something that is equal for two splits that ask the same of their feature."""
        missing_left = bool(self.missing_left[node])
        if node in self.members:
            listed, listed_left = self.members[node]
            return listed.tobytes(), listed_left, missing_left
        flips = self.flips[node].tobytes() if node in self.flips else b""
        return self.cut[node].tobytes(), flips, missing_left

    def goes_left(self, node: int, codes: Floats) -> Bools:
        """Return the side that a split gives each of these codes or numbers."""
        if node in self.members:
            listed, listed_left = self.members[node]
            left = np.isin(codes, listed) == listed_left
        else:
            left = ~(codes >= self.cut[node])
            left ^= np.searchsorted(self.flips.get(node, ()), codes, side="right") % 2 == 1
        return np.where(np.isnan(codes), self.missing_left[node], left)


@dataclass(frozen=True)
class Forest:
    """The served trees of a model. Its raw output is `base` plus one leaf of each tree.

    Attributes
    ----------
    base
        One constant for each output. Binary models have one output, multiclass one per class.
    scale
        What the raw output is, to follow "raising the ...": "log-odds", "prediction" and so on.
    classes
        The name of each output of a multiclass model.
    features_col
        The vector column that the model reads, where it records one.
    is_outline
        Whether the trees only tell apart what the model can, and do not add up to its output. That
        is all that can be read where a split looks at a combination of columns.
    """

    features: tuple[Feature, ...]
    trees: tuple[Tree, ...]
    base: Floats
    scale: str = "raw score"
    classes: tuple[str, ...] = ()
    features_col: str | None = None
    is_outline: bool = False

    def __post_init__(self) -> None:
        # Compiled code trusts these arrays, so every index is checked here.
        limits.FEATURES.check(len(self.features), "The model")
        limits.CLASSES.check(len(self.base), "The model")
        limits.TREES.check(len(self.trees), "The model")
        limits.NODES.check(sum(len(tree.feature) for tree in self.trees), "The model")
        for feature in self.features:
            limits.CATEGORIES.check(len(feature.codes or ()), f"Feature {feature.name!r}")
            if not all(map(_is_label, [feature.name, *(feature.codes or ())])):
                raise ModelError(
                    f"The name or a label of feature {feature.name!r} is neither text nor a "
                    "number. Convert it to text and train again."
                )
        if not self.trees or not self.features:
            raise ModelError("The model has no trees. Train it before you monitor it.")
        if not (np.abs(self.base) < 1e100).all():
            raise ModelError("The model's base score is not a usable number. Export it again.")
        if repeated := [name for name, n in Counter(self.feature_names).items() if n > 1]:
            raise ModelError(f"The features {repeated} share a name. Set feature_names.")
        for number, tree in enumerate(self.trees):
            if fault := self._fault(tree):
                raise ModelError(f"The model is damaged: tree {number} {fault}. Export it again.")

    @property
    def feature_names(self) -> list[str]:
        """The names of the inputs, in the model's order."""
        return [feature.name for feature in self.features]

    def _fault(self, tree: Tree) -> str | None:
        size = len(tree.feature)
        arrays = [tree.left, tree.right, tree.cut, tree.missing_left, tree.cover, tree.value]
        if not size or any(array.shape != (size,) for array in arrays):
            return "has arrays of unequal length"
        if tree.feature.min() < LEAF or tree.feature.max() >= len(self.features):
            return "splits on a feature that does not exist"
        is_split = tree.feature != LEAF
        children = np.concatenate([tree.left[is_split], tree.right[is_split]])
        if ((children < 1) | (children >= size)).any() or (np.bincount(children) > 1).any():
            return "is not a tree"
        if not (np.abs(tree.value[~is_split]) < 1e100).all():
            return "has a leaf whose value is not a usable number"
        if not ((tree.cover >= 0) & (tree.cover < 1e100)).all():
            return "has a negative or infinite row count"
        if not 0 <= tree.output < len(self.base):
            return "belongs to no class"
        owners = (tree.feature[node] for node in tree.members)
        if any(owner == LEAF or self.features[owner].codes is None for owner in owners):
            return "splits a numeric feature by category"
        return None
