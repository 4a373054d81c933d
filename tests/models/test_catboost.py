"""What is CatBoost's alone: hashed labels, combinations of columns, and tables of leaves."""

import json
import subprocess
import sys
from dataclasses import replace

import catboost as cb
import mlflow
import numpy as np
import pandas as pd
import pytest

from swift_spark import SWIFTMonitor
from swift_spark.errors import ConfigError, ModelError
from swift_spark.fit.extraction import extract
from swift_spark.fit.proof import prove
from swift_spark.fit.shapley import Explainer, explainer_of
from swift_spark.fit.symmetric import levels_of
from tests.models.catboost_zoo import QUIET, SMALL, as_served
from tests.models.helpers import explain, proven, read, shapley_by_definition, to_spark
from tests.models.test_families import paired_rows
from tests.models.zoo import LABELS, Case, table

NUMBERS, Y = table(labels=False, nulls=False)
LABELLED = ["c", "shop", "member"]


def shoppers(size=1000, seed=3):
    """Return rows, and a target that only pairs of their columns explain."""
    rng = np.random.default_rng(seed)
    code, shop = rng.integers(len(LABELS), size=size), rng.integers(5, size=size)
    rows = pd.DataFrame(
        {
            "x": rng.normal(size=size).round(1),
            "c": pd.Series(np.take(LABELS, code), dtype=object),
            "shop": 10 * shop,
            "member": rng.random(size) < 0.4,
        }
    )
    y = (code + shop) % 3 + (code % 2) * (rows["x"] > 0.3) + rows["member"] * (shop + 1) / 3 + code
    return rows, y + rng.normal(0, 0.2, size)


ROWS, SPEND = shoppers()


def pool(rows):
    return cb.Pool(as_served(rows, LABELLED), cat_features=LABELLED)


def case_of(model, rows=ROWS, **settings):
    return Case(
        model,
        rows,
        raw=lambda rows: model.predict(pool(rows), prediction_type="RawFormulaVal"),
        leaves=lambda rows: model.calc_leaf_indexes(pool(rows)),
        shap=lambda rows: model.get_feature_importance(pool(rows), type="ShapValues")[..., :-1],
        settings=settings,
    )


def train(y=SPEND, **params):
    params = SMALL | {"loss_function": "RMSE", "cat_features": LABELLED} | params
    return cb.CatBoost(params).fit(ROWS, y)


@pytest.fixture(scope="module")
def plain():
    return train()


@pytest.fixture(scope="module")
def combining():
    """CatBoost combines columns by default, from 200 iterations on."""
    return case_of(train(iterations=200, depth=3))


@pytest.fixture(scope="module")
def monitor(combining):
    return SWIFTMonitor(combining.model).fit(ROWS)


def test_only_a_model_that_combines_columns_is_an_outline(plain, combining):
    assert combining.read().forest.is_outline
    assert not case_of(plain).read().forest.is_outline


def test_both_ends_of_an_outlines_buckets_reach_the_same_leaves(combining):
    as_text = ROWS.astype({"member": int}).astype(str).astype(object).assign(x=ROWS["x"])
    case = replace(combining, rows=as_text)
    low, high = paired_rows(case, case.read().forest)
    assert len(np.unique(case.leaves(low), axis=0)) > 500
    np.testing.assert_array_equal(case.leaves(low), case.leaves(high))


