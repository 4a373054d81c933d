"""Any plain column as numbers or text, alike in every engine, and conditions on its values."""

from __future__ import annotations

from typing import Any, Literal, NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from swift_spark.base.arrays import Bools
from swift_spark.scan.worker.coercion import as_plain, holds_labels

Kind = Literal["number", "truth", "text", "date", "instant", "wall time"]

LONGEST_LABEL = 256
_TICKS = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}
_NUMBER = r"^[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?$"


class Column(NamedTuple):
    """A plain column of a frame, and the SQL that stands for its values."""

    name: str
    position: int
    kind: Kind
    sql: str


def kind_of(kind: pa.DataType) -> Kind | None:
    """Return what a type holds, or None if it is nested or has no order that SQL can state."""
    types = pa.types
    if types.is_dictionary(kind) or types.is_run_end_encoded(kind):
        return kind_of(kind.value_type)
    if holds_labels(kind):
        return "text"
    if types.is_timestamp(kind):
        return "instant" if kind.tz else "wall time"
    if types.is_date(kind):
        return "date"
    if types.is_boolean(kind):
        return "truth"
    numbers = types.is_integer, types.is_floating, types.is_decimal, types.is_null
    return "number" if any(test(kind) for test in numbers) else None


def comparable(array: pa.Array, column: Column) -> pa.Array:
    """Return text, cut just past the longest label, or float64 with no NaN. Times are seconds."""
    wanted = pa.large_string() if column.kind == "text" else pa.float64()
    if array.null_count == len(array):  # Tables give a column of nulls any type at all.
        return pa.nulls(len(array), wanted)
    array = as_plain(array, column.name)
    if column.kind == "text":
        array = array.cast(wanted)
        is_long = (pc.max(pc.binary_length(array)).as_py() or 0) > LONGEST_LABEL
        return pc.utf8_slice_codeunits(array, 0, LONGEST_LABEL + 1) if is_long else array
    if pa.types.is_date(array.type):
        array = array.cast(pa.timestamp("ms"))
    if pa.types.is_timestamp(array.type):
        seconds = array.cast(pa.int64()).fill_null(0).to_numpy() // _TICKS[array.type.unit]
        array = pa.array(seconds, mask=array.is_null().to_numpy(zero_copy_only=False))
    return pc.add(array.cast(wanted, safe=False), 0.0)  # Adding zero drops a -0.


def parsed(text: pa.Array) -> pa.Array:
    """Return the numbers that text spells, and null for any other text."""
    text = pc.ascii_trim_whitespace(text)
    return pc.if_else(pc.match_substring_regex(text, _NUMBER), text, None).cast(pa.float64())


class Condition(NamedTuple):
    """One of some values, a missing value, or else a value in ``[low, high)``.

    With `parses`, the values are the numbers that the column's text spells.
    """

    column: Column
    parses: bool = False
    values: tuple[Any, ...] = ()
    is_missing: bool = False
    low: Any = None
    high: Any = None

    def holds(self, array: pa.Array) -> Bools:
        """Return whether it holds for each of the column's `comparable` values."""
        array = parsed(array) if self.parses else array
        found = array.is_null() if self.is_missing else array.is_valid()
        if self.values:
            found = pc.is_in(array, value_set=pa.array(self.values, array.type))
        for compare, edge in ((pc.greater_equal, self.low), (pc.less, self.high)):
            if edge is not None:
                found = pc.and_kleene(found, compare(array, pa.scalar(edge, array.type)))
        return found.to_numpy(zero_copy_only=False)
