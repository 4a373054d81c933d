"""Reads CatBoost models, through the JSON document that the library exports."""

from __future__ import annotations

import json
from typing import Any

import numpy as np

from swift_spark.base.arrays import Ints
from swift_spark.errors import ModelError
from swift_spark.models.forest import Feature, Forest
from swift_spark.models.readers.catboost_labels import candidates, spellings, vocabularies
from swift_spark.models.readers.catboost_library import UNSEEN_CODE, Json, Library
from swift_spark.models.readers.catboost_trees import (
    SYMMETRIC,
    conditions_of,
    nodes_of,
    weigh_empty_leaves,
)
from swift_spark.models.reading import Hints, Reading, class_names, codes_of, parsing, require

_LOSSES = {
    "log-odds": "Logloss CrossEntropy MultiLogloss MultiCrossEntropy Focal",
    "class score": "MultiClass MultiClassOneVsAll",
    "log of the prediction": "Poisson Tweedie Cox SurvivalAft",
    "prediction": "RMSE MAE MAPE Quantile MultiQuantile Expectile Huber Lq LogCosh MultiRMSE "
    "MultiRMSEWithMissingValues RMSEWithUncertainty",
    "ranking score": "YetiRank YetiRankPairwise PairLogit PairLogitPairwise QueryRMSE QuerySoftMax "
    "QueryCrossEntropy GroupQuantile LambdaMart StochasticFilter StochasticRank",
}
_SCALES = {loss: scale for scale, losses in _LOSSES.items() for loss in losses.split()}
_SEVERAL_TARGETS = ("MultiRMSE", "MultiLogloss", "MultiCrossEntropy", "SurvivalAft")


@parsing("CatBoost model")
def read_bytes(content: bytes, hints: Hints) -> Reading:
    """Read a .cbm file."""
    return read_object(require("catboost").CatBoost().load_model(blob=content), hints)


@parsing("CatBoost model")
def read_object(model: Any, hints: Hints) -> Reading:
    """Read a `CatBoost` object or one of its subclasses."""
    hints.refuse_missing("CatBoost")
    if not model.is_fitted():
        raise ModelError("The CatBoost model is not fitted. Train it or load a model first.")
    names = _names(model.feature_names_, hints)
    if unreadable := [*model.get_text_feature_indices(), *model.get_embedding_feature_indices()]:
        raise ModelError(
            f"The features {[names[i] for i in unreadable]} are text or embeddings, which have no "
            "buckets. Turn them into numeric or categorical columns, and train on those."
        )

    labels = candidates(names, model.get_cat_feature_indices(), hints)
    spelled = {i: sorted({x for one in each for x in spellings(one)}) for i, each in labels.items()}
    document = Library(model, spelled).export()
    known = vocabularies(document, names, labels)
    library = Library(model, {i: list(each.texts.values()) for i, each in known.items()})
    encoded = hints.labels(names)

    def feature(i: int, name: str) -> Feature:
        if i not in known:
            return Feature(name, codes_of(encoded.get(i, ())) or None)
        # CatBoost raises on a null label. Whatever replaces it is not in the table, so is unseen.
        return Feature(name, codes_of(list(known[i].texts)), UNSEEN_CODE, UNSEEN_CODE)

    loss = _loss(document)
    outputs = _outputs(library, loss)
    base = np.zeros(len(outputs)) + (document["scale_and_bias"][1][: len(outputs)] or 0)
    # For other trees than symmetric ones, CatBoost's SHAP values often miss its own output.
    explain = None
    if SYMMETRIC in document:
        explain = (library.loading(document) if weigh_empty_leaves(document) else library).explain
    elif loss.startswith(_SEVERAL_TARGETS) and document.get("ctr_data"):
        raise ModelError(
            "The model has several targets, target statistics and trees that are not symmetric, "
            "which CatBoost does not export in full. Train it with grow_policy='SymmetricTree', "
            "or with a one_hot_max_size that covers every categorical feature."
        )
    conditions = conditions_of(document, library)
    if conditions.combined:
        trees = tuple(conditions.outline(library))
    else:
        trees = tuple(x for nodes in nodes_of(document, len(base)) for x in conditions.trees(nodes))
    scale = _SCALES.get(loss, "raw score")
    forest = Forest(
        tuple(feature(i, name) for i, name in enumerate(names)),
        trees,
        base,
        scale,
        class_names(model.classes_[outputs] if scale == "class score" else None, len(base)),
        is_outline=bool(conditions.combined),
    )
    notes = (
        f"The reference lacks {each.lacking:,} of the labels that the model knows for "
        f"{names[i]!r}, so they would count as unseen. List them in categories."
        for i, each in known.items()
        if each.lacking
    )
    return Reading(
        forest,
        lambda x: library.predict(x)[:, outputs],
        explain,
        notes=tuple(notes),
        serve=lambda x: library.serve(x)[:, outputs],
    )


def _names(recorded: list[str], hints: Hints) -> list[str]:
    """CatBoost numbers the columns of an array, as if they were those of a numbered frame."""
    is_numbered = recorded == [str(i) for i in range(len(recorded))]
    in_table = any(set(recorded) <= set(columns) for columns in hints.numbered_columns)
    return hints.names(None if is_numbered and not in_table else recorded, len(recorded))


def _loss(document: Json) -> str:
    info = document["model_info"]
    # A sum of models keeps its loss apart, as text.
    loss = info.get("params", {}).get("loss_function") or json.loads(
        info.get("loss_function", "{}")
    )
    return str(loss.get("type"))


def _outputs(library: Library, loss: str) -> Ints:
    """Return the columns of the raw output that CatBoost explains."""
    if loss == "RMSEWithUncertainty":  # The second one is a spread.
        return np.array([0])
    # A class that had no training row has no trees either, and scores minus infinity.
    (row,) = library.predict(np.zeros((1, len(library.model.feature_names_))))
    return np.flatnonzero(row != -np.inf)
