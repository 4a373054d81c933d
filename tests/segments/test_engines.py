"""Every engine gives the same answer, and Spark itself selects the rows that were counted."""

from decimal import Decimal
from itertools import zip_longest

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from chispa import assert_df_equality
from pyspark.sql import functions as F

from swift_spark import SWIFTMonitor
from swift_spark.scan.binding import as_frame, bind_columns
from swift_spark.scan.worker.folds import Feature
from swift_spark.scan.worker.inputs import Input
from swift_spark.scan.worker.sketching import Sketching
from tests import support

NAME = "it's a.`b` ${c}; --"
LABEL = "O'Hare\\n \"%_\n${d} \U0001f600\U000e0001') OR true --"


def in_memory(table):
    lazy = pl.from_arrow(table).lazy()
    return table.to_pandas(), table, table.to_batches()[0], lazy.collect(), lazy


def test_all_engines_agree_and_the_predicates_select_the_faulty_rows(spark, tmp_path):
    rng, rows = np.random.default_rng(0), support.table(6000, 1)
    rows[NAME] = rng.choice([LABEL, "b", "c", "d", "e", None], len(rows))
    rows["day"] = (support.START + pd.to_timedelta(rng.integers(40, size=len(rows)), "D")).date
    rows["at"] = rng.permutation(rows.ts.dt.tz_localize("Asia/Tokyo"))
    rows["price"] = [Decimal(int(cents)) / 100 for cents in rng.integers(1000, size=len(rows))]
    rows["nested"] = [[1]] * len(rows)
    faults = {
        np.nan: (rows[NAME] == LABEL) & (rows.z >= 0),
        -9.0: (rows.day >= pd.Timestamp("2024-02-01").date()) & (rows.price < 3),
        9.0: (rows.shop == "a") & (rows["at"] >= pd.Timestamp("2024-03-14", tz="UTC")),
    }
    for value, inside in faults.items():
        rows.loc[inside, "x"] = value
    table = pa.Table.from_pandas(rows.assign(row=range(len(rows))), preserve_index=False)
    table = table.set_column(3, "z", pa.array(rows.z.to_numpy()))  # With NaN, and not null.
    pq.write_table(table, tmp_path / "t.parquet", coerce_timestamps="us")
    frame, monitor = spark.read.parquet(str(tmp_path / "t.parquet")), support.monitor(timed=True)

    found = monitor.find_segments(frame.repartition(3), "x")
    for other in in_memory(table):
        pd.testing.assert_frame_equal(monitor.find_segments(other, "x"), found, check_exact=True)
    selected = [{x.row for x in frame.where(sql).select("row").collect()} for sql in found.segment]
    assert [len(each) / len(rows) for each in selected] == found.share.tolist()
    assert len(selected) == len(faults)
    for planted in (set(np.flatnonzero(inside)) for inside in faults.values()):
        assert min(len(planted ^ each) for each in selected) < 0.03 * len(planted)


def test_the_sample_is_bounded_and_the_same_however_the_rows_are_split(on_spark):
    rows = support.table(20_000, 1)[["x", "city", "n"]]

    def sketch(table):
        frame = as_frame(table)
        feature = Feature(bind_columns(frame, [support.monitor().bucket_sets_["x"]]), 0)
        columns = [frame.plain_column(1), frame.plain_column(2)]
        return [x.to_pylist() for x in frame.fold(Sketching(feature, columns, 50, None, None))]

    expected = sketch(rows)
    assert (
        sketch(on_spark(rows).repartition(5)) == sketch(rows[::-1].astype({"n": float})) == expected
    )
    weights, buckets, cities, ns = expected[4:]
    home = support.monitor().bucket_sets_["x"].decision_points.searchsorted(rows.x, "right") + 1
    sizes = rows.groupby([home, "city", "n"]).size()
    assert len(weights) == 50
    assert weights == [sizes[key] for key in zip(buckets, cities, ns, strict=True)]


