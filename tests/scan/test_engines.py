"""Polars and Arrow tables give what the same rows give in pandas."""

import uuid
from decimal import Decimal
from functools import cache

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.compute as pc
import pytest

from swift_spark import SwiftError, SWIFTMonitor
from swift_spark.distance import compute_swift_scores
from swift_spark.scan.binding import as_frame
from tests import support

ENGINES = {
    "table": lambda rows: in_chunks(pa.Table.from_pandas(rows)),
    "batch": pa.RecordBatch.from_pandas,
    "polars": pl.from_pandas,
    "lazy": lambda rows: pl.from_pandas(rows).lazy(),
}
SETTINGS = {"time_col": "ts", "slice_by": ["shop", "n > 2"], "prediction_col": "p"}


def in_chunks(table):
    return pa.Table.from_batches(table.to_batches(700), table.schema)


@pytest.fixture(params=ENGINES)
def convert(request):
    return ENGINES[request.param]


def to_pandas(table):
    return (table.collect() if isinstance(table, pl.LazyFrame) else table).to_pandas()


def logged(n, seed, **settings):
    return support.table(n, seed, days=16, **settings).assign(p=lambda each: each.x + each.n)


def fitted(reference):
    return SWIFTMonitor(support.model(), max_fit_rows=1000).fit(reference, **SETTINGS)


@cache
def on_pandas():
    return fitted(logged(2000, 0))


def test_every_method_gives_the_results_of_pandas(convert):
    before, after, expected = logged(2000, 0), logged(1500, 1, shift=1), on_pandas()
    monitor, window = fitted(convert(before)), convert(after)
    assert monitor.bucket_sets_ == expected.bucket_sets_
    assert monitor.summarize(window) == expected.summarize(after)
    assert monitor.summarize(window).bucket_counts("z")[0] == after.z.isna().sum()
    assert monitor.test(window).to_json() == expected.test(after).to_json()
    scores = compute_swift_scores(convert(before), window, monitor.bucket_sets_)
    assert scores == monitor.score(window) == expected.score(after)
    by_week = {"granularity": "week", "slice_by": SETTINGS["slice_by"]}
    assert monitor.track(window, **by_week).to_json() == expected.track(after, **by_week).to_json()


def test_transform_gives_back_the_kind_that_it_was_given(convert):
    monitor, rows = support.monitor(), support.table(900).astype({"city": "string", "n": "Int64"})
    found = monitor.transform(convert(rows))
    assert type(found) is type(convert(rows))
    pd.testing.assert_frame_equal(to_pandas(found), monitor.transform(rows), check_exact=True)
    assert to_pandas(monitor.transform(convert(rows[:0]))).shape == (0, rows.shape[1])


def test_vectors_go_in_and_a_level_per_class_comes_out(convert):
    rows = support.table(300)[["x", "n"]]
    model = support.train(rows, rows.n % 3, 3, objective="multiclass", num_class=3)
    packed = pd.DataFrame({"v": list(rows.to_numpy())})
    monitor = SWIFTMonitor(model, features_col="v").fit(convert(packed))
    assert monitor.bucket_sets_ == SWIFTMonitor(model).fit(rows).bucket_sets_
    found = to_pandas(monitor.transform(convert(packed)))
    assert list(found) == ["v", "x", "n"]
    np.testing.assert_array_equal(np.stack(found.n), np.stack(monitor.transform(rows).n))
    for wrong, message in (([[1.0, 2.0], None], "has 2 features"), (["a"], "vectors of numbers")):
        with pytest.raises(SwiftError, match=message):
            monitor.test(convert(pd.DataFrame({"v": wrong})))


def test_mistakes_name_their_cause(convert):
    monitor, rows = support.monitor(timed=True), support.table(100)
    for wrong, message in (
        (rows[:0], "no rows"),
        (rows.drop(columns="x"), "lacks the column 'x'"),
        (rows.assign(x=rows.ts), "Column 'x' has the type"),
    ):
        with pytest.raises(SwiftError, match=message):
            monitor.test(convert(wrong))
    with pytest.raises(SwiftError, match="neither a column nor a valid"):
        monitor.track(convert(rows), slice_by="m > 2")


