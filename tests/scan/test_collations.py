"""Spark 4 can compare text without regard to case or by a language's rules. A model cannot."""

import numpy as np

from swift_spark import SWIFTMonitor
from tests import support


def test_text_with_a_collation_is_read_as_it_is_spelled(spark, on_spark):
    def text(sql, name):
        # Spark 3 has no collations, so there the same claims are made of its other text type.
        return f"cast({sql} AS varchar(30))" if spark.version < "4" else f"{sql} COLLATE {name}"

    rows = support.table(600, days=12)
    rows = rows.assign(
        ts=rows.ts.dt.strftime("%Y-%m-%d %H:%M"),
        shop=rows.shop.replace("b", "A"),
        city=rows.city.replace("Oslo", "OSLO"),
        n=rows.n.astype(str),
        idle="1",
    )
    collations = {"ts": "UNICODE_CI_AI", "shop": "UTF8_LCASE", "city": "UTF8_LCASE", "n": "UNICODE"}
    collated = [f"{text(column, name)} AS {column}" for column, name in collations.items()]
    frame = on_spark(rows).selectExpr(*collated, "x", "z", "idle")
    monitor = SWIFTMonitor(support.model()).fit(rows, "ts", slice_by="shop")

    span = {"start": "2024-01-04", "end": "2024-01-08"}
    found = monitor.track(frame, slice_by=["shop", "upper(shop)"], **span).to_pandas()
    expected = monitor.track(rows, slice_by="shop", **span).to_pandas()
    assert set(found.slice_value.dropna()) == {"a", "A"}
    by_shop = found[found.slice_key != "upper(shop)"]
    for column in ("n_rows", "swift_score", "unseen_share"):
        np.testing.assert_array_equal(by_shop[column], expected[column])
    assert found.unseen_share.max() > 0
    levels = [row.city for row in monitor.transform(frame).collect()]
    assert levels == monitor.transform(rows).city.tolist()
