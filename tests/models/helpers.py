"""Ways to ask a reading about raw rows, and an oracle for SHAP values."""

from itertools import combinations
from math import comb
from tempfile import TemporaryDirectory
from uuid import uuid4

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from swift_spark.fit.bucket_trees import bucket_trees
from swift_spark.fit.extraction import extract
from swift_spark.fit.proof import prove
from swift_spark.fit.shapley import Explainer
from swift_spark.models.dispatch import read_model
from swift_spark.models.forest import LEAF
from swift_spark.models.reading import Hints
from swift_spark.scan.worker.trees import Runner

_TABLES = TemporaryDirectory()


class Trap:
    """Creates a file when it is unpickled."""

    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return open, (self.path, "w")


def read(model, **hints):
    return read_model(model, Hints(**hints))


def to_spark(spark, rows):
    """Return a Spark frame that the JVM reads by itself, with no Python worker to wait for."""
    path = f"{_TABLES.name}/{uuid4()}.parquet"
    pq.write_table(pa.Table.from_pandas(rows, preserve_index=False), path)
    return spark.read.parquet(path)


def explain(forest, rows):
    """Return raw outputs (rows, outputs) and SHAP values (rows, outputs, features)."""
    explainer = Explainer(extract(forest))
    shap = explainer.shap_values(_buckets(explainer.forest, rows)).transpose(2, 0, 1)
    return shap.sum(axis=2) + explainer.expected, shap


def run_as_scans_do(forest, rows):
    """Return raw outputs (rows, outputs), from the trees in the form that executors get."""
    extracted = extract(forest)
    return Runner(bucket_trees(extracted).checked()).outputs(_buckets(extracted, rows)).T


def _buckets(forest, rows):
    columns = (each.buckets for each in forest.partitions)
    values = ((x, pa.array(rows[x.feature_name], from_pandas=True)) for x in columns)
    return np.stack([x.lookup.locate(own, x.feature_name) for x, own in values])


def proven(reading):
    """Return the forest, once its library has agreed with it."""
    prove(
        reading, Explainer(extract(reading.forest)), np.ones((len(reading.forest.features), 1)), 0
    )
    return reading.forest


def shapley_by_definition(forest, row):
    """Return shape (outputs, features), from the expected output under every coalition."""

    def number(feature):
        value = row[feature.name]
        if feature.codes is not None:
            value = feature.codes[value] if value == value else feature.null_code
        low, high = feature.gap or (0, 0)
        return np.nan if low <= value < high else value

    numbers = np.array([[number(feature)] for feature in forest.features])

    def expected(tree, known, node=0):
        if (feature := tree.feature[node]) == LEAF:
            return tree.value[node]
        children = [tree.left[node], tree.right[node]]
        if feature in known:
            return expected(tree, known, children[not tree.goes_left(node, numbers[feature])[0]])
        return np.average(
            [expected(tree, known, c) for c in children], weights=tree.cover[children]
        )

    size = len(numbers)
    values = np.zeros((len(forest.base), size))
    for count in range(size + 1):
        for known in combinations(range(size), count):
            weights = [
                1 / comb(size - 1, count - 1) if i in known else -1 / comb(size - 1, count)
                for i in range(size)
            ]
            for tree in forest.trees:
                values[tree.output] += expected(tree, known) * np.array(weights) / size
    return values
