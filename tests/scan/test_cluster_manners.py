"""What a scan asks of the cluster: how many jobs, which calls, and how much comes back."""

import subprocess
import sys
import uuid
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import swift_spark
from swift_spark import SWIFTMonitor
from swift_spark.counts.layout import Layout
from swift_spark.errors import LimitError
from swift_spark.scan.binding import as_frame, bind_columns
from swift_spark.scan.scanning import accumulators_of
from swift_spark.scan.shipping import by_value
from swift_spark.scan.worker.counting import Counter
from swift_spark.scan.worker.inputs import Batch
from swift_spark.scan.worker.plan import ScanPlan
from swift_spark.scan.worker.times import Clock
from tests import support

BARE_EXECUTOR = """
import pickle, sys, numpy, pandas, pyarrow.compute, pyspark.cloudpickle
allowed = {*sys.stdlib_module_names, *(name.partition(".")[0] for name in sys.modules), "tzdata"}

class Bare:
    def find_spec(self, name, *_):
        if name.partition(".")[0] not in allowed and not name.startswith("_sysconfig"):
            raise ModuleNotFoundError(name)

sys.meta_path.insert(0, Bare())
print(pickle.loads(open("task", "rb").read())())
"""


def jobs_of(spark, action):
    group, context = uuid.uuid4().hex, spark.sparkContext
    context.setJobGroup(group, "counted")
    action()
    context._jsc.sc().listenerBus().waitUntilEmpty()
    return len(context.statusTracker().getJobIdsForGroup(group))


@pytest.mark.classic
@pytest.mark.study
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


def test_a_plan_runs_where_only_numpy_pandas_and_pyarrow_can_be_imported(tmp_path):
    fit, rows = support.monitor(timed=True).fit_, support.table(50)
    inputs = bind_columns(as_frame(rows), fit.layout.columns[:1])
    accumulators = [*accumulators_of(Layout(fit.layout.columns[:1])), *fit.signals.accumulators]
    plan = ScanPlan(inputs, accumulators, Clock(fit.time, "month", "day"), ["shop"])
    batch = Batch(50, [rows.x.to_numpy()], pa.array(rows.ts), [pa.array(rows.shop)])
    task = by_value(lambda: sum(map(len, Counter(plan).count([batch]))))
    (tmp_path / "task").write_bytes(task)
    done = subprocess.run([sys.executable, "-c", BARE_EXECUTOR], cwd=tmp_path, capture_output=True)
    assert done.stdout.strip() == b"12", done.stderr  # Counts and periods of 3 months x 2 shops.
