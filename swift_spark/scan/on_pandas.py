"""pandas DataFrames."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from pandas.api import types

from swift_spark.base.arrays import Bools, Floats
from swift_spark.errors import SchemaError
from swift_spark.scan.in_memory import ALL, InMemoryFrame, Rows, pick
from swift_spark.scan.worker.coercion import as_array, holds_labels
from swift_spark.scan.worker.conditions import Kind, kind_of
from swift_spark.scan.worker.packing import by_column, check_vectors


class PandasFrame(InMemoryFrame):
    def __init__(self, frame: pd.DataFrame) -> None:
        self.frame, self.n_rows = frame, len(frame)
        self.columns = [str(name) for name in frame.columns]

    def label_columns(self) -> list[str]:
        return [
            name
            for name, kind in zip(self.columns, self.frame.dtypes, strict=True)
            if (
                holds_labels(kind.pyarrow_dtype)
                if isinstance(kind, pd.ArrowDtype)
                else isinstance(kind, pd.CategoricalDtype) or types.is_string_dtype(kind)
            )
        ]

    def raw_sample(self, positions: Sequence[int], size: int, seed: int) -> pd.DataFrame:
        return self.frame.iloc[self._drawn(size, seed), list(positions)].reset_index(drop=True)

    def kind(self, position: int) -> Kind | None:
        try:
            if self.frame.dtypes.iloc[position] == np.dtype(object):  # Only the values can tell.
                return kind_of(self._column(position).type)
            return super().kind(position)
        except (pa.ArrowNotImplementedError, UnicodeError):  # Complex numbers, or broken text.
            return None

    def _filtered(self, kept: Bools) -> pd.DataFrame:
        return self.frame.loc[kept]

    def _column(self, position: int, rows: Rows = ALL) -> pa.Array:
        column = self.frame.iloc[:, position]
        if isinstance(column.dtype, pd.ArrowDtype):
            return pick(pa.array(column), rows)
        return _as_arrow(column.iloc[rows])

    def _vectors(self, position: int, rows: Rows, width: int) -> Floats:
        column = self.frame.iloc[:, position]
        if isinstance(column.dtype, pd.ArrowDtype):
            return super()._vectors(position, rows, width)
        vectors = [x.toArray() if hasattr(x, "toArray") else x for x in column.iloc[rows]]
        check_vectors([len(each) if np.ndim(each) == 1 else 0 for each in vectors], width)
        return by_column(np.array(vectors, dtype=np.float64))

    def _evaluate(self, expression: str) -> pa.Array:
        try:
            found = pd.Series(self.frame.eval(expression, engine="python"), index=self.frame.index)
        except (
            AttributeError,
            LookupError,
            NameError,
            SyntaxError,
            TypeError,
            ValueError,
        ) as error:
            raise SchemaError(
                f"The slice {expression!r} is neither a column nor a valid pandas expression: "
                f"{error}"
            ) from None
        return _as_arrow(found)

    def _with_levels(self, names: Sequence[str], levels: Mapping[int, Floats]) -> pd.DataFrame:
        def column(position: int) -> Any:
            if (found := levels.get(position)) is None:
                return self.frame.iloc[:, position].copy().array
            return found if found.ndim == 1 else pd.Series(list(found), dtype=object).array

        columns = {position: column(position) for position in range(len(names))}
        result = pd.DataFrame(columns, index=self.frame.index, copy=False)
        added = names[len(self.columns) :]
        result.columns = pd.Index([*self.frame.columns, *added]) if added else self.frame.columns
        return result


def _as_arrow(column: pd.Series) -> pa.Array:
    kind = column.dtype
    if isinstance(kind, np.dtype) and kind.kind in "iuf":  # With no copy, and NaN left in place.
        return pa.array(
            np.ascontiguousarray(column.to_numpy(np.float64 if kind.kind == "f" else kind))
        )
    if isinstance(kind, pd.CategoricalDtype):
        known = _as_arrow(pd.Series(column.cat.categories))
        codes = column.array.codes
        return pa.DictionaryArray.from_arrays(pa.array(codes, mask=codes < 0), known)
    if isinstance(kind, pd.SparseDtype):
        return _as_arrow(column.sparse.to_dense())
    # Arrow takes ten times as long over decimals, which only the longest integers need.
    if kind == np.dtype(object) and types.infer_dtype(column) == "decimal":
        numbers = column.to_numpy(np.float64, na_value=np.nan)
        if not (np.abs(numbers) >= 2**53).any():
            return pa.array(numbers, from_pandas=True)
    try:
        return as_array(pa.array(column, from_pandas=True))
    except (pa.ArrowInvalid, pa.ArrowTypeError, OverflowError):  # Objects of mixed types.
        texts = column.astype(object).map(str, na_action="ignore")
        return pa.array(texts.to_numpy(object), pa.string(), from_pandas=True)
