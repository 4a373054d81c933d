"""Columns as tables really hold them."""

from decimal import Decimal

import numpy as np
import pandas as pd
import pytest

from swift_spark import SwiftError, SWIFTMonitor
from swift_spark.errors import DataError, SchemaError
from tests import support


@pytest.fixture(scope="module")
def step():
    """A monitor of a 0/1 feature that is split at 0.5, beside an ordinary one."""
    rng = np.random.default_rng(0)
    rows = pd.DataFrame({"a": rng.choice([0.25, 0.75], 1000), "b": rng.normal(size=1000)})
    monitor = SWIFTMonitor(support.train(rows, 4 * rows.a + rows.b)).fit(rows)
    assert monitor.bucket_sets_["a"].decision_points == pytest.approx([0.5])
    return monitor


def column_of(spark, sql, *values):
    rows = spark.createDataFrame([(each,) for each in values], "v string")
    return rows.selectExpr(f"cast(v AS {sql}) AS a", "0.1D AS b")


@pytest.mark.parametrize(
    ("sql", "values", "expected"),
    [
        ("double", [None, "NaN", "0.1", "0.9"], [2, 1, 1]),
        ("float", ["NaN", "0.4", "0.6"], [1, 1, 1]),
        ("double", [None, None], [2, 0, 0]),
        ("double", ["-Infinity", "1e308", "Infinity"], [0, 1, 2]),
        ("decimal(12,2)", ["0.4", "0.6", "0.6", None], [1, 1, 2]),
        ("boolean", ["true", "false", "false", None], [1, 2, 1]),
        ("bigint", ["0", "9007199254740993", None], [1, 1, 1]),
        ("string", ["0.4", " 1.5", "6e-1", None], [1, 1, 2]),
    ],
)
def test_spark_types_count_as_the_same_values_in_double(spark, step, sql, values, expected):
    assert step.summarize(column_of(spark, sql, *values)).bucket_counts("a").tolist() == expected


@pytest.mark.parametrize(
    ("column", "expected"),
    [
        (pd.Series([None, np.nan, 0.1, 0.9], dtype=object), [2, 1, 1]),
        (pd.Series([None, None]), [2, 0, 0]),
        (pd.Series([pd.NaT, pd.NaT]), [2, 0, 0]),
        (pd.Series([Decimal("0.4"), Decimal("0.6"), None]), [1, 1, 1]),
        (pd.Series([True, False, None]), [1, 1, 1]),
        (pd.Series([True, None], dtype="boolean"), [1, 0, 1]),
        (pd.Series([0, 2**53 + 1, None], dtype="Int64"), [1, 1, 1]),
        (pd.Series([0.4, None], dtype="double[pyarrow]"), [1, 1, 0]),
        (pd.Series([0.4, 0.6, 0.6, None], dtype="category"), [1, 1, 2]),
        (pd.Series(["0.4", " 1.5", None], dtype="category"), [1, 1, 1]),
        (pd.Series(["0.4", "1.5", None], dtype="string"), [1, 1, 1]),
        (pd.Series(["0.4", 1, None]), [1, 1, 1]),
    ],
)
def test_pandas_types_count_as_the_same_values_in_double(step, column, expected):
    summary = step.summarize(pd.DataFrame({"a": column, "b": 0.1}))
    assert summary.bucket_counts("a").tolist() == expected


def test_an_all_null_column_is_scored_and_leaves_the_others_alone(on_spark):
    monitor, rows = support.monitor(), support.table(2000, 1)
    expected = monitor.score(rows.assign(z=np.nan, city=None))
    assert expected["z"] > 1
    assert expected["x"] == monitor.score(rows)["x"]
    for null in ("NULL", "cast(NULL AS double)"):
        frame = on_spark(rows).selectExpr("x", "n", "idle", f"{null} AS z", f"{null} AS city")
        assert monitor.score(frame) == expected


@pytest.mark.parametrize("value", ["1,5", "n/a"])
def test_text_that_is_no_number_names_column_and_value(spark, step, value):
    for rows in (column_of(spark, "string", "1", value), pd.DataFrame({"a": [value], "b": 0})):
        with pytest.raises(
            DataError, match=f"^Column 'a' must hold numbers, but it holds '{value}'"
        ):
            step.test(rows)


