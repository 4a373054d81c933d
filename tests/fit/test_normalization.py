import numpy as np
import pytest

from swift_spark import SWIFTMonitor
from swift_spark.fit import normalization
from tests import support


def contributions(rows):
    return support.model().predict(support.model_inputs(rows), pred_contrib=True)[:, :-1]


def test_an_empty_bucket_takes_the_mean_of_rows_moved_into_it():
    reference = support.table(300).query("x < 0")
    monitor = SWIFTMonitor(support.model(), n_synthetic=1000).fit(reference)
    expected = contributions(reference.assign(x=9.0))[:, 0].mean()
    assert monitor.bucket_sets_["x"].buckets[-1].mean_shap == pytest.approx(expected)


def test_importance_and_explained_variance_follow_row_level_values():
    reference = support.table(2000)
    monitor = SWIFTMonitor(support.model()).fit(reference)
    shap, levels = contributions(reference), monitor.transform(reference)[support.FEATURES]
    features = monitor.features_
    assert features.mean_abs_shap.tolist() == pytest.approx(np.abs(shap).mean(axis=0))
    explained = levels.to_numpy().var(axis=0)[:4] / shap.var(axis=0)[:4]
    assert features.explained_variance.tolist() == pytest.approx([*explained, 1])
    assert (
        features.explained_variance[2] < 0.5 < features.explained_variance[0]
    )  # n only interacts.
    assert features.is_used.tolist() == [True, True, True, True, False]
    assert monitor.fit_.profile.output_sd == pytest.approx(shap.sum(axis=1).std())


def test_a_fit_does_not_depend_on_the_order_of_rows():
    reference = support.table(150)
    first, second = (
        SWIFTMonitor(support.model(), n_synthetic=20).fit(rows)
        for rows in (reference, reference.sample(frac=1, random_state=1))
    )
    assert first.bucket_sets_ == second.bucket_sets_


def test_levels_come_from_a_seeded_sample_and_counts_from_all_rows():
    reference = support.table(5000)
    fits = [
        SWIFTMonitor(support.model(), max_fit_rows=500, random_state=seed).fit(reference)
        for seed in (1, 1, 2)
    ]
    assert fits[0].bucket_sets_ == fits[1].bucket_sets_ != fits[2].bucket_sets_
    assert max(fits[0].score(reference).values()) == 0


def test_a_costly_model_gets_a_smaller_sample_and_says_so(monkeypatch):
    monkeypatch.setattr(normalization, "_SAMPLE_WORK", 1)
    monkeypatch.setattr(normalization, "_SYNTHETIC_WORK", 1)
    with pytest.warns(UserWarning, match="model is large|nearest interval"):
        monitor = SWIFTMonitor(support.model()).fit(support.table(4000).query("x < 0"))
    assert "sample of 1,000 rows" in monitor.notes_[0]
    assert "nearest interval" in monitor.notes_[1]
    buckets = monitor.bucket_sets_["x"]
    assert buckets.buckets[-1].mean_shap == buckets.get_mean_shap(buckets.assign_bucket(-1e-9))