@pytest.mark.parametrize("params", [{}, {"loss_function": "MultiClass", "iterations": 12}])
def test_a_labels_level_is_the_mean_of_catboosts_shap_values(combining, params):
    case = case_of(train(SPEND // 4, max_ctr_complexity=2, **params)) if params else combining
    assert case.read().forest.is_outline
    fitted = SWIFTMonitor(case.model).fit(ROWS).fit_.layout.columns
    shap = case.shap(ROWS).reshape(len(ROWS), -1, ROWS.shape[1])
    for j, name in enumerate(ROWS):
        for label in ROWS[name].unique().tolist() if name in LABELLED else ():
            level = fitted[j].levels[:, fitted[j].assign_bucket(label)]
            np.testing.assert_allclose(level, shap[ROWS[name] == label, :, j].mean(0), atol=1e-9)


def test_null_and_unseen_labels_take_the_level_of_rows_moved_to_a_new_label(combining):
    fitted = SWIFTMonitor(combining.model, n_synthetic=len(ROWS)).fit(ROWS).fit_.layout.columns
    for j, name, new in [(1, "c", "quince"), (2, "shop", 77)]:
        expected = combining.shap(ROWS.assign(**{name: new}))[:, j].mean()
        np.testing.assert_allclose(fitted[j].levels[0, [0, -1]], expected, atol=1e-9)


def test_an_outline_flags_the_column_that_changed(monitor):
    traffic, _ = shoppers(seed=4)
    assert not monitor.test(traffic).drifted_features
    broken = traffic.assign(c=traffic["c"].replace("lime", "pear"))
    assert list(monitor.test(broken).drifted_features) == ["c"]


def test_an_outline_says_which_signals_it_lacks(combining):
    def logged(rows):
        return rows.assign(p=combining.raw(rows))

    with pytest.warns(
        UserWarning, match="lacks the signals output, joint and skew: the model comb"
    ):
        monitor = SWIFTMonitor(combining.model).fit(logged(ROWS), prediction_col="p")
    result = monitor.test(logged(shoppers(seed=4)[0]))
    assert (result.output, result.joint, result.skew, result.has_drift) == (None, None, None, False)


def test_an_outline_that_lacks_borders_fails_the_proof(combining):
    reading = combining.read()
    trees = tuple(tree for tree in reading.forest.trees if not 0 < tree.cut[0] < 1)
    coarse = replace(reading, forest=replace(reading.forest, trees=trees))
    explainer = explainer_of(coarse)
    row = [explainer.forest.partitions[0].buckets.assign_bucket(0.5), 1, 1, 1]
    with pytest.raises(ModelError, match="miss the model's own raw output"):
        prove(coarse, explainer, np.c_[row], 0)


def test_spark_fits_the_monitor_that_pandas_fits(combining, monitor, spark):
    on_spark = SWIFTMonitor(combining.model).fit(to_spark(spark, ROWS))
    assert on_spark.score(ROWS[:200]) == pytest.approx(monitor.score(ROWS[:200]))


def test_a_saved_monitor_scores_where_catboost_cannot_be_imported(monitor, tmp_path):
    monitor.save(tmp_path / "monitor")
    ROWS[:200].to_parquet(tmp_path / "rows")
    code = (
        "import json, sys; sys.modules['catboost'] = None; import pandas, swift_spark\n"
        "monitor = swift_spark.SWIFTMonitor.load(sys.argv[1] + '/monitor')\n"
        "print(json.dumps(monitor.score(pandas.read_parquet(sys.argv[1] + '/rows'))))"
    )
    printed = subprocess.check_output([sys.executable, "-c", code, tmp_path])
    assert json.loads(printed) == monitor.score(ROWS[:200])


def test_a_logged_model_is_monitored_through_its_uri(combining, monitor, tmp_path, monkeypatch):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", (tmp_path / "runs").as_uri())
    monkeypatch.setenv("MLFLOW_ALLOW_FILE_STORE", "true")
    with mlflow.start_run() as run:
        mlflow.catboost.log_model(combining.model, "model", pip_requirements=[])
    logged = SWIFTMonitor(f"runs:/{run.info.run_id}/model").fit(ROWS)
    assert logged.score(ROWS[:200]) == monitor.score(ROWS[:200])


@pytest.mark.parametrize(
    "types",
    [{"shop": str, "member": str}, {"shop": float}, {"c": "category", "shop": "category"}],
    ids=["text", "floats", "categories"],
)
def test_labels_are_recognised_in_any_type_of_column(combining, monitor, types):
    rows = ROWS.astype(types)
    scores = SWIFTMonitor(combining.model).fit(rows).score(rows[:200])
    assert scores == pytest.approx(monitor.score(ROWS[:200]))


def test_a_label_that_the_reference_lacks_is_noted_and_categories_adds_it(plain):
    partial = ROWS[~ROWS["c"].isin(["fig", "lime"])]
    (note,) = case_of(plain, partial).read().notes
    assert "lacks 2 of the labels that the model knows for 'c'" in note
    assert "categories" in note
    case = case_of(plain, partial, categories={"c": ["fig", "lime"]})
    assert case.read().notes == ()
    np.testing.assert_allclose(explain(case.read().forest, ROWS)[0][:, 0], case.raw(ROWS))


def test_a_label_that_training_lacked_is_unseen_even_if_the_reference_has_it(plain):
    forest = case_of(plain, ROWS.replace("fig", "quince")).read().forest
    assert set(forest.features[1].codes) == set(LABELS) - {"fig"}


def test_codes_in_place_of_labels_are_refused(plain):
    with pytest.raises(ConfigError, match=r"none of the labels found for 'c'.*not their codes"):
        SWIFTMonitor(plain).fit(ROWS.assign(c=ROWS["c"].map(LABELS.index)))


def test_a_column_that_was_encoded_before_training_is_monitored_as_labels():
    model = cb.CatBoostRegressor(**SMALL).fit(NUMBERS, Y)
    forest = proven(read(model, categories={"c": LABELS}))
    rows = NUMBERS.assign(c=np.take(LABELS, NUMBERS["c"].astype(int)))
    np.testing.assert_allclose(explain(forest, rows)[0][:, 0], model.predict(NUMBERS))


def test_the_columns_of_an_array_are_unnamed_and_those_of_a_numbered_frame_are_not():
    model = cb.CatBoostRegressor(**SMALL).fit(NUMBERS.to_numpy(), Y)
    assert read(model).forest.feature_names == [f"Column_{i}" for i in range(4)]
    numbered = read(model, numbered_columns=[["3", "2", "1", "0", "4"]])
    assert numbered.forest.feature_names == ["0", "1", "2", "3"]


@pytest.mark.parametrize(
    ("params", "y", "scale", "classes"),
    [
        ({"loss_function": "Logloss"}, SPEND > 4, "log-odds", ()),
        ({"loss_function": "Poisson"}, SPEND.abs(), "log of the prediction", ()),
        ({"loss_function": "RMSEWithUncertainty"}, SPEND, "prediction", ()),
        ({"loss_function": "MultiRMSE"}, np.c_[SPEND, ROWS["shop"]], "prediction", ("0", "1")),
        ({"loss_function": "MultiClass"}, ROWS["c"], "class score", tuple(sorted(LABELS))),
        (
            {"loss_function": "MultiClass", "classes_count": 5},
            2 * np.digitize(SPEND, [3, 6]),
            "class score",
            ("0", "2", "4"),
        ),
    ],
    ids=["binary", "counts", "uncertainty", "targets", "classes", "absent-classes"],
)
def test_the_forest_says_what_its_output_is(params, y, scale, classes):
    forest = proven(case_of(train(y, **params)).read())
    assert (forest.scale, forest.classes, len(forest.base)) == (scale, classes, len(classes) or 1)


def test_a_sum_of_models_keeps_its_scale(plain):
    summed = cb.sum_models([plain, train(depth=2)], [0.3, 0.7])
    assert proven(case_of(summed).read()).scale == "prediction"


@pytest.mark.parametrize("max_ctr_complexity", [1, 3])
def test_leaves_with_a_value_but_no_weight_count(max_ctr_complexity):
    model = train(monotone_constraints={"x": 1}, depth=6, max_ctr_complexity=max_ctr_complexity)
    assert model.get_leaf_values()[model.get_leaf_weights() == 0].any()
    reading = case_of(model).read()
    assert reading.forest.is_outline == (max_ctr_complexity > 1)
    prove(reading, explainer_of(reading), np.ones((4, 1)), 0)


def test_a_table_of_leaves_gives_shapley_values_for_trees_of_mixed_depths():
    rows = NUMBERS[["x", "n"]]  # Two features, so that each tree asks about one of them again.
    members = (cb.CatBoostRegressor(**SMALL | {"depth": d}).fit(rows, Y) for d in (0, 2, 8))
    forest = read(cb.sum_models(list(members))).forest
    # The definition is silent on nodes that no row reached.
    forest = replace(forest, trees=tuple(replace(t, cover=t.cover + 1) for t in forest.trees[::4]))
    assert levels_of(extract(forest), 8) is not None
    expected = [shapley_by_definition(forest, row) for _, row in rows[:5].iterrows()]
    np.testing.assert_allclose(explain(forest, rows[:5])[1], expected, atol=1e-12)


@pytest.mark.parametrize("field", ["cut", "missing_left", "members"])
def test_one_node_that_differs_from_its_level_rules_out_the_table(zoo, field):
    forest = zoo("catboost-binary-file").read().forest
    assert levels_of(extract(forest), 4) is not None
    tree = next(t for t in forest.trees if (2 in t.members) == (field == "members"))
    is_changed = np.arange(len(tree.cut)) == 2
    changed = {
        "cut": np.where(is_changed, 1e20, tree.cut),
        "missing_left": tree.missing_left ^ is_changed,
        "members": {n: (codes, side ^ (n == 2)) for n, (codes, side) in tree.members.items()},
    }
    forest = replace(forest, trees=(*forest.trees, replace(tree, **{field: changed[field]})))
    assert levels_of(extract(forest), 4) is None


def test_the_table_serves_a_choice_of_trees(zoo):
    forest = zoo("catboost-multiclass-codes").read().forest
    buckets, chosen = np.array([[0, 1, 3], [1, 2, 3], [1, 2, 0], [2, 1, 1]]), np.array([1, 5, 9])
    muted = (replace(t, value=t.value * (i in chosen)) for i, t in enumerate(forest.trees))
    expected = Explainer(extract(replace(forest, trees=tuple(muted)))).shap_values(buckets)
    assert np.abs(expected).max() > 0.01
    np.testing.assert_allclose(Explainer(extract(forest)).shap_values(buckets, chosen), expected)


def test_what_cannot_be_read_is_refused_with_the_reason(plain, tmp_path):
    def refused(model, reason):
        with pytest.raises(ModelError, match=reason):
            SWIFTMonitor(model).fit(ROWS)

    refused(cb.CatBoostClassifier(), "not fitted")
    words = ROWS[["x"]].assign(review=ROWS["c"] + " " + ROWS["shop"].astype(str))
    with_text = cb.CatBoostClassifier(**QUIET, iterations=2, text_features=["review"])
    refused(with_text.fit(words, SPEND > 4), r"\['review'\] are text or embeddings")
    targets = np.c_[SPEND, ROWS["shop"]]
    refused(train(targets, loss_function="MultiRMSE", grow_policy="Depthwise"), "SymmetricTree")

    plain.save_model(str(path := tmp_path / "model"))
    path.write_bytes(path.read_bytes()[:500])
    refused(path, "CatBoost model is damaged")

    plain.save_model(str(path), format="json")
    document = json.loads(path.read_bytes())
    for tree in document["oblivious_trees"]:
        del tree["leaf_weights"]
    path.write_text(json.dumps(document))
    refused(cb.CatBoost().load_model(str(path), format="json"), "no leaf weights")


def test_a_sentinel_is_refused(plain):
    with pytest.raises(ConfigError, match="CatBoost has no such setting"):
        read(plain, missing=-999.0)
