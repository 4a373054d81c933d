"""The type rules of every engine, stated on Arrow types."""

from __future__ import annotations

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from swift_spark.base.arrays import Floats
from swift_spark.errors import SchemaError
from swift_spark.scan.worker.inputs import Input


def _is_text(kind: pa.DataType) -> bool:
    """Whether a type holds text."""
    return str(kind) in ("string", "large_string", "string_view")


def reads_as_text(kind: pa.DataType, each: Input) -> bool:
    """Whether an input of this type reaches its lookup as text, and not as numbers."""
    types = pa.types
    if _is_text(kind):
        return True
    if types.is_integer(kind) or (types.is_decimal(kind) and not kind.scale):
        return each.lookup.has_long_integers
    if not any(
        f(kind) for f in (types.is_floating, types.is_decimal, types.is_boolean, types.is_null)
    ):
        raise wrong_type(each.name, kind, "numbers or labels")
    return False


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
    if pa.types.is_decimal(array.type) or pa.types.is_boolean(array.type):
        array = _as_doubles(array)
    return np.asarray(array.to_numpy(zero_copy_only=False), dtype=np.float64)


def as_plain(array: pa.Array, name: str) -> pa.Array:
    """Return times or slice values with no encoding, decimal or NaN."""
    if pa.types.is_dictionary(array.type):
        array = array.dictionary_decode()
    if pa.types.is_nested(array.type):
        raise wrong_type(name, array.type, "plain values")
    if pa.types.is_decimal(array.type):
        return _as_doubles(array)
    if pa.types.is_floating(array.type):
        return pc.if_else(pc.is_nan(array), None, array)
    return array.cast(pa.string()) if pa.types.is_null(array.type) else array


def wrong_type(name: str, kind: object, wanted: str) -> SchemaError:
    """Return the error for a column whose type cannot be read."""
    return SchemaError(
        f"Column {name!r} has the type {kind}, but must hold {wanted}. Convert it first."
    )


def _as_doubles(array: pa.Array) -> pa.Array:
    # Arrow's direct cast of a decimal can miss the nearest double.
    return (array.cast(pa.string()) if pa.types.is_decimal(array.type) else array).cast(
        pa.float64()
    )
