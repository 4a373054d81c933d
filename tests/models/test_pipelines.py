"""scikit-learn pipelines and wrappers as teams ship them, on the tables that they log."""

import re
from dataclasses import replace
from itertools import combinations
from math import comb

import catboost
import category_encoders
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from sklearn import preprocessing as prep
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import ColumnTransformer
from sklearn.decomposition import PCA
from sklearn.impute import KNNImputer, SimpleImputer
from sklearn.linear_model import Ridge
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import Pipeline, make_pipeline, make_union
from sklearn.tree import DecisionTreeRegressor

from swift_spark import SWIFTMonitor
from swift_spark.errors import ConfigError, DataError, MissingColumnError, ModelError
from swift_spark.models.encoders.outputs import as_inputs
from tests.models import pipeline_zoo as steps
from tests.models.catboost_zoo import SMALL
from tests.models.helpers import explain, proven
from tests.models.pipeline_zoo import bins, columns, one_hot, raw_output
from tests.models.test_families import paired_rows
from tests.models.zoo import LABELS, Case, table

ROWS, Y = table()


def as_case(model, rows, **flags):
    return Case(model, rows, None, None, takes_infinity=False, **flags)


def assert_read_exactly(model, reference, rows=ROWS, **settings):
    forest = proven(as_case(model, reference, settings=settings).read())
    expected = raw_output(model, rows).reshape(len(rows), -1)
    np.testing.assert_allclose(explain(forest, rows)[0], expected, rtol=0, atol=1e-5)
    return forest


def test_a_one_hot_group_is_one_player_of_the_shapley_game():
    encoder = columns(SimpleImputer(add_indicator=True))
    model = make_pipeline(encoder, DecisionTreeRegressor(max_depth=6, random_state=0)).fit(ROWS, Y)
    tree, names = model[-1].tree_, encoder.get_feature_names_out()
    players = [re.search(r"_(x|n|c|big)(_|$)", name)[1] for name in names]
    assert sum(players[i] == "c" for i in set(tree.feature) - {-2}) > 2

    def value(row, known, node=0):
        sides = [tree.children_left[node], tree.children_right[node]]
        if sides[0] < 0:
            return tree.value[node].item()
        if players[tree.feature[node]] in known:
            return value(row, known, sides[int(row[tree.feature[node]] > tree.threshold[node])])
        return np.average([value(row, known, x) for x in sides], weights=tree.n_node_samples[sides])

    def shapley(row, name):
        others = [x for x in ROWS if x != name]
        return sum(
            (value(row, {name, *some}) - value(row, some)) / comb(3, size) / 4
            for size in range(4)
            for some in combinations(others, size)
        )

    rows = ROWS[:30].assign(c=ROWS["c"][:30].mask(ROWS.index[:30] == 0, "quince"))
    encoded = encoder.transform(rows).astype(np.float32)
    expected = [[shapley(row, name) for name in ROWS] for row in encoded]
    actual = explain(as_case(model, ROWS).read().forest, rows)[1][:, 0]
    np.testing.assert_allclose(actual, expected, atol=1e-9)


