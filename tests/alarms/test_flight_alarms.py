"""Alarms on the flight data, and the shortcuts of the study in benchmarks/alarms."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.spatial.distance import jensenshannon

from benchmarks.alarms import flights as bench
from benchmarks.alarms import peers, study
from benchmarks.alarms.datasets import PREDICTION, flight_delays
from benchmarks.alarms.scenarios import SCENARIOS, Drift
from swift_spark import SWIFTMonitor

HARMFUL_FAULTS = [fault for fault in bench.FAULTS if fault != "distance times 10"]
QUICK = {"max_fit_rows": 5_000, "n_synthetic": 10, "n_permutations": 200}


@pytest.fixture(scope="module")
def monitor(flights):
    return bench.fit(flights.model, flights.reference)


@pytest.fixture(scope="module")
def week(flights):
    return flights.rows[bench.in_week(flights.rows, bench.FAULT_WEEK)]


def test_seven_random_reference_days_seldom_flag_a_feature(flights):
    runs = bench.random_days(flights.model, flights.reference, 20, **QUICK)
    assert runs["a feature"].mean() <= 0.15


def test_held_out_reference_weeks_and_days_seldom_alarm(flights):
    found = {"week": [], "day": []}
    for monday, monitor in bench.held_out_weeks(flights.model, flights.reference, **QUICK):
        for window, alarms in found.items():
            alarms.append(
                bench.alarms_in_week(monitor, flights.reference, monday, window, "reference")
            )
    weeks, days = (pd.concat(alarms) for alarms in found.values())
    assert (len(weeks), len(days)) == (12, 84)
    assert weeks["a feature"].sum() <= 3
    assert days["a feature"].mean() < 0.2


def test_later_weeks_flag_few_features_and_mostly_the_warmth(monitor, flights):
    weeks = bench.later_weeks(monitor, flights.rows)
    assert len(weeks) == 39
    assert weeks.sum(axis=1).median() <= 4
    assert (weeks["temp"] | weeks["dewp"]).sum() >= 20


@pytest.mark.parametrize("fault", HARMFUL_FAULTS)
def test_a_fault_flags_its_feature_and_no_other(monitor, week, fault):
    before, after = (
        set(monitor.test(x).drifted_features) for x in (week, bench.plant(week, fault))
    )
    assert after - before == {bench.FAULTS[fault][0]}


@pytest.mark.parametrize("fault", HARMFUL_FAULTS)
def test_a_fault_is_flagged_on_every_single_day(monitor, week, fault):
    for _, day in week.groupby(bench.dates(week)):
        assert monitor.test(bench.plant(day, fault))[bench.FAULTS[fault][0]].is_drifted


def test_a_fault_that_the_model_ignores_shows_only_as_values_out_of_range(monitor, week):
    distance = monitor.test(bench.plant(week, "distance times 10"))["distance"]
    assert not distance.is_drifted
    assert distance.out_of_range_share > 0.7


@pytest.mark.parametrize("fault", HARMFUL_FAULTS)
def test_a_fault_at_one_origin_adds_that_origin_alone(monitor, week, fault):
    faulty = bench.plant(week, fault, week["origin"] == "JFK")
    before, after = (
        bench.flagged_origins(monitor, x, bench.FAULTS[fault][0]) for x in (week, faulty)
    )
    assert set(after) - set(before) == {"JFK"}


@pytest.mark.parametrize("fault", HARMFUL_FAULTS)
def test_an_outage_in_the_reference_does_not_hide_its_repeat(flights, week, fault):
    outage = bench.in_week(flights.reference, bench.OUTAGE_WEEK)
    monitor = bench.fit(flights.model, bench.plant(flights.reference, fault, outage), **QUICK)
    repeat = bench.plant(week, fault)
    assert monitor.test(repeat)[bench.FAULTS[fault][0]].is_drifted


@pytest.fixture(scope="module")
def data():
    return flight_delays(3_000, np.random.default_rng(0))


@pytest.fixture(scope="module")
def pool_monitor(data):
    return SWIFTMonitor(data.model).fit(data.score(data.pool)[0], prediction_col=PREDICTION)


@pytest.fixture(params=SCENARIOS)
def windows(request, data, pool_monitor):
    """Two pools, the copies that were drawn of their rows, and those copies as rows."""
    rng = np.random.default_rng(0)
    drift = Drift(data.pool, pool_monitor, 0.3, rng)
    SCENARIOS[request.param](drift)
    pools = [data.score(rows)[0] for rows in (data.pool, drift.rows)]
    copies = rng.multinomial(5_000, drift.chances, 2)
    return pools, copies, [x.loc[x.index.repeat(n)] for x, n in zip(pools, copies, strict=True)]


def test_copies_of_pooled_rows_get_the_verdict_of_the_rows_themselves(pool_monitor, windows):
    pools, copies, rows = windows
    counts = [study.Pool(pool_monitor, x).summarize(n) for x, n in zip(pools, copies, strict=True)]
    plain, short = pool_monitor.test(*rows), pool_monitor.test(*counts)
    assert all(short.table[name] == plain.table[name] for name in ("swift_score", "p_value"))
    assert study.swift_alarms(pool_monitor, *counts)[study.SWIFT, True] == plain.has_drift


def test_the_peers_give_on_copies_what_scipy_gives_on_rows(windows):
    pools, copies, rows = windows
    found = peers.Column(*(x[PREDICTION] for x in pools)).compare(*copies)
    a, b = (x[PREDICTION].to_numpy() for x in rows)
    deciles = np.sort(a)[499:-1:500]
    p, q = (np.bincount(np.searchsorted(deciles, x)) / len(x) for x in (a, b))
    assert found.p_value == pytest.approx(stats.ks_2samp(a, b).pvalue, rel=0.05, abs=1e-6)
    assert found.psi == pytest.approx(stats.entropy(p, q) + stats.entropy(q, p))
    assert found.distance == pytest.approx(stats.wasserstein_distance(a, b) / a.std())

    found = peers.Column(*(x["dest"] for x in pools)).compare(*copies)
    each = [x["dest"].astype(object).fillna("null").value_counts() for x in rows]
    table = pd.concat(each, axis=1).fillna(0).to_numpy()
    assert found.p_value == pytest.approx(stats.chi2_contingency(table).pvalue)
    assert found.distance == pytest.approx(jensenshannon(*table.T))
