"""What results and reports share. Libraries for display load only when one is asked for."""

from __future__ import annotations

import json
import math
from abc import ABC, abstractmethod
from typing import TYPE_CHECKING, Any

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from swift_spark.alarms import table as rows
from swift_spark.alarms.fitted import Fit
from swift_spark.base import outputs
from swift_spark.base.files import Location
from swift_spark.errors import SetupError
from swift_spark.signals.feature import Features
from swift_spark.signals.prediction import Prediction

if TYPE_CHECKING:
    from pyspark.sql import DataFrame, SparkSession
    from rich.console import RenderableType

    from swift_spark.reporting.digest import Digest

_OF_CELLS = "window_start", "slice_key", "slice_value"


class Findings(ABC):
    """Rows of verdicts, and the ways to take them elsewhere."""

    fit: Fit
    table: pa.Table
    time_zone = "UTC"

    def _columns(self) -> list[str]:
        return [name for name in rows.SCHEMA.names if name != "memory"]

    @abstractmethod
    def _digest(self) -> Digest: ...

    @abstractmethod
    def _page(self) -> str: ...

    @property
    def verdict(self) -> str:
        """The outcome in one line: of a report, that of its latest closed window."""
        return self._digest().verdict

    def _rows(self, model_rows: bool) -> pa.Table:
        table = self.table.select(self._columns())
        if model_rows:
            return table
        kept = table.filter(pc.field("kind").isin([Features.kind, Prediction.kind]))
        return kept.select([name for name in kept.column_names if name not in rows.ON_MODEL_ROWS])

    def to_pandas(self, *, model_rows: bool = False) -> pd.DataFrame:
        """Return a row per feature and prediction column, and on request those of other kinds."""
        return rows.to_pandas(self._rows(model_rows), self.time_zone)

    def performance(self) -> pd.DataFrame:
        """Return a row per metric and, of a report, per window and slice.

        Each has the `reference`, the value `estimated` without labels, its 95% interval from `low`
        to `high`, and the value `realised` on the `labelled_share` of the rows.
        """
        kind = self.fit.signals.require_performance().kind
        cell = [name for name in _OF_CELLS if name in self._columns()]
        found = self.table.filter(pc.field("kind") == kind)
        found = found.select([*cell, "feature_name", *rows.OF_METRICS, "status", "note"])
        return rows.to_pandas(found, self.time_zone).rename(columns={"feature_name": "metric"})

    def to_spark(self, spark: SparkSession | None = None, *, model_rows: bool = False) -> DataFrame:
        """Return the rows of `to_pandas` as a DataFrame of the given or the active session."""
        from pyspark.sql import SparkSession

        from swift_spark.scan.shipping import to_spark

        if (session := spark or SparkSession.getActiveSession()) is None:
            raise SetupError("No Spark session is active. Start one, or pass it to to_spark.")
        return to_spark(session, self._rows(model_rows))

    def to_json(self) -> str:
        """Return all rows as a JSON list of objects, with null for what does not apply."""
        records = [
            {key: None if _is_unbounded(value) else value for key, value in record.items()}
            for record in self._rows(True).to_pylist()
        ]
        return json.dumps(records, default=lambda time: time.isoformat(), allow_nan=False)

    def to_html(self, path: Location | None = None) -> str:
        """Return one page that needs no other file and no network, and write it to any `path`.

        It replaces only an earlier page or an empty file.
        """
        text = self._page()
        if path is not None:
            outputs.REPORT.write(path, text.encode())
        return text

    def _repr_html_(self) -> str:
        from swift_spark.reporting import page

        return page.fragment(self._digest())

    def __rich__(self) -> RenderableType:
        from swift_spark.reporting import terminal

        return terminal.render(self._digest())

    def __repr__(self) -> str:
        from swift_spark.reporting import terminal

        return terminal.as_text(self._digest())


def _is_unbounded(value: Any) -> bool:
    return isinstance(value, float) and not math.isfinite(value)
