import re
from functools import cache

import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import GradientBoostingRegressor
from xgboost import XGBRegressor

from swift_spark import Summary, SWIFTMonitor
from swift_spark.bucketing import build_buckets
from swift_spark.errors import UnknownKeyError
from swift_spark.signals.explanation import describe, explain
from tests.reporting import shop


def holding(**rows):
    """Return a table in which x has each of the values low, middle, high and null so often."""
    values = {"low": 0.0, "middle": 1.0, "high": 2.0, "null": np.nan}
    return pd.DataFrame({"x": np.repeat([values[name] for name in rows], list(rows.values()))})


@cache
def three_steps():
    """A monitor of x whose levels are -1, 0 and 1."""
    reference = holding(low=100, middle=100, high=100)
    model = GradientBoostingRegressor(n_estimators=1, learning_rate=1).fit(reference, reference.x)
    return SWIFTMonitor(model).fit(reference)


@pytest.fixture(scope="module")
def flight_monitor(flights):
    return SWIFTMonitor(flights.model, max_fit_rows=5000).fit(flights.reference)


def test_celsius_names_the_range_that_rows_moved_into_and_the_direction(flights, flight_monitor):
    july = flights.rows[flights.rows.month == 7]
    celsius = july.assign(temp=(july.temp - 32) / 1.8)
    sentence = flight_monitor.test(celsius).explain("temp").sentence

    pattern = r"temp at or below ([\d.]+) grew from (\d+)% to (\d+)% of rows, raising the log-odds"
    edge, before, after = map(float, re.match(pattern, sentence).groups())
    assert before == round(100 * (flights.reference.temp <= edge).mean())
    assert after == round(100 * (celsius.temp <= edge).mean()) > 90

    def mean_shap(rows):
        inputs = rows.sample(1000, random_state=0)[flights.model.feature_name()]
        inputs = inputs.astype(dict.fromkeys(["carrier", "origin", "dest"], "category"))
        contributions = flights.model.predict(inputs, pred_contrib=True)
        return contributions[:, inputs.columns.get_loc("temp")].mean()

    assert mean_shap(celsius) > mean_shap(flights.reference)


@pytest.mark.parametrize("seed", range(20))
def test_few_parts_cover_all_rows_and_add_up_to_the_shift(flight_monitor, seed):
    rng, fit = np.random.default_rng(seed), flight_monitor.fit_.profile

    def random_summary():
        sizes = [column.num_buckets for column in fit.features]
        counts = [rng.multinomial(500, rng.dirichlet([10.0 ** (seed % 4 - 2)] * n)) for n in sizes]
        return Summary.of_counts(fit.layout, np.concatenate(counts))

    baseline, current = random_summary(), random_summary()
    for column, buckets in enumerate(fit.features):
        found = explain(baseline, current, column, 0, fit.scale, None)
        before, after = (s.bucket_counts(buckets.feature_name) / 500 for s in (baseline, current))
        shift = (after - before) @ buckets.levels[0]
        assert sum(part.effect for part in found.parts) == pytest.approx(shift, abs=1e-12)
        assert found.shift == pytest.approx(shift, abs=1e-12)
        assert len(found.parts) <= 6
        covered = [index for part in found.parts for index in part.buckets]
        assert len(covered) == len(set(covered))
        assert (before[covered].sum(), after[covered].sum()) == pytest.approx((1, 1))
        for part in found.parts:
            assert part.share_after == pytest.approx(after[list(part.buckets)].sum())
        if said := re.search(r"(raising|lowering) the log-odds by (\S+)$", found.sentence):
            sign = 1 if said[1] == "raising" else -1
            assert sign * float(said[2]) == pytest.approx(shift, rel=0.05)
        else:
            assert abs(shift) <= 0.1 * sum(abs(part.effect) for part in found.parts) + 1e-12


