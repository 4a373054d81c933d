"""How values find their buckets. This code also runs on executors: NumPy and pyarrow only."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from swift_spark.base.arrays import Floats, Ints
from swift_spark.errors import DataError

Label = str | int | float | bool
NULL_BUCKET = 0

_SIGN = 0x8000
_INFINITY = 0x7F80
_TRUTH = {"true": 1.0, "false": 0.0}
_DECIMAL = r"^[+-]?((\d+\.?\d*|\.\d+)(e[+-]?\d+)?|inf|infinity|nan)$"


def as_numbers(values: Floats | pa.Array, column: str) -> Floats:
    """Return float64 values with NaN for null. Text must spell a number or a truth value."""
    if isinstance(values, np.ndarray):
        return values
    try:
        return _from_arrow(values.cast(pa.float64()))
    except pa.ArrowInvalid:
        values = values.cast(pa.string())
    text = pc.utf8_lower(pc.utf8_trim_whitespace(values))
    for word, number in {**_TRUTH, "": np.nan}.items():
        text = pc.if_else(pc.equal(text, word), str(number), text)
    unreadable = values.filter(pc.invert(pc.match_substring_regex(text, _DECIMAL)))
    if len(unreadable):
        raise DataError(
            f"Column {column!r} must hold numbers, but it holds {unreadable[0].as_py()[:80]!r}. "
            "Write numbers with a decimal point and nothing else, and missing values as null "
            "(for a CSV file, name other spellings in the options decimal and nullValue)."
        )
    return _from_arrow(text.cast(pa.float64()))


def _from_arrow(numbers: pa.Array) -> Floats:
    return np.asarray(numbers.to_numpy(zero_copy_only=False), dtype=np.float64)


class Intervals:
    """Finds each number's interval among sorted cuts, exactly.

    A binary search mispredicts a branch at every step. Here the top 16 bits of the value as
    float32 index a table of the buckets that such values start in, and one exact comparison
    with the next cut finishes the job. Only values among crowded cuts are searched.
    """

    has_long_integers = is_text = False

    def __init__(self, cuts: Floats) -> None:
        self.cuts = cuts
        self.size = len(cuts) + 2
        self._table: tuple[float, Ints, Floats, bool] | None = None

    def __getstate__(self) -> dict[str, Any]:
        return {**self.__dict__, "_table": None}  # Quicker to rebuild than to ship.

    def locate(self, values: Floats | pa.Array, column: str) -> Ints:
        """Return the bucket index of each value."""
        numbers = as_numbers(values, column)
        self._table = self._table or self._build_table()
        centre, starts, next_cut, crowded = self._table
        found = starts.take(_cells(numbers, centre), mode="wrap").astype(np.intp)
        found += numbers >= next_cut.take(found, mode="wrap")
        if crowded:
            short = np.flatnonzero(numbers >= next_cut.take(found, mode="wrap"))
            found[short] = np.searchsorted(self.cuts, numbers[short], side="right") + 1
        return found

    def _build_table(self) -> tuple[float, Ints, Floats, bool]:
        def ranks(centre: float) -> Ints:
            cells = _cells(self.cuts, centre).astype(np.intp)
            return np.where(cells < _SIGN, _SIGN + cells, 2 * _SIGN - cells)

        def crowding(centre: float) -> int:
            return int(np.count_nonzero(np.diff(ranks(centre)) == 0))

        # Floats are densest near zero, which suits skewed features; others need centring.
        middle = self.cuts[len(self.cuts) // 2 :][:1]
        centre = min([0.0, *middle.tolist()], key=crowding)
        buckets = np.arange(1, self.size, dtype=np.min_scalar_type(self.size))
        by_rank = buckets.repeat(np.diff(ranks(centre), prepend=-1, append=2 * _SIGN - 1))
        starts = np.stack([by_rank[_SIGN:], by_rank[_SIGN:0:-1]])
        starts[:, _INFINITY + 1 :] = NULL_BUCKET
        # No comparison with NaN holds, so nothing steps out of the null or the last bucket.
        next_cut = np.concatenate([[np.nan], self.cuts, [np.nan]])
        return centre, starts.ravel(), next_cut, crowding(centre) > 0


def _cells(numbers: Floats, centre: float) -> Ints:
    with np.errstate(over="ignore", invalid="ignore"):
        narrow = (numbers - centre if centre else numbers).astype(np.float32)
    return narrow.view(np.uint32) >> 16


class Labels:
    """Finds each label's bucket. Labels that the model does not know go to the last one."""

    def __init__(self, buckets: Mapping[Label, int], size: int, *, truncate: bool = False) -> None:
        self.buckets = dict(buckets)
        self.size = size
        self.truncate = truncate
        texts = list(map(str, buckets))
        # Long integers may share a float64, so columns of them must be handed in as text.
        self.has_long_integers = any(len(t) > 15 and t.lstrip("-").isdecimal() for t in texts)
        self.is_text = self.has_long_integers or any(isinstance(label, str) for label in buckets)
        self._texts = pa.array([*texts, None], pa.string())
        self._targets = np.array([*buckets.values(), NULL_BUCKET, size - 1], dtype=np.intp)
        self._by_number: tuple[Intervals, Ints] | None = None

    def locate(self, values: Floats | pa.Array, column: str) -> Ints:
        """Return the bucket index of each value."""
        if self.is_text and isinstance(values, pa.DictionaryArray):
            known = np.append(self.locate(values.dictionary, column), NULL_BUCKET)
            return known.take(values.indices.cast(pa.int32()).fill_null(-1).to_numpy())
        if self.is_text and not isinstance(values, np.ndarray):
            position = pc.index_in(values, value_set=self._texts.cast(values.type))
            return self._targets.take(position.fill_null(len(self._texts)).to_numpy())
        numbers = as_numbers(values, column)
        if self.is_text and np.isnan(numbers).all():
            return np.full(len(numbers), NULL_BUCKET)
        self._by_number = self._by_number or self._index_numbers(column)
        intervals, targets = self._by_number
        return targets.take(
            intervals.locate(np.trunc(numbers) if self.truncate else numbers, column)
        )

    def _index_numbers(self, column: str) -> tuple[Intervals, Ints]:
        """Give each label that spells a number an interval that holds this number alone."""
        by_number: dict[float, int] = {}
        clash = False
        for label, bucket in self.buckets.items():
            try:
                number = float(_TRUTH.get(str(label).lower(), label))
            except ValueError:
                continue
            if np.isfinite(number):
                clash |= by_number.setdefault(number, bucket) != bucket
        if clash or (self.is_text and not by_number):
            raise DataError(
                f"Column {column!r} holds numbers, but the model knows it by labels such as "
                f"{list(self.buckets)[:3]}. Hand in the labels as text, not their codes."
            )
        numbers = np.array(list(by_number), dtype=np.float64)
        intervals = Intervals(np.union1d(numbers, np.nextafter(numbers, np.inf)))
        targets = np.full(intervals.size, self.size - 1)
        targets[NULL_BUCKET] = NULL_BUCKET
        targets[intervals.locate(numbers, column)] = list(by_number.values())
        return intervals, targets


Lookup = Intervals | Labels
