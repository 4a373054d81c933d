"""Reads scikit-learn's decision trees, forests and both kinds of gradient boosting."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from sklearn import dummy, ensemble
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

from swift_spark.base import limits
from swift_spark.base.arrays import Floats, Ints
from swift_spark.counts.lookup import Label
from swift_spark.errors import ModelError
from swift_spark.models.forest import LEAF, Feature, Forest, Tree
from swift_spark.models.readers.cuts import above, above_float32
from swift_spark.models.readers.second_opinion import explain_with_shap
from swift_spark.models.reading import Hints, Reading, class_names, codes_of, wrong_labels

_BOOSTED = (ensemble.GradientBoostingClassifier, ensemble.GradientBoostingRegressor)
_BINNED = (ensemble.HistGradientBoostingClassifier, ensemble.HistGradientBoostingRegressor)
_AVERAGED = (
    DecisionTreeClassifier,
    DecisionTreeRegressor,
    ensemble.RandomForestClassifier,
    ensemble.RandomForestRegressor,
    ensemble.ExtraTreesClassifier,
    ensemble.ExtraTreesRegressor,
)
KINDS = _BOOSTED + _BINNED + _AVERAGED
_BY_HASH = 2


def read_object(model: Any, hints: Hints) -> Reading:
    """Read a fitted estimator of one of the `KINDS`."""
    hints.refuse_missing("scikit-learn")
    if getattr(model, "n_outputs_", 1) > 1:
        raise ModelError("The model predicts several targets. Train one model for each.")
    classes = getattr(model, "classes_", None)
    outputs = len(classes) if classes is not None and len(classes) > 2 else 1
    limits.CLASSES.check(outputs, "The model")
    recorded = list(getattr(model, "feature_names_in_", ()))
    features = [Feature(name) for name in hints.names(recorded, model.n_features_in_)]

    if isinstance(model, _BINNED):
        features, trees = _binned(model, features)
        base = np.ravel(model._baseline_prediction)
    elif isinstance(model, _BOOSTED):
        trees, base = list(_boosted(model)), _starting_point(model)
    else:
        if (encoder := getattr(model, "_categorical_encoder", None)) is not None:
            features = _encoded(features, np.flatnonzero(model.is_categorical_), encoder)
        trees, base = list(_averaged(model, outputs)), np.zeros(outputs)
    scale, method = _output(model, outputs)
    given = hints.labels([feature.name for feature in features])
    forest = Forest(
        tuple(_relabel(f, given[i]) if i in given else f for i, f in enumerate(features)),
        tuple(trees),
        base,
        scale,
        class_names(classes, outputs),
    )

    def serve(table: Any) -> Floats:
        raw = getattr(model, method)(table).reshape(table.shape[0], -1)[:, -outputs:]
        return np.log(raw) if scale == "log of the prediction" else raw

    def predict(rows: Floats) -> Floats:
        frame = pd.DataFrame({i: _decode(f, rows[:, i]) for i, f in enumerate(features)})
        return serve(frame.set_axis(recorded, axis=1) if recorded else frame.to_numpy())

    try:
        takes_missing = bool(predict(np.full((1, len(features)), np.nan)).size)
    except ValueError:  # Which estimators accept NaN depends on the release and the settings.
        takes_missing = False
    return Reading(
        forest, predict, explain_with_shap(forest), takes_missing=takes_missing, serve=serve
    )


def _output(model: Any, outputs: int) -> tuple[str, str]:
    """Return what the trees add up to, and the method of the model that gives it."""
    loss = getattr(model, "loss", None)
    if not hasattr(model, "classes_"):
        return "log of the prediction" if loss in ("poisson", "gamma") else "prediction", "predict"
    if isinstance(model, _AVERAGED):
        return "probability", "predict_proba"
    binary = "raw score" if loss == "exponential" else "log-odds"
    return "class score" if outputs > 1 else binary, "decision_function"


def _tree(arrays: Any, value: Floats, output: int = 0) -> Tree:
    return Tree(
        feature=np.maximum(arrays.feature, LEAF),
        left=arrays.children_left,
        right=arrays.children_right,
        cut=above_float32(arrays.threshold),
        missing_left=arrays.missing_go_to_left != 0,
        cover=arrays.weighted_n_node_samples,
        value=value,
        members=_members(arrays),
        output=output,
    )


def _members(arrays: Any) -> dict[int, tuple[Ints, bool]]:
    """Return the codes that go left at each categorical split, which trees have since 1.10."""
    if not hasattr(arrays, "split_kind"):
        return {}
    kinds, bitsets = arrays.split_kind, arrays._left_cat_bitset
    found: dict[int, tuple[Ints, bool]] = {}
    for node in np.flatnonzero((kinds > 0) & (arrays.feature >= 0)).tolist():
        if kinds[node] == _BY_HASH:
            codes = np.arange(arrays._n_categories[arrays.feature[node]], dtype=np.uint32)
            goes_left = _lowbias32(codes ^ bitsets[node, 0]) & 1
        else:
            goes_left = np.unpackbits(bitsets[node].view(np.uint8), bitorder="little")
        found[node] = (np.flatnonzero(goes_left), True)
    return found


def _lowbias32(x: Any) -> Any:
    """The hash by which extremely randomized trees divide the codes, from a seed for each split."""
    for shift, factor in ((16, 0x7FEB352D), (15, 0x846CA68B), (16, 1)):
        x = (x ^ (x >> shift)) * np.uint32(factor)
    return x


def _encoded(plain: list[Feature], categorical: Ints, encoder: Any) -> list[Feature]:
    """Give the categorical features the labels of the model's own `OrdinalEncoder`."""
    features = list(plain)
    for i, labels in zip(categorical, encoder.categories_, strict=True):
        codes: dict[Any, float] = codes_of([x for x in labels.tolist() if x == x])
        # The encoder takes None, unlike NaN, for a label of its own.
        null_code = codes.pop(None, np.nan)
        features[i] = Feature(plain[i].name, codes, null_code)
    return features