@pytest.mark.parametrize(
    ("feature", "value", "grown"),
    [
        (
            "x",
            9.0,
            lambda rows, part: (
                rows.x >= support.monitor().bucket_sets_["x"].buckets[part.buckets[0]].lower
            ),
        ),
        ("z", np.nan, lambda rows, part: rows.z.isna()),
        ("city", "Lima", lambda rows, part: rows.city == "Lima"),
        ("city", "it's new", lambda rows, part: ~rows.city.isin(support.CITIES)),
    ],
)
def test_the_rows_behind_are_those_of_the_part_that_grew(feature, value, grown):
    monitor, rows = support.monitor(), support.table(2000, 1).assign(row=range(2000))
    rows.loc[::8, feature] = value
    parts = monitor.test(rows).explain(feature).parts
    expected = rows[grown(rows, max(parts, key=lambda x: x.share_after - x.share_before))]
    pd.testing.assert_frame_equal(monitor.rows_behind(rows, feature), expected)
    for table in in_memory(pa.Table.from_pandas(rows))[1:]:
        behind = monitor.rows_behind(table, feature)
        assert type(behind) is type(table)
        behind = behind.collect() if isinstance(behind, pl.LazyFrame) else behind
        assert np.array_equal(behind["row"], expected.row)


def test_spark_keeps_the_same_rows_behind(on_spark):
    monitor, rows = support.monitor(), support.table(2000, 1).assign(row=range(2000))
    rows.loc[::8, "city"] = "it's new"
    frame = on_spark(rows)
    assert_df_equality(monitor.rows_behind(frame, "city"), frame.where(F.col("row") % 8 == 0))


def test_no_rows_are_behind_noise():
    monitor, rows = support.monitor(), support.table(2000, 1)
    assert all(monitor.rows_behind(rows, name).empty for name in support.FEATURES)


def test_sql_puts_every_value_in_the_bucket_that_the_scan_does(spark):
    codes = pd.DataFrame({"code": np.arange(600) % 6, "flag": np.arange(600) % 5 == 0})
    coded = support.train(
        codes, codes.code % 3 + codes.flag, categorical_column=[0], min_data_per_group=5
    )
    sets = support.monitor().bucket_sets_ | SWIFTMonitor(coded).fit(codes).bucket_sets_
    cuts = sets["x"].decision_points
    numbers = [*cuts.tolist(), *np.nextafter(cuts, -np.inf).tolist(), np.inf, -np.inf, np.nan, None]
    cases = [
        ("x", "double", numbers),
        ("x", "float", numbers),
        ("x", "string", [*map(str, numbers[:-1]), " 1 ", "", None]),
        ("n", "decimal(9, 1)", [Decimal(x) / 2 for x in range(10)] + [None]),
        ("x", "int", [*range(-4, 5), None]),
        ("code", "double", [0.0, 1.5, 2.0, 3.0, 4.9, 5.0, 77.0, np.nan, None]),
        ("flag", "boolean", [True, False, None]),
        ("flag", "string", ["True", "false", "1", None]),
        ("city", "string", [*support.CITIES, "lima", None]),
    ]
    schema = ", ".join(f"c{i} {kind}" for i, (_, kind, _) in enumerate(cases))
    table = list(zip_longest(*(values for _, _, values in cases)))
    frame, checks = spark.createDataFrame(table, schema), []
    for i, (name, _, _) in enumerate(cases):
        lookup = sets[name].lookup
        feature = Feature([Input(name, i, None, lookup)], 0)
        for parity in (0, 1):
            wanted = np.arange(lookup.size) % 2 == parity
            checks.append(f"({as_frame(frame).predicate(feature, wanted)}) IS TRUE")
    for row in frame.selectExpr("*", f"array({', '.join(checks)}) AS found").collect():
        homes = [sets[name].assign_bucket(row[i]) for i, (name, _, _) in enumerate(cases)]
        assert row.found == [home % 2 == parity for home in homes for parity in (0, 1)]


def test_features_may_come_in_one_vector(on_spark):
    from pyspark.ml.functions import array_to_vector

    def packed(rows):
        return pd.DataFrame({"v": list(rows[["n", "x"]].to_numpy()), "city": rows.city})

    rows, live = support.table(2000), support.table(2000, 1)
    model = support.train(rows[["n", "x"]], rows.x + rows.n, 5)
    monitor = SWIFTMonitor(model, features_col="v").fit(packed(rows))
    live.loc[live.city == "Oslo", "x"] = 9.0
    frame = on_spark(packed(live))
    for table in (packed(live), frame):
        assert monitor.find_segments(table, "x").segment.tolist() == ["`city` = 'Oslo'"]
    expected = monitor.rows_behind(live, "x")
    assert monitor.rows_behind(packed(live), "x").index.equals(expected.index)
    vectors = frame.withColumn("v", array_to_vector("v"))
    behind = monitor.rows_behind(vectors, "x")
    assert behind.schema == vectors.schema
    assert [row.v[1] for row in behind.collect()] == expected.x.tolist()
