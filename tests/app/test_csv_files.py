"""A CSV file as people save it holds the same cells as the clean table."""

import gzip

import pandas as pd
import pytest

from swift_spark import SwiftError
from swift_spark.app.config import Source
from swift_spark.app.csv_head import read_head
from swift_spark.app.sources import explaining, read_source

ROWS = pd.DataFrame(
    {
        "country": ["NA", "NO", "PE", "NA"],
        "x": [1234.5, None, -0.25, 1.125],
        "code": ["007", "1.50", "9007199254740993", "1.234"],
        "note": ['Café, "the" shop', "5 €", "it's; so", "a"],
    }
)
CSV = ROWS.to_csv(index=False)
GERMAN = ROWS.to_csv(index=False, sep=";", decimal=",", na_rep="n/a")
AS_NUMBER = {"x": "cast(x as double)"}
BROKEN = ROWS.assign(note=["a", "b", "two,\n\nlines", "c"])


@pytest.fixture
def read(spark, tmp_path):
    def read(files, **options):
        for name, content in (files if isinstance(files, dict) else {"a.csv": files}).items():
            content = content.encode() if isinstance(content, str) else content
            (tmp_path / name).write_bytes(gzip.compress(content) if ".gz" in name else content)
        with explaining("read"):
            source = Source(path=str(tmp_path), format="csv", options=options, columns=AS_NUMBER)
            rows = read_source(spark, source, "UTC")
            return pd.DataFrame(rows.collect(), columns=rows.columns)

    return read


def cells(rows):
    return sorted(rows.astype({"x": float}).to_csv(index=False).splitlines())


@pytest.mark.parametrize(
    ("content", "options", "clean"),
    [
        (ROWS.to_csv(index=False, na_rep="NA"), {}, ROWS),
        ("\ufeff" + BROKEN.to_csv(index=False, lineterminator="\r\n"), {}, BROKEN),
        ('\ufeff"Sales,\n2024",,,\n\n,,,\n' + BROKEN.to_csv(index=False), {}, BROKEN),
        (
            ("Købt\n" + GERMAN.replace("1234,5", "1.234,5")).encode("cp1252"),
            {"encoding": "windows-1252"},
            ROWS,
        ),
        (
            CSV.encode("utf-16"),
            {"encoding": "UTF-16", "multiLine": "Yes", "inferSchema": "Off"},
            ROWS,
        ),
        (
            {"a.csv": GERMAN, "b.csv.gz": "May\n" + GERMAN, "c.csv": "June;;;\n\n" + GERMAN},
            {},
            pd.concat([ROWS] * 3),
        ),
        ({"a.csv": CSV + CSV.split("\n", 1)[1], "b.csv": "May\n" + CSV}, {}, pd.concat([ROWS] * 3)),
    ],
    ids=["NA", "line break", "title", "windows", "utf-16", "folder", "title in a later file"],
)
def test_the_cells_are_those_of_the_clean_table(read, content, options, clean):
    assert cells(read(content, **options)) == cells(clean)


def test_a_line_break_beyond_the_head_needs_the_option(read):
    rows = pd.DataFrame({"country": "NA", "x": [None] * 1100 + [2.5], "note": "a"})
    rows.loc[1100, ["country", "note"]] = "NO", "two\nlines"
    content = rows.to_csv(index=False, na_rep="NA")
    with pytest.raises(SwiftError, match=r"fewer fields.*multiLine"):
        read(content)
    assert cells(read(content, multiLine="Yes")) == cells(rows)


def test_options_settle_what_the_file_leaves_open(read):
    found = read("x;n\n1.234;1\n2,500;NA\n3;No\n", decimal=",", nullValue="No")
    assert cells(found) == cells(pd.DataFrame({"x": [1234, 2.5, 3], "n": ["1", "NA", None]}))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("x;n\n1,234;1\n2,500;2\n", r"'x' .* '1,234'.*option decimal"),
        ("x;n\n1.234;0,5\n987;2\n", r"'x' .* '1.234'.*option decimal"),
        ("Sales\n" + CSV + "NO,2\n", "'NO,2'.*more or fewer fields"),
        ({"a.csv": "Sales\n" + CSV, "b.csv": "x,country\n1,NO\n"}, "b.csv lacks the header"),
        (BROKEN.to_csv(index=False) + 'NO,1,2,"cut off\nPE,2,3,b\n', "never closed"),
        (BROKEN.to_csv(index=False) + 'NO,1,2,"cut\nPE,2,3,"again\n', "Close each quoted value"),
    ],
    ids=range(6),
)
def test_what_cannot_be_read_safely_is_refused(read, content, message):
    with pytest.raises(SwiftError, match=message):
        read(content)


@pytest.mark.parametrize("separator", [",", ";", "\t", "|"])
@pytest.mark.parametrize(
    "title",
    ["", "Sales\n", "Sales, 2024\n\nby me\n", "Sales____\n____\n", "From_May___\n", "sep=_\n"],
)
@pytest.mark.parametrize("note", ["a", '{"a": 1, "b": "c"}', "['a', 'b']", "'s, it's", "a|b;c"])
def test_the_header_is_found_below_any_title(separator, title, note):
    rows = ROWS.assign(note=note).to_csv(sep=separator, decimal="." if separator == "," else ",")
    head = read_head((title.replace("_", separator) + rows).splitlines(), {})
    assert (head.separator, head.header) == (separator, ["", *ROWS.columns])
    assert (head.has_title, [row[4] for row in head.rows]) == (bool(title), [note] * 4)


@pytest.mark.parametrize(
    "text",
    [
        "x,z,,,\n1,2,a,b,c\n3,4,d,e,f",
        ",city\na,Oslo\nb,Lima",
        "0,1,2\n3,4,5\n,,a",
        "x,tags\n1,a|b|c|d\n2,e|f|g|h",
        'x,note\n1,"cut off\n2,b',
        "x,z\n1,2,\n3,4,",
        "x\n1.5\n2.5",
        "city\nOslo\na;b\nLima",
    ],
)
def test_a_plain_file_starts_with_its_header(text):
    head = read_head(text.splitlines(), {})
    assert head[:4] == (",", False, False, text.split("\n")[0].split(","))


def test_a_nul_in_a_value_does_not_stop_the_sniffer():
    assert read_head(["May", "a;b", "1;Oslo\0", "2;Lima"], {}).header == ["a", "b"]