@pytest.mark.parametrize(
    ("rows", "sentence"),
    [
        (
            holding(low=10, middle=10, high=80),
            "x above 1.5 grew from 33% to 80% of rows, raising the prediction by 0.70",
        ),
        (
            holding(low=50, high=50),
            "x at or below 0.5 grew from 33% to 50% of rows while x above 1.5 grew from 33% to 50%;"
            " rises of 0.17 and falls of 0.17 in the prediction about cancel",
        ),
        (
            holding(low=100, middle=200),
            "x at or below 1.5 grew from 67% to 100% of rows, lowering the prediction by 0.33",
        ),
        (
            holding(low=7, middle=7, high=7),
            "x did not move in a way that the model can see",
        ),
    ],
    ids=["one move", "effects cancel", "the effect comes from what shrank", "no move"],
)
def test_sentences(rows, sentence):
    assert three_steps().test(rows).explain("x").sentence == sentence


def test_a_feed_stuck_at_a_neutral_value_is_named():
    sentence = three_steps().test(holding(middle=100)).explain("x").sentence
    assert sentence.startswith("x between 0.5 and 1.5 grew from 33% to 100% of rows")
    assert sentence.endswith("about cancel")


@pytest.mark.parametrize(
    ("columns", "start"),
    [
        ({"kind": shop.MATH}, "kind = '$x^$' grew from 32% to 100%"),
        ({"kind": "new"}, "kind = an unseen category grew from 0% to 100%"),
        ({"kind": None}, "missing kind grew from 0% to 100%"),
    ],
)
def test_categories_are_named(columns, start):
    assert shop.monitor().test(shop.table(**columns)).explain("kind").sentence.startswith(start)


def admits(description, values):
    """Read a description as a person would."""
    text = description.replace(",", "").replace("at or above", ">=").replace("at or below", "<=")
    text = re.sub(r"between (\S+) and", r"> \1 and <", text).replace(" = ", " == ")
    text = text.replace("above", ">").replace("below", "<").replace("and", "and x")
    return pd.DataFrame({"x": values}).eval(text, engine="python").tolist()


@pytest.mark.parametrize(
    "values",
    [
        [-2, -1, 0, 1, 2, 3],
        [0.1, 0.2, 0.3, 0.7],
        [1 / 3, 2 / 3, 1, 4 / 3],
        [21500, 21501, 21502, 1234567],
        [1.0001, 1.0002, 1.0003, 1.0004],
    ],
    ids=["around zero", "decimals", "thirds", "large integers", "crowded"],
)
@pytest.mark.parametrize("library", ["lightgbm", "xgboost"])
def test_a_description_admits_just_the_values_of_its_buckets(values, library):
    rows = pd.DataFrame({"x": np.repeat(values, 50).astype(float)})
    target = rows.x.rank()
    if library == "lightgbm":
        model = shop.train(rows, target, 3)
    else:
        model = XGBRegressor(n_estimators=3).fit(rows, target)
    buckets = SWIFTMonitor(model).fit(rows).bucket_sets_["x"]
    homes = [buckets.assign_bucket(value) for value in values]
    assert len(set(homes)) == len(values)
    for index in range(1, buckets.num_buckets):
        assert admits(describe(buckets, [index]), values) == [home == index for home in homes]


def test_an_edge_is_written_with_the_digits_that_tell_it_from_its_neighbour():
    buckets = build_buckets([0.12345671, 0.12345679], "x")
    assert describe(buckets, [2]) == "x between 0.1234 and 0.12345678"


def test_a_multiclass_explanation_names_its_class():
    result = shop.monitor(classes=3).test(shop.broken())
    found = result.explain("kind")
    assert found.class_name == result["kind"].class_name == "2"
    assert "raising the score of class 2 by" in found.sentence
    assert found.shift == pytest.approx(result["kind"].shift)


def test_the_prediction_column_is_explained_on_its_own_scale():
    result = shop.monitor(prediction_col="logged").test(shop.table(logged=-9.0))
    assert "lowering the mean prediction by" in result.explain("logged").sentence


def test_a_notebook_shows_the_parts_with_names_as_text():
    found = shop.monitor().test(shop.broken()).explain(shop.SCRIPT)
    html = found._repr_html_()
    assert "<script>" not in html
    assert html.count("&lt;script&gt;") == 1 + len(found.parts)


def test_an_unknown_feature_is_refused_with_a_hint():
    with pytest.raises(UnknownKeyError, match="did you mean 'kind'"):
        shop.monitor().test(shop.table()).explain("kinds")
