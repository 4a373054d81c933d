"""A reading that training did not share stops the fit, and a changed reference does not."""

import re

import lightgbm as lgb
import numpy as np
import pandas as pd
import pytest
import xgboost as xgb
from scipy import sparse

from swift_spark import SWIFTMonitor
from swift_spark.errors import ModelError
from swift_spark.fit import misreading
from tests.models.helpers import to_spark

PLANS = ["basic", "plus", "pro"]


def customers(seed, shares=(0.5, 0.3, 0.2), size=3000):
    """Return features, in which a tenth of the incomes is missing, and what each spends."""
    rng = np.random.default_rng(seed)
    plan, age = rng.choice(3, size, p=shares), rng.normal(40, 10, size)
    income = np.where(rng.random(size) < 0.1, np.nan, rng.lognormal(3, 0.5, size))
    spend = np.nan_to_num(income, nan=25) + age / 2 + np.take([0, 40, -20], plan)
    return pd.DataFrame({"income": income, "age": age, "plan": plan}), spend + rng.normal(size=size)


def one_hot(rows):
    return rows[["age"]].assign(**{name: (rows.plan == i) * 1.0 for i, name in enumerate(PLANS)})


def fit(model, rows, prediction_col=None, **settings):
    return SWIFTMonitor(model, n_synthetic=5, **settings).fit(rows, prediction_col=prediction_col)


def saved(model, folder):
    model.save_model(path := folder / "model.json")
    return path


def without_label_map(rows, spend, folder, **params):
    model = lgb.LGBMRegressor(n_estimators=30, verbose=-1, n_jobs=1, **params).fit(rows, spend)
    text = re.sub(r"pandas_categorical:.*", "", model.booster_.model_to_string())
    (path := folder / "model.txt").write_text(text)
    return model, path


@pytest.fixture
def passes(monkeypatch):
    """Lists the further passes that fits take."""
    taken, draw = [], misreading.raw_rows
    monkeypatch.setattr(misreading, "raw_rows", lambda *given: taken.append(1) or draw(*given))
    return taken


@pytest.fixture(scope="module")
def on_sparse():
    rows, spend = customers(0)
    return xgb.XGBRegressor(n_estimators=20, max_depth=3).fit(
        sparse.csr_matrix(one_hot(rows)), spend
    )


def test_training_on_a_sparse_matrix_is_found_out_and_the_advice_gives_the_true_shift(on_sparse):
    rows, names = one_hot(customers(1)[0]), ["age", *PLANS]
    with pytest.raises(ModelError, match=r"sparse matrix.*Set missing=0\. .*missing=nan"):
        fit(on_sparse, rows, feature_names=names)
    window = rows.assign(basic=0.0, plus=1.0, pro=0.0)
    before, after = (on_sparse.predict(sparse.csr_matrix(x)).mean() for x in (rows, window))
    result = fit(on_sparse, rows, feature_names=names, missing=0).test(window)
    assert sum(result[name].shift for name in names) == pytest.approx(after - before, rel=0.1)
    assert fit(on_sparse, rows, feature_names=names, missing=np.nan).n_features_in_ == 4


def test_a_sparse_matrix_is_found_out_under_heavy_class_weights():
    rows, spend = customers(0)
    is_rare = spend + np.random.default_rng(0).normal(0, 25, len(spend)) > 125
    model = xgb.XGBClassifier(n_estimators=10, max_depth=3, scale_pos_weight=30)
    model.fit(sparse.csr_matrix(one_hot(rows)), is_rare)
    with pytest.raises(ModelError, match="Set missing=0"):
        fit(model, one_hot(customers(1)[0]), feature_names=["age", *PLANS])


@pytest.mark.parametrize("form", ["columns", "vector"])
def test_a_spark_reference_is_checked_too(spark, on_sparse, form):
    rows = to_spark(spark, one_hot(customers(1)[0]))
    if form == "vector":
        rows = rows.selectExpr("array(*) AS packed")
    with pytest.raises(ModelError, match="Set missing=0"):
        fit(on_sparse, rows, feature_names=["age", *PLANS], features_col="packed")


@pytest.mark.parametrize("sentinel", [-999, -1, -4321.5, 9999])
def test_a_sentinel_that_the_file_lost_is_named(tmp_path, sentinel):
    rows, spend = customers(0)
    model = xgb.XGBRegressor(n_estimators=20, missing=sentinel).fit(rows.fillna(sentinel), spend)
    reference, path = customers(1)[0].fillna(sentinel), saved(model, tmp_path)
    with pytest.raises(ModelError, match=rf"\['income'\].*Set missing={sentinel}\. "):
        fit(path, reference)
    window = reference.assign(income=sentinel)
    assert fit(path, reference, missing=sentinel).score(window) == fit(model, reference).score(
        window
    )


@pytest.mark.parametrize("classes", [2, 3])
def test_a_logged_prediction_shows_a_sentinel_that_is_too_rare_for_cover(tmp_path, classes):
    rows, spend = customers(0)
    model = xgb.XGBClassifier(n_estimators=20, missing=-999)
    model.fit(rows.fillna(-999), pd.qcut(spend, classes, labels=False))
    reference = customers(1)[0]
    reference = reference[reference.income.notna() | (reference.index < 200)].fillna(-999)
    reference["p"] = model.predict_proba(reference)[:, 0].round(3)
    with pytest.raises(ModelError, match=r"logged prediction.*Set missing=-999"):
        fit(saved(model, tmp_path), reference, "p")


