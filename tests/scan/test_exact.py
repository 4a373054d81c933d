"""On Spark, results equal those of row-level oracles and those of pandas."""

import numpy as np
import pandas as pd
import pytest
import shap
from chispa import assert_df_equality

from swift_spark import SWIFTMonitor
from swift_spark.scan.worker import counting, partials, sampling
from swift_spark.storage.series import fit_id
from tests import support


def splits(node):
    if "split_feature" in node:
        yield node
        yield from splits(node["left_child"])
        yield from splits(node["right_child"])


def route_names(model, inputs, position):
    """Name each row by the sides that the model's own dump gives its value of one feature."""
    column = inputs.iloc[:, position]
    values = column.cat.codes if column.dtype == "category" else column
    trees = model.dump_model()["tree_info"]
    sides = [values.isna()] + [
        values.isin(map(int, node["threshold"].split("||")))
        if node["decision_type"] == "=="
        else values <= node["threshold"]
        for tree in trees
        for node in splits(tree["tree_structure"])
        if node["split_feature"] == position
    ]
    return pd.Series([row.tobytes() for row in np.column_stack(sides)])


@pytest.mark.parametrize("order", [1, 2])
def test_scores_equal_row_level_shap_grouped_by_pandas(on_spark, order):
    model, reference, window = (
        support.model(),
        support.table(6000),
        support.table(2311, 1, shift=0.3),
    )
    before, after = support.model_inputs(reference), support.model_inputs(window)
    values = shap.TreeExplainer(model).shap_values(before)
    expected = {}
    for j, name in enumerate(support.FEATURES):
        routes = [route_names(model, rows, j) for rows in (before, after)]
        levels = pd.Series(values[:, j]).groupby(routes[0]).mean()
        expected[name] = support.wasserstein(*(levels[each].to_numpy() for each in routes), order)

    monitor = SWIFTMonitor(model, order=order).fit(on_spark(reference))
    assert expected["x"] > 0.3
    assert monitor.score(on_spark(window)) == pytest.approx(expected, abs=1e-9, rel=0)


def test_fits_on_spark_and_pandas_are_identical(on_spark):
    rows = support.table(3000)
    rows["p"] = support.model().predict(support.model_inputs(rows))
    settings = {"time_col": "ts", "slice_by": ["shop", "n > 2"], "prediction_col": "p"}
    fits = [
        SWIFTMonitor(support.model()).fit(each, **settings).fit_
        for each in (rows, on_spark(rows).repartition(3))
    ]
    assert fit_id(fits[0]) == fit_id(fits[1])
    assert len(fits[0].reference) == 5


def test_a_sampled_fit_on_spark_is_uniform_and_counts_all_rows(on_spark):
    rows = support.table(20_000).sort_values("x")
    monitor = SWIFTMonitor(support.model(), max_fit_rows=1500).fit(on_spark(rows))
    assert monitor.fit_.profile.output_sd == pytest.approx(
        support.monitor().fit_.profile.output_sd, rel=0.06
    )
    assert max(monitor.score(rows).values()) == 0


def test_partitioning_changes_no_score_and_no_p_value(on_spark):
    monitor, rows = support.monitor(), support.table(3000, 1, shift=0.05)
    expected, frame = monitor.test(rows).table, on_spark(rows.sample(frac=1, random_state=0))
    for partitions in (1, 7, 64):
        assert monitor.test(frame.repartition(partitions)).table.equals(expected)


def test_transform_equals_pandas_and_gives_what_the_scan_counts(on_spark):
    monitor, rows = support.monitor(), support.table(400, 1).drop(columns="ts")
    found = monitor.transform(on_spark(rows))
    assert_df_equality(
        found, on_spark(monitor.transform(rows)), ignore_nullable=True, ignore_metadata=True
    )
    summary, levels = monitor.summarize(on_spark(rows)), found.select("z").collect()
    counted = monitor.bucket_sets_["z"].levels[0].repeat(summary.bucket_counts("z"))
    assert sorted(row.z for row in levels) == sorted(counted)


def test_tracking_equals_pandas(spark, on_spark):
    monitor, rows = support.monitor(timed=True), support.table(4000, 1, days=21, shift=0.2)
    rows["shop"] = rows["shop"].mask(rows.index % 7 == 0)
    settings = {"granularity": "week", "slice_by": ["shop", "n"], "baseline": "previous"}
    expected = monitor.track(rows, **settings)
    found = monitor.track(on_spark(rows).repartition(5), **settings)
    assert found.table.equals(expected.table)
    assert_df_equality(
        found.to_spark(spark).selectExpr("unix_seconds(window_start) t", "slice_value", "status"),
        spark.createDataFrame(
            [
                (int(row["window_start"].timestamp()), row["slice_value"], row["status"])
                for row in expected.table.to_pylist()
                if row["kind"] == "feature"
            ],
            "t long, slice_value string, status string",
        ),
        ignore_nullable=True,
    )


def test_small_buffers_give_the_counts_of_a_pandas_group_by(monkeypatch):
    reference = support.table(16_800)
    monitor = SWIFTMonitor(support.model()).fit(reference, slice_by=["shop", "city"])
    monkeypatch.setattr(counting, "_BUFFER_BYTES", 1)
    monkeypatch.setattr(counting, "TOTALS_AT_ONCE", 1000)
    monkeypatch.setattr(sampling, "TOTALS_AT_ONCE", 1000)
    monkeypatch.setattr(partials, "PART_SIZE", 16)
    rows = support.table(70_000, 1, days=9, shift=2).sample(frac=1, random_state=0)
    found = monitor.track(rows, "ts", "day", ["shop", "city"]).to_pandas(model_rows=True)
    rows = rows.assign(
        missing=rows.z.isna(), outside=~rows.x.between(reference.x.min(), reference.x.max())
    )
    for each in (rows, reference):
        each["raw"] = support.model().predict(support.model_inputs(each))
    for key in ("shop", "city"):
        groups = rows.groupby([rows.ts.dt.date, key])
        x, z = (found[(found.slice_key == key) & (found.feature_name == name)] for name in "xz")
        assert x.n_rows.tolist() == groups.size().tolist()
        assert x.out_of_range_share.tolist() == pytest.approx(groups.outside.mean().tolist())
        assert z.null_share.tolist() == pytest.approx(groups.missing.mean().tolist())
        output = found[(found.slice_key == key) & (found.kind == "output")]
        assert output.n_sampled_rows.tolist() == groups.size().tolist()
        shifts = groups.raw.mean().sub(reference.groupby(key).raw.mean(), level=1)
        assert output["shift"].tolist() == pytest.approx(shifts.tolist(), abs=0.01)
