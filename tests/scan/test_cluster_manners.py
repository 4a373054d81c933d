"""What a scan asks of the cluster: how many jobs, which calls, and how much comes back."""

import re
import uuid
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import swift_spark
from swift_spark import SWIFTMonitor
from swift_spark.errors import LimitError
from tests import support


def jobs_of(spark, action):
    group, context = uuid.uuid4().hex, spark.sparkContext
    context.setJobGroup(group, "counted")
    action()
    context._jsc.sc().listenerBus().waitUntilEmpty()
    return len(context.statusTracker().getJobIdsForGroup(group))


@pytest.mark.classic
def test_the_number_of_jobs_does_not_depend_on_the_number_of_features(spark, on_spark):
    def jobs(width):
        rows = pd.DataFrame(np.random.default_rng(0).normal(size=(200, width))).add_prefix("f")
        monitor, frame = SWIFTMonitor(support.train(rows, rows.f0, rounds=3)), on_spark(rows)
        return jobs_of(spark, lambda: monitor.fit(frame)), jobs_of(
            spark, lambda: monitor.test(frame)
        )

    assert jobs(10) == jobs(2000)


@pytest.mark.classic
def test_a_fit_reads_three_times_and_a_score_once(spark, on_spark):
    from pyspark.sql import functions as F

    reads = spark.sparkContext.accumulator(0)

    def counted(value):
        reads.add(1)
        return True

    rows = on_spark(support.table(100)).where(F.udf(counted, "boolean").asNondeterministic()("x"))
    monitor = SWIFTMonitor(support.model()).fit(rows, "ts", slice_by=["shop"])
    assert reads.value == 300
    monitor.test(rows)
    monitor.track(rows, slice_by=["shop", "n"])
    assert reads.value == 500


def test_a_slice_by_unique_ids_is_refused_by_name(spark):
    rows = spark.range(10**6).selectExpr(
        "id", "1.0 x", "1.0 z", "1 n", "'Oslo' city", "1 idle", "DATE'2024-01-01' ts"
    )
    with pytest.raises(LimitError, match="slice column 'id' has more than 1,000 distinct values"):
        support.monitor().track(rows, "ts", slice_by=["id"])
    with pytest.raises(LimitError, match="'id' has more than 1,000"):  # No partition has too many.
        support.monitor().track(rows.limit(1500).repartition(2), "ts", slice_by=["id"])


def test_nothing_is_cached_and_no_setting_is_touched(spark, on_spark, monkeypatch):
    """Serverless compute refuses caching, and even reading most settings."""
    import sys

    package, offences = str(Path(swift_spark.__file__).parent), []

    def watch(owner, name):
        original = getattr(owner, name)

        def watched(*args, **kwargs):
            if sys._getframe(1).f_code.co_filename.startswith(package):
                offences.append(name)
            return original(*args, **kwargs)

        monkeypatch.setattr(owner, name, watched)

    frame = on_spark(support.table(2000))
    for name in ("cache", "persist", "checkpoint", "localCheckpoint"):
        watch(type(frame), name)
    for name in ("get", "set", "unset"):
        watch(type(spark.conf), name)
    monitor = SWIFTMonitor(support.model()).fit(frame, "ts", slice_by=["shop"])
    assert monitor.transform(frame).count() == monitor.test(frame).n_rows == 2000
    assert monitor.track(frame, granularity="month").to_spark(spark).count() == 15
    assert offences == []


def test_only_a_few_modules_reach_past_the_dataframe_api():
    """Those check first that the session is classic, or have started it themselves."""
    root = Path(swift_spark.__file__).parent
    beyond = re.compile(r"sparkContext|_jvm|\.rdd\b|\.conf\.|\.cache\(|\.persist\(|[cC]heckpoint\(")
    found = {
        p.relative_to(root).as_posix() for p in root.rglob("*.py") if beyond.search(p.read_text())
    }
    assert found == {
        "base/files.py",
        "scan/shipping.py",
        "app/session.py",
        "models/readers/mllib.py",
    }