def _averaged(model: Any, outputs: int) -> Iterator[Tree]:
    members = [member.tree_ for member in getattr(model, "estimators_", [model])]
    limits.NODES.check(outputs * sum(member.node_count for member in members), "The model")
    for member in members:
        values = member.value[:, 0]
        if hasattr(model, "classes_"):  # Before release 1.4 these are counts, not shares.
            values = values / values.sum(axis=1, keepdims=True).clip(1e-300)
        columns = values.T[-outputs:] / len(members)
        shared = _tree(member, columns[0])
        yield from (replace(shared, value=value, output=k) for k, value in enumerate(columns))


def _boosted(model: Any) -> Iterator[Tree]:
    for (_, output), member in np.ndenumerate(model.estimators_):
        yield _tree(member.tree_, member.tree_.value[:, 0, 0] * model.learning_rate, output)


def _starting_point(model: Any) -> Floats:
    if not isinstance(model.init_, str | dummy.DummyClassifier | dummy.DummyRegressor):
        raise ModelError(
            f"The model starts from a {type(model.init_).__name__}, whose part of the output the "
            "trees do not explain. Train it with the default init."
        )
    return model._raw_predict_init(np.zeros((1, model.n_features_in_)))[0]


def _binned(model: Any, plain: list[Feature]) -> tuple[list[Feature], list[Tree]]:
    """Read a HistGradientBoosting model, whose trees only private attributes reach."""
    features, order = list(plain), np.arange(len(plain))
    categorical = order[:0] if model.is_categorical_ is None else order[model.is_categorical_]
    if getattr(model, "_preprocessor", None) is None:  # Before release 1.4, values are codes.
        for i in categorical:
            known = {int(code): code for code in model._bin_mapper.bin_thresholds_[i].tolist()}
            features[i] = Feature(plain[i].name, dict(known.items()), truncates=True)
    else:
        # The trees see the categorical columns first.
        order = np.concatenate([categorical, np.setdiff1d(order, categorical)])
        features = _encoded(plain, categorical, model._preprocessor.named_transformers_["encoder"])

    def tree(predictor: Any, output: int) -> Tree:
        nodes = predictor.nodes
        bitsets = predictor.raw_left_cat_bitsets.view(np.uint8)
        goes_left = np.unpackbits(bitsets, axis=1, bitorder="little")
        by_category = np.flatnonzero(nodes["is_categorical"] > nodes["is_leaf"]).tolist()
        return Tree(
            feature=np.where(nodes["is_leaf"], LEAF, order[nodes["feature_idx"]]),
            left=nodes["left"].astype(np.int64),
            right=nodes["right"].astype(np.int64),
            cut=above(nodes["num_threshold"]),
            missing_left=nodes["missing_go_to_left"] != 0,
            cover=nodes["count"].astype(np.float64),
            value=nodes["value"],
            members={
                n: (np.flatnonzero(goes_left[nodes["bitset_idx"][n]]), True) for n in by_category
            },
            output=output,
        )

    return features, [tree(p, k) for round_ in model._predictors for k, p in enumerate(round_)]


def _relabel(feature: Feature, labels: Sequence[Label]) -> Feature:
    """Apply the labels of a column that was encoded before the model saw it."""
    known = feature.codes
    if known is None:
        return Feature(feature.name, codes_of(labels))
    if list(known) == list(labels):
        return feature
    if not set(known) <= set(range(len(labels))):
        raise wrong_labels(feature.name, known)
    return Feature(feature.name, {label: known.get(i, np.nan) for i, label in enumerate(labels)})


def _decode(feature: Feature, codes: Floats) -> Any:
    """Return the column that the model's own encoder turns into these codes."""
    if feature.codes is None:
        return codes
    labels = {feature.null_code: None} | {code: label for label, code in feature.codes.items()}
    return pd.Series([labels.get(code, np.nan) for code in codes.tolist()], dtype=object)
