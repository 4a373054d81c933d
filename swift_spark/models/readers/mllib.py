"""Reads the decision trees, random forests and gradient-boosted trees of Spark MLlib."""

from __future__ import annotations

import json
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from swift_spark.base import limits
from swift_spark.base.arrays import Floats
from swift_spark.errors import ModelError
from swift_spark.models.forest import LEAF, Feature, Forest, Tree
from swift_spark.models.readers.cuts import above
from swift_spark.models.readers.second_opinion import explain_with_shap
from swift_spark.models.readers.stages import Stage
from swift_spark.models.reading import Hints, Reading, class_names, codes_of, parsing

# What the trees of each kind add up to, and the method of the model that gives it.
KINDS = {
    "DecisionTreeRegressionModel": ("prediction", "predict"),
    "RandomForestRegressionModel": ("prediction", "predict"),
    "GBTRegressionModel": ("prediction", "predict"),
    "DecisionTreeClassificationModel": ("probability", "predictProbability"),
    "RandomForestClassificationModel": ("probability", "predictProbability"),
    "GBTClassificationModel": ("margin (half the log-odds)", "predictRaw"),
}
_NUMBERS = pa.list_(pa.float64())
_SPLIT = {
    "featureIndex": pa.int32(),
    "leftCategoriesOrThreshold": _NUMBERS,
    "numCategories": pa.int32(),
}
_NODE = {
    **dict.fromkeys(["id", "leftChild", "rightChild"], pa.int32()),
    "prediction": pa.float64(),
    "impurityStats": _NUMBERS,
    "split": pa.struct(_SPLIT),
}


def read_stage(stage: Stage) -> Reading:
    """Read a model of one of the `KINDS`, with unnamed features that take category codes."""
    scale, method = KINDS[stage.kind]
    size = stage.live.numFeatures if stage.live else stage.params["numFeatures"]
    members = list(_live_nodes(stage.live) if stage.live else _saved_nodes(stage))
    share = 1 / len(members) if stage.kind.startswith("RandomForest") else 1
    arities: dict[int, int] = {}
    trees = [
        tree
        for nodes, weight in members
        for tree in _trees(nodes, weight * share, scale == "probability", arities)
    ]
    outputs = max(tree.output for tree in trees) + 1
    features = (
        Feature(name, codes_of(range(arities[i])) if i in arities else None)
        for i, name in enumerate(Hints().names(None, size))
    )
    forest = Forest(
        tuple(features), tuple(trees), np.zeros(outputs), scale, class_names(None, outputs)
    )

    @parsing("MLlib model")
    def predict(rows: Floats) -> Floats:
        from pyspark.ml.linalg import DenseVector

        answers = (getattr(stage.loaded, method)(DenseVector(row)) for row in rows)
        return np.array([[a] if method == "predict" else a.toArray() for a in answers])[
            :, -outputs:
        ]

    return Reading(forest, predict, explain_with_shap(forest))


def _live_nodes(model: Any) -> Iterator[tuple[pa.StructArray, float]]:
    """Fetch the rows that saving would write, which needs no storage shared with executors."""
    from pyspark.sql import SparkSession, utils

    if utils.is_remote():
        raise ModelError(
            "Spark Connect does not hand out the trees of a live MLlib model. Save it to a folder "
            "that both Spark and this process can read, such as one in /Volumes, and give its path."
        )

    def scala(name: str) -> Any:
        return getattr(getattr(SparkSession.active()._jvm, f"{name}$"), "MODULE$")

    rows = scala("org.apache.spark.ml.tree.DecisionTreeModelReadWrite$NodeData")
    writer, formats = scala("org.json4s.jackson.Serialization"), scala("org.json4s.DefaultFormats")
    is_ensemble = hasattr(type(model), "treeWeights")
    trees = model._java_obj.trees() if is_ensemble else [model._java_obj]
    for tree, weight in zip(trees, model.treeWeights if is_ensemble else [1.0], strict=True):
        text = writer.write(rows.build(tree.rootNode(), 0)._1(), formats)
        yield pa.array(json.loads(text), pa.struct(_NODE)), weight


def _saved_nodes(stage: Stage) -> Iterator[tuple[pa.StructArray, float]]:
    table = stage.table("data")
    if stage.kind.startswith("DecisionTree"):
        columns = [column.combine_chunks() for column in table.columns]
        yield pa.StructArray.from_arrays(columns, table.column_names), 1.0
        return
    table = table.sort_by("treeID")
    ids, nodes = table["treeID"].to_numpy(), table["nodeData"].combine_chunks()
    # Releases differ in the names of these columns, but not in their order.
    numbers, _, weights = (c.to_pylist() for c in stage.table("treesMetadata").columns)
    for number, weight in sorted(zip(numbers, weights, strict=True)):
        yield nodes[slice(*np.searchsorted(ids, [number, number + 1]))], weight


def _trees(
    nodes: pa.StructArray, weight: float, gives_shares: bool, arities: dict[int, int]
) -> list[Tree]:
    """Return one tree per output, and note in `arities` how many categories its features have."""
    nodes = nodes.take(pc.sort_indices(nodes.field("id")))
    split = nodes.field("split")
    if not np.array_equal(nodes.field("id"), np.arange(len(nodes))):
        raise ValueError("the nodes are not numbered in sequence")
    left, arity = np.asarray(nodes.field("leftChild")), np.asarray(split.field("numCategories"))
    feature = np.where(left == LEAF, LEAF, split.field("featureIndex"))
    if (feature[left != LEAF] < 0).any():
        raise ValueError("a split has no feature")
    lists = split.field("leftCategoriesOrThreshold")
    starts, numbers = np.asarray(lists.offsets), np.append(lists.values, np.nan)

    members, missing_left = {}, np.zeros(len(nodes), bool)
    for node in np.flatnonzero((feature != LEAF) & (arity != -1)).tolist():
        limits.CATEGORIES.check(arity[node], f"Feature {feature[node]}")
        arities[int(feature[node])] = int(arity[node])
        codes = numbers[starts[node] : starts[node + 1]].astype(np.int64)
        # Spark keeps the shorter side, and sends every other value the other way, NaN included.
        missing_left[node] = flip = len(codes) > arity[node] // 2
        members[node] = (np.setdiff1d(np.arange(arity[node]), codes) if flip else codes, not flip)

    stats = np.asarray(nodes.field("impurityStats").flatten()).reshape(len(nodes), -1)
    if gives_shares:
        cover = stats.sum(axis=1)
        values = stats.T[-1 if stats.shape[1] == 2 else 0 :] / cover.clip(1e-300)
    else:
        cover, values = stats[:, 0], np.asarray(nodes.field("prediction"))[None]
    right, cut = np.asarray(nodes.field("rightChild")), above(numbers[starts[:-1]])
    shared = Tree(feature, left, right, cut, missing_left, cover, values[0], members=members)
    return [replace(shared, value=value * weight, output=k) for k, value in enumerate(values)]
