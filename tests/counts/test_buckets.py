import dataclasses

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from swift_spark import SwiftError
from swift_spark.bucketing import build_all_buckets, build_buckets, build_category_buckets
from swift_spark.counts.lookup import Intervals, as_numbers
from swift_spark.types import Bucket, BucketSet, BucketType


def test_points_give_a_null_bucket_and_half_open_intervals():
    found = build_buckets(np.array([0.5, 1.2, 3.0]), "x")
    assert found.buckets == (
        Bucket(BucketType.NULL, 0),
        Bucket(BucketType.NUMERIC, 1, -np.inf, 0.5),
        Bucket(BucketType.NUMERIC, 2, 0.5, 1.2),
        Bucket(BucketType.NUMERIC, 3, 1.2, 3.0),
        Bucket(BucketType.NUMERIC, 4, 3.0, np.inf),
    )
    values = [None, np.nan, pd.NA, -np.inf, 0.49, 0.5, 1.2, 3, np.inf]
    assert [found.assign_bucket(value) for value in values] == [0, 0, 0, 1, 1, 2, 3, 4, 4]
    with pytest.raises(dataclasses.FrozenInstanceError):
        found.buckets[1].upper = 1


def test_a_feature_without_points_has_one_bucket_for_all_values():
    found = build_all_buckets({"unused": np.array([]), "used": [2, 1, 2]})
    assert found["unused"].num_buckets == 2
    assert [found["unused"].assign_bucket(x) for x in (-1e308, 0, np.inf, None)] == [1, 1, 1, 0]
    assert found["used"].decision_points.tolist() == [1, 2]


def test_an_unfitted_level_is_zero_with_a_warning():
    found = build_buckets([1], "x")
    with pytest.warns(UserWarning, match="no mean SHAP"):
        assert found.get_mean_shap(1) == 0.0
    assert found.with_levels(np.array([[1.0, 2.0, 3.0]])).get_mean_shap(2) == 3.0
    for index in (-1, 3):
        with pytest.raises(KeyError):
            found.get_mean_shap(index)


def test_a_value_that_no_bucket_holds_is_refused():
    only_a = Bucket(BucketType.CATEGORICAL, 1, categories=frozenset("a"))
    found = BucketSet("x", (Bucket(BucketType.NULL, 0), only_a))
    assert found.assign_bucket("a") == 1
    with pytest.raises(ValueError, match="No bucket"):
        found.assign_bucket("b")
    with pytest.raises(ValueError, match="must hold numbers"):
        build_buckets([1], "x").assign_bucket("b")


@pytest.mark.parametrize("seed", range(40))
def test_the_lookup_table_agrees_with_a_binary_search(seed):
    rng = np.random.default_rng(seed)
    n, scale = rng.choice([1, 5, 300, 70_000]), 10.0 ** rng.integers(-320, 300)
    spread = [rng.normal(size=n), rng.lognormal(0, 5, n), 1e9 + rng.integers(99, size=n)][seed % 3]
    with np.errstate(over="ignore"):
        cuts = np.append(spread * (scale if seed % 2 else 1), [0, 5e-324, -1e-35][: seed % 4])
    cuts = np.unique(cuts[np.isfinite(cuts)])
    special = [0.0, -0.0, np.inf, -np.inf, np.nan, -np.nan, 1e308, -1e308]
    noise = rng.integers(2**64, size=2000, dtype=np.uint64).view(np.float64)
    values = np.r_[cuts, np.nextafter(cuts, np.inf), np.nextafter(cuts, -np.inf), special, noise]
    expected = np.where(np.isnan(values), 0, np.searchsorted(cuts, values, side="right") + 1)
    np.testing.assert_array_equal(Intervals(cuts).locate(values, "x"), expected)


@pytest.mark.parametrize(
    ("groups", "values", "expected"),
    [
        ([["a", "b"], [""]], ["b", "", "A", None], [1, 2, 3, 0]),
        ([[1], [2, 7]], [1, 7.0, "2", 2.5, np.nan], [1, 2, 2, 3, 0]),
        ([["01"], ["2"]], [1, 2.0, 3, "1"], [1, 2, 3, 3]),
        ([[True], [False]], [True, 0, "FALSE"], [1, 2, 2]),
        ([[2**60], [2**60 + 1]], [2**60, 2**60 + 1, 2**60 + 2], [1, 2, 3]),
    ],
)
def test_labels_match_across_types(groups, values, expected):
    found = build_category_buckets(groups, "c")
    assert [found.assign_bucket(value) for value in values] == expected


@pytest.mark.parametrize("groups", [[["a"], ["b"]], [["1"], ["01"]]])
def test_numbers_cannot_stand_for_text_labels(groups):
    with pytest.raises(SwiftError, match="not their codes"):
        build_category_buckets(groups, "c").assign_bucket(1)


def test_text_is_read_as_the_number_that_it_spells():
    text = pa.array([" 1.5 ", "-2E3", "+.5", "True", "", None, "NaN", "-Infinity"])
    expected = [1.5, -2000, 0.5, 1, np.nan, np.nan, np.nan, -np.inf]
    np.testing.assert_array_equal(as_numbers(text, "x"), expected)