def random_pipeline(rng):
    def pick(*options):
        return options[rng.integers(len(options))]

    def for_numbers():
        imputer = SimpleImputer(
            strategy=pick("mean", "median", "constant"), add_indicator=pick(0, 1) == 1
        )
        scalers = [
            pick(
                prep.StandardScaler(),
                prep.MinMaxScaler(clip=True),
                prep.RobustScaler(),
                prep.QuantileTransformer(n_quantiles=20),
                prep.FunctionTransformer(np.negative),
                prep.FunctionTransformer(np.arcsinh),
                make_pipeline(prep.StandardScaler(), prep.PowerTransformer()),
            )
            for _ in range(rng.integers(1, 3))
        ]
        ending = pick(
            [], [], [bins("ordinal")], [bins("onehot", 9)], [prep.Binarizer(threshold=0.3)]
        )
        return make_pipeline(*[imputer] * (bool(ending) or pick(0, 1)), *scalers, *ending)

    def for_labels():
        return make_pipeline(
            *pick([], [SimpleImputer(strategy="most_frequent")]),
            pick(one_hot(), one_hot(drop="first"), one_hot(min_frequency=90), steps.ORDINAL),
        )

    parts = [
        ("x", pick(for_numbers(), make_union(for_numbers(), for_numbers())), ["x"]),
        ("n", pick(for_numbers(), one_hot(), make_union(one_hot(), for_numbers())), ["n"]),
        ("c", for_labels(), ["c"]),
    ]
    rest, share = pick("drop", "passthrough", for_numbers()), pick(0, 1)
    encoder = ColumnTransformer(parts, remainder=rest, sparse_threshold=share)
    return make_pipeline(encoder, steps.xgboost())


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("seed", range(12))
def test_random_pipelines_are_read_exactly_from_any_part_of_the_table(seed):
    rng = np.random.default_rng(seed)
    model = random_pipeline(rng).fit(ROWS, Y)
    reference = ROWS[ROWS["x"] > rng.normal()] if seed % 2 else ROWS
    case = as_case(model, reference)
    forest = proven(case.read())
    rows = pd.concat([ROWS, *paired_rows(case, forest)], ignore_index=True).fillna({"big": 1e9})
    rows.loc[len(ROWS) :: 7, "n"] = 0.5
    np.testing.assert_allclose(explain(forest, rows)[0][:, 0], model.predict(rows), atol=1e-5)


@pytest.mark.parametrize("name", ["pipeline-bins", "feature-engine", "category-encoders-binary"])
def test_labels_and_ranges_that_the_reference_lacks_are_read_too(zoo, name):
    reference = ROWS[(ROWS["x"] > 1.5) & (ROWS["c"] == "fig")]
    assert_read_exactly(zoo(name).model, reference)
    assert_read_exactly(
        zoo(name).model, reference.assign(c=pd.Series(np.nan, reference.index, object))
    )


def test_edges_and_labels_are_in_the_users_own_units(zoo):
    monitor = SWIFTMonitor(zoo("pipeline-one-hot").model).fit(ROWS)
    assert list(monitor.feature_names_in_) == ["x", "n", "c", "big"]
    assert (abs(monitor.bucket_sets_["big"].decision_points - 1e9 - 350) < 351).all()
    assert {x for b in monitor.bucket_sets_["c"].buckets for x in b.categories or ()} == {*LABELS}
    assert monitor.test(ROWS.assign(c="fig")).drifted_features == ["c"]


def test_the_one_value_that_a_sparse_matrix_leaves_out_is_missing_to_xgboost():
    rows = ROWS.assign(big=ROWS["big"] - 1e9).fillna({"x": 0.5})
    encoder = columns(prep.RobustScaler(), sparse_threshold=1)
    model = make_pipeline(encoder, steps.xgboost()).fit(rows, Y)
    median = rows.assign(big=rows["big"].median())
    assert (model.predict(median) != model.predict(median.assign(big=median["big"] + 0.01))).any()
    assert_read_exactly(model, rows[rows["big"] > 500], median)


def test_a_dropped_level_is_a_label_and_not_unseen(zoo):
    model = make_pipeline(columns(labels=one_hot(drop="first")), steps.xgboost()).fit(ROWS, Y)
    with pytest.warns(UserWarning, match="unknown categories"):
        model.predict(ROWS.assign(c="quince"))
    buckets = SWIFTMonitor(model).fit(ROWS[ROWS["c"] != "apple"]).bucket_sets_["c"]
    assert buckets.assign_bucket("apple") < buckets.assign_bucket("quince")


def test_columns_that_the_steps_drop_are_no_features_and_need_not_be_logged(on_spark):
    extra = {"id": [f"row {i}" for i in ROWS.index], "day": pd.Timestamp("2024-01-01"), "y": Y}
    model = make_pipeline(columns(), steps.xgboost()).fit(ROWS.assign(**extra), Y)
    for reference in (ROWS, ROWS.assign(**extra), on_spark(ROWS.assign(**extra))):
        assert list(SWIFTMonitor(model).fit(reference).score(ROWS)) == list(ROWS)
    with pytest.raises(MissingColumnError, match="'big'"):
        SWIFTMonitor(model).fit(ROWS.drop(columns="big"))


