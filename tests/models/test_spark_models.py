"""Spark ML pipelines, vector columns and Spark Connect."""

import base64
import json
import pickle
import shutil

import numpy as np
import pytest
from pyspark.ml import PipelineModel
from pyspark.ml.classification import LogisticRegression, RandomForestClassifier
from pyspark.ml.evaluation import RegressionEvaluator
from pyspark.ml.feature import (
    Binarizer,
    IndexToString,
    SQLTransformer,
    StringIndexer,
    VectorAssembler,
)
from pyspark.ml.regression import DecisionTreeRegressor
from pyspark.ml.tuning import TrainValidationSplitModel
from pyspark.sql.utils import is_remote

from swift_spark import SWIFTMonitor
from swift_spark.errors import ConfigError, ModelError
from tests.models.helpers import Trap, explain, proven, read, to_spark
from tests.models.zoo import table


def test_a_saved_model_is_read_in_any_session_and_a_live_one_in_a_classic(spark, tmp_path):
    rows, y = table(labels=False, nulls=False)
    assembler = VectorAssembler(inputCols=list(rows), outputCol="features")
    vectors = assembler.transform(to_spark(spark, rows.assign(label=y)))
    model = PipelineModel([assembler, DecisionTreeRegressor(maxDepth=3).fit(vectors)])
    model.save(path := str(tmp_path / "model"))
    expected = model.stages[-1].transform(vectors).select("prediction").collect()
    np.testing.assert_allclose(explain(proven(read(path)), rows)[0], expected)
    if is_remote():
        with pytest.raises(ModelError, match=r"Spark Connect.*give its path"):
            read(model)
    else:
        np.testing.assert_allclose(explain(read(model).forest, rows)[0], expected)


@pytest.mark.classic
@pytest.mark.parametrize("name", ["mllib-gbt-binary", "xgboost-spark"])
def test_the_last_stage_alone_scores_vectors_as_the_pipeline_scores_raw_rows(spark, zoo, name):
    case = zoo(name)
    window = case.rows[case.rows["c"].isin(["fig", "kiwi"]) | (case.rows["n"] > 1)]
    expected = SWIFTMonitor(case.model).fit(case.rows).score(window)
    prepare = PipelineModel(case.model.stages[:-1]).transform
    reference, window = (prepare(to_spark(spark, f)).select("vector") for f in (case.rows, window))
    actual = SWIFTMonitor(case.model.stages[-1]).fit(reference).score(window)
    assert list(actual) == ["x", "n", "code", "big"]
    assert list(actual.values()) == pytest.approx(list(expected.values()))


@pytest.mark.classic
def test_stages_that_do_not_touch_the_features_are_passed_over(zoo):
    pipeline = zoo("mllib-gbt-binary").model
    aside = Binarizer(inputCol="n", outputCol="flag")
    after = IndexToString(inputCol="prediction", outputCol="answer", labels=["no", "yes"])
    forest = read(PipelineModel([aside, pipeline, after])).forest
    assert (forest.feature_names, forest.features_col) == (["x", "n", "c", "big"], None)


@pytest.mark.classic
def test_classes_take_the_names_that_an_indexer_numbered(spark, zoo):
    targets = spark.sql("select explode(array('high', 'low', 'mid')) as grade")
    indexer = StringIndexer(inputCol="grade", outputCol="label", stringOrderType="alphabetDesc")
    pipeline = PipelineModel([indexer.fit(targets), zoo("mllib-forest-multiclass").model])
    assert read(pipeline).forest.classes == ("mid", "low", "high")


@pytest.mark.classic
def test_a_stage_that_changes_a_feature_is_refused_by_name(zoo):
    pipeline = zoo("mllib-gbt-binary").model
    for stage in (
        Binarizer(inputCol="raw", outputCol="n"),
        SQLTransformer(statement="select * from __THIS__"),
    ):
        with pytest.raises(ModelError, match=f"a {type(stage).__name__}.*GBTClassificationModel"):
            read(PipelineModel([stage, pipeline]))
    packed = VectorAssembler(inputCols=["x", "three_more"], outputCol="vector")
    with pytest.raises(ModelError, match="takes in a vector"):
        read(PipelineModel([packed, pipeline.stages[-1]]))


@pytest.mark.classic
def test_other_spark_models_and_settings_are_refused(spark, zoo):
    pipeline = zoo("mllib-gbt-binary").model
    vectors = VectorAssembler(inputCols=["label"], outputCol="features").transform(
        spark.range(2, numPartitions=1).toDF("label")
    )
    with pytest.raises(ModelError, match=r"LogisticRegressionModel.*is linear"):
        read(LogisticRegression(maxIter=0).fit(vectors))
    with pytest.raises(ModelError, match="not fitted"):
        read(RandomForestClassifier())
    with pytest.raises(ConfigError, match="XGBoost only"):
        read(pipeline, missing=0)
    with pytest.raises(ConfigError, match="do not fit"):
        read(pipeline, categories={"c": ["fig"]})
    with pytest.raises(ConfigError, match="contradicts"):
        read(zoo("xgboost-spark-saved").model, missing=-1)


@pytest.mark.classic
def test_the_pickled_callbacks_of_a_saved_xgboost_model_stay_unopened(zoo, tmp_path):
    copy = shutil.copytree(zoo("xgboost-spark-saved").model, tmp_path / "model")
    [part] = copy.glob("stages/2_*/metadata/part-*")
    trap = base64.encodebytes(pickle.dumps(Trap(str(tmp_path / "sprung")))).decode()
    part.write_text(json.dumps(json.loads(part.read_text()) | {"serialized_callbacks": trap}))
    assert proven(read(copy)).feature_names == ["x", "n", "c", "big"]
    assert not (tmp_path / "sprung").exists()


@pytest.mark.classic
def test_a_tuned_model_stands_for_its_best_model(zoo, tmp_path):
    best = zoo("mllib-tree-bare").model
    tuned = TrainValidationSplitModel(best)._set(
        estimator=DecisionTreeRegressor(), estimatorParamMaps=[{}], evaluator=RegressionEvaluator()
    )
    tuned.save(path := str(tmp_path / "tuned"))
    for model in (tuned, path):
        assert len(proven(read(model)).trees[0].feature) == best.numNodes
