"""SQL on a text file gives what pandas gives on the typed table."""

import pandas as pd
import pytest

from swift_spark import SwiftError
from swift_spark.app.config import Source
from swift_spark.app.sources import explaining, read_source
from tests import support

ROWS = pd.DataFrame(
    {
        "a": [10.5, 0.5, 9, 100],
        "b": [9, 0.25, 10, 100],
        "gap": [1.5, None, 20, 3],
        "code": ["007", "1.50", "7", "010"],
        "other": ["7", "1.50", "007", "010"],
        "id": [2**53 + i for i in range(4)],
        "day": [20240331, 20240401, 20240229, 20240102],
        "the city": ["NA", "Oslo", "Lima", "Pune"],
        "since": ["2024-03-31", "2024-04-01", "2023-12-31", "2024-01-02"],
    }
)
a, b, gap, code, other, ids, day, city, since = (ROWS[name] for name in ROWS)
EXPECTED = {
    "a > b": a > b,
    "A > 0": a > 0,
    "a = b": a == b,
    "a between b and 50": (a >= b) & (a <= 50),
    "a in (9, 10)": a.isin([9, 10]),
    "greatest(a, b)": ROWS[["a", "b"]].max(axis=1),
    "a - b + a * 2 > b": a - b + a * 2 > b,
    "coalesce(gap, 0)": gap.fillna(0),
    "coalesce(gap, a) < b": gap.fillna(a) < b,
    "case a when 0.5 then 1 when 9 then 2 else 0 end": a.map({0.5: 1, 9: 2}).fillna(0),
    "cast(a as double) > cast(b as double)": a > b,
    "try_cast(`the city` as double) is null": city.notna(),
    "id = 9007199254740993": ids == 2**53 + 1,
    "id % 2": ids % 2,
    "code": code,
    "coalesce(code, other)": code,
    "if(a > b, code, other)": code.where(a > b, other),
    "code = other": code == other,
    "code = '1.5' or code = '007'": code == "007",
    "concat(code, `the city`)": code + city,
    "`the city` > since": city > since,
    "day >= 20240331 and substr(day, 5, 2) = '03'": day == 20240331,
    "month(to_date(day, 'yyyyMMdd'))": day // 100 % 100,
}


def read(spark, path, slice_by=(), **source):
    return read_source(spark, Source(path=str(path), **source), "UTC", slice_by)


def test_each_mention_of_a_column_has_the_type_that_it_needs(spark, tmp_path):
    ROWS.to_csv(tmp_path / "a.csv", index=False, na_rep="NULL")
    columns = {f"e{i}": sql for i, sql in enumerate(EXPECTED)}
    found = read(spark, tmp_path / "a.csv", columns=columns).collect()
    assert {sql: [row[name] for row in found] for name, sql in columns.items()} == {
        sql: values.tolist() for sql, values in EXPECTED.items()
    }


def test_a_filter_on_json_compares_numbers(spark, tmp_path):
    ROWS.to_json(tmp_path / "a.json", orient="records", lines=True)
    found = read(spark, tmp_path / "a.json", columns={"c": "a"}, filter="c > b").collect()
    assert [row.code for row in found] == code[a > b].tolist()


def test_slices_and_times_give_the_typed_result(spark, tmp_path):
    rows = support.table(400, 1, days=2).assign(code=["007", "1.50"] * 200)
    rows["ts"] = rows.ts.dt.strftime("%Y%m%d").astype(int)
    rows.to_csv(tmp_path / "a.csv", index=False)
    keys = ["x > z", "code"]
    kept = rows[rows.z > -1]
    typed = kept.assign(**{"x > z": kept.x > kept.z})

    def track(rows):
        timing = {"time_col": "ts", "time_format": "%Y%m%d", "slice_by": keys}
        return support.monitor().track(rows, **timing).table

    found = track(read(spark, tmp_path / "a.csv", keys, filter="z > -1"))
    assert found.equals(track(typed))


@pytest.mark.parametrize("sql", ["a > b", "cast(a as double) > 1"])
def test_a_bad_value_is_named(spark, tmp_path, sql):
    (tmp_path / "a.csv").write_text("a,b\n1,2\n3d,4\n")
    with pytest.raises(SwiftError, match=r"'a' must hold numbers.*'3d'"), explaining("read"):
        read(spark, tmp_path / "a.csv", filter=sql).collect()
