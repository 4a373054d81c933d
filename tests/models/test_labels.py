"""Category labels come from the model or from the settings, and are never guessed."""

import json

import lightgbm as lgb
import numpy as np
import pandas as pd
import pytest
import xgboost as xgb
from sklearn.ensemble import HistGradientBoostingRegressor

from swift_spark.errors import ModelError
from tests.models.helpers import explain, proven, read
from tests.models.zoo import LABELS, MODERN_SKLEARN

CODES = np.random.default_rng(0).integers(3, size=(300, 2))
TARGET = (CODES[:, 0] == 1) + 2.0 * (CODES[:, 1] == 1)


def column(position, labels, ordered=False):
    return pd.Categorical.from_codes(CODES[:, position], labels, ordered=ordered)


def lightgbm(categorical="auto", **columns):
    data = lgb.Dataset(pd.DataFrame(columns), TARGET, categorical_feature=categorical)
    return lgb.train({"verbose": -1, "min_data_per_group": 5}, data, 3)


def labels_of(model, **hints):
    features = proven(read(model, **hints)).features
    return {f.name: list(f.codes) for f in features if f.codes and not f.truncates}


def test_lightgbm_lists_follow_the_order_of_the_columns():
    model = lightgbm(a=column(0, list("zyx")), wide=CODES[:, 0] * 0.7, b=column(1, [30, 10, 20]))
    assert labels_of(model) == {"a": list("zyx"), "b": [30, 10, 20]}


@pytest.mark.parametrize("labels", [list("zyx"), [10, 20, 30]])
def test_one_list_and_one_categorical_feature_need_not_belong_together(labels):
    model = lightgbm(["b"], a=column(0, labels, ordered=True), b=CODES[:, 1])
    with pytest.raises(ModelError, match=r"they fit \['a', 'b'\].*Set categories"):
        read(model)
    assert labels_of(model, label_columns=["a"]) == {"a": labels}
    assert labels_of(model, categories={"a": labels}) == {"a": labels}


def test_text_in_the_reference_settles_text_lists_alone():
    model = lightgbm(flag=CODES[:, 0] % 2, a=column(0, list("zyx")), b=column(1, [30, 10, 20]))
    assert labels_of(model, label_columns=["a"]) == {"a": list("zyx"), "b": [30, 10, 20]}
    model = lightgbm(a=column(0, list("zyx")), b=column(1, [30, 10, 20]), flag=CODES[:, 0] % 2)
    with pytest.raises(ModelError, match=r"start \[30, 10, 20\]"):
        read(model, label_columns=["a"])


def test_labels_that_equal_their_codes_need_no_owner():
    rows = pd.DataFrame({"a": column(0, [0, 1, 2]), "b": CODES[:, 1]})
    model = lightgbm(**rows)
    raw = explain(proven(read(model)), rows.astype(float))[0]
    np.testing.assert_allclose(raw[:, 0], model.predict(rows))


def test_labels_in_another_order_than_lightgbms_are_refused():
    with pytest.raises(ModelError, match="in the same order"):
        read(lightgbm(a=column(0, list("zyx"))), categories={"a": list("xyz")})


@pytest.mark.parametrize("labels", [list("zyx"), [30, 10, 20], ["z", "né", "x"]], ids=str)
def test_xgboost_without_usable_labels_asks_for_them(labels, tmp_path):
    rows = pd.DataFrame({"a": column(0, labels)})
    model = xgb.XGBRegressor(n_estimators=2, enable_categorical=True).fit(rows, TARGET)
    document = json.loads(model.get_booster().save_raw("json"))
    if "né" not in labels:  # XGBoost 3.2 cuts such labels short, which is as good as none.
        document["learner"]["gradient_booster"]["model"].pop("cats", None)
    document["version"] = [3, 2, 0]
    (path := tmp_path / "model.json").write_text(json.dumps(document))
    with pytest.raises(ModelError, match=r"labels of the categorical features \['a'\]"):
        read(path)
    forest = proven(read(path, categories={"a": labels}))
    raw = explain(forest, pd.DataFrame({"a": list(rows["a"])}))[0]
    np.testing.assert_allclose(raw[:, 0], model.predict(rows), atol=1e-5)


@pytest.mark.parametrize(
    "name",
    ["lightgbm-codes-folder", "xgboost-sentinel", "sklearn-tree", "sklearn-hist-codes-multiclass"],
)
def test_the_categories_setting_labels_a_column_that_training_saw_as_codes(zoo, name):
    case = zoo(name)
    labelled = case.rows.assign(c=case.rows["c"].map(dict(enumerate(LABELS))))
    forest = proven(read(case.model, **case.settings, categories={"c": LABELS}))
    expected = case.raw(case.rows).reshape(len(labelled), -1)
    np.testing.assert_allclose(explain(forest, labelled)[0], expected, atol=1e-5)


@pytest.mark.parametrize("labels", [[7, 200, 3], *[["z", None, "x"]] * MODERN_SKLEARN], ids=str)
def test_histogram_boosting_keeps_its_own_reading_of_labels(labels):
    rows = pd.DataFrame({"n": CODES[:, 1] * 1.0})
    rows["a"] = pd.Series(np.array(labels, object)[CODES[:, 0]], dtype=object)
    model = HistGradientBoostingRegressor(max_iter=3, categorical_features=["a"]).fit(rows, TARGET)
    np.testing.assert_allclose(explain(proven(read(model)), rows)[0][:, 0], model.predict(rows))
