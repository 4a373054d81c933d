"""Large cells run the trees on a sample, which depends on their rows alone."""

from copy import deepcopy

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from swift_spark import SWIFTMonitor
from swift_spark.scan.worker import counting
from swift_spark.scan.worker.trees import Runner
from tests import support

FEATURES = list("abcdef")
LEAST_ROWS = 600


@pytest.fixture(scope="module")
def monitor():
    """Samples of a few thousand rows, on features whose buckets seldom repeat."""
    rng = np.random.default_rng(0)
    rows = table(6000, 0)
    target = np.sin(2 * rows[FEATURES]).sum(axis=1) + rows.a * rows.b + rng.normal(size=len(rows))
    model = support.train(rows[FEATURES], target, rounds=60)
    fitted = SWIFTMonitor(model).fit(table(6000, 1))
    fitted.fit_.signals.sampling.least_rows = LEAST_ROWS
    return fitted


def table(n, seed):
    rng = np.random.default_rng(seed)
    rows = pd.DataFrame(rng.normal(size=(n, len(FEATURES))), columns=FEATURES)
    days = pd.to_timedelta(rng.integers(2, size=n), unit="D")
    return rows.assign(ts=support.START + days, shop=rng.choice(["x", "y"], n, p=[0.97, 0.03]))


def half_equal(rows):
    equal = rows.copy()
    equal.loc[: len(rows) // 2, FEATURES] = 1.0
    return equal


TABLES = {
    "distinct": lambda rows: rows,
    "half equal, together": half_equal,
    "half equal, mixed": lambda rows: half_equal(rows).sample(frac=1, random_state=0),
}


@pytest.mark.parametrize("kind", TABLES)
def test_spark_equals_pandas_in_any_number_of_partitions(monitor, on_spark, kind):
    rows = TABLES[kind](table(48_000, 2))
    expected, frame = monitor.summarize(rows), on_spark(rows)
    assert (monitor.test(expected).output.n_sampled_rows < len(rows)) == (kind == "distinct")
    for n in (1, 7, 64):
        # By range, the equal rows come to lie in partitions of their own.
        parted = frame.repartition(n) if "mixed" in kind else frame.repartitionByRange(n, "a")
        assert monitor.summarize(parted) == expected


@pytest.mark.parametrize("kind", TABLES)
def test_the_output_of_a_sample_is_near_that_of_all_rows(monitor, kind):
    rows = TABLES[kind](table(48_000, 2).eval("c = c + 1"))
    before, after = (monitor.model.predict(x[FEATURES]) for x in (table(6000, 1), rows))
    found = monitor.test(rows).output
    assert (
        LEAST_ROWS * 0.8
        < found.n_sampled_rows
        <= (4 * LEAST_ROWS if kind == "distinct" else 48_000)
    )
    error = before.std() * (0.08 if kind == "distinct" else 0.01)
    assert found.swift_score == pytest.approx(stats.wasserstein_distance(before, after), abs=error)
    assert found.shift == pytest.approx(after.mean() - before.mean(), abs=error)


def test_equal_rows_that_come_last_get_a_second_pass(monitor, monkeypatch):
    monkeypatch.setattr(counting, "_BUFFER_BYTES", 1)
    rows = half_equal(table(80_000, 3))
    assert monitor.summarize(rows[::-1]) == monitor.summarize(rows)
    assert monitor.test(rows[::-1]).output.n_sampled_rows == len(rows)


def test_rows_that_the_reference_has_many_of_are_all_counted_beside_a_sample(monitor, on_spark):
    knowing = SWIFTMonitor(monitor.model).fit(half_equal(table(6000, 1)))
    knowing.fit_.signals.sampling.least_rows = LEAST_ROWS
    rows = half_equal(table(48_000, 2)).query("index > 12_000")
    found = knowing.test(rows).output
    assert 12_000 + LEAST_ROWS * 0.8 < found.n_sampled_rows < 12_000 + 4 * LEAST_ROWS
    before, after = (monitor.model.predict(x[FEATURES]) for x in (half_equal(table(6000, 1)), rows))
    assert found.shift == pytest.approx(after.mean() - before.mean(), abs=0.05 * before.std())
    assert knowing.summarize(on_spark(rows).repartition(3)) == knowing.summarize(rows)


def test_each_cell_has_its_own_sample_and_small_ones_all_rows(monitor, on_spark):
    rows = table(48_000, 4)
    found = monitor.track(rows, "ts", slice_by=["shop"])
    on_cluster = monitor.track(on_spark(rows).repartition(3), "ts", slice_by=["shop"])
    assert on_cluster.table == found.table
    outputs = found.to_pandas(model_rows=True).query("kind == 'output'")
    is_small = outputs.slice_value == "y"
    assert (outputs.n_sampled_rows == outputs.n_rows).tolist() == is_small.tolist()
    first_day = rows[rows.ts == support.START]
    assert found.result("2024-01-01").output.shift == monitor.test(first_day).output.shift


def test_sampled_summaries_add_by_the_rows_that_they_stand_for(monitor):
    many, few = table(48_000, 5), table(2000, 6).eval("a = a + 3")
    added = monitor.test(monitor.summarize(many) + monitor.summarize(few)).output
    outputs = [monitor.model.predict(x[FEATURES]) for x in (table(6000, 1), pd.concat([many, few]))]
    assert added.shift == pytest.approx(
        outputs[1].mean() - outputs[0].mean(), abs=0.08 * outputs[0].std()
    )


def test_samples_raise_no_more_alarms_than_their_size_allows(monitor):
    results = [monitor.test(table(40_000, seed)) for seed in range(10, 30)]
    assert sum(each.has_drift for each in results) <= 1
    assert sum(each.output.p_value <= 0.05 for each in results) <= 4


def test_score_and_transform_do_not_run_the_trees(monitor, monkeypatch):
    monitor, rows = deepcopy(monitor), table(500, 7)
    expected = monitor.score(monitor.summarize(rows))
    monkeypatch.delattr(Runner, "run")
    assert monitor.score(rows) == expected
    assert len(monitor.transform(rows)) == 500
    with pytest.raises(AttributeError, match="run"):
        monitor.test(rows)