def test_a_logged_prediction_that_this_reading_gives_overrules_cover(on_sparse, passes):
    rows = one_hot(customers(1)[0])
    served_dense = rows.assign(p=on_sparse.predict(rows.to_numpy()))
    fit(on_sparse, served_dense, "p", feature_names=list(rows))
    assert not passes


def test_a_rival_that_only_leads_is_a_warning(tmp_path):
    rows, spend = customers(0)
    model = xgb.XGBRegressor(n_estimators=20, missing=-999).fit(rows.fillna(-999), spend)
    reference = customers(1)[0]
    reference = reference.assign(income=reference.income * 0.9).fillna(-999)
    with pytest.warns(UserWarning, match=r"may be misread.*Set missing=-999"):
        fit(saved(model, tmp_path), reference)


@pytest.mark.parametrize("ordered", [False, True])
@pytest.mark.parametrize("shares", [(0.5, 0.3, 0.2), (1 / 3,) * 3])
@pytest.mark.parametrize("labels", [[1, 2, 3], [10, 20, 30]], ids=str)
def test_labels_that_lightgbm_would_take_for_codes_are_named(tmp_path, labels, shares, ordered):
    def labelled(rows):
        return rows.assign(plan=pd.Categorical.from_codes(rows.plan, labels, ordered=ordered))

    rows, spend = customers(0, shares)
    model, path = without_label_map(labelled(rows), spend, tmp_path)
    reference = labelled(customers(1, shares)[0]).astype({"plan": int})
    with pytest.raises(ModelError, match=re.escape(f"{{'plan': {labels}}}")):
        fit(path, reference)
    window = reference.assign(plan=labels[1])
    before, after = (
        model.predict(x.astype({"plan": pd.CategoricalDtype(labels, ordered)})).mean()
        for x in (reference, window)
    )
    result = fit(path, reference, categories={"plan": labels}).test(window)
    assert result["plan"].shift == pytest.approx(after - before, rel=0.05)
    assert fit(path, reference, categories={"plan": list(range(31))}).n_features_in_ == 3


def test_labels_are_found_out_where_no_split_can_tell(tmp_path):
    rows, _ = customers(0, (1 / 3,) * 3)
    _, path = without_label_map(
        rows.astype({"plan": "category"}),
        rows.plan == 1,
        tmp_path,
        num_leaves=2,
        max_cat_to_onehot=4,
    )
    with pytest.raises(ModelError, match=r"'plan': \[1, 2, 3\]"):
        fit(path, rows.assign(plan=rows.plan + 1))


def changed(rows):
    """Yield references that differ from the training data."""
    yield rows[:40]
    yield rows.dropna()
    for _, column in rows.items():
        yield rows[column == column.mode()[0]]
        if column.dtype.kind == "f":
            yield from (rows[column >= column.median()], rows[column <= column.median()])


@pytest.mark.filterwarnings("ignore:The model may be misread")
@pytest.mark.parametrize("method", ["hist", "exact"])
@pytest.mark.parametrize("filler", [np.nan, 0, -999])
def test_a_right_reading_stands_on_weighted_cover_and_a_changed_reference(method, filler):
    def encoded(rows):
        return one_hot(rows).assign(income=rows.income.fillna(filler))

    rows, spend = customers(0)
    model = xgb.XGBClassifier(n_estimators=8, subsample=0.6, scale_pos_weight=5, tree_method=method)
    model.fit(encoded(rows), spend > 80, sample_weight=rows.age.clip(1) ** 2 / 1600)
    for reference in changed(encoded(customers(1, (0.1, 0.2, 0.7))[0])):
        fit(model, reference)


def test_true_codes_stand_when_one_is_new_or_gone(tmp_path):
    rows, spend = customers(0)
    _, path = without_label_map(rows.astype({"plan": "category"}), spend, tmp_path)
    rows = customers(1)[0]
    for plan in (rows.plan.mask(rows.age > 45, 3), rows.plan.clip(1), 2, 7):
        assert not fit(path, rows.assign(plan=plan)).notes_
    with pytest.warns(UserWarning, match=r"may be misread.*'plan': \[0, 1, 7\]"):
        fit(path, rows.assign(plan=rows.plan.replace(2, 7)))


def test_no_family_is_refused_on_a_part_of_its_rows(case):
    first = case.rows.iloc[:, 0]
    for rows in (case.rows[first.rank(method="first") > len(first) * 0.6], case.rows.dropna()[:60]):
        SWIFTMonitor(case.model, n_synthetic=1, **case.settings).fit(rows)


def test_a_reference_like_the_training_data_costs_no_further_pass(tmp_path, passes):
    rows, spend = customers(0, size=20_000)
    _, path = without_label_map(rows.astype({"plan": "category"}), spend, tmp_path)
    fit(path, customers(1)[0])
    fit(xgb.XGBRegressor(n_estimators=20).fit(rows, spend), customers(1)[0])
    dense = xgb.XGBRegressor(n_estimators=20).fit(one_hot(rows), spend)
    fit(dense, one_hot(customers(1, (0.4, 0.3, 0.3))[0]))
    assert not passes
