"""Takes apart the array columns in which rows cross from the JVM to Python.

Spark writes one array of fifty values to Arrow about twice as fast as fifty columns.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from swift_spark.base.arrays import Floats
from swift_spark.errors import DataError
from swift_spark.scan.worker.inputs import Batch

NUMBERS, TEXTS, VECTOR, TIME = "numbers", "texts", "vector", "time"


class Packing(NamedTuple):
    """The length of each array column, and for each input its array and its place in it."""

    widths: dict[str, int]
    places: list[tuple[str, int]]

    def values(self, arrays: Mapping[str, pa.Array]) -> list[Floats | pa.Array]:
        """Return the values of each input."""
        columns: dict[str, Any] = {}
        for name, width in self.widths.items():
            flat = arrays[name].flatten()
            if name == VECTOR:
                check_vectors(arrays[name].value_lengths().fill_null(0).to_numpy(), width)
            if name == TEXTS:
                rows = np.arange(0, len(flat), width, dtype=np.int32)
                columns[name] = [flat.take(rows + i) for i in range(width)]
            else:
                columns[name] = by_column(flat.to_numpy(zero_copy_only=False).reshape(-1, width))
        return [columns[name][place] for name, place in self.places]

    def from_pandas(self, columns: Sequence[pd.Series]) -> list[Floats | pa.Array]:
        """Return the values of each input, from the arrays as a pandas UDF is handed them."""

        def as_arrow(name: str, column: pd.Series) -> pa.Array:
            if name == VECTOR:  # Only these can be null or differ in length.
                return pa.array(column, pa.list_(pa.float64()))
            kind = pa.string() if name == TEXTS else pa.float64()
            flat = pa.array(np.concatenate(column.to_numpy()), kind)
            return pa.FixedSizeListArray.from_arrays(flat, self.widths[name])

        return self.values(dict(zip(self.widths, map(as_arrow, self.widths, columns), strict=True)))

    def batches(self, batches: Iterable[pa.RecordBatch]) -> Iterator[Batch]:
        """Unpack batches whose last columns are the time and the slices."""
        for batch in batches:
            arrays = dict(zip(batch.schema.names, batch.columns, strict=True))
            slices = batch.columns[len(self.widths) + (TIME in arrays) :]
            yield Batch(len(batch), self.values(arrays), arrays.get(TIME), slices)


def by_column(rows: Floats) -> Floats:
    """Transpose in strips that stay in the cache, which is several times faster than at once."""
    columns = np.empty(rows.shape[::-1])
    for start in range(0, len(rows), 256):
        columns[:, start : start + 256] = rows[start : start + 256].T
    return columns


def check_vectors(lengths: Sequence[int] | Any, width: int) -> None:
    """Refuse feature vectors that are null or do not match the model."""
    if (wrong := np.flatnonzero(np.asarray(lengths) != width)).size:
        raise DataError(
            f"The features column holds a vector of {lengths[wrong[0]]} values, but the model has "
            f"{width} features. Assemble it as in training, with no null vectors."
        )
