"""Models that Spark trains, with the answers of their own `transform`."""

from functools import cache, partial

import numpy as np
from pyspark.ml import Pipeline, classification, feature, regression
from pyspark.ml.feature import StringIndexer, VectorAssembler
from xgboost.spark import SparkXGBClassifier

from tests.models.helpers import to_spark
from tests.models.zoo import Case, table


@cache
def train(spark, kind, task, labels=True):
    rows, y = table(task, labels=labels)
    stages = [StringIndexer(inputCol="c", outputCol="code", handleInvalid="keep")] * labels
    columns = ["x", "n", "code" if labels else "c", "big"]
    stages.append(VectorAssembler(inputCols=columns, outputCol="vector", handleInvalid="keep"))
    if kind is SparkXGBClassifier:
        model = kind(features_col="vector", n_estimators=4, max_depth=3, missing=0.0)
    else:
        model = kind(featuresCol="vector", leafCol="leaves", maxDepth=3, seed=1)
        sizes = {"maxIter": 3, "numTrees": 3}
        model.setParams(**{name: n for name, n in sizes.items() if model.hasParam(name)})
    # MLlib trains on no NaN, but predicts on it.
    training = rows.assign(label=y).dropna(subset=["x"] if labels else None)
    return rows, Pipeline(stages=[*stages, model]).fit(to_spark(spark, training))


def mllib(spark, folder, kind, task="regression", saved=False, bare=False):
    rows, pipeline = train(spark, kind, task, labels=not bare)
    fitted = pipeline.stages[-1]
    model = fitted if bare else pipeline
    if saved:
        model.save(model := str(folder / "model"))
    boosted = kind in (classification.GBTClassifier, SparkXGBClassifier)
    output = "prediction" if task == "regression" else "rawPrediction" if boosted else "probability"

    def ask(column, rows):
        answers = pipeline.transform(to_spark(spark, rows)).select(column).collect()
        return np.array([[a] if isinstance(a, float) else a.toArray() for (a,) in answers])

    def by_shap(rows):
        import shap

        return shap.TreeExplainer(fitted).shap_values(rows.to_numpy())[:, None]

    return Case(
        model,
        rows.dropna() if bare else rows,
        raw=lambda rows: ask(output, rows)[:, -3 if task == "multiclass" else -1 :],
        leaves=partial(ask, output if kind is SparkXGBClassifier else "leaves"),
        shap=by_shap if bare and task == "regression" else None,
        settings={"feature_names": list(rows)} if bare else {},
        takes_infinity=kind is not SparkXGBClassifier,
    )


def assembled(*columns, output="features"):
    return VectorAssembler(inputCols=list(columns), outputCol=output, handleInvalid="keep")


def encoding_stages():
    keep = {"handleInvalid": "keep"}
    return [
        feature.Imputer(inputCols=["x", "n"], outputCols=["x1", "n1"], missingValue=-1.0),
        StringIndexer(inputCol="c", outputCol="code", **keep),
        feature.QuantileDiscretizer(inputCol="big", outputCol="size", numBuckets=5, **keep),
        feature.OneHotEncoder(inputCols=["code", "size"], outputCols=["c1", "size1"], **keep),
        assembled("x1", "n1", "c1", "size1", output="plain"),
        feature.StandardScaler(inputCol="plain", outputCol="centred", withMean=True),
        feature.MaxAbsScaler(inputCol="centred", outputCol="features"),
    ]


def indexing_stages():
    """These fail on null and on values that they do not know, as Spark's stages do by default."""
    return [
        feature.Bucketizer(inputCol="x", outputCol="band", splits=[-np.inf, -1, 0, 0.7, np.inf]),
        StringIndexer(inputCol="c", outputCol="code"),
        feature.OneHotEncoder(inputCol="code", outputCol="c1"),
        assembled("x", "big", output="plain"),
        feature.RobustScaler(inputCol="plain", outputCol="robust", withCentering=True),
        feature.MinMaxScaler(inputCol="robust", outputCol="scaled", min=-2.0, max=3.0),
        assembled("n", "band", output="few"),
        feature.VectorIndexer(inputCol="few", outputCol="indexed"),
        assembled("scaled", "indexed", "c1"),
    ]


def staged(spark, _, stages, nulls=True):
    rows, y = table(nulls=nulls)
    model = regression.RandomForestRegressor(numTrees=2, maxDepth=5, leafCol="leaves", seed=1)
    model.setFeatureSubsetStrategy("all")
    pipeline = Pipeline(stages=[*stages(), model]).fit(to_spark(spark, rows.assign(label=y)))

    def ask(column, rows):
        # Null in place of NaN would pass a Bucketizer by, and nothing was trained on that.
        frame = to_spark(spark, rows).fillna(np.nan, subset=["big"])
        answers = pipeline.transform(frame).select(column).collect()
        return np.array([[a] if isinstance(a, float) else a.toArray() for (a,) in answers])

    answers = partial(ask, "prediction"), partial(ask, "leaves")
    return Case(pipeline, rows, *answers, takes_null=nulls, takes_unseen=nulls)


SPARK_CASES = {
    "mllib-encoded": partial(staged, stages=encoding_stages),
    "mllib-indexed": partial(staged, stages=indexing_stages, nulls=False),
    "mllib-gbt-binary": partial(mllib, kind=classification.GBTClassifier, task="binary"),
    "mllib-gbt-saved": partial(mllib, kind=regression.GBTRegressor, saved=True),
    "mllib-forest-multiclass": partial(
        mllib, kind=classification.RandomForestClassifier, task="multiclass"
    ),
    "mllib-forest-bare-saved": partial(
        mllib, kind=regression.RandomForestRegressor, bare=True, saved=True
    ),
    "mllib-tree-bare": partial(mllib, kind=regression.DecisionTreeRegressor, bare=True),
    "mllib-tree-binary-saved": partial(
        mllib, kind=classification.DecisionTreeClassifier, task="binary", saved=True
    ),
    "xgboost-spark": partial(mllib, kind=SparkXGBClassifier, task="binary"),
    "xgboost-spark-saved": partial(mllib, kind=SparkXGBClassifier, task="binary", saved=True),
}