@pytest.mark.parametrize("name", ["pipeline-one-hot", "pipeline-numbers-as-labels"])
def test_a_reference_of_text_or_of_other_types_gives_the_same_buckets(zoo, name):
    case = zoo(name)
    text = case.rows.apply(lambda x: x.map(str, na_action="ignore").astype(object))
    expected = SWIFTMonitor(case.model).fit(case.rows).bucket_sets_
    for reference in (text, case.rows.convert_dtypes(), case.rows.astype({"c": "category"})):
        assert SWIFTMonitor(case.model).fit(reference).bucket_sets_ == expected


def with_none(rows, name="c"):
    return rows.assign(
        **{name: pd.Series([x if x == x else None for x in rows[name]], dtype=object)}
    )


@pytest.mark.parametrize("before", [[], [SimpleImputer(missing_values=None, strategy="constant")]])
def test_null_is_read_as_training_spelled_it(before):
    rows = with_none(ROWS)
    model = make_pipeline(columns(labels=[*before, one_hot()]), steps.xgboost())
    model.fit(rows, Y + 5 * ROWS["c"].isna())
    assert abs(model.predict(rows) - model.predict(ROWS.fillna({"c": "quince"}))).max() > 1
    assert_read_exactly(model, ROWS, rows)
    assert not SWIFTMonitor(model).fit(pa.table(ROWS)).notes_
    if before:  # Such an imputer rejects NaN, so serving cannot be handing that in.
        return
    with pytest.warns(
        UserWarning, match="spells a null 'c' as nan, but the pipeline knows it as None"
    ):
        SWIFTMonitor(model).fit(ROWS)


def singled_out(rows):
    return rows.assign(x=rows["x"].replace(365243, np.nan), n=rows["n"].isin([17, 500, 503]))


def filled_category(rows):
    return rows.assign(c=rows["c"].cat.add_categories("none").fillna("none"))


FLAGS = (ROWS["n"] > 1).mask(ROWS["c"].isna())
PLAIN = ROWS.dropna().astype({"x": np.float32, "n": np.int8}).assign(big=ROWS["big"] > 1e9 + 300)
SPECIAL = ROWS.fillna({"x": 365243}).assign(n=ROWS["n"] + 500)


@pytest.mark.parametrize(
    ("before", "rows", "reference"),
    [
        ([prep.FunctionTransformer(singled_out), columns()], SPECIAL, ROWS),
        ([columns()], with_none(ROWS.assign(c=FLAGS)), None),
        ([columns()], ROWS.assign(c=ROWS["n"] + 2020), ROWS.assign(c=2030.0)),
        ([columns(prep.StandardScaler())], PLAIN, None),
        (
            [prep.FunctionTransformer(filled_category), columns()],
            ROWS.astype({"c": "category"}),
            None,
        ),
        ([prep.FunctionTransformer(lambda x: x.assign(c=x["c"].isna()))], ROWS, None),
    ],
    ids=["constants", "flags-with-none", "new-years", "narrow-types", "categorical", "is-null"],
)
def test_columns_are_probed_as_a_pipeline_gets_them(before, rows, reference):
    model = make_pipeline(*before, steps.forest() if rows is PLAIN else steps.lightgbm())
    model.fit(rows, Y[rows.index] + 3 * ROWS["c"].isna()[rows.index])
    assert_read_exactly(model, rows if reference is None else reference, rows)


def test_truth_values_and_integers_that_a_step_spells_are_labels():
    rows = ROWS.assign(n=ROWS["n"].astype(int), flag=ROWS["x"] > 0)
    spelled = make_pipeline(prep.FunctionTransformer(lambda x: x.astype(str)), one_hot())
    encoder = ColumnTransformer([("a", spelled, ["n"]), ("b", one_hot(), ["flag"])])
    model = make_pipeline(encoder, steps.xgboost()).fit(rows, Y)
    forest = assert_read_exactly(model, rows[rows["n"] > 0], rows)
    assert [set(x.codes) for x in forest.features] == [{-1, 0, 1, 2, 3}, {False, True}]


