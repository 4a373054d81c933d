"""Plain Parquet tables among other files, crashes and other runs."""

import shutil

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from swift_spark.app.tracker import Tracker
from swift_spark.errors import FormatError, StorageError
from tests.app.lake import DAILY, Lake, assert_same_tables, day, of_x
from tests.storage.cuts import cut_off


@pytest.mark.parametrize("role", ["counts", "results", "results of a test"])
@pytest.mark.parametrize(
    ("file", "message"),
    [
        ("2024/photos/a.txt", "holds other data: it has '2024'"),
        ("part-0.parquet", "holds other data"),
        ("series_id=7/part-0.parquet", "holds other data"),
        ("_delta_log/0.json", "is a Delta table"),
        ("", "holds other data: it is a file"),
    ],
)
def test_a_place_that_holds_something_else_is_refused_untouched(lake, role, file, message):
    path = lake.folder / role.split()[0] / file
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("Someone's.")
    before = lake.files()
    with pytest.raises(StorageError, match=message):
        lake.run(7, **({"tracking": None, "slice_by": None} if "test" in role else {}))
    assert lake.files() == before


def test_results_that_move_to_such_a_place_are_refused_too(lake):
    lake.hold(day(0))
    lake.run(1)
    (lake.folder / "mine" / "notes").mkdir(parents=True)
    (lake.folder / "mine" / "notes" / "a.txt").write_text("Someone's.")
    with pytest.raises(StorageError, match="holds other data"):
        lake.run(1, results={"path": lake.folder / "mine"})
    assert [path.name for path in (lake.folder / "mine").iterdir()] == ["notes"]


def test_swapped_newer_or_damaged_tables_are_refused(lake):
    lake.hold(day(0))
    lake.run(1)
    swapped = {"results": lake.counts, "tracking": {"counts": lake.results}}
    with pytest.raises(StorageError, match="holds other data: it lacks the columns"):
        lake.run(1, **swapped)
    (file,) = (lake.folder / "counts").glob("series_id=*/window_date=2024*/*.parquet")
    for checksum in file.parent.glob(".*.crc"):
        checksum.unlink()
    stored = pq.ParquetFile(file).read()
    for name, value, message in [("format_version", 3, "Upgrade"), ("counts", b"x", "damaged")]:
        column = pa.array([value] * len(stored), stored[name].type)
        pq.write_table(
            stored.set_column(stored.column_names.index(name), name, column),
            file,
            coerce_timestamps="us",
        )
        with pytest.raises(FormatError, match=message):
            lake.run(1)


def test_deleted_results_come_back_from_the_counts(lake):
    lake.hold(*map(day, range(12)))
    before = lake.run(12, **DAILY).table
    shutil.rmtree(lake.folder / "results")
    assert lake.run(12, scan=False, **DAILY).table.equals(before)


@pytest.mark.study
def test_a_run_that_is_cut_off_at_any_write_loses_nothing(spark, lake, request):
    late = day(1, shift=2, seed=1)
    lake.hold(day(0), day(1))
    lake.run(2, **DAILY)
    whole = Lake(shutil.copytree(lake.folder, lake.folder.with_name("whole")))
    whole.hold(day(1), late, day(2))
    whole.run(3, **DAILY)

    outcomes = set()
    for step in range(0, 99, 6 if request.config.getoption("--connect") else 1):
        copy = Lake(shutil.copytree(lake.folder, lake.folder.with_name(f"cut {step}")))
        copy.hold(day(1), late, day(2))
        with cut_off(step) as was_cut:
            copy.run(3, **DAILY)
        if not was_cut:
            break
        stored = copy.run(3, scan=False, **DAILY)  # With no rows, it has all of the write or none.
        outcomes.add(tuple(of_x(stored, "n_rows")))
        if len(of_x(stored)) == 3:
            assert stored.needs_action
            for name in ("counts", "results"):
                pd.testing.assert_frame_equal(
                    *(pd.read_parquet(x.folder / name) for x in (copy, whole))
                )
    assert outcomes == {(300, 300), (300, 600, 300)}
    assert_same_tables(spark, copy, whole)


def test_the_slower_of_two_runs_stops_with_one_message(spark, lake, monkeypatch, capsys):
    lake.hold(*map(day, range(4)))
    lake.run(1, **DAILY)
    count = Tracker._count

    def overtaken(*arguments):
        monkeypatch.setattr(Tracker, "_count", count)
        lake.run(4, **DAILY)
        return count(*arguments)

    monkeypatch.setattr(Tracker, "_count", overtaken)
    assert lake.exit_code(2, **DAILY) == 2
    assert capsys.readouterr().err.splitlines()[-1].startswith("error: Another run of the monitor")
    assert of_x(lake.run(4, scan=False, **DAILY), "n_rows") == [300] * 4
