"""A job refuses an output that would destroy something, and does so before it reads any rows."""

import pytest

from swift_spark import SWIFTMonitor
from swift_spark.errors import StorageError
from tests import support
from tests.app.lake import exit_code


def test_save_replaces_only_a_monitor(tmp_path):
    support.monitor().save(tmp_path / "m.json")
    support.monitor(alpha=0.01).save(tmp_path / "m.json")
    assert SWIFTMonitor.load(tmp_path / "m.json").alpha == 0.01
    support.model().save_model(tmp_path / "model.txt")
    with pytest.raises(StorageError, match="not a monitor"):
        support.monitor().save(tmp_path / "model.txt")


@pytest.mark.parametrize(
    ("command", "changes", "message"),
    [
        ("fit", {"monitor": "notes.txt"}, "not a monitor"),
        ("run", {"report": "notes.txt"}, "not a report"),
        ("report", {"report": "notes.txt"}, "not a report"),
        ("report --output notes.txt", {}, "not a report"),
        ("report --output absent/page.html", {}, "input absent and the report"),
        ("report --output ./m.json", {}, "monitor m.json and the report"),
        ("report --output x/../c.yaml", {}, "config c.yaml and the report"),
    ],
)
def test_the_refusal_comes_first(tmp_path, monkeypatch, capsys, command, changes, message):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "notes.txt").write_text("mine")
    rows = {"path": "absent", "format": "parquet"}
    values = {"name": "a", "model": "model.txt", "monitor": "m.json", "input": rows}
    support.write_config(tmp_path / "c.yaml", **values | changes)
    before = {file: file.read_bytes() for file in tmp_path.iterdir()}
    assert exit_code(*command.split(), "--config", "c.yaml") == 2
    assert message in capsys.readouterr().err
    assert {file: file.read_bytes() for file in tmp_path.iterdir()} == before
