"""A sampled column as small numbers, and the way back from a set of those to a condition."""

from __future__ import annotations

import re
from dataclasses import dataclass, replace
from decimal import ROUND_FLOOR, Context
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from swift_spark.base.arrays import Bools, Ints, Numbers
from swift_spark.scan.worker.conditions import LONGEST_LABEL, Column, Condition, parsed

_MOST_STEPS = 1024  # The edges that a range is first sought among.
_FEW_LABELS = 50  # With no more values, a column is neither an id nor numbers in text.


@dataclass(frozen=True, eq=False)
class Axis:
    """Each row's `codes`: its place among the sorted `values`, or one past them if it has none.

    Conditions on an ordered axis are ranges, and on any other sets of labels.
    """

    column: Column
    values: Numbers
    codes: Ints
    is_ordered: bool
    parses: bool = False

    @classmethod
    def of(cls, column: Column, array: pa.Array) -> Axis:
        """Text is ordered where it spells ISO dates or many numbers, as in a CSV file."""
        is_ordered, parses = column.kind not in ("text", "truth"), False
        known = array.unique().drop_null()
        if column.kind == "text" and len(known):
            is_ordered = bool(re.match(r"\d{4}-\d\d-\d\d", known[0].as_py())) and (
                pc.all(pc.match_substring_regex(known, r"^\d{4}-\d\d-\d\d.{0,30}$")).as_py()
            )
            # A few words may stand for a missing number.
            if len(known) > _FEW_LABELS and parsed(known).null_count <= 3:
                array, is_ordered, parses = parsed(array), True, True
                known = array.unique().drop_null()
        known = known.take(pc.sort_indices(known))
        codes = pc.index_in(array, value_set=known).fill_null(len(known)).to_numpy()
        return cls(column, known.to_numpy(zero_copy_only=False), codes, is_ordered, parses)

    @property
    def size(self) -> int:
        """The number of codes, of which the last is for missing values."""
        return len(self.values) + 1

    @property
    def is_id(self) -> bool:
        """Whether it holds text or whole numbers that never repeat."""
        if len(self.values) < max(len(self.codes), _FEW_LABELS):
            return False
        if self.column.kind == "number" or self.parses:
            return bool((self.values == np.floor(self.values)).all())
        return not self.is_ordered

    @cached_property
    def nameable(self) -> Bools:
        """For each value, whether the sample holds all of it."""
        return np.array(
            [not isinstance(x, str) or len(x) <= LONGEST_LABEL for x in self.values], bool
        )

    def coarse(self) -> Axis:
        """Return the axis in steps of about equal numbers of rows, which are quick to search."""
        if not self.is_ordered or self.size <= _MOST_STEPS:
            return self
        counts = np.bincount(self.codes, minlength=self.size)[:-1]
        places = (counts.cumsum() - counts / 2) * _MOST_STEPS // counts.sum()
        _, firsts, steps = np.unique(places, return_index=True, return_inverse=True)
        codes = np.append(steps, len(firsts)).astype(np.int16)[self.codes]
        return replace(self, values=self.values[firsts], codes=codes)

    def condition(self, chosen: Bools, present: Bools) -> Condition:
        """Return the condition for some codes. Those that are not `present` may go either way."""
        found, inside = Condition(self.column, self.parses), np.flatnonzero(chosen & present)
        if chosen[-1]:
            return found._replace(is_missing=True)
        if not self.is_ordered or (len(inside) == 1 and self.column.kind == "number"):
            return found._replace(values=tuple(self.values[inside].tolist()))
        others = np.flatnonzero((present & ~chosen)[:-1])
        below, above = others[others < inside[0]], others[others > inside[-1]]
        return found._replace(
            low=self._cut(below[-1], inside[0]) if len(below) else None,
            high=self._cut(inside[-1], above[0]) if len(above) else None,
        )

    def _cut(self, lower: int, upper: int) -> Any:
        """Return the roundest value above that of one code, and at most that of another."""
        low, high = self.values[[lower, upper]].tolist()
        if isinstance(high, str):
            rounded: list[Any] = [high[:10], high[:16], high[:19]]  # The day, minute and second.
        elif self.column.kind == "number" or self.parses:
            digits = (Context(n, ROUND_FLOOR).create_decimal(repr(high)) for n in range(1, 18))
            rounded = [0.0, *map(float, digits)]
        else:
            time = np.datetime64(int(high), "s")
            floors = (time.astype(f"M8[{unit}]").astype("M8[s]") for unit in "YMDhm")
            rounded = [float(each.astype(np.int64)) for each in floors]
        return next((each for each in rounded if low < each <= high), high)
