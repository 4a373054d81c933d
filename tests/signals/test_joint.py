"""Changes in how features occur together."""

import re
from functools import cache
from html import unescape

import numpy as np
import pandas as pd
import pytest

from benchmarks.joins.__main__ import shares, trials
from swift_spark import SWIFTMonitor
from swift_spark.errors import UnknownKeyError
from swift_spark.signals.joint import Joint
from tests import support

FEATURES = ["income", "debt", "age", "plan"]


def table(n, seed, days=28):
    """Debt goes with income, and the plan with age."""
    rng = np.random.default_rng(seed)
    income, age = rng.normal(size=(2, n))
    plan = np.array(["basic", "plus", "gold"])[
        np.digitize(age + rng.normal(0, 0.5, n), [-0.5, 0.5])
    ]
    return pd.DataFrame(
        {
            "income": income,
            "debt": 0.9 * income + 0.44 * rng.normal(size=n),
            "age": age,
            "plan": pd.Categorical(plan, ["basic", "gold", "plus"]),
            "shop": rng.choice(["a", "b"], n),
            "ts": support.START + pd.to_timedelta(np.arange(n) * days // n, unit="D"),
        }
    )


@cache
def monitor():
    rows = table(6000, 0)
    target = 2 * rows.income - 2 * rows.debt + rows.age + (rows.plan == "gold")
    model = support.train(rows[FEATURES], target, rounds=60)
    return SWIFTMonitor(model).fit(table(28_000, 1), "ts", slice_by=["shop"])


def shuffled(rows, column, where=slice(None)):
    rows = rows.copy()
    rows.loc[where, column] = rows.loc[where, column].sample(frac=1, random_state=0).values
    return rows


@pytest.mark.parametrize(("column", "partner"), [("debt", "income"), ("plan", "age")])
def test_a_broken_join_is_flagged_and_named_though_no_feature_moved(column, partner):
    result = monitor().test(shuffled(table(5000, 2).drop(columns="ts"), column))
    assert (result.drifted_features, result.joint.is_drifted, result.has_drift) == ([], True, True)
    assert set(result.joint.features[:2]) == {column, partner}
    assert "combination of features" in result.verdict
    assert result.joint.explanation in unescape(result.to_html())


def test_the_sentence_gives_the_true_shares_of_its_combination():
    rows = shuffled(table(5000, 2).drop(columns="ts"), "debt")
    sentence = monitor().test(rows).joint.explanation
    conditions, *told = re.search(r"rows with (.*) \w+ from (\S+)% to (\S+)%", sentence).groups()
    query = re.sub(r"(\w+) between (\S+) and ([^\s,]+)", r"\2 < \1 < \3", conditions)
    query = query.replace(", and", " and").replace("at or below", "<=").replace("above", ">")
    for each, percent in zip((table(28_000, 1), rows), told, strict=True):
        assert 100 * each.eval(query).mean() == pytest.approx(float(percent), abs=0.6)


CHANGES = {
    "a small shift": lambda rows: rows.eval("debt = debt + 0.1"),
    "a large shift": lambda rows: rows.eval("income = income - 1.5"),
    "a wider spread": lambda rows: rows.eval("debt = debt * 2"),
    "some nulls": lambda rows: rows.assign(debt=rows.debt.mask(rows.index % 3 == 0)),
    "stuck": lambda rows: rows.assign(debt=0.3),
    "another mix": lambda rows: rows[(rows.income > 0) | (rows.index % 3 == 0)],
    "a new label": lambda rows: rows.assign(plan=rows.plan.astype(str).replace("gold", "GOLD")),
}


@pytest.mark.parametrize("n_rows", [5000, 100_000])
@pytest.mark.parametrize("change", CHANGES)
def test_a_change_of_one_feature_is_not_called_joint(change, n_rows):
    result = monitor().test(CHANGES[change](table(n_rows, 3).drop(columns="ts")))
    assert result.has_drift
    assert not result.joint.is_drifted


def test_the_counts_at_the_splits_are_those_of_the_rows():
    joint, rows = monitor().fit_.signals.of(Joint), table(1000, 4)
    layout, paths = monitor().fit_.layout, joint._paths
    buckets = [
        np.array([*map(layout.columns[j].assign_bucket, rows[name])]) + layout.starts[j]
        for j, name in enumerate(FEATURES)
    ]
    expected = [
        np.all(
            [np.digitize(buckets[j], edges) % 2 for j, edges in paths.box(path, side).items()],
            axis=0,
        ).sum()
        for path in range(len(paths.firsts) - 1)
        for side in (False, True)
    ]
    assert monitor().summarize(rows).statistics[joint.sampled[0].name].tolist() == expected


def test_a_tracked_join_breaks_and_recovers_and_slices_have_no_row():
    rows = table(8000, 5, days=8).assign(ts=lambda x: x.ts + pd.Timedelta(days=28))
    report = monitor().track(shuffled(rows, "debt", slice(4000, 5999)), slice_by=["shop"])
    found = report.to_pandas(model_rows=True).query("kind == 'joint'")
    assert found.status.tolist() == [*["ok"] * 4, "new drift", "ongoing drift", "recovered", "ok"]
    assert set(report.result("2024-02-02").joint.features[:2]) == {"debt", "income"}
    in_shop = report.result("2024-02-02", "shop", "a")
    assert (in_shop.joint, in_shop.output.is_drifted, in_shop.volume.status) == (None, True, "ok")
    with pytest.raises(UnknownKeyError, match="only the whole table"):
        in_shop["joint"]


def test_accepting_a_feature_does_not_accept_a_broken_join():
    rows = table(4000, 5, days=4).assign(ts=lambda x: x.ts + pd.Timedelta(days=28))
    rows = shuffled(rows, "debt", slice(1000, None))
    rows.loc[1000:, "age"] += 1

    def in_alarm(signal):
        accept = [{"signal": signal, "date": "2024-01-31", "reason": "known"}]
        return set(monitor().track(rows, accept=accept).alarms().feature_name)

    assert (in_alarm("age"), in_alarm("all")) == ({"joint"}, set())


def test_a_mild_drift_does_not_hide_a_broken_join_and_an_accepted_one_does_not_either():
    mild = shuffled(table(5000, 2).drop(columns="ts"), "debt").eval("income = income + 0.2")
    assert monitor().test(mild).joint.is_drifted
    assert monitor().test(table(5000, 2)).joint.features == ()

    rows = table(10_000, 5, days=10).assign(ts=lambda x: x.ts + pd.Timedelta(days=28))
    rows = shuffled(rows, "debt", slice(8000, None))
    rows.loc[1000:, ["income", "debt"]] += 1.5
    accept = [{"signal": "all", "date": "2024-02-02", "reason": "richer customers"}]
    found = monitor().track(rows, accept=accept).to_pandas(model_rows=True).query("kind == 'joint'")
    assert found.status.tolist()[-3:] == ["accepted", "new drift", "ongoing drift"]


def test_features_that_a_days_rows_share_do_not_drown_out_a_broken_join(flights):
    rows = flights.rows.assign(time=flights.rows.departure.dt.tz_localize(None))
    fitted = SWIFTMonitor(flights.model, max_fit_rows=10_000, n_permutations=200)
    fitted.fit(rows[rows.time < "2013-03-18"], "time")
    week = rows[rows.time.between("2013-03-18", "2013-03-25", inclusive="left")]
    assert not fitted.test(week).joint.is_drifted
    assert "carrier" in fitted.test(shuffled(week, "carrier")).joint.features[:2]
    # Rows of many days share little, so there the weather can be judged too.
    mixed = rows[rows.time < "2013-03-18"].sample(5000, random_state=0).drop(columns="time")
    assert "temp" in fitted.test(shuffled(mixed, "temp")).joint.features[:2]


def test_stumps_cannot_see_combinations_and_have_no_such_signal():
    rows = table(2000, 0)
    model = support.train(rows[FEATURES], rows.income, num_leaves=2)
    result = SWIFTMonitor(model).fit(rows).test(rows)
    assert (result.joint, result.output.swift_score) == (None, 0)


@pytest.mark.filterwarnings("ignore:The reference seems")
def test_shuffled_columns_of_a_real_table_are_found():
    found = shares(pd.DataFrame(trials("hotel", seed=0)))
    assert min(found["joint"], found["named"]) >= 0.8
    assert found["sound: any alarm"] == found["shifted: joint"] == 0
