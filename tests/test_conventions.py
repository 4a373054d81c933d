"""What users of scikit-learn and of Python expect without reading the manual."""

import pickle

import lightgbm
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import xgboost
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LinearRegression
from sklearn.pipeline import make_pipeline
from sklearn.tree import DecisionTreeRegressor
from sklearn.utils.validation import check_is_fitted

from swift_spark import SwiftError, SWIFTMonitor, errors
from swift_spark.bucketing import build_buckets
from tests import support


def unfitted():
    return SWIFTMonitor(support.model())


def test_a_target_is_ignored_and_a_name_in_its_place_is_the_time_column():
    rows = support.table(300, days=10)
    expected = unfitted().fit(rows, time_col="ts").summarize(rows)
    assert len(expected.periods) == 10
    for monitor in (
        unfitted().fit(rows, "ts", "day", "UTC"),
        unfitted().fit(rows, y=list(rows.city), time_col="ts"),
        make_pipeline(unfitted()).fit(rows, rows.x, swiftmonitor__time_col="ts")[0],
    ):
        assert monitor.summarize(rows) == expected
    assert make_pipeline(unfitted()).fit(rows, rows.x.to_numpy())[0].fit_.time is None


def test_it_feeds_the_next_step_of_a_pipeline():
    rows = support.table(500)
    first = make_column_transformer((unfitted(), support.FEATURES), verbose_feature_names_out=False)
    pipeline = make_pipeline(first, LinearRegression()).set_output(transform="pandas")
    assert pipeline.fit(rows, rows.x).score(rows, rows.x) > 0.9
    assert list(pipeline[-1].feature_names_in_) == support.FEATURES


def test_use_before_the_fit_raises_the_error_of_scikit_learn():
    for use in (
        lambda: unfitted().test(support.table(5)),
        lambda: unfitted().get_feature_names_out(),
        lambda: build_buckets([1], "x").levels,
    ):
        with pytest.raises(NotFittedError) as caught:
            use()
        assert isinstance(caught.value, SwiftError)
        assert type(pickle.loads(pickle.dumps(caught.value))) is errors.NotFittedError
    with pytest.raises(NotFittedError):
        check_is_fitted(unfitted())
    assert not hasattr(unfitted(), "feature_names_in_")
    assert not hasattr(unfitted(), "n_features_in_")


def test_it_names_what_goes_in_and_what_comes_out(tmp_path):
    rows = support.table(100).iloc[:, ::-1]
    monitor = unfitted().fit(rows)
    monitor.save(tmp_path / "monitor.json")
    loaded = SWIFTMonitor.load(tmp_path / "monitor.json")
    for each in (monitor, loaded):
        check_is_fitted(each)
        assert (each.feature_names_in_.tolist(), each.n_features_in_) == (support.FEATURES, 5)
        assert each.get_feature_names_out(rows.columns).tolist() == list(rows)
    assert monitor.get_feature_names_out().tolist() == list(monitor.transform(rows)) == list(rows)
    assert loaded.get_feature_names_out().tolist() == support.FEATURES
    with pytest.raises(ValueError, match="lacks the columns"):
        monitor.get_feature_names_out(["x"])


@pytest.mark.parametrize("library", [pd, pl])
def test_set_output_chooses_the_kind_of_table(library):
    rows = support.table(100)
    expected = unfitted().fit_transform(rows).x.tolist()
    monitor = clone(unfitted().set_output(transform=library.__name__)).set_output().fit(rows)
    for table in (rows, pa.Table.from_pandas(rows), pl.from_pandas(rows).lazy()):
        found = monitor.transform(table)
        assert (type(found), list(found["x"])) == (library.DataFrame, expected)


def test_set_output_never_collects_a_spark_table(on_spark):
    with pytest.raises(SwiftError, match="whole Spark DataFrame"):
        support.monitor().set_output(transform="pandas").transform(on_spark(support.table(5)))


def numbered(seed, shift=0):
    return support.table(600, seed, days=10, shift=shift)[["x", "z", "n", "ts", "shop"]].assign(
        z=lambda rows: rows.z.fillna(0), p=lambda rows: rows.x + rows.n
    )


@pytest.mark.parametrize("numbers", [range(6), [7, 30, 2, 0, 1, 5]])
@pytest.mark.parametrize(
    "model",
    [
        lightgbm.LGBMRegressor(n_estimators=5, verbose=-1),
        xgboost.XGBRegressor(n_estimators=5, max_depth=3),
        DecisionTreeRegressor(max_depth=4, random_state=0),
    ],
    ids=lambda model: type(model).__name__,
)
def test_integer_column_names_work_as_text_does(model, numbers):
    def run(names):
        before, after = (x.set_axis(names, axis=1) for x in (numbered(0), numbered(1, 2)))
        x, _, _, ts, shop, p = before.columns.to_numpy()
        monitor = SWIFTMonitor(clone(model).fit(before.iloc[:, :3], before[p]))
        monitor.fit(before, ts, slice_by=shop, prediction_col=p)
        after = after.iloc[:, ::-1]
        assert list(monitor.transform(after)) == list(after)
        result, report = monitor.test(after), monitor.track(after, ts, slice_by=[shop])
        assert result.drifted_features == [str(x)]
        assert result[p] == result.prediction
        assert result.explain(x).shift == pytest.approx(result[x].shift)
        return report.to_pandas()[["window_start", "slice_value", "swift_score", "threshold"]]

    pd.testing.assert_frame_equal(run(numbers), run(list("abcdef")))


def test_an_unnamed_model_does_not_guess_among_too_many_numbered_columns():
    rows = pd.DataFrame(np.random.default_rng(0).normal(size=(100, 3)))
    tree = DecisionTreeRegressor(max_depth=1).fit(rows[[1, 2]], rows[2])
    with pytest.raises(SwiftError, match="set feature_names"):
        SWIFTMonitor(tree).fit(rows)
    for names in ([1, 2], rows.columns[1:]):
        monitor = SWIFTMonitor(tree, feature_names=names).fit(rows)
        assert monitor.features_.query("is_used").feature_name.tolist() == ["2"]


def test_a_result_is_a_collection_of_names():
    rows = numbered(0).rename(columns={"x": 0})
    model = support.train(rows[[0, "n"]], rows.p)
    result = SWIFTMonitor(model).fit(rows, prediction_col="p").test(rows)
    assert (list(result), len(result)) == (["0", "n", "p"], 3)
    assert [name in result for name in (0, "0", "p", 1, "z", None)] == [True] * 3 + [False] * 3
    assert list(dict(result).values()) == [*result.feature_results, result.prediction]
    assert (bool(result), result.has_drift) == (True, False)
