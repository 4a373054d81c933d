"""Arrow tables and record batches."""

from __future__ import annotations

import json
import re
from collections.abc import Collection, Mapping, Sequence
from typing import Any

import pandas as pd
import pyarrow as pa

from swift_spark.base.arrays import Bools, Floats
from swift_spark.scan.in_memory import ALL, InMemoryFrame, Rows, pick
from swift_spark.scan.on_pandas import PandasFrame
from swift_spark.scan.worker.coercion import as_plain, holds_labels


class ArrowFrame(InMemoryFrame):
    def __init__(self, table: pa.Table | pa.RecordBatch) -> None:
        self.table, self.n_rows, self.columns = table, len(table), table.schema.names

    def label_columns(self) -> list[str]:
        return [field.name for field in self.table.schema if holds_labels(field.type)]

    def _column(self, position: int, rows: Rows = ALL) -> pa.Array:
        return pick(self.table.column(position), rows)

    def _filtered(self, kept: Bools) -> pa.Table | pa.RecordBatch:
        try:
            return self.table.filter(pa.array(kept))
        except pa.ArrowNotImplementedError:  # Arrow filters no views, so they change their type.
            arrays = [self._column(at).filter(pa.array(kept)) for at in range(len(self.columns))]
            return type(self.table).from_arrays(arrays, names=self.columns)

    def _evaluate(self, expression: str) -> pa.Array:
        used = {
            self.columns[i]: as_plain(self._column(i), self.columns[i]).to_pandas()
            for i in mentioned(expression, self.columns)
        }
        return PandasFrame(pd.DataFrame(used, pd.RangeIndex(self.n_rows)))._evaluate(expression)

    def _with_levels(self, names: Sequence[str], levels: Mapping[int, Floats]) -> Any:
        columns, fields = dict(enumerate(self.table.columns)), dict(enumerate(self.table.schema))
        for position, found in sorted(levels.items()):
            array = pa.array(found.ravel())
            if found.ndim > 1:
                array = pa.FixedSizeListArray.from_arrays(array, found.shape[1])
            columns[position], fields[position] = array, pa.field(names[position], array.type)
        metadata = _metadata(self.table.schema, {names[position] for position in levels})
        schema = pa.schema(fields.values(), metadata)
        return type(self.table).from_arrays(list(columns.values()), schema=schema)


def mentioned(expression: str, columns: Sequence[str]) -> list[int]:
    """Return the positions of the columns that an expression may read.

    >>> mentioned("age > `net pay`", ["a", "age", "net pay"])
    [1, 2]
    """
    words = {*re.findall(r"\w+", expression), *re.findall(r"`(.*?)`", expression)}
    return [position for position, name in enumerate(columns) if name in words]


def _metadata(schema: pa.Schema, replaced: Collection[str]) -> dict[bytes, bytes] | None:
    """Forget the pandas types of replaced columns, to which `to_pandas` would cast the levels."""
    if not (recorded := schema.pandas_metadata):
        return schema.metadata
    kept = [each for each in recorded["columns"] if each.get("field_name") not in replaced]
    return {**schema.metadata, b"pandas": json.dumps({**recorded, "columns": kept}).encode()}
