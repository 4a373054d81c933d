"""What the search finds, against the rows that a fault was planted in."""

import lightgbm
import numpy as np
import pandas as pd
import pytest
from sklearn.compose import make_column_transformer
from sklearn.ensemble import GradientBoostingRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from benchmarks import segments as study
from swift_spark import SWIFTMonitor, errors
from tests import support


@pytest.fixture(scope="module")
def rows():
    """Healthy rows: x, and 20 other columns of which some have always gone with it."""
    return study.made_up(10_000, np.random.default_rng(0))


def shifted(rows, where, by=3):
    return rows.assign(x=rows.x + by * where)


def found(rows, **options):
    return study.synthetic().monitor.find_segments(rows, "x", **options)


def test_a_fault_in_3_percent_of_the_rows_is_ranked_first_among_20_columns():
    population = study.synthetic()
    cases = [(c, f) for c in population.conditions.values() for f in study.FAULTS if f != "+1 sd"]
    hits = [study.trial(population, 10_000, *case, seed)[0] for seed, case in enumerate(cases, 500)]
    assert np.mean(hits) >= 0.9


def test_the_tight_segment_stands_alone_with_its_exact_share_and_effect(rows):
    monitor, inside = study.synthetic().monitor, (rows.label4 == "v1") & (rows.age >= 80)
    broken = shifted(rows, inside)
    ((segment, share, effect),) = found(broken).itertuples(index=False)
    assert (segment, share) == ("`label4` = 'v1' AND `age` >= 80", inside.mean())
    levels = monitor.transform(broken).x
    usual = levels.mean() - monitor.test(broken)["x"].shift
    assert effect == pytest.approx((levels[inside] - usual).sum() / len(rows))


@pytest.mark.parametrize(
    ("where", "segment"),
    [
        ("label5 == 'v3'", "`label5` = 'v3'"),
        ("label12 in ('v4', 'v9')", "`label12` IN ('v4', 'v9')"),
        ("label300 == 'v1'", "`label300` = 'v1'"),
        ("flag and gappy.isna()", "`flag` = true AND nanvl(`gappy`, NULL) IS NULL"),
        ("40 <= age < 50", "`age` >= 40 AND `age` < 50"),
        ("time >= '2024-01-20 06:00'", "`time` >= TIMESTAMP_NTZ '2024-01-20 06:00:00'"),
        ("premium", "`premium` = true"),
    ],
)
def test_it_is_worded_as_the_fault_was_planted(rows, where, segment):
    broken = rows.assign(x=rows.x.mask(rows.eval(where, engine="python")))
    assert found(broken).segment.tolist() == [segment]


def test_faults_that_cancel_are_named_apart(rows):
    broken = shifted(shifted(rows, rows.label12 == "v7"), rows.label12 == "v8", -3)
    effects = found(broken).set_index("segment").effect
    assert len(effects) == 2
    assert effects["`label12` = 'v7'"] > 0.05 > -0.05 > effects["`label12` = 'v8'"]


@pytest.mark.parametrize("shift", [0, 0.3, 1])
def test_no_segment_is_blamed_if_no_rows_moved_or_all_did(rows, shift):
    nothing = found(shifted(rows, shift, 1))
    assert (list(nothing), len(nothing)) == (["segment", "share", "effect"], 0)


def test_a_fault_shows_on_top_of_a_move_of_all_rows(rows):
    broken = shifted(shifted(rows, 0.2, 1), (rows.label4 == "v1") & (rows.label3 == "v2"), 2)
    assert found(broken).segment.tolist() == ["`label3` = 'v2' AND `label4` = 'v1'"]


@pytest.mark.parametrize("month", [4, 7])
@pytest.mark.parametrize(
    ("where", "segment"),
    [
        ("origin == 'LGA'", "`origin` = 'LGA'"),
        ("origin == 'LGA' and carrier == 'DL'", "`carrier` = 'DL' AND `origin` = 'LGA'"),
    ],
)
def test_a_stark_fault_shows_amid_a_season(month, where, segment):
    monitor, year = study.winter()
    rows = year[year.month == month][::7]
    broken = study.in_celsius(rows, rows.eval(where, engine="python"))
    assert monitor.find_segments(broken, "temp").segment.tolist() == [segment]


def test_nulls_show_amid_a_season_and_the_season_alone_names_nothing():
    monitor, year = study.winter()
    rows = year[year.month == 7][::7]
    assert monitor.find_segments(rows, "temp").empty
    broken = rows.assign(temp=rows.temp.mask(rows.origin == "LGA"))
    assert monitor.find_segments(broken, "temp").segment.tolist() == ["`origin` = 'LGA'"]


def test_a_column_that_goes_with_the_feature_is_not_blamed_in_a_small_table():
    tables = (study.made_up(5000, np.random.default_rng(seed)) for seed in (173, 188, 192, 194))
    assert all(found(shifted(rows, 0.3, 1)).empty for rows in tables)


