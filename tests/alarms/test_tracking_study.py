"""The study of tracking counts rightly, whatever the alarm rule."""

import numpy as np
import pandas as pd
import pytest

from benchmarks.tracking import simulated, tables
from benchmarks.tracking.faults import LEAST_EFFECT, Trial, draw_trials, faults_of
from benchmarks.tracking.judging import OURS, Outcome, judge
from benchmarks.tracking.peers.driving import UNFAULTED
from benchmarks.tracking.peers.scoring import score
from benchmarks.tracking.sets import WINDOWS, ahead, held_out, prepare
from benchmarks.tracking.traffic import STRONG, traffic
from benchmarks.tracking.verdicts import by_window

DAY = WINDOWS["day"]
MONDAY = pd.Timestamp("2024-01-08")


@pytest.fixture(scope="module")
def data():
    """Hours from a Wednesday to a Thursday, with 12 whole weeks before April and 2 in it."""
    rng, time = np.random.default_rng(0), pd.date_range("2024-01-03", "2024-04-18", freq="60min")
    table = pd.DataFrame({"time": time, "temp": rng.normal(60, 10, len(time)), "idle": 1.0})
    table["shop"] = rng.choice(["a", "b"], len(time))
    table["y"] = table["temp"] + 10 * (table["shop"] == "a")
    return prepare(table, ["temp", "idle", "shop"], "y", [held_out, ahead], "2024-04", ["temp"])


def test_each_whole_week_is_scored_once_by_a_fold_that_has_not_seen_it(data):
    for window, length in WINDOWS.items():
        starts = sorted(start for fold in data.folds for start in fold.starts(window))
        assert starts == list(pd.date_range(MONDAY, "2024-04-14", freq=length))
    for fold in data.folds:
        seen = data.rows.loc[fold.is_reference, "time"]
        assert not seen.dt.normalize().isin(fold.starts("day")).any()
        assert seen.max() < pd.Timestamp("2024-04")


@pytest.mark.parametrize(
    ("fault", "expected"),
    [
        ("null", [np.nan] * 3),
        ("stuck", [50, 50, 50]),
        ("zero", [0, 0, 0]),
        ("halved", [np.nan, 25, 106]),
        ("tenfold", [np.nan, 500, 2120]),
        ("Celsius", [np.nan, 10, 100]),
    ],
)
def test_a_fault_changes_its_own_window_alone(fault, expected):
    times = MONDAY + pd.to_timedelta([-1, 0, 1, 23, 24], unit="h")
    rows = pd.DataFrame({"time": times, "temp": [1, np.nan, 50, 212, 2]})
    planted = Trial(0, MONDAY, MONDAY + DAY, "temp", fault).plant(rows)
    np.testing.assert_allclose(planted["temp"], [1, *expected, 2])
    assert rows["temp"].sum() == 265


def test_labels_stay_labels_and_have_faults_of_their_own(data):
    planted = Trial(0, MONDAY, MONDAY + 5 * DAY, "shop", "30% null").plant(data.rows)
    assert planted["shop"].dtype == data.rows["shop"].dtype
    assert planted["shop"].isna().sum() == 36
    assert faults_of(data, "shop") == ["null", "30% null", "stuck"]
    assert set(faults_of(data, "temp")) - set(faults_of(data, "idle")) == {"Celsius"}


def test_trials_are_seeded_and_move_the_model(data):
    trials = draw_trials(data, "week", 10)
    assert len(trials) == 10
    assert trials == draw_trials(data, "week", 10)
    assert min(trials.values()) >= LEAST_EFFECT
    assert all(trial.feature != "idle" for trial in trials)
    assert all(trial.start in data.folds[trial.fold].mondays for trial in trials)


def test_a_row_of_any_kind_puts_its_window_in_alarm():
    statuses = ["ok", "new drift", "ongoing drift", "ok", "recovered", "too few rows"]
    found = by_window(pd.DataFrame({"start": [1, 1, 2, 2, 3, 3], "status": statuses}))
    assert found.to_dict("list") == {"page": [True, False, False], "alarm": [True, True, False]}


class Scripted:
    """A monitor that pages on a null temperature, and on any temperature on the `noisy` days."""

    def __init__(self, noisy):
        self.noisy = noisy

    def track(self, rows, granularity):
        is_null = rows["temp"].isna().groupby(rows["time"].dt.normalize()).any()
        status = np.where(is_null | is_null.index.isin(self.noisy), "new drift", "ok")
        self.table = pd.DataFrame({"window_start": is_null.index, "status": status})
        return self

    def to_pandas(self, model_rows):
        return self.table.assign(kind="feature", feature_name="temp", slice_key=None, is_open=False)


def test_a_page_is_a_catch_only_where_the_feature_was_quiet(data):
    faults = ["null", "null", "halved"]
    trials = [
        Trial(0, MONDAY + i * DAY, MONDAY + (i + 1) * DAY, "temp", fault)
        for i, fault in enumerate(faults)
    ]
    outcome = judge(data, [Scripted([MONDAY])] * len(data.folds), "day", trials)
    assert outcome.trials["paged"].tolist() == [True, True, False]
    assert outcome.trials["caught"].tolist() == [False, True, False]
    assert (len(outcome.windows), outcome.windows["page"].sum()) == (14 * 7, 1)


def test_a_peer_is_counted_alike_and_its_failures_apart():
    unfaulted = [(UNFAULTED, name, name == "a") for name in "abc"]
    faulted = [(0, "a", True), (1, "b", True), (2, "c", None), (3, "c", False)]
    verdicts = pd.DataFrame(unfaulted + faulted, columns=["trial", "feature", "drifted"])
    verdicts = verdicts.astype({"drifted": "boolean"}).assign(fold=0, start=MONDAY)
    trials = [Trial(0, MONDAY, MONDAY + DAY, name, "zero") for _, name, _ in faulted]
    table = tables.beside_peers(
        score("Evidently", verdicts, trials).labelled(set="s", window="day")
    )
    assert table.loc["day", "s", "Evidently"].tolist() == [1, 0.25, 0.25, 0.5]
    assert table.loc["day", "s", "Evidently, whole table"].iloc[0] == 0


def test_the_average_weighs_each_set_alike():
    flags = {"set": ["a", "b", "b", "b"]} | dict.fromkeys(
        ["page", "alarm", "paged", "caught"], (True, False, False, False)
    )
    table = pd.DataFrame(flags).assign(tool=OURS, window="day")
    average = tables.shares(Outcome(table, table)).loc["day", "**average**"]
    assert average.tolist() == [4, 0.5, 0.5, 4, 0.5, 0.5]


def test_a_shift_is_in_one_shop_and_one_window():
    rows = traffic(21, 3, 2, 20, seed=0)
    shifted, places = simulated.plant_shifts(rows, "day", np.random.default_rng(0))
    change = (shifted[STRONG] - rows[STRONG]).abs()
    is_listed = pd.MultiIndex.from_frame(rows[["time", "shop"]]).isin(places)
    np.testing.assert_allclose(change, simulated.SHIFT * is_listed, atol=1e-5)
    assert len(places) == len({start for start, _ in places}) == 4
