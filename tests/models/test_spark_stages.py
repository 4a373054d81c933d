"""Spark's feature stages, followed back to the raw table."""

import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from pyspark.ml import Pipeline, PipelineModel, feature
from pyspark.ml.regression import DecisionTreeRegressor

from swift_spark import SWIFTMonitor
from swift_spark.errors import ConfigError, ModelError
from swift_spark.fit.reference import ReferenceTable
from swift_spark.models.encoders import spark_stages
from swift_spark.scan.binding import as_frame
from tests.models.helpers import explain, proven, read, to_spark
from tests.models.spark_zoo import assembled
from tests.models.zoo import table

ROWS, Y = table(nulls=False)


def trained(frame, *stages):
    return Pipeline(stages=[*stages, DecisionTreeRegressor(maxDepth=4)]).fit(frame)


def predictions(model, frame):
    return np.array(model.transform(frame).select("prediction").collect())


def test_an_imputed_integer_is_cut_to_a_whole_number_as_spark_cuts_it(spark, tmp_path):
    rows = ROWS[["n"]].assign(n=(ROWS["n"] // 2 + 1).mask(ROWS["n"] == 0).astype("Int64"))
    frame = to_spark(spark, rows.assign(label=rows["n"].fillna(0).astype(float)))
    assert rows["n"].mean() % 1 > 0.2
    stages = [
        feature.Imputer(inputCol="n", outputCol="filled"),
        feature.OneHotEncoder(inputCol="filled", outputCol="features", dropLast=False),
    ]
    model = trained(frame, *stages)
    model.save(path := str(tmp_path / "model"))
    forest = proven(read(path, reference=ReferenceTable(as_frame(frame), 0)))
    assert set(forest.features[0].codes) == {0, 1, 2}
    np.testing.assert_allclose(explain(forest, rows)[0], predictions(model, frame))


@pytest.mark.classic
def test_the_proof_hands_spark_whole_numbers_where_the_table_holds_them(spark):
    rows = pd.DataFrame({"n": pd.array([1, 2, 2, 2, None] * 20, "Int64")})
    frame = to_spark(spark, rows.assign(label=rows["n"].fillna(1).astype(float)))
    filled = feature.Imputer(inputCol="n", outputCol="filled")
    indexed = feature.StringIndexer(inputCol="filled", outputCol="code")
    for stages in ([filled, assembled("filled")], [filled, indexed, assembled("code")]):
        forest = proven(read(trained(frame, *stages), reference=ReferenceTable(as_frame(frame), 0)))
        np.testing.assert_allclose(
            explain(forest, rows)[0][:, 0], rows["n"].fillna(1).astype(float)
        )


@pytest.mark.classic
@pytest.mark.parametrize("name", ["mllib-encoded", "mllib-indexed"])
def test_saved_stages_are_read_as_live_ones(zoo, tmp_path, name):
    case = zoo(name)
    case.model.save(path := str(tmp_path / "model"))
    saved, live = (replace(case, model=x).read().forest for x in (path, case.model))
    np.testing.assert_array_equal(explain(saved, case.rows)[1], explain(live, case.rows)[1])


@pytest.mark.classic
def test_the_proof_runs_sparks_own_stages(zoo, monkeypatch):
    case = zoo("mllib-encoded")
    centred = spark_stages._SCALERS["StandardScalerModel"]
    monkeypatch.setitem(
        spark_stages._SCALERS, "StandardScalerModel", lambda x: (*centred(x)[:2], 0.01)
    )
    with pytest.raises(ModelError, match="miss the model's own raw output"):
        proven(case.read())


@pytest.mark.classic
def test_the_advice_for_a_stage_that_mixes_columns_works(spark):
    frame = to_spark(spark, ROWS.assign(label=Y))
    ratio = feature.SQLTransformer(statement="select *, x / (n + 2) as ratio from __THIS__")
    scaler = feature.StandardScaler(inputCol="plain", outputCol="features")
    model = trained(frame, ratio, assembled("ratio", "n", output="plain"), scaler)
    with pytest.raises(ModelError, match="a SQLTransformer") as refusal:
        SWIFTMonitor(model).fit(frame)
    names = {"PipelineModel": PipelineModel, "stages": model.stages, "table": frame}
    rest, rows = (eval(x, names) for x in re.findall("`(.*?)`", str(refusal.value)))
    forest = proven(read(rest))
    assert forest.feature_names == ["ratio", "n"]
    np.testing.assert_allclose(explain(forest, rows.toPandas())[0], predictions(model, frame))
    with pytest.raises(ConfigError, match="Leave it out"):
        read(rest, categories={"n": ["a", "b"]})

    indexer = feature.VectorIndexer(inputCol="features", outputCol="indexed")
    indexed = indexer.fit(PipelineModel(model.stages[:-1]).transform(frame))
    behind = model.stages[-1].copy().setFeaturesCol("indexed")
    with pytest.raises(ModelError, match="a VectorIndexerModel"):
        read(PipelineModel([*model.stages[1:-1], indexed, behind]))
