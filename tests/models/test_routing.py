"""Inputs on which a monitor must route as the model does. One feature makes levels equal SHAP."""

from decimal import Decimal

import lightgbm as lgb
import numpy as np
import pandas as pd
import pytest
import xgboost as xgb
from pyspark.ml.linalg import Vectors
from scipy.stats import wasserstein_distance
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.tree import DecisionTreeRegressor

from swift_spark import SWIFTMonitor
from swift_spark.fit.extraction import extract
from swift_spark.fit.shapley import Explainer
from tests.models.helpers import read, to_spark
from tests.models.zoo import LABELS, table, with_categories


def train(rows, y, categorical="auto", **params):
    data = lgb.Dataset(rows, np.asarray(y, float), categorical_feature=categorical)
    return lgb.train({"verbose": -1, "min_data_per_group": 5, **params}, data, 10)


def repeated(values, **options):
    return pd.DataFrame({"x": pd.Series(values * 100, **options)})


def score(model, reference, window, **settings):
    return SWIFTMonitor(model, **settings).fit(reference).score(window)["x"]


def distance(predict, reference, window):
    """With one feature, a row's SHAP value is its prediction less a constant."""
    expected = wasserstein_distance(predict(reference), predict(window))
    assert expected > 0.01
    return pytest.approx(expected, rel=1e-5)


def test_a_value_on_a_lightgbm_threshold_stays_left():
    rows = repeated([1.0, 3.0])
    model = train(rows, rows["x"])
    threshold = model.dump_model()["tree_info"][0]["tree_structure"]["threshold"]
    assert score(model, rows, repeated([threshold, 3.0])) == 0
    past = repeated([np.nextafter(threshold, 3), 3.0])
    assert score(model, rows, past) == distance(model.predict, rows, past)


def test_zero_as_missing_sets_zero_apart_from_its_neighbours():
    rows, zeroed = repeated([0.0, 1.0, 2.0]), repeated([0.0, 0.0, 2.0])
    model = train(rows, rows["x"] != 1, zero_as_missing=True)
    assert score(model, rows, zeroed) == distance(model.predict, rows, zeroed)
    assert score(model, rows, repeated([np.nan, 1.0, 2.0])) == pytest.approx(0, abs=1e-12)


def test_nan_scores_as_zero_where_training_saw_none():
    rows = (
        pd.DataFrame(np.random.default_rng(0).integers(-1, 3, (600, 2)), columns=["x", "z"]) * 1.0
    )
    model = train(rows, rows["x"] * rows["z"] + rows["x"])
    window = rows.assign(x=rows["x"].replace(0, np.nan))
    np.testing.assert_array_equal(model.predict(window), model.predict(rows))
    assert score(model, rows, window) == pytest.approx(0, abs=1e-12)


@pytest.mark.parametrize("as_text", [False, True])
def test_a_shift_between_categories_scores_as_the_rows_do(as_text):
    labels = LABELS if as_text else list(range(6))
    rows = repeated(labels, dtype="category" if as_text else int)
    y = rows["x"].isin([labels[1], labels[4]])
    model = train(rows, y, ["x"])
    assert score(model, rows, rows[y]) == distance(model.predict, rows, rows[y])


def test_unseen_empty_and_null_labels_go_where_the_model_sends_them(spark):
    rows = repeated(["a", "b", "c"], dtype="category")
    model = train(rows, rows["x"].cat.codes ** 2)
    mixed, only_c = repeated(["a", "d", "", None], dtype=object), repeated(["c"], dtype=object)
    window = pd.concat([mixed, only_c], ignore_index=True)
    expected = distance(model.predict, rows, window.astype("category"))
    monitor = SWIFTMonitor(model).fit(rows)
    assert monitor.score(window)["x"] == expected
    assert monitor.score(to_spark(spark, window))["x"] == expected
    assert monitor.score(to_spark(spark, mixed).union(to_spark(spark, only_c)))["x"] == expected


def test_columns_bind_by_name_among_others(spark):
    rows, y = table()
    model = train(with_categories(rows), y)
    window = rows[y > 1]
    expected = SWIFTMonitor(model).fit(rows).score(window)
    assert min(expected.values()) > 0

    def jumbled(frame):
        return frame.assign(id=frame.index, label=1.0)[["c", "id", "big", "label", "x", "n"]]

    for convert in (jumbled, lambda frame: to_spark(spark, jumbled(frame))):
        actual = SWIFTMonitor(model).fit(convert(rows)).score(convert(window))
        assert actual == pytest.approx(expected)


