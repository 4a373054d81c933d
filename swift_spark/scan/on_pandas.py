"""pandas DataFrames, counted on the driver's threads by the code that executors run."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import chain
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
from swift_spark.scan.worker.census import Census
from swift_spark.scan.worker.coercion import as_values
from swift_spark.scan.worker.counting import Counter
from swift_spark.scan.worker.inputs import Batch, Input, bucket_indices
from swift_spark.scan.worker.packing import by_column, check_vectors
from swift_spark.scan.worker.plan import ScanPlan

_BATCH_ROWS = 2**15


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

    def count(self, plan: ScanPlan) -> Iterator[pa.RecordBatch]:
        slices = [_as_arrow(self._slice(key), spells=True) for key in plan.slice_keys]
        times = None
        if plan.clock:
            column = self.frame.iloc[:, self.position(plan.clock.column.name)]
            times = _as_arrow(column, spells=True)
        groups = Batch(len(self.frame), [], times, slices)
        shares = spans(len(self.frame), _BATCH_ROWS * (4 if len(plan.inputs) < 200 else 1))
        if (times is not None or slices) and Census(plan).could_refuse(len(self.frame)):
            Counter(plan).survey(map(groups.part, shares))

        def count_rows(rows: slice) -> list[pa.RecordBatch]:
            values = self._values(self.frame.iloc[rows], plan.inputs)
            share = groups.part(rows)._replace(values=values)
            return list(Counter(plan).count(map(share.part, spans(share.n_rows, _BATCH_ROWS))))

        return chain.from_iterable(in_threads(count_rows, shares))

    def transform(self, inputs: Sequence[Input], levels: Sequence[Floats]) -> pd.DataFrame:
        vectors = self._vectors(self.frame, inputs)
        series = [self.frame.iloc[:, each.position] for each in inputs]

        def to_levels(j: int) -> Any:
            each = inputs[j]
            values = (
                as_values(_as_arrow(series[j]), each)
                if each.element is None
                else vectors[each.element]
            )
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
            as_values(_as_arrow(rows.iloc[:, each.position]), each)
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


def _as_arrow(column: pd.Series, *, spells: bool = False) -> pa.Array:
    """Return a column as it is. With `spells`, intervals, periods and UUIDs become text."""
    kind = column.dtype
    if isinstance(kind, np.dtype) and kind.kind in "iuf":  # With no copy, and NaN left in place.
        return pa.array(
            np.ascontiguousarray(column.to_numpy(np.float64 if kind.kind == "f" else kind))
        )
    if isinstance(kind, pd.CategoricalDtype):
        known = _as_arrow(pd.Series(column.cat.categories), spells=spells)
        codes = column.array.codes
        return pa.DictionaryArray.from_arrays(pa.array(codes, mask=codes < 0), known)
    if isinstance(kind, pd.SparseDtype):
        return _as_arrow(column.sparse.to_dense(), spells=spells)
    try:
        array = pa.array(column, from_pandas=True)
    except (pa.ArrowInvalid, pa.ArrowTypeError, OverflowError):  # Objects of mixed types.
        return _spelled(column)
    if spells and isinstance(array.type, pa.BaseExtensionType):
        return _spelled(column)
    return array.combine_chunks() if isinstance(array, pa.ChunkedArray) else array


def _spelled(column: pd.Series) -> pa.Array:
    texts = column.astype(object).map(str, na_action="ignore")
    return pa.array(texts.to_numpy(object), pa.string(), from_pandas=True)
