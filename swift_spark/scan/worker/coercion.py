"""The type rules of every engine, stated on Arrow types."""

from __future__ import annotations

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from swift_spark.base.arrays import Floats
from swift_spark.errors import SchemaError
from swift_spark.scan.worker.inputs import Input
from swift_spark.scan.worker.packing import by_column, check_vectors


def _is_text(kind: pa.DataType) -> bool:
    """Whether a type holds text."""
    return str(kind) in ("string", "large_string", "string_view")


def _is_number(kind: pa.DataType) -> bool:
    types = pa.types
    tests = types.is_integer, types.is_floating, types.is_decimal, types.is_boolean, types.is_null
    return any(test(kind) for test in tests)


def holds_labels(kind: pa.DataType) -> bool:
    """Whether a type holds text or categories."""
    if pa.types.is_run_end_encoded(kind):
        return holds_labels(kind.value_type)
    return _is_text(kind) or pa.types.is_dictionary(kind)


def reads_as_text(kind: pa.DataType, each: Input) -> bool:
    """Whether an input of this type reaches its lookup as text, and not as numbers."""
    types = pa.types
    if _is_text(kind):
        return True
    if types.is_integer(kind) or (types.is_decimal(kind) and not kind.scale):
        return each.lookup.has_long_integers
    if not _is_number(kind):
        raise wrong_type(each.name, kind, "numbers or labels")
    return False


def as_array(column: pa.Array | pa.ChunkedArray) -> pa.Array:
    """Return a column in one piece, and in a layout that all of Arrow's functions take."""
    if pa.types.is_run_end_encoded(column.type):
        column = pc.run_end_decode(column)
    if str(column.type) == "string_view":
        column = column.cast(pa.large_string())
    if isinstance(column, pa.Array):
        return column
    try:
        return column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()
    except pa.ArrowInvalid:
        if not pa.types.is_dictionary(column.type):
            raise
        # The dictionaries hold nulls, or together more labels than their indices can number.
        return pa.concat_arrays([as_array(x.dictionary).take(x.indices) for x in column.chunks])


def as_values(array: pa.Array, each: Input) -> Floats | pa.Array:
    """Return an input as float64 with NaN for null, or as text."""
    if array.null_count == len(array):  # Tables give a column of nulls any type at all.
        return np.full(len(array), np.nan)
    if pa.types.is_dictionary(array.type):
        known = as_values(array.dictionary, each)
        if isinstance(known, np.ndarray):
            return np.append(known, np.nan).take(array.indices.cast(pa.int32()).fill_null(-1))
        return pa.DictionaryArray.from_arrays(array.indices, known)
    if reads_as_text(array.type, each):
        return array.cast(pa.string())
    return _as_floats(array)


def as_vectors(array: pa.Array, name: str, width: int) -> Floats:
    """Return a column of lists as float64, with shape (elements, rows)."""
    types = pa.types
    lists = (types.is_list, types.is_large_list, types.is_fixed_size_list)
    if not any(f(array.type) for f in lists) or not _is_number(array.type.value_type):
        raise wrong_type(name, array.type, "vectors of numbers")
    check_vectors(pc.list_value_length(array).fill_null(0).to_numpy(), width)
    return by_column(_as_floats(array.flatten()).reshape(-1, width))


def as_plain(array: pa.Array, name: str) -> pa.Array:
    """Return times or slice values with no encoding, decimal or NaN."""
    kind = array.type
    if pa.types.is_dictionary(kind):
        return as_plain(as_array(array.dictionary), name).take(array.indices)
    if isinstance(kind, pa.BaseExtensionType):
        return _spelled(array)
    if pa.types.is_nested(kind):
        raise wrong_type(name, kind, "plain values")
    if pa.types.is_decimal(kind) or pa.types.is_floating(kind):
        return pa.array(_as_floats(array), from_pandas=True)
    return array.cast(pa.string()) if pa.types.is_null(kind) else array


def wrong_type(name: str, kind: object, wanted: str) -> SchemaError:
    """Return the error for a column whose type cannot be read."""
    return SchemaError(
        f"Column {name!r} has the type {kind}, but must hold {wanted}. Convert it first."
    )


def _as_floats(array: pa.Array) -> Floats:
    if pa.types.is_decimal(array.type):  # Arrow's direct cast can miss the nearest double.
        array = array.cast(pa.string()).cast(pa.float64())
    elif pa.types.is_boolean(array.type) or pa.types.is_null(array.type):
        array = array.cast(pa.float64())
    return np.asarray(array.to_numpy(zero_copy_only=False), dtype=np.float64)


def _spelled(array: pa.Array) -> pa.Array:
    """Return intervals, periods, UUIDs and the like as Python writes them."""
    is_of_pandas = array.type.extension_name.startswith("pandas.")
    codes, known = pd.factorize(array.to_pandas() if is_of_pandas else pd.Series(array.to_pylist()))
    return pa.array(list(map(str, known)), pa.string()).take(pa.array(codes, mask=codes < 0))