def test_a_step_that_rejects_part_of_the_number_line_is_read_on_the_rest():
    rows = ROWS.assign(x=np.exp(ROWS["x"]), n=ROWS["n"] + 2, big=ROWS["big"] - 1e9 + 1)
    model = make_pipeline(columns(prep.PowerTransformer("box-cox")), steps.lightgbm()).fit(rows, Y)
    assert_read_exactly(model, rows[rows["x"] > 1], rows)


def test_catboost_with_combined_columns_is_explained_behind_its_steps():
    rows = ROWS.assign(n=ROWS["n"].astype(int).astype(str).astype(object))
    filled = SimpleImputer(strategy="constant", fill_value="none")
    encoder = ColumnTransformer([("labels", filled, ["c", "n"])], remainder=prep.StandardScaler())
    trees = catboost.CatBoostRegressor(
        cat_features=[0, 1], **SMALL | {"iterations": 200, "depth": 3}
    )
    model = make_pipeline(encoder, trees).fit(rows, Y)
    assert as_case(model, rows).read().forest.is_outline
    encoded = pd.DataFrame(encoder.transform(rows))
    expected = SWIFTMonitor(trees).fit(encoded).score(encoded[rows["x"] > 0])
    actual = SWIFTMonitor(model).fit(rows).score(rows[rows["x"] > 0])
    assert [actual[x] for x in ("c", "n", "x", "big")] == pytest.approx([*expected.values()])


def test_an_ensemble_of_bare_models_is_the_mean_of_their_raw_outputs():
    rows, y = table("multiclass", labels=False)
    model = CalibratedClassifierCV(steps.lightgbm("multiclass"), cv=2).fit(rows, y)
    forest = assert_read_exactly(model, rows, rows)
    assert (forest.scale, forest.classes) == ("uncalibrated class score", ("0", "1", "2"))


@pytest.mark.parametrize(
    ("name", "scale"),
    [
        ("grid-search", "prediction"),
        ("calibrated-pipelines", "uncalibrated log-odds"),
        ("calibrated-behind-steps", "uncalibrated probability"),
        ("transformed-target", "prediction of arcsinh(target)"),
    ],
)
def test_a_wrapper_says_on_which_scale_the_scores_are(zoo, name, scale):
    assert zoo(name).read().forest.scale == scale


def test_an_ensemble_that_was_trained_on_a_sparse_matrix_is_not_misread():
    encoded, y = columns(sparse_threshold=1).fit_transform(ROWS), Y > 1.5
    model = CalibratedClassifierCV(steps.xgboost("binary"), cv=2).fit(encoded, y)
    with pytest.raises(ModelError, match="Set missing=0"):
        SWIFTMonitor(model).fit(pd.DataFrame(encoded.toarray()))


def test_the_whole_pipeline_must_agree_with_the_reading_of_its_parts(zoo, monkeypatch):
    def as_zeros(output, reading):
        return as_inputs(output, replace(reading, absent=0))

    monkeypatch.setattr("swift_spark.models.encoders.sklearn.as_inputs", as_zeros)
    with pytest.raises(ModelError, match="does not take the last step's output"):
        zoo("pipeline-sparse-xgboost").read()


def with_ratio(rows):
    return rows.assign(x=rows["x"] / (rows["n"] + 2))


def in_lower_case(rows):
    return rows.assign(c=rows["c"].str.lower())


def first(function):
    return Pipeline([("first", prep.FunctionTransformer(function)), ("encode", columns())]).steps


def nested(*numbers, **params):
    return [("encode", columns([*numbers], **params))]


