"""What holds for every family and variant, against the answers of the model's own library."""

import numpy as np
import pandas as pd
import pytest

from swift_spark.fit.extraction import extract
from swift_spark.types import BucketType
from tests.models.helpers import explain, proven, run_as_scans_do, shapley_by_definition


def ends(bucket, case, name):
    """Return two values, as far apart as the bucket and the library allow, or None."""
    if bucket.bucket_type is BucketType.NULL:
        return (np.nan, np.nan) if case.takes_null else None
    if bucket.bucket_type is BucketType.NUMERIC:
        far = np.inf if case.takes_infinity else 1e12
        top = far if bucket.upper == np.inf else np.nextafter(bucket.upper, -np.inf)
        return max(bucket.lower, -far), top
    if bucket.categories:
        return min(bucket.categories), max(bucket.categories)
    if case.takes_unseen:
        return ("quince", "") if case.rows[name].dtype == object else (77.0, 200.0)
    return None


def within_type(values, dtype):
    if dtype == np.int8:
        values = np.floor(values.astype(float)).clip(-128, 127)
    return pd.Series(values, dtype=dtype)


def paired_rows(case, forest):
    """Return two frames whose rows lie in the same buckets, at opposite ends. All buckets occur."""
    rng, low, high = np.random.default_rng(0), {}, {}
    for name, partition in zip(forest.feature_names, extract(forest).partitions, strict=True):
        pairs = [pair for b in partition.buckets.buckets if (pair := ends(b, case, name))]
        assert len(pairs) <= 1000
        drawn = np.array(pairs, dtype=object)[rng.permutation(1000) % len(pairs)]
        low[name], high[name] = (within_type(side, case.rows[name].dtype) for side in drawn.T)
    return pd.DataFrame(low), pd.DataFrame(high)


def test_the_forest_gives_the_librarys_raw_output(case):
    reading = case.read()
    rows = pd.concat([case.rows, *paired_rows(case, reading.forest)], ignore_index=True)
    expected = case.raw(rows).reshape(len(rows), -1)
    assert expected.std() > 0.01
    for actual in (explain(proven(reading), rows)[0], run_as_scans_do(reading.forest, rows)):
        assert actual.shape == expected.shape
        np.testing.assert_allclose(actual, expected, rtol=0, atol=reading.tolerance / 10)


def test_both_ends_of_every_bucket_reach_the_same_leaves(case):
    low, high = paired_rows(case, case.read().forest)
    leaves = case.leaves(pd.concat([low, high], ignore_index=True))
    assert len(np.unique(leaves, axis=0)) > 3
    np.testing.assert_array_equal(leaves[: len(low)], leaves[len(low) :])


def test_shap_values_are_the_librarys_own_or_else_shapleys(case):
    reading = case.read()
    if case.shap:
        rows = case.rows[:100]
        expected = case.shap(rows)
    else:
        rows = case.rows.groupby(case.rows.isna().sum(axis=1) > 0).head(3)
        expected = [shapley_by_definition(reading.forest, row) for _, row in rows.iterrows()]
    actual = explain(reading.forest, rows)[1]
    np.testing.assert_allclose(actual, expected, rtol=0, atol=reading.tolerance / 10)


@pytest.mark.parametrize(
    ("name", "scale", "classes"),
    [
        ("lightgbm-regressor", "prediction", ()),
        ("lightgbm-binary-booster", "log-odds", ()),
        ("lightgbm-multiclass-file", "class score", ("0", "1", "2")),
        ("lightgbm-ranker", "ranking score", ()),
        ("xgboost-binary-booster", "log-odds", ()),
        ("xgboost-poisson-ubj", "log of the prediction", ()),
        ("xgboost-quantiles-json", "prediction", ("0", "1")),
        ("sklearn-forest-binary", "probability", ()),
        ("sklearn-boosting-multiclass", "class score", ("0", "1", "2")),
        ("sklearn-hist-poisson", "log of the prediction", ()),
    ],
)
def test_the_forest_says_what_its_output_is(zoo, name, scale, classes):
    forest = zoo(name).read().forest
    assert (forest.scale, forest.classes) == (scale, classes)