def test_a_lazy_frame_computes_only_what_is_read_and_stays_lazy():
    monitor, rows = support.monitor(), support.table(200)
    lazy, failing = pl.from_pandas(rows).lazy(), pl.col("shop").cast(pl.Int64)
    assert monitor.score(lazy.with_columns(failing)) == monitor.score(rows)
    unread = monitor.transform(lazy.with_columns(x=pl.col("shop")))
    with pytest.raises(SwiftError, match="must hold numbers"):
        unread.collect()
    levels = monitor.transform(rows)
    found = monitor.transform(lazy).filter(pl.col("n") > 0).select("x").collect()
    assert found["x"].to_list() == levels.x[levels.n > 0].tolist()


def label_tables(rows):
    """The rows, with the city in each type that holds labels."""
    polars, arrow, city = pl.from_pandas(rows), pa.Table.from_pandas(rows), pa.array([*rows.city])
    for kind in (pl.String, pl.Categorical, pl.Enum([*support.CITIES, "Bonn"])):
        yield polars.with_columns(pl.col("city").cast(kind))
    yield polars.with_columns(city=pl.Series([*rows.city], dtype=pl.Object))
    halves = city[:99], city[99:]
    columns = [
        pa.chunked_array([half.dictionary_encode() for half in halves]),
        pa.chunked_array([half.dictionary_encode("encode") for half in halves]),
        city,
        city.cast(pa.large_string()),
    ]
    for column in columns:
        yield rows.assign(city=pd.arrays.ArrowExtensionArray(column))
    columns.append(pc.run_end_encode(city))
    if hasattr(pa, "string_view"):
        columns.append(city.cast(pa.string_view()))
    for column in columns:
        yield arrow.drop_columns("city").append_column("city", column)


def test_every_type_of_label_is_seen_and_counted_as_text_is():
    rows = support.table(400).drop(columns="shop")
    rows["city"] = pd.Series(
        [None if i % 7 == 0 else x for i, x in enumerate(rows.city)], dtype=object
    )

    def fit(table):
        return SWIFTMonitor(support.model(), max_fit_rows=300).fit(table, slice_by="city")

    expected = fit(rows)
    assert expected.summarize(rows).bucket_counts("city")[0] == 58
    for table in label_tables(rows):
        assert as_frame(table).label_columns() == ["city"]
        assert fit(table).fit_.reference == expected.fit_.reference


@pytest.mark.parametrize(
    ("column", "names"),
    [
        (pd.cut([1, 3, 3, 9], [0, 2, 4]), {"(0, 2]", "(2, 4]", None}),
        (
            pd.PeriodIndex(["2024-01", "2024-02", None, None], freq="M"),
            {"2024-01", "2024-02", None},
        ),
        (np.array([0.5, 1, 1, np.nan], np.float16), {"0.5", "1", None}),
        ([Decimal("0.10"), Decimal(2), None, None], {"0.1", "2", None}),
    ],
)
def test_slices_have_the_same_names_in_arrow(column, names):
    rows = support.table(4).assign(s=column)
    for table in (rows, pa.Table.from_pandas(rows)):
        reference = (
            SWIFTMonitor(support.model(), min_rows=1).fit(table, slice_by="s").fit_.reference
        )
        assert {each.value for each in reference if each.key} == names


def test_polars_types_that_arrow_lacks_are_read():
    rows, monitor = support.table(100).assign(shop=uuid.UUID(int=1)), support.monitor()
    table = pl.from_pandas(rows.drop(columns="shop")).with_columns(
        pl.col("n").cast(pl.Int128), shop=pl.Series([*rows.shop], dtype=pl.Object)
    )
    found, expected = (monitor.track(x, "ts", "month", "shop").to_pandas() for x in (table, rows))
    pd.testing.assert_frame_equal(found, expected)
    assert set(found.slice_value.dropna()) == {"00000000-0000-0000-0000-000000000001"}
