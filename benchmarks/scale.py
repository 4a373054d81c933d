"""How time and memory grow: ten times the rows, a thousand features and slices, a billion rows."""

import tracemalloc
from functools import reduce

import lightgbm
import numpy as np
import pandas as pd
import psutil
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from benchmarks.data import MAIN, WIDE
from benchmarks.harness import once, session, show
from swift_spark import SWIFTMonitor


def received_by_driver(spark):
    """Return the bytes that the last stage's tasks sent to the driver."""
    context = spark.sparkContext
    context._jsc.sc().listenerBus().waitUntilEmpty()
    tracker = context.statusTracker()
    stage = max(tracker.getJobInfo(max(tracker.getJobIdsForGroup())).stageIds)
    return context._jsc.sc().statusStore().lastStageAttempt(stage).resultSize()


def worker_peak():
    """Return the highest peak of resident memory, in MB, of any Python worker so far (Linux)."""
    workers = [p for p in psutil.Process().children(recursive=True) if "python" in p.name()]
    status = [open(f"/proc/{worker.pid}/status").read() for worker in workers]  # noqa: SIM115
    return max(int(text.partition("VmHWM:")[2].split()[0]) for text in status) / 1024


def measure(spark, name, n_rows, work):
    tracemalloc.start()
    seconds = once(work)
    peak = tracemalloc.get_traced_memory()[1] / 2**20
    tracemalloc.stop()
    return name, f"{n_rows:,}", seconds, peak, received_by_driver(spark) / 1024, worker_peak()


def main():
    spark, found = session(), []
    rows = spark.read.parquet(MAIN.path).select(MAIN.features)
    monitor = MAIN.monitor().fit(MAIN.part(0, 100_000).to_pandas())
    for _ in range(2):
        monitor.test(rows)
    for copies in (1, 10):
        many = reduce(DataFrame.union, [rows] * copies)
        found.append(
            measure(spark, "50 features", copies * MAIN.rows, lambda x=many: monitor.test(x))
        )

    rng, billion = np.random.default_rng(0), 1_100_000_000
    sample = pd.DataFrame(rng.random((50_000, 3)), columns=list("abc"))
    few = SWIFTMonitor(
        lightgbm.train({"verbose": -1}, lightgbm.Dataset(sample, sample.sum(axis=1)))
    )
    generated = spark.range(billion, numPartitions=16).select(
        *(F.rand(i).alias(c) for i, c in enumerate("abc"))
    )
    results, _ = [], few.fit(sample)
    found.append(
        measure(spark, "3 generated features", billion, lambda: results.append(few.test(generated)))
    )
    assert (results[0].n_rows, results[0].has_drift) == (billion, False)

    wide = spark.read.parquet(*[WIDE.path] * 3).withColumn("id", F.pmod(F.hash("f0"), F.lit(1000)))
    fit = WIDE.monitor(trees=100).fit(WIDE.part(0, 10_000).to_pandas()).fit_
    for name, keys in (("1,000 features", []), ("1,000 features x 1,000 slices", ["id"])):
        found.append(measure(spark, name, wide.count(), lambda k=keys: fit.count(wide, None, k)))

    header = [
        "Scan",
        "Rows",
        "Seconds",
        "Driver's Python peak, MB",
        "Last stage sends, kB",
        "Worker's peak, MB",
    ]
    show("Scale", header, found)


if __name__ == "__main__":
    main()
