"""A folder is read whole, or refused with the name of what Spark would skip."""

import pandas as pd
import pytest

from swift_spark import SwiftError
from swift_spark.app.config import Source
from swift_spark.app.sources import read_source
from tests import support


@pytest.fixture
def read(spark, tmp_path):
    def read(names, kind, **source):
        for i, name in enumerate(names):
            path, rows = tmp_path / name, pd.DataFrame({"x": [i]})
            path.parent.mkdir(parents=True, exist_ok=True)
            if kind == "parquet":
                support.write_parquet(rows, path)
            else:
                rows.to_csv(path, index=False)
        return read_source(spark, Source(path=str(tmp_path), format=kind, **source), "UTC")

    return read


@pytest.mark.parametrize(
    ("names", "kind", "skipped"),
    [
        (["a.parquet", "late rows/b.parquet"], "parquet", "late rows/b.parquet"),
        (["a.csv", "more/still/b.csv.gz"], "csv", "more/still/b.csv.gz"),
        (["a.parquet", "day=1/b.parquet"], "parquet", "/a.parquet"),
        (["more/a.csv", "more/b.csv"], "csv", "only folders"),
    ],
)
def test_files_that_spark_would_skip_are_named(read, names, kind, skipped):
    with pytest.raises(SwiftError, match=f"{skipped}.*recursiveFileLookup"):
        read(names, kind)
    rows = read(names, kind, options={"recursiveFileLookup": "yes"})
    assert sorted(int(row.x) for row in rows.collect()) == [0, 1]


def test_hidden_folders_and_other_files_are_no_data(read):
    rows = read(["a.parquet", "_temporary/b.parquet", "docs/notes.md"], "parquet")
    assert [row.x for row in rows.collect()] == [0]


@pytest.mark.parametrize("kind", ["parquet", "csv"])
def test_partitions_keep_their_column_and_are_pruned(read, tmp_path, kind):
    (tmp_path / "day=3").mkdir()
    (tmp_path / "day=3" / f"a.{kind}").write_text("x\n0\n0,0\n")
    rows = read([f"day=1/a.{kind}", f"day=2/a.{kind}"], kind, filter="day = 2")
    assert [(int(row.x), row.day) for row in rows.collect()] == [(1, 2)]
