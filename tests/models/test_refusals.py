"""What cannot be monitored is refused with its reason, and a misreading stops the fit."""

import pickle
import sys
from dataclasses import replace

import lightgbm as lgb
import numpy as np
import pytest
import xgboost as xgb
from sklearn import ensemble, linear_model, neighbors, tree

from swift_spark import SWIFTMonitor
from swift_spark.errors import ConfigError, ModelError, SetupError, StorageError
from swift_spark.models.readers import xgboost as xgboost_reader
from tests.models.helpers import Trap, proven, read
from tests.models.zoo import table

ROWS, Y = table("binary", labels=False, nulls=False, size=100)
TWO_TARGETS = np.column_stack([Y, ROWS["x"]])
STUMP = tree.DecisionTreeRegressor(max_depth=1)
VECTOR_LEAVES = {"multi_strategy": "multi_output_tree", "n_estimators": 1}


@pytest.mark.parametrize(
    ("model", "target", "reason"),
    [
        (lgb.LGBMRegressor(), None, "not fitted"),
        (xgb.XGBClassifier(), None, "not fitted"),
        (xgb.Booster(), None, "not fitted"),
        (ensemble.RandomForestClassifier(), None, "not fitted"),
        (ensemble.HistGradientBoostingRegressor(), None, "not fitted"),
        (lgb.LGBMRegressor(linear_tree=True, n_estimators=2, verbose=-1), Y, "linear trees"),
        (linear_model.LogisticRegression(), Y, "is linear.*Supported: LightGBM"),
        (xgb.XGBRegressor(booster="gblinear", n_estimators=1), Y, "gblinear"),
        (xgb.XGBRegressor(**VECTOR_LEAVES), TWO_TARGETS, "vector leaves"),
        (tree.DecisionTreeRegressor(), TWO_TARGETS, "several targets"),
        (ensemble.GradientBoostingRegressor(init=STUMP, n_estimators=1), Y, "default init"),
        (neighbors.KNeighborsRegressor(), Y, "Supported: LightGBM"),
        (lgb.Dataset(ROWS), None, "Supported: LightGBM"),
        (None, None, "Supported: LightGBM"),
    ],
    ids=lambda value: type(value).__name__,
)
def test_an_unsupported_model_is_refused_with_the_reason(model, target, reason):
    with pytest.raises(ModelError, match=reason):
        SWIFTMonitor(model if target is None else model.fit(ROWS, target)).fit(ROWS)


@pytest.mark.parametrize(("name", "protocol"), [("model.json", 4), ("model.pkl", 0)])
def test_a_pickle_is_refused_unopened(tmp_path, name, protocol):
    (tmp_path / name).write_bytes(pickle.dumps(Trap(str(tmp_path / "sprung")), protocol))
    with pytest.raises(ModelError, match="is a pickle"):
        read(tmp_path / name)
    assert not (tmp_path / "sprung").exists()


@pytest.mark.parametrize("content", [b"", b"x,y\n1,2\n", b'{"oblivious_trees": []}'])
def test_a_file_of_another_kind_is_refused(tmp_path, content):
    (tmp_path / "model").write_bytes(content)
    for path in (tmp_path / "model", tmp_path):
        with pytest.raises(ModelError, match="Supported: LightGBM"):
            read(path)


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(StorageError, match=r"absent\.txt"):
        read(tmp_path / "absent.txt")


@pytest.mark.parametrize("package", ["xgboost", "mlflow"])
def test_an_absent_optional_package_is_named_with_its_install(zoo, monkeypatch, package):
    model = zoo("xgboost-pruned-json").model if package == "xgboost" else "models:/churn/1"
    monkeypatch.setitem(sys.modules, package, None)
    with pytest.raises(SetupError, match=f"pip install {package}$"):
        read(model)


@pytest.mark.parametrize(
    ("name", "settings", "message"),
    [
        ("lightgbm-regressor", {"missing": -999}, "XGBoost only"),
        ("sklearn-tree", {"missing": 0}, "XGBoost only"),
        ("xgboost-sentinel", {"missing": 0}, "contradicts"),
        ("sklearn-tree", {"feature_names": ["x"]}, "the model has 4"),
        ("sklearn-tree", {"categories": {"bug": ["a"]}}, "did you mean 'big'"),
        ("sklearn-tree", {"categories": {"c": ["a", "a"]}}, "repeat"),
        ("lightgbm-codes-folder", {"categories": {"c": ["a", "b"]}}, "do not fit"),
        ("xgboost-regressor", {"categories": {"c": ["a", "b"]}}, "do not fit"),
        ("sklearn-hist-categories", {"categories": {"c": ["a", "b"]}}, "do not fit"),
    ],
)
def test_a_setting_that_cannot_be_honoured_is_an_error(zoo, name, settings, message):
    with pytest.raises(ConfigError, match=message):
        read(zoo(name).model, **settings)


@pytest.mark.parametrize(
    ("damage", "caught_by"),
    [
        (lambda t: replace(t, cut=np.nextafter(t.cut, np.inf)), "raw output"),
        (lambda t: replace(t, missing_left=~t.missing_left), "raw output"),
        (lambda t: replace(t, value=t.value * 1.01), "raw output"),
        (lambda t: replace(t, members={n: (c + 1, s) for n, (c, s) in t.members.items()}), "raw"),
        (lambda t: replace(t, cover=np.sqrt(t.cover)), "SHAP values"),
    ],
    ids=["cuts", "missing", "leaves", "categories", "cover"],
)
@pytest.mark.parametrize("name", ["lightgbm-multiclass-file", "xgboost-multiclass-json"])
def test_a_misread_forest_fails_its_proof(zoo, name, damage, caught_by):
    reading = zoo(name).read()
    forest = replace(reading.forest, trees=tuple(map(damage, reading.forest.trees)))
    with pytest.raises(ModelError, match=f"miss the model's own {caught_by}"):
        proven(replace(reading, forest=forest))


def test_a_reader_that_overlooks_float32_stops_the_fit(zoo, monkeypatch):
    case = zoo("xgboost-pruned-json")
    monkeypatch.setattr(xgboost_reader, "at_float32", lambda values: values.astype(np.float64))
    with pytest.raises(ModelError, match="miss the model's own raw output"):
        SWIFTMonitor(case.model).fit(case.rows)
