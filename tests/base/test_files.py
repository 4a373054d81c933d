import os
import shutil
import sys
from pathlib import Path

import pytest

from swift_spark.base import files, hadoop, limits
from swift_spark.errors import LimitError, StorageError


def read(path):
    return files.read_bytes(path, limits.CONFIG_BYTES)


def names(folder):
    return sorted(name for name in os.listdir(folder) if not name.endswith(".crc"))


@pytest.mark.parametrize(
    "spelling", ["/h/a", "~/a", "file:/h/a", "file:///h/a", "FILE://localhost/h/a", Path("/h/a/")]
)
def test_a_local_path_has_many_spellings(spelling, monkeypatch):
    monkeypatch.setenv("HOME", "/h")
    assert files.local_path(spelling) == Path("/h/a")


def test_a_file_is_written_again_and_again(base, tmp_path):
    for content in b"first", b"", b"third":
        files.write_bytes(f"{base}/new/a b", content)
        assert read(f"{base}/new/a b") == content
    assert names(tmp_path / "new") == files.list_folder(f"{base}/new") == ["a b"]
    assert files.list_folder(f"{base}/new/a b") is None
    assert files.peek_target(f"{base}/new/a b", 2) == b"th"
    with pytest.raises(LimitError, match="more than 4 bytes"):
        files.read_bytes(f"{base}/new/a b", limits.Limit(4, "bytes", ""))
    with pytest.raises(StorageError, match=r"Cannot read .*absent"):
        read(f"{base}/absent")


def test_a_folder_is_never_replaced(base, tmp_path):
    (tmp_path / "a").mkdir()
    with pytest.raises(StorageError, match="Is a directory"):
        files.write_bytes(f"{base}/a", b"new")
    assert (names(tmp_path), names(tmp_path / "a")) == (["a"], [])


@pytest.mark.classic
@pytest.mark.parametrize("ending", ["old", "tmp"])
def test_a_failed_rename_leaves_the_old_file_in_its_place(mount, tmp_path, ending):
    """The draft or the name to set aside under is on another mount, so a rename is refused."""
    here, there = tmp_path / "here", tmp_path / "there"
    there.mkdir()
    files.write_bytes(here / "a", b"old")
    base = mount(here, {f"linkRegex.^/(?<name>.*{ending})$": there / "$name"})
    with pytest.raises(StorageError, match=r"Cannot write .*[Rr]ename"):
        files.write_bytes(f"{base}/a", b"new")
    assert read(f"{base}/a") == (here / "a").read_bytes() == b"old"
    # That mount also keeps the draft from being deleted.
    assert [name for name in names(here) if not name.endswith(ending)] == ["a"]


@pytest.mark.classic
def test_a_write_can_be_killed_between_any_two_steps(mount, tmp_path):
    base, live, states = mount(tmp_path), tmp_path / "live", {}
    files.write_bytes(f"{base}/live/a", b"old")

    def keep_what_a_kill_would_leave(frame, event, _):
        if frame.f_code.co_filename != hadoop.__file__:
            return None
        state = frozenset((file.name, file.read_bytes()) for file in live.iterdir())
        if state not in states:
            states[state] = shutil.copytree(live, tmp_path / str(len(states)))
        return keep_what_a_kill_would_leave

    tracer = sys.gettrace()
    sys.settrace(keep_what_a_kill_would_leave)
    try:
        files.write_bytes(f"{base}/live/a", b"new")
    finally:
        sys.settrace(tracer)

    found = [(read(f"{base}/{left.name}/a"), (left / "a").exists()) for left in states.values()]
    assert list(dict.fromkeys(found)) == [(b"old", True), (b"old", False), (b"new", True)]
    for left in states.values():
        files.write_bytes(f"{base}/{left.name}/a", b"next")
        assert (left / "a").read_bytes() == b"next"
        assert not list(left.glob("*.old"))


def test_a_scheme_that_cannot_be_reached_is_one_message(spark):
    with pytest.raises(StorageError, match=r"No FileSystem for scheme|classic Spark session"):
        files.write_bytes("nowhere://lake/a", b"new")