def test_a_sharp_segment_is_named_on_a_modest_misfit(rows):
    broken = shifted(rows, (rows.label4 == "v1") & (rows.age >= 80), 1)
    assert found(broken).segment.tolist() == ["`label4` = 'v1' AND `age` >= 80"]


@pytest.mark.parametrize("shift", [0, 0.05])
def test_a_segment_that_has_always_stood_out_is_not_named(shift):
    def table(seed):
        rows = support.table(6000, seed)
        return shifted(rows, (rows.shop == "a") & (rows.city == "Pune"), -4)

    rows = table(0)
    monitor = SWIFTMonitor(support.train(rows[["x"]], rows.x, 5)).fit(rows)
    assert monitor.find_segments(shifted(table(1), shift, 1), "x").empty


def test_by_limits_the_columns_and_ids_and_nested_ones_are_left_out(rows):
    inside = (rows.label4 == "v1") & rows.flag
    broken = shifted(rows, inside).assign(
        id=inside.rank(method="first"), key=rows.id.astype(str), nested=[[x] for x in inside]
    )
    assert found(broken, by=["label4", "normal"]).segment.tolist() == ["`label4` = 'v1'"]
    assert found(broken, by=["id", "key"]).empty
    assert found(broken).segment.tolist() == ["`label4` = 'v1' AND `flag` = true"]


def test_numbers_and_times_in_text_are_cut_into_ranges(rows):
    broken = shifted(rows, (rows.age < 30) & (rows.time >= "2024-01-20"), 5)
    assert found(broken.astype({"age": str, "time": str})).segment.tolist() == [
        "try_cast(`age` AS double) < 30 AND `time` >= '2024-01-20'"
    ]


def test_a_multiclass_model_is_explained_in_the_class_that_moved_most():
    rows, live = support.table(3000), support.table(3000, 1)
    classes = (rows.x > 0) * 1 + (rows.x > 1)
    model = support.train(rows[["x", "n"]], classes, 5, objective="multiclass", num_class=3)
    monitor = SWIFTMonitor(model).fit(rows)
    broken = shifted(live, live.city == "Pune")
    ((segment, _, effect),) = monitor.find_segments(broken, "x").itertuples(index=False)
    assert segment == "`city` = 'Pune'"
    assert effect == pytest.approx(monitor.test(broken).explain("x").shift, rel=0.1)


def test_a_pipeline_is_explained_on_raw_columns_and_never_by_its_prediction():
    rows, live = support.table(3000), support.table(3000, 1)
    steps = make_column_transformer((StandardScaler(), ["x"]), (OneHotEncoder(), ["city"]))
    model = make_pipeline(steps, GradientBoostingRegressor(n_estimators=10, random_state=0))
    model.fit(rows[["x", "city"]], rows.x + 5 * (rows.city == "Lima"))
    monitor = SWIFTMonitor(model).fit(rows.assign(p=model.predict(rows)), prediction_col="p")
    inside = (live.shop == "a") & (live.n == 2)
    broken = live.assign(city=live.city.mask(inside, "Lima"), p=model.predict(live) + inside * 9)
    for name in ("city", "p"):
        assert monitor.find_segments(broken, name).segment[0] == "`shop` = 'a' AND `n` = 2"


def test_the_baseline_is_that_of_a_test():
    def weeks(n, seed):
        rows = support.table(n, seed, days=140)
        return shifted(rows, (rows.ts.dt.day_of_week > 4) & (rows.shop == "a"))

    rows = weeks(14_000, 0)
    model = lightgbm.train({"verbose": -1}, lightgbm.Dataset(rows[["x"]], rows.x), 5)
    monitor, live = SWIFTMonitor(model).fit(rows, time_col="ts"), weeks(14_000, 1)
    sunday = live[live.ts.dt.day_of_week == 6]
    assert monitor.find_segments(sunday, "x").empty
    assert monitor.rows_behind(sunday, "x").empty
    assert monitor.find_segments(sunday.drop(columns="ts"), "x").segment[0] == "`shop` = 'a'"


@pytest.mark.parametrize(
    ("change", "feature", "by", "error", "words"),
    [
        (lambda x: x, "cty", None, errors.UnknownKeyError, "did you mean 'city'"),
        (lambda x: x, "net_shift", None, errors.UnknownKeyError, "Name a feature"),
        (lambda x: x, "x", "shpo", errors.SchemaError, "did you mean 'shop'"),
        (lambda x: x, "x", [], errors.ConfigError, "names no column"),
        (lambda x: x.assign(a=[[1]] * 9), "x", "a", errors.SchemaError, "no plain"),
        (lambda x: x[:0], "x", None, errors.DataError, "no rows"),
        (lambda x: x.join(pd.DataFrame(np.eye(501))), "x", None, errors.LimitError, "in by"),
    ],
)
def test_bad_input_is_refused_with_its_remedy(change, feature, by, error, words):
    with pytest.raises(error, match=words):
        support.monitor().find_segments(change(support.table(9)), feature, by)
