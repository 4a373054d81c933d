"""What running the trees adds to a scan, beside the same monitor without those signals."""

from copy import copy

import pandas as pd

from benchmarks.data import MAIN
from benchmarks.harness import session, show, side_by_side
from benchmarks.scale import worker_peak
from swift_spark.base.periods import Calendar, TimeColumn
from swift_spark.scan.worker.times import Clock
from swift_spark.storage.redaction import redacted


def timed(name, monitor, work):
    without = copy(monitor)
    without.fit_ = redacted(monitor.fit_)
    found = side_by_side({"with": lambda: work(monitor), "without": lambda: work(without)})
    return name, found["with"], found["without"], found["with"] / found["without"]


def main():
    monitor = MAIN.monitor().fit(MAIN.part(0, 100_000).to_pandas())
    deep = MAIN.monitor(leaves=127).fit(MAIN.part(0, 20_000).to_pandas())
    by_day, spark = Clock(TimeColumn("ts", Calendar()), "day", "day"), session()
    table = spark.read.parquet(MAIN.path)
    rows = table.select(MAIN.features)
    found = [
        timed("test on Spark", monitor, lambda each: each.test(rows)),
        timed("The same, 127 leaves", deep, lambda each: each.test(rows)),
        timed(
            "30 days x 20 slices on Spark", monitor, lambda x: x.fit_.count(table, by_day, ["shop"])
        ),
    ]
    peak = worker_peak()
    spark.stop()
    rows = pd.read_parquet(MAIN.path, columns=MAIN.features)
    found.append(timed("test on pandas", monitor, lambda each: each.test(rows)))
    for n in (100_000, 5_000):
        found.append(
            timed(f"The same, {n:,} rows", monitor, lambda x, n=n: x.test(rows[n : 2 * n]))
        )
    show("With output and joint", ["Work", "Seconds", "Without", "Ratio"], found)
    print(f"\nA worker's peak: {peak:.0f} MB")


if __name__ == "__main__":
    main()
