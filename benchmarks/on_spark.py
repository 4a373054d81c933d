"""Scans of 4M rows of 50 features, beside other ways to do the same on Spark."""

import numpy as np
import pandas as pd
from pyspark.ml.feature import Bucketizer, StringIndexerModel
from pyspark.sql import functions as F

from benchmarks.data import MAIN
from benchmarks.harness import ask_peer, discard, once, session, show, side_by_side
from swift_spark.base.periods import Calendar, TimeColumn
from swift_spark.scan.worker.times import Clock

LABELLED = list(MAIN.categories)
NUMERIC = [name for name in MAIN.features if name not in LABELLED]


def as_doubles(rows):
    numbers = (F.coalesce(F.col(f).cast("double"), F.lit(np.nan)).alias(f) for f in NUMERIC)
    return rows.select(*numbers, *LABELLED)


def bucketizer_counts(rows, bucket_sets):
    outputs = [f"bucket_{name}" for name in NUMERIC + LABELLED]
    splits = [
        [-np.inf, *(bucket_sets[f].decision_points.tolist() or [0.0]), np.inf] for f in NUMERIC
    ]
    numbers = Bucketizer(
        splitsArray=splits,
        inputCols=NUMERIC,
        outputCols=outputs[: len(NUMERIC)],
        handleInvalid="keep",
    )
    labels = StringIndexerModel.from_arrays_of_labels(
        list(MAIN.categories.values()), LABELLED, outputs[len(NUMERIC) :], "keep"
    )
    found = labels.transform(numbers.transform(as_doubles(rows)))
    return found.select(F.posexplode(F.array(*outputs))).groupBy("pos", "col").count().collect()


def udf_per_column(rows, bucket_sets):
    def udf(buckets):
        cuts, levels = buckets.decision_points, buckets.levels[0]
        by_label = {x: b.mean_shap for b in buckets.buckets for x in b.categories or ()}

        def to_level(values: pd.Series) -> pd.Series:
            if by_label:
                return values.map(by_label)
            x = values.to_numpy(float)
            return pd.Series(
                levels[np.where(np.isnan(x), 0, np.searchsorted(cuts, x, "right") + 1)]
            )

        return F.pandas_udf(to_level, "double")

    return rows.select(*(udf(buckets)(name).alias(name) for name, buckets in bucket_sets.items()))


def main():
    spark = session()
    table = spark.read.parquet(MAIN.path)
    rows, monitor = (
        table.select(MAIN.features),
        MAIN.monitor().fit(MAIN.part(0, 100_000).to_pandas()),
    )
    few, fit, bucket_sets = rows.limit(200_000).repartition(2), monitor.fit_, monitor.bucket_sets_

    def grouped(column):
        clock = Clock(TimeColumn(column, Calendar()), "day", "day")
        return lambda: fit.count(table, clock, ["shop"])

    ours = side_by_side(
        {
            "read": lambda: discard(rows),
            "test": lambda: monitor.test(rows),
            "in order": grouped("ts"),
            "shuffled": grouped("any_ts"),
        },
        warm_ups=2,
    )
    transforms = side_by_side(
        {
            "ours": lambda: discard(monitor.transform(rows)),
            "theirs": lambda: discard(udf_per_column(rows, bucket_sets)),
        },
        repeats=1,
    )
    others = {
        "Bucketizer, posexplode, groupBy": lambda x: bucketizer_counts(x, bucket_sets),
        "approxQuantile (numeric columns only)": lambda x: as_doubles(x).approxQuantile(
            NUMERIC, np.linspace(0, 1, 101).tolist(), 0.001
        ),
    }
    theirs = {}
    for name, work in others.items():
        work(few)
        theirs[name] = once(lambda work=work: work(rows))
    spark.stop()
    theirs["whylogs on Spark 3.5"] = ask_peer("whylogs", "whylogs", MAIN.path)

    pairs = [
        ("test", ours["test"], "Spark reads and discards the columns", ours["read"]),
        *(("test", ours["test"], name, seconds) for name, seconds in theirs.items()),
        ("transform", transforms["ours"], "A pandas UDF per column", transforms["theirs"]),
        ("Scan of 30 days x 20 slices, days in order", ours["in order"], "test", ours["test"]),
        ("The same, fully shuffled", ours["shuffled"], "test", ours["test"]),
    ]
    header = ["Work", "Seconds", "Against", "Seconds", "Theirs / ours"]
    show("On Spark", header, [(*pair, pair[3] / pair[1]) for pair in pairs])


if __name__ == "__main__":
    main()