def test_times_are_not_numbers(spark, step):
    for rows in (
        column_of(spark, "date", "2024-01-01"),
        pd.DataFrame({"a": [support.START], "b": 0}),
    ):
        with pytest.raises(SchemaError, match="Column 'a' has the type"):
            step.test(rows)


def test_awkward_names_bind_to_the_right_feature(spark, on_spark):
    names = ["a.b", "net pay", "back`tick", "Case", "x'); DROP TABLE t; --", "${env_HOME}"]
    rng = np.random.default_rng(0)
    rows = pd.DataFrame(rng.normal(size=(600, 6)), columns=list("abcdef"))
    model = support.train(rows, rows @ np.arange(1, 7))
    expected = list(SWIFTMonitor(model).fit(rows).score(rows[:200] + 1).values())

    recorded = [name.replace(" ", "_") for name in names]
    shown = [name.replace("Case", "cASE") for name in names]
    before, after = (on_spark(each).toDF(*shown) for each in (rows, rows[:200] + 1))
    monitor = SWIFTMonitor(model, feature_names=recorded).fit(before)
    assert list(monitor.score(after).values()) == expected
    assert monitor.transform(after).columns == shown
    assert (
        monitor.transform(after).first()[2]
        == monitor.transform(rows[:1].set_axis(shown, axis=1) + 1).iloc[0, 2]
    )


def test_an_exact_name_wins_but_a_real_ambiguity_is_refused(spark, step):
    both = spark.createDataFrame([(0.9, 0.1, 0.0)], "x double, y double, z double")
    assert step.summarize(both.toDF("a", "A", "b")).bucket_counts("a").tolist() == [0, 0, 1]
    for names in (["a", "a", "b"], ["A", "a ", "b"]):
        with pytest.raises(SchemaError, match="'a' is ambiguous"):
            step.test(both.toDF(*names))

    rows = pd.DataFrame({"net pay": np.arange(100.0)})
    monitor = SWIFTMonitor(support.train(rows, np.arange(100))).fit(rows)
    with pytest.raises(SchemaError, match="ambiguous"):
        monitor.test(rows.assign(net_pay=0))


def test_missing_columns_are_all_named_before_any_scan(spark):
    rows = spark.range(1).selectExpr("raise_error('scanned') AS x", "1 z", "1 idle", "'a' citty")
    with pytest.raises(SchemaError, match=r"'n', 'city' \(did you mean 'citty'\?\)"):
        support.monitor().test(rows)


def test_an_array_column_holds_features_and_codes(on_spark):
    rows = support.table(500, 1)
    codes = support.model_inputs(rows).assign(city=lambda each: each.city.cat.codes)
    packed = pd.DataFrame({"v": list(codes.to_numpy(float))})
    categories = {"city": sorted(support.CITIES)}
    monitor = SWIFTMonitor(support.model(), features_col="v", categories=categories)
    monitor.fit(on_spark(packed))
    assert monitor.bucket_sets_ == SWIFTMonitor(support.model()).fit(rows).bucket_sets_
    assert (
        monitor.score(on_spark(packed[:99]))
        == monitor.score(packed[:99])
        == monitor.score(rows[:99])
    )
    expected = monitor.transform(rows).city.tolist()
    assert [row.city for row in monitor.transform(on_spark(packed)).collect()] == expected
    assert monitor.transform(packed).city.tolist() == expected
    for wrong in (
        pd.DataFrame({"v": [[1.0, 2.0]]}),
        on_spark(pd.DataFrame({"v": [[1.0] * 5, None]})),
    ):
        with pytest.raises(SwiftError, match="the model has 5 features"):
            monitor.test(wrong)


def test_a_vector_binds_by_the_names_that_it_records(spark, step):
    def vector(*names):
        attributes = [{"idx": i, "name": name} for i, name in enumerate(names)]
        metadata = {"ml_attr": {"attrs": {"numeric": attributes}, "num_attrs": 2}}
        return spark.range(1).selectExpr("array(0.1, 0.9) v").withMetadata("v", metadata)

    monitor = SWIFTMonitor(step.model, features_col="v").fit(vector("a", "b"))
    assert monitor.summarize(vector("x", "y")).bucket_counts("a").tolist() == [0, 1, 0]
    assert monitor.summarize(vector("B", "A")).bucket_counts("a").tolist() == [0, 0, 1]
    with pytest.raises(SchemaError, match="other places"):
        monitor.summarize(vector("x", "a"))