@pytest.mark.parametrize(
    ("before", "blamed", "features"),
    [
        (first(with_ratio), r"'first' \(FunctionTransformer\) mixes the columns 'x' and 'n'", 4),
        (nested(SimpleImputer(), PCA(3)), r"'pca' \(PCA\) mixes", 10),
        (nested(SimpleImputer(), PCA(3), sparse_threshold=1), r"'pca' \(PCA\) mixes", 10),
        (nested(KNNImputer()), r"'knnimputer' \(KNNImputer\) reads 'x' in a way that depends", 10),
        (first(lambda x: x.assign(x=x["x"].fillna(x["n"]), n=0)), "'first' .* reads 'x' in a", 4),
        (first(in_lower_case), "'first' .* reads 'c' neither as a number nor", 4),
        (first(lambda x: x.assign(x=np.sin(x["x"]))), "'first' .* keeps rising and falling", 4),
        (first(lambda x: x.assign(x=x["x"].rank())), "'first' .* reads 'x'", 4),
        ([("hash", category_encoders.HashingEncoder(max_process=1))], "'hash' .* reads 'c'", 11),
    ],
    ids=["ratio", "pca", "sparse", "neighbours", "filling", "spelling", "sine", "rank", "hash"],
)
def test_a_step_that_cannot_be_followed_is_named_with_advice_that_works(before, blamed, features):
    model = GridSearchCV(Pipeline([*before, ("trees", steps.xgboost())]), {}, cv=2).fit(ROWS, Y)
    with pytest.raises(ModelError, match=f"The step {blamed}") as refusal:
        SWIFTMonitor(model).fit(ROWS)

    rest, setting, rows = re.search(r"`(.*)`(.*) on `(.*)`", str(refusal.value)).groups()
    rest, rows = (eval(x, {"model": model, "table": ROWS, "pandas": pd}) for x in (rest, rows))
    monitor = SWIFTMonitor(rest, missing=0 if setting == " with missing=0" else None).fit(rows)
    assert monitor.n_features_in_ == features
    forest = as_case(rest, rows, settings={"missing": monitor.missing}).read().forest
    actual = explain(forest, rows.set_axis(forest.feature_names, axis=1))[0][:, 0]
    np.testing.assert_allclose(actual, model.predict(ROWS), atol=1e-5)


def test_dates_that_a_step_takes_apart_are_refused():
    days = pd.Timestamp("2024-01-01") + pd.to_timedelta(ROWS["n"] * 40, unit="D")
    month = prep.FunctionTransformer(lambda x: x.assign(n=pd.to_datetime(x["n"]).dt.month))
    for rows in (ROWS.assign(n=days), ROWS.assign(n=days.astype(str))):
        model = make_pipeline(month, columns(), steps.xgboost()).fit(rows, Y)
        with pytest.raises(ModelError, match=r"'functiontransformer' .* reads 'n' neither"):
            SWIFTMonitor(model).fit(rows)


def test_what_is_wrong_with_a_pipeline_or_its_reference_is_said(zoo):
    model, clean = zoo("pipeline-one-hot").model, ROWS.dropna()
    search = GridSearchCV(steps.served(), {}, cv=2, refit=False)
    for wrong, message in [
        (steps.served(), "XGBRegressor cannot be monitored: it is not fitted"),
        (CalibratedClassifierCV(model), "CalibratedClassifierCV .* not fitted"),
        (search.fit(ROWS, Y), "refit=True"),
        (make_pipeline(columns(), Ridge()).fit(clean, clean["x"]), "Ridge .* is linear"),
    ]:
        with pytest.raises(ModelError, match=message):
            SWIFTMonitor(wrong).fit(ROWS)
    with pytest.raises(DataError, match="'c' holds none of the model's labels"):
        SWIFTMonitor(model).fit(ROWS.assign(c="quince"))
    with pytest.raises(ModelError, match=r"fails on a row of the reference.*non-numeric"):
        SWIFTMonitor(model).fit(ROWS.assign(x="high"))
    with pytest.raises(ConfigError, match="monitored on its raw columns"):
        SWIFTMonitor(model, features_col="vector").fit(ROWS)
    with pytest.raises(ConfigError, match="did you mean 'big'"):
        SWIFTMonitor(model, categories={"bug": ["a"]}).fit(ROWS)