def test_trees_after_the_best_iteration_do_not_count():
    rows, window = repeated([0.0, 1.0]), repeated([1.0])
    data = lgb.Dataset(rows, rows["x"])
    model = lgb.train(
        {"verbose": -1, "early_stopping_round": 5},
        data,
        valid_sets=[lgb.Dataset(rows, rows["x"] * 0.3 + 0.35, reference=data)],
        keep_training_booster=True,
    )
    assert model.current_iteration() == model.best_iteration + 5
    assert score(model, rows, window) == distance(model.predict, rows, window)


@pytest.mark.parametrize(
    "model",
    [
        lgb.LGBMRegressor(verbose=-1),
        xgb.XGBRegressor(n_estimators=2),
        DecisionTreeRegressor(),
        HistGradientBoostingRegressor(max_iter=2),
    ],
    ids=lambda model: type(model).__name__,
)
def test_a_model_of_single_leaves_scores_zero(model):
    rows = repeated([0.0, 1.0])
    assert score(model.fit(rows, np.ones(200)), rows, rows + 5) == 0


@pytest.mark.parametrize("kind", ["double", "float", "decimal(3, 1)"])
def test_xgboost_tells_apart_decimals_that_float32_cannot_hold(spark, kind):
    rows, window = repeated([0.1, 0.2]), repeated([0.2])
    monitor = SWIFTMonitor(xgb.XGBRegressor().fit(rows, rows["x"] == 0.2)).fit(rows)
    typed = {"double": window, "float": window.astype(np.float32)}.get(
        kind, repeated([Decimal(".2")])
    )
    for frame in (typed, to_spark(spark, window).selectExpr(f"cast(x as {kind}) as x")):
        assert monitor.score(frame)["x"] == pytest.approx(0.5, abs=0.005)


@pytest.mark.parametrize("sentinel", [-999.0, 0.0])
def test_the_sentinel_of_xgboost_is_missing(sentinel, tmp_path):
    rows = repeated([sentinel, -2000.0, -1.0, 1.0])
    model = xgb.XGBRegressor(n_estimators=10, missing=sentinel).fit(rows, [5, 0, 1, 2] * 100)
    model.save_model(path := tmp_path / "model.json")
    nulls, moved = rows.replace(sentinel, np.nan), rows.replace(sentinel, sentinel + 0.01)
    for given, settings in ((model, {}), (path, {"missing": sentinel})):
        assert score(given, rows, nulls, **settings) == pytest.approx(0, abs=1e-12)
        assert score(given, rows, moved, **settings) == distance(model.predict, rows, moved)


@pytest.mark.parametrize("sentinel", [-999.0, 0.0])
def test_sparse_and_dense_vectors_of_equal_values_agree(spark, sentinel):
    rows, window = repeated([-999.0, 0.0, -1.0, 1.0]), repeated([0.0, 0.0, -999.0])
    model = xgb.XGBRegressor(n_estimators=10, missing=sentinel).fit(rows, [5, 0, 1, 2] * 100)
    monitor = SWIFTMonitor(model, features_col="vector").fit(rows)
    for pack in (Vectors.dense, lambda x: Vectors.sparse(1, {0: x} if x else {})):
        vectors = spark.createDataFrame([(pack(x),) for x in window["x"].tolist()], ["vector"])
        assert monitor.score(vectors)["x"] == distance(model.predict, rows, window)


@pytest.mark.parametrize(
    "model",
    [
        lgb.LGBMRegressor(n_estimators=1, num_leaves=81, min_child_samples=1, verbose=-1),
        xgb.XGBRegressor(n_estimators=1, max_depth=80, reg_lambda=0, base_score=0),
        DecisionTreeRegressor(),
    ],
    ids=lambda model: type(model).__name__,
)
def test_paths_too_long_for_the_libraries_own_shap_still_fit(model):
    rows = pd.DataFrame(np.eye(400, 80).repeat(3, axis=0)).add_prefix("x")
    model.fit(rows, rows @ np.linspace(1, 2, 80))
    assert Explainer(extract(read(model).forest)).widths.max() == 80
    assert min(SWIFTMonitor(model, n_synthetic=2).fit(rows).score(rows * 0).values()) > 0
