"""What readers learn of the reference does not depend on the engine."""

import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from swift_spark.errors import DataError
from swift_spark.fit.reference import ReferenceTable
from swift_spark.scan.binding import as_frame
from tests.models.helpers import to_spark

ROWS = pd.DataFrame({"id": range(8000), "Net Pay": [1, 2] * 4000})
ROWS["city"] = pd.Series(["b", None] * 3999 + ["b", "a"], dtype=object)


@pytest.fixture(params=["pandas", "arrow", "polars", "spark"])
def reference(request):
    def on_spark(rows):
        return to_spark(request.getfixturevalue("spark"), rows)

    engines = {"pandas": pd.DataFrame, "arrow": pa.table, "polars": pl.from_pandas}
    return lambda rows: ReferenceTable(as_frame(engines.get(request.param, on_spark)(rows)), 0)


def test_rows_come_from_the_whole_table_under_the_models_names(reference):
    found = reference(ROWS).rows(["net_pay", "absent", "id"])
    assert list(found) == ["net_pay", "id"]
    assert found["id"].nunique() == len(found) == 5000
    assert found["id"].mean() == pytest.approx(4000, abs=100)
    assert (found["net_pay"] == found["id"] % 2 + 1).all()
    with pytest.raises(DataError, match="no rows"):
        reference(ROWS[:0]).rows(["id"])


def test_labels_include_the_rarest(reference):
    assert reference(ROWS).labels(["city", "net_pay"]) == [["a", "b"], [1, 2]]
