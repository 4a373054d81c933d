"""Text files give the clean file's result, or an error that names the cause."""

import pandas as pd
import pytest

from swift_spark import SwiftError, SWIFTMonitor
from swift_spark.app.config import load_config
from swift_spark.app.jobs import Job
from tests import support

ROWS = support.table(60, 1).assign(shop='Café, "the" shop')[[*support.FEATURES, "shop"]]
CSV, JSON = (
    ROWS.to_csv(index=False),
    ROWS.to_json(orient="records", lines=True, double_precision=15),
)


@pytest.fixture
def run(spark, tmp_path):
    support.monitor().save(tmp_path / "m.json")

    def run(name, content, **source):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        values = {
            "name": "a",
            "monitor": tmp_path / "m.json",
            "input": {"path": tmp_path / name, **source},
        }
        return Job(load_config(support.write_config(tmp_path / "c.yaml", **values))).run()

    return run


@pytest.mark.parametrize(
    ("name", "content", "source"),
    [
        ("a.csv", CSV, {}),
        (
            "a.CSV",
            "\ufeff" + CSV.replace("\n", "\r\n").replace("city", "City ") + ",,,,,\r\n\r\n",
            {},
        ),
        ("a.csv", ROWS.to_csv(index=False, sep=";"), {}),
        ("a.tsv", ROWS.to_csv(index=False, sep="\t"), {}),
        ("a.csv", CSV.replace(",Oslo,", ", Oslo ,"), {}),
        ("a.csv", CSV.encode("latin-1"), {"options": {"encoding": "ISO-8859-1"}}),
        ("a.csv", ROWS.to_csv(index=False, na_rep="NA"), {"options": {"nullValue": "NA"}}),
        ("a.txt", CSV.replace("city", "town"), {"format": "csv", "columns": {"city": "town"}}),
        ("a.json", JSON, {}),
        ("a.csv", ROWS.to_csv().replace("\n", ",,\n"), {}),
        ("a.csv", "sep=;\n" + ROWS.to_csv(index=False, sep=";", decimal=",", na_rep="NA"), {}),
    ],
    ids=range(11),
)
def test_variants_give_the_clean_result(run, name, content, source):
    assert (
        run(name, content, **source).feature_results == support.monitor().test(ROWS).feature_results
    )


@pytest.mark.parametrize(
    ("name", "content", "source", "message"),
    [
        ("a.csv", CSV + "1,2\n", {}, "more or fewer fields"),
        ("a.csv", CSV + "1,2,3,Oslo,1,a,b\n", {}, "more or fewer fields"),
        ("a.csv", CSV.replace("x,z,n,city,idle,shop\n", ""), {}, "read as its header"),
        (
            "a.csv",
            ROWS.assign(x="1,234").to_csv(index=False, sep="\t"),
            {},
            "'x' .*'1,234'.*decimal",
        ),
        ("a.csv", ROWS.to_csv(index=False, na_rep="?"), {}, r"'z' .* '\?'.*nullValue"),
        ("a.csv", "x;z;n;city;idle\n1.234;0,5;1;Oslo;1\n", {}, "'x' .*'1.234'.*decimal"),
        ("a.csv", CSV.encode("latin-1"), {}, "not UTF-8"),
        ("a.csv", CSV.encode("utf-16"), {}, "not UTF-8"),
        ("a.csv", "", {}, "empty|no files"),
        ("a.json", JSON + '{"x": 1, "z\n', {}, "Malformed"),
        ("a.parquet", CSV, {}, "not a Parquet file"),
        ("a.csv", CSV, {"filter": "cty = 'Oslo'"}, "`cty`"),
        ("a.csv", CSV, {"filter": "city = 'Rome'"}, "no rows"),
        ("a.csv", CSV, {"format": "cvs"}, "Check the format"),
        ("a.csv", CSV, {"path": "absent.csv"}, "Check the path"),
    ],
    ids=range(15),
)
def test_bad_files_name_their_cause(run, name, content, source, message):
    with pytest.raises(SwiftError, match=message) as caught:
        run(name, content, **source)
    assert "\n" not in str(caught.value)


