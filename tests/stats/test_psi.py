import numpy as np
import pandas as pd
import pytest

from swift_spark import SWIFTMonitor
from tests import support


def direct(before, after, edges=None):
    def shares(values):
        bins = values if edges is None else pd.cut(values, [-np.inf, *edges, np.inf], right=False)
        return bins.astype(object).fillna("null").astype(str).value_counts(normalize=True)

    a, b = (x.clip(1e-4) for x in shares(before).align(shares(after), fill_value=0))
    return ((b - a) * np.log(b / a)).sum()


def scored(rows):
    return rows.assign(p=support.model().predict(support.model_inputs(rows)))


@pytest.fixture(scope="module")
def fitted():
    reference = scored(support.table(6000))
    monitor = SWIFTMonitor(support.model()).fit(
        reference, "ts", slice_by="shop", prediction_col="p"
    )
    return reference, monitor


@pytest.mark.parametrize("seed", range(3))
def test_psi_equals_a_direct_computation_on_the_same_bins(fitted, seed):
    (reference, monitor), rng = fitted, np.random.default_rng(seed)
    first, rows = (support.table(900, seed + i, shift=2 * rng.normal(), days=1) for i in (1, 9))
    rows = rows.assign(x=rows.x.mask(rows.n == seed), city=rows.city.mask(rows.x > 0, "Lima"))
    first, rows = scored(first), scored(rows)
    in_a = monitor.track(rows, slice_by=["shop"]).result(None, "shop", "a")
    for before, after, result in (
        (reference, rows, monitor.test(rows)),
        (first, rows, monitor.test(first, rows)),
        (*(x[x.shop == "a"] for x in (reference, rows)), in_a),
    ):
        for name in ("x", "z", "n", "idle", "p"):
            expected = direct(before[name], after[name], monitor.psi_edges_[name])
            assert result[name].psi == pytest.approx(expected, abs=1e-12)
        homes = {x: monitor.bucket_sets_["city"].assign_bucket(x) for x in support.CITIES}
        assert result["city"].psi == pytest.approx(
            direct(*(x.city.map(homes) for x in (before, after)))
        )
        assert result.output.psi == pytest.approx(result["p"].psi, rel=0.1)
        assert result.model.psi is None


def test_the_bins_are_deciles_as_near_as_the_buckets_allow(fitted):
    reference, monitor = fitted
    shares = [(reference.p < edge).mean() for edge in monitor.psi_edges_["p"]]
    assert shares == pytest.approx(np.arange(1, 10) / 10, abs=0.025)
    cuts = monitor.bucket_sets_["z"].decision_points
    below = np.array([(reference.z.dropna() < cut).mean() for cut in cuts])
    nearest = {cuts[np.abs(below - tenth / 10).argmin()] for tenth in range(1, 10)}
    assert set(monitor.psi_edges_["z"]) == nearest
