"""pandas DataFrames, counted on the driver's threads by the code that executors run."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from pandas.api import types

from swift_spark.base.arrays import Floats
from swift_spark.base.threads import in_threads, spans
from swift_spark.counts.lookup import as_numbers
from swift_spark.errors import SchemaError
from swift_spark.scan.frame import Frame, Sample
from swift_spark.scan.worker.counting import Counter
from swift_spark.scan.worker.inputs import Batch, Input, bucket_indices
from swift_spark.scan.worker.packing import by_column, check_vectors
from swift_spark.scan.worker.partials import Partial, merge

_BATCH_ROWS = 2**15
_NUMBERS = {"boolean", "decimal", "empty", "floating", "integer", "mixed-integer-float"}
_TEXTS = {"string", "mixed", "mixed-integer"}


class PandasFrame(Frame):
    def __init__(self, frame: pd.DataFrame) -> None:
        self.frame = frame
        self.columns = [str(name) for name in frame.columns]

    def label_columns(self) -> list[str]:
        return [
            name
            for name, kind in zip(self.columns, self.frame.dtypes, strict=True)
            if isinstance(kind, pd.CategoricalDtype) or types.is_string_dtype(kind)
        ]

    def sample(
        self, features: Sequence[Input], prediction: Input | None, size: int, seed: int
    ) -> Sample | None:
        rows = self.frame
        if len(rows) > size:
            rows = rows.take(np.sort(np.random.default_rng(seed).choice(len(rows), size, False)))
        if not len(rows):
            return None
        buckets = np.stack(list(map(bucket_indices, features, self._values(rows, features))))
        if prediction is None:
            return Sample(buckets, np.zeros(0))
        return Sample(buckets, as_numbers(self._values(rows, [prediction])[0], prediction.name))

    def count(self, counter: Counter) -> list[Partial]:
        slices = [_as_arrow(self._slice(key)) for key in counter.slice_keys]
        times = None
        if counter.clock:
            times = _as_arrow(self.frame.iloc[:, self.position(counter.clock.column.name)])

        def count_rows(rows: slice) -> list[Partial]:
            values = self._values(self.frame.iloc[rows], counter.inputs)
            whole = Batch(values, None if times is None else times[rows], [s[rows] for s in slices])
            return list(counter.count(map(whole.part, spans(len(values[0]), _BATCH_ROWS))))

        shares = spans(len(self.frame), _BATCH_ROWS * (4 if len(counter.inputs) < 200 else 1))
        partials = [partial for some in in_threads(count_rows, shares) for partial in some]
        partials.sort(key=lambda p: (p.window, p.key, p.value is None, p.value or "", p.part))
        return list(merge(partials, counter.slice_keys))

    def transform(self, inputs: Sequence[Input], levels: Sequence[Floats]) -> pd.DataFrame:
        vectors = self._vectors(self.frame, inputs)
        series = [self.frame.iloc[:, each.position] for each in inputs]

        def to_levels(j: int) -> Any:
            each = inputs[j]
            values = self._read(series[j], each) if each.element is None else vectors[each.element]
            found = np.empty((len(values), len(levels[j])))
            for rows in spans(len(values), _BATCH_ROWS):
                buckets = each.lookup.locate(values[rows], each.name)
                levels[j].T.take(buckets, axis=0, out=found[rows], mode="wrap")
            return (
                found[:, 0] if len(levels[j]) == 1 else pd.Series(list(found), dtype=object).array
            )

        names = list(self.frame.columns)
        replaced = {}
        for each, column in zip(inputs, in_threads(to_levels, range(len(inputs))), strict=True):
            if each.element is not None and each.name not in names:
                names.append(each.name)
            replaced[each.position if each.element is None else names.index(each.name)] = column
        columns = {
            i: replaced[i] if i in replaced else self.frame.iloc[:, i].copy().array
            for i in range(len(names))
        }
        result = pd.DataFrame(columns, index=self.frame.index, copy=False)
        result.columns = self.frame.columns if len(names) == len(self.columns) else pd.Index(names)
        return result

    def _slice(self, key: str) -> pd.Series:
        if (position := self.slice_position(key)) is not None:
            return self.frame.iloc[:, position]
        try:
            return pd.Series(self.frame.eval(key, engine="python"), index=self.frame.index)
        except (
            AttributeError,
            LookupError,
            NameError,
            SyntaxError,
            TypeError,
            ValueError,
        ) as error:
            raise SchemaError(
                f"The slice {key!r} is neither a column nor a valid pandas expression: {error}"
            ) from None

    def _values(self, rows: pd.DataFrame, inputs: Sequence[Input]) -> list[Floats | pa.Array]:
        vectors = self._vectors(rows, inputs)
        return [
            self._read(rows.iloc[:, each.position], each)
            if each.element is None
            else vectors[each.element]
            for each in inputs
        ]

    def _vectors(self, rows: pd.DataFrame, inputs: Sequence[Input]) -> Floats:
        """Return the features column as (features, rows), if the inputs come from one."""
        width = sum(each.element is not None for each in inputs)
        if not width or not len(rows):
            return np.zeros((width, 0))
        column = rows.iloc[:, inputs[0].position]
        vectors = [each.toArray() if hasattr(each, "toArray") else each for each in column]
        check_vectors([len(each) if np.ndim(each) == 1 else 0 for each in vectors], width)
        return by_column(np.array(vectors, dtype=np.float64))

    def _read(self, column: pd.Series, each: Input) -> Floats | pa.Array:
        if isinstance(column.dtype, pd.CategoricalDtype):
            known, codes = self._read(pd.Series(column.cat.categories), each), column.cat.codes
            if isinstance(known, np.ndarray):
                return np.append(known, np.nan).take(codes)
            return pa.DictionaryArray.from_arrays(pa.array(codes, mask=codes.to_numpy() < 0), known)
        if isinstance(column.dtype, pd.ArrowDtype) and column.dtype.kind == "O":
            column = column.astype(object)
        kind = "string" if column.dtype.kind == "U" else types.infer_dtype(column, skipna=True)
        if kind in _TEXTS or (kind in ("integer", "decimal") and each.lookup.has_long_integers):
            text = column if kind == "string" else _spelled(column)
            return _whole(pa.array(text, from_pandas=True)).cast(pa.string())
        if isinstance(column.dtype, np.dtype) and column.dtype.kind in "biuf":
            return np.ascontiguousarray(column, dtype=np.float64)
        present = column.notna().to_numpy()
        if kind not in _NUMBERS and present.any():
            self.refuse_type(each.position, kind, "numbers or labels")
        numbers = np.full(len(column), np.nan)
        numbers[present] = column[present].to_numpy(np.float64)
        return numbers


def _spelled(column: pd.Series) -> pd.Series:
    return column.astype(object).map(str, na_action="ignore")


def _as_arrow(column: pd.Series) -> pa.Array:
    """Return a time or slice column as Spark would hand it over."""
    if isinstance(column.dtype, pd.CategoricalDtype):
        known, codes = _as_arrow(pd.Series(column.cat.categories)), column.cat.codes.to_numpy()
        return known.take(pa.array(codes, mask=codes < 0))
    try:
        array = _whole(pa.array(column, from_pandas=True))
    except (pa.ArrowInvalid, pa.ArrowTypeError):
        array = pa.array(_spelled(column), from_pandas=True)
    if pa.types.is_dictionary(array.type):
        array = array.dictionary_decode()
    if isinstance(array.type, pa.BaseExtensionType):  # Intervals, periods, UUIDs.
        array = pa.array(_spelled(column), pa.string(), from_pandas=True)
    if pa.types.is_nested(array.type):
        raise SchemaError(f"Column {column.name!r} holds lists or records: use plain values.")
    return array.cast(pa.string()).cast(pa.float64()) if pa.types.is_decimal(array.type) else array


def _whole(array: pa.Array | pa.ChunkedArray) -> pa.Array:
    return array.combine_chunks() if isinstance(array, pa.ChunkedArray) else array
