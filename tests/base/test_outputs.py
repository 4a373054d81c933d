import json
import os
from pathlib import Path

import pytest

from swift_spark.base.outputs import MONITOR, REPORT
from swift_spark.errors import StorageError
from tests import support

A_MONITOR = (Path(__file__).parents[1] / "storage" / "format_1" / "monitor.json").read_bytes()
AN_EARLY_PAGE = (Path(__file__).parent / "early_page.html").read_bytes()
INDENTED = json.dumps(json.loads(A_MONITOR), indent=4).replace("\n", "\r\n")

MONITORS = {
    "whole": A_MONITOR,
    "cut in half": A_MONITOR[: len(A_MONITOR) // 2],
    "cut in its first line": A_MONITOR[:15],
    "indented, with a BOM": INDENTED.encode("utf-8-sig"),
    "in UTF-16": INDENTED.encode("utf-16"),
}
FOREIGN = {
    "table": b"a,b\n1,2\n",
    "binary": b"PAR1\x00\xff\xfe",
    "blank lines first": b"\n" * 100_000 + b"a,b",
    "JSON": b'{"format": "swift-spark-monitor-notes"}',
    "JSON around a monitor": b'{"kept": ' + A_MONITOR + b"}",
    "page": b'<!doctype html><html lang="en"><head><meta charset="utf-8"><title>swift_spark',
    "notes that quote a page": b"Reports look like this:\n" + AN_EARLY_PAGE,
}


@pytest.fixture(scope="module")
def result():
    return support.monitor().test(support.table(500))


def test_an_output_replaces_its_own_kind_and_an_empty_file(base, tmp_path):
    own = [(MONITOR, each) for each in MONITORS.values()]
    for i, (output, old) in enumerate(
        [*own, (MONITOR, b""), (REPORT, AN_EARLY_PAGE), (REPORT, b"")]
    ):
        (tmp_path / str(i)).write_bytes(old)
        output.write(f"{base}/{i}", b"new")
        assert (tmp_path / str(i)).read_bytes() == b"new"


@pytest.mark.parametrize(
    ("output", "other"), [(MONITOR, AN_EARLY_PAGE), (REPORT, A_MONITOR)], ids=["monitor", "report"]
)
def test_any_other_file_is_refused_and_kept(base, tmp_path, output, other):
    for name, content in {**FOREIGN, "the other kind": other}.items():
        (tmp_path / name).write_bytes(content)
        with pytest.raises(StorageError, match=f"{name}: .* not a {output.name} .* another path"):
            output.write(f"{base}/{name}", b"new")
        assert (tmp_path / name).read_bytes() == content


def test_a_folder_is_refused(base, tmp_path):
    (tmp_path / "there").mkdir()
    for name in "", "there", "absent/":
        with pytest.raises(StorageError, match=r"a folder.* Give the path of a file"):
            REPORT.write(f"{base}/{name}", b"new")
    assert list(tmp_path.rglob("*")) == [tmp_path / "there"]


def test_a_pipe_is_refused_without_waiting_for_it(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    with pytest.raises(StorageError, match="device"):
        REPORT.check(tmp_path / "pipe")


def test_the_check_looks_where_the_write_would_go(tmp_path):
    (tmp_path / "rows.csv").write_text("a,b")
    (tmp_path / "link").symlink_to("rows.csv")
    for name in "link", "absent/../rows.csv":
        with pytest.raises(StorageError, match="not a report"):
            REPORT.check(tmp_path / name)


def test_to_html_replaces_only_a_page(result, tmp_path):
    page = result.to_html(tmp_path / "page")
    (tmp_path / "page").write_text(page[:150])  # Its first lines are enough.
    assert result.to_html(tmp_path / "page") == (tmp_path / "page").read_text("utf-8") == page
    (tmp_path / "rows.csv").write_text("a,b")
    with pytest.raises(StorageError, match="not a report"):
        result.to_html(tmp_path / "rows.csv")