@pytest.mark.parametrize(
    ("rows", "writing"),
    [
        (ROWS.assign(z=float("nan")), {"na_rep": "NA"}),
        (ROWS.assign(x=1.234, shop="1,2"), {"sep": ";"}),
        (ROWS.assign(x=1.234), {"sep": ";", "decimal": ","}),
    ],
    ids=["dead feed", "points beside a list", "commas beside clear ones"],
)
def test_the_number_columns_of_the_model_settle_the_spelling(run, rows, writing):
    content = rows.rename(columns={"z": "y"}).to_csv(index=False, **writing)
    found = run("a.csv", content, columns={"z": "y"})
    assert found.feature_results == support.monitor().test(rows).feature_results


def test_commas_that_sql_has_replaced_are_not_read_twice(run):
    rows = ROWS.assign(x=[0.5, 1.234] * 30, **{"net.pay": 1})
    content = rows.to_csv(index=False, sep=";", decimal=",")
    found = run("a.csv", content, columns={"x": "replace(x, ',', '.')", "a.b": "`net.pay`"})
    assert found.feature_results == support.monitor().test(rows).feature_results


def test_labels_that_look_like_numbers_stay_labels(run, tmp_path):
    rows = pd.DataFrame({"x": [0.5, 1.5] * 150, "code": ["NA", "1,2", "1.2"] * 100})
    model = support.train(rows.astype({"code": "category"}), rows.x + rows.index % 3)
    monitor = SWIFTMonitor(model).fit(rows)
    monitor.save(tmp_path / "m.json")
    found = run("a.csv", rows.to_csv(index=False, sep=";", decimal=","))
    assert found.feature_results == monitor.test(rows).feature_results


def test_a_tracked_job_slices_by_numbers(spark, tmp_path):
    rows = support.table(400, 1, days=2).dropna()
    rows.to_csv(tmp_path / "a.csv", index=False, sep=";", decimal=",")
    support.monitor().save(tmp_path / "m.json")
    config = support.write_config(
        tmp_path / "c.yaml",
        name="a",
        monitor=tmp_path / "m.json",
        input={"path": tmp_path / "a.csv"},
        time={"column": "ts"},
        slice_by=["x > z"],
        tracking={"counts": {"path": tmp_path / "counts"}},
        results={"path": tmp_path / "results"},
    )
    Job(load_config(config)).run(as_of="2024-01-03")
    stored = spark.read.parquet(str(tmp_path / "results"))
    found = stored.where("slice_key = 'x > z' and feature_name = 'x'").select(
        "slice_value", "n_rows"
    )
    expected = rows.groupby([(rows.x > rows.z).map({True: "true", False: "false"}), rows.ts.dt.day])
    assert sorted(map(tuple, found.collect())) == sorted(
        (value, n) for (value, _), n in expected.size().items()
    )


def test_a_csv_table_of_the_catalog_is_strict_too(spark, run, tmp_path):
    columns = "x double, z double, n int, city string, idle double"
    (tmp_path / "t").mkdir()
    spark.sql(f"CREATE TABLE typed_csv ({columns}) USING csv LOCATION '{tmp_path}/t'")
    with pytest.raises(SwiftError, match=r"1,5|Malformed"):
        run("t/a.csv", '"1,5",1,1,Oslo,1\n', path=None, table="typed_csv")


def test_the_files_of_a_folder_must_share_their_header(run, tmp_path):
    (tmp_path / "parts").mkdir()
    ROWS[:20].to_csv(tmp_path / "parts" / "1.csv")
    folder = {"path": tmp_path / "parts", "format": "csv"}
    found = run("parts/2.csv", ROWS[20:].to_csv(), **folder)
    assert found.feature_results == support.monitor().test(ROWS).feature_results
    with pytest.raises(SwiftError, match="one header"):
        run("parts/2.csv", ROWS[20:][["z", "x", *ROWS.columns[2:]]].to_csv(), **folder)
