from pathlib import Path

import pytest

from swift_spark import SwiftError
from swift_spark.app.config import load_config

BASE = "name: a\nmonitor: m.json\n"


@pytest.fixture
def load(tmp_path):
    def load(content):
        (tmp_path / "c.yaml").write_bytes(content.encode() if isinstance(content, str) else content)
        return load_config(tmp_path / "c.yaml")

    return load


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("setings: {}", r"unknown key 'setings' \(did you mean 'settings'\?\)"),
        ("settings: {alhpa: 0.1}", r"'settings.alhpa' \(did you mean 'alpha'\?\)"),
        ("input: {path: a.csv, filtr: }", r"'input.filtr' \(did you mean 'filter'\?\)"),
        ("tracking: {counts: {pth: a}}", r"'tracking.counts.pth' \(did you mean 'path'\?\)"),
        (
            "settings: {alpha: 5, order: 3}",
            "(?s)settings.order .* but is 3.*settings.alpha .* but is 5",
        ),
        ("settings: {n_permutations: 0}", "n_permutations should be greater"),
        ("settings: {alpha: '0,05'}", "alpha should be a valid number"),
        ("input: a.csv", "input should hold keys and values"),
        ("input: {path: a, table: b}", "either path or table"),
        ("input: {path: lake/events}", "give the format"),
        ("input: {table: 'a; DROP TABLE b'}", "not a table name"),
        ("results: {table: a}", "needs its format"),
        ("results: {path: a, format: iceberg}", "Iceberg needs a table"),
        ("results: {path: a/}\ninput: {path: a, format: parquet}", "overlap"),
        ("results: {path: a}\nreport: a/b.html", "overlap"),
        ("time: {column: t, zone: EST5}", "time zone 'EST5' is unknown"),
        ("time: {zone: UTC}", "time.column is required"),
        ("tracking: {counts: {path: c}}", "needs the sections time and results"),
        ("tracking: {counts: {path: c}, start: 01/02/2024}", "is not a time"),
        ("slice_by: [a]", "slice_by needs"),
        ("name: b", 'line 3: found duplicate key "name"'),
        ("time:\n\tcolumn: t", "line 4.*not tabs"),
        ("model: !!python/object/apply:os.getcwd []", "not valid YAML"),
    ],
)
def test_mistakes_name_the_key_and_the_remedy(load, text, message):
    with pytest.raises(SwiftError, match=message):
        load(BASE + text)


@pytest.fixture
def load_places(load, tmp_path, monkeypatch):
    """Loads a config in a home folder, where `link` leads to `data/deep` and `data/out` leaves."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HOME", str(tmp_path))
    (tmp_path / "data" / "deep").mkdir(parents=True)
    (tmp_path / "link").symlink_to("data/deep")
    (tmp_path / "data" / "out").symlink_to("../elsewhere")

    def load_places(*places):
        lines = []
        for key, value in (place.replace("$PWD", str(tmp_path)).split("=") for place in places):
            section, _, field = key.partition(".")
            entry = f"{{{field}: '{value}', format: parquet}}" if field else f"'{value}'"
            lines.append(f"{section}: {entry}")
        return load(BASE + "\n".join(lines))

    return load_places


@pytest.mark.parametrize(
    "places",
    [
        "model=$PWD/m.json",
        "model=~/m.json",
        "model=file://$PWD/m.json",
        "report=x/../both results.path=both/",
        "report=link/a input.path=data/deep",
        "report=link/../a input.path=data/a",
        "report=data/out/a input.path=data",
        "report=data/deep/a input.path=link/*",
        "report=c.yaml",
        "results.path=data/..",
        "results.path=data reference.path=data/deep/*.csv",
        "report=hdfs://lake/x/../in//a input.path=HDFS://Lake/in/",
        "report=hdfs:///in/a input.path=hdfs://lake/in",
        "input.path=*.json",
        "report=data/a/page input.path=data/?",
        "report=data/b input.path=data/[^a]",
        "report=data/a* input.path=data/a\\*",
        "report=data/b/c input.path={x,data/{a,b}}/c",
        "results.path=data/results input.path=data/*/*/*.parquet",
        "results.table=Risk.`Loans` input.table=`risk`.LOANS",
        "results.table=loans input.table=spark_catalog.default.loans",
        "results.path=data input.table=delta.`$PWD/data`",
    ],
)
def test_an_overlap_is_found_however_it_is_spelled(load_places, places):
    with pytest.raises(SwiftError, match="overlap; give each output a place of its own"):
        load_places(*places.split())


@pytest.mark.parametrize(
    "places",
    [
        "report=data2/a input.path=data",
        "report=data/../a input.path=data",
        "report=data/a.html input.path=data/*.csv",
        "report=data/a.html input.path=data/*/*.csv",
        "report=data/a input.path=data/[^a]",
        "report=data/ab input.path=data/a\\*",
        "report=data/a model=data/?",
        "report=hdfs://one/a input.path=hdfs://two/a",
        "report=hdfs://lake$PWD/a input.path=a",
        "report=loans input.table=loans",
        "report=a results.table=m.json",
        "report=a results.table=risk.loans input.table=loans",
        "report=a reference.path=data input.path=data",
    ],
)
def test_places_that_only_look_alike_are_allowed(load_places, places):
    assert load_places(*places.split()).report


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_files_read_as_people_save_and_type_them(load, encoding):
    text = (
        "name: 2024\nmonitor: é.json\nsettings:\n  alpha: 1e-3\n  correction: Bonferroni\nspark:\n"
        "time: {column: no, granularity: Week}\nslice_by: shop\nresults: {path: r}\n"
        "tracking: {counts: {path: c}, baseline: 4, start: 2024-01-01 10:00:00+02:00}\n"
    )
    config = load(text.replace("\n", "\r\n").encode(encoding))
    assert (config.name, config.monitor, config.slice_by) == ("2024", "é.json", ["shop"])
    assert (config.settings.alpha, config.settings.correction) == (0.001, "bonferroni")
    assert (config.time.column, config.time.granularity) == ("no", "week")
    assert config.tracking.start == "2024-01-01 10:00:00+02:00"


@pytest.mark.parametrize("content", [b"", b"- a", b"name: \xe9", b"#" * (2**20 + 1), b"[" * 5000])
def test_other_files_are_refused(load, content):
    with pytest.raises(SwiftError, match=r"c\.yaml"):
        load(content)


def test_the_reference_page_lists_every_key():
    from swift_spark.app import config

    page = (Path(__file__).parents[2] / "docs" / "configuration.md").read_text()
    sections = [
        config.Config,
        config.Settings,
        config.Source,
        config.Time,
        config.Tracking,
        config.MLflow,
    ]
    keys = {key for section in sections for key in section.model_fields}
    assert {key for key in keys if f"`{key}`" not in page} == set()
