"""The shortcuts of the study in benchmarks/alarms."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.spatial.distance import jensenshannon

from benchmarks.alarms import peers, study
from benchmarks.alarms.datasets import PREDICTION, flight_delays
from benchmarks.alarms.scenarios import SCENARIOS, Drift
from swift_spark import SWIFTMonitor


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
