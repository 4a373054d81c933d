"""Text files give the clean file's result, or an error that names the cause."""

import pytest

from swift_spark import SwiftError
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
    ],
    ids=range(10),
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
        ("a.csv", "Sales 2024\n" + CSV, {}, "title above the header"),
        ("a.csv", ROWS.to_csv(index=False, sep=";", decimal=","), {}, "decimal point"),
        ("a.csv", ROWS.to_csv(index=False, na_rep="NA"), {}, "'z' .* 'NA'.*nullValue"),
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
    ids=range(14),
)
def test_bad_files_name_their_cause(run, name, content, source, message):
    with pytest.raises(SwiftError, match=message) as caught:
        run(name, content, **source)
    assert "\n" not in str(caught.value)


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
