"""Names and numbers the values of a slice column."""

from __future__ import annotations

from datetime import UTC, datetime
from typing import Any

import numpy as np
import pyarrow as pa

from swift_spark.base.arrays import Bools, Ints
from swift_spark.base.limits import SLICE_VALUES


class SliceValues:
    """The values that one slice column has shown so far, each with a number."""

    def __init__(self, key: str) -> None:
        self.key = key
        self.numbers: dict[str | None, int] = {}

    def read(self, values: pa.Array, ignored: Bools | None = None) -> Ints:
        """Return each row's number. Rows to be ignored count as null, and not towards the limit."""
        if ignored is not None and ignored.any():
            values = values.take(pa.array(np.arange(len(values)), mask=ignored))
        encoded = values.dictionary_encode(null_encoding="encode")
        names = map(spell, encoded.dictionary.to_pylist())
        numbers = [self.numbers.setdefault(name, len(self.numbers)) for name in names]
        n_values = len(self.numbers) - (None in self.numbers)
        SLICE_VALUES.check(n_values, f"The slice column {self.key!r}")
        return np.array(numbers, np.int16).take(encoded.indices.to_numpy())


def spell(value: Any) -> str | None:
    """Name a slice value alike in every engine: pandas holds 1 as 1.0 when nulls are near."""
    if value is None or value != value:
        return None
    if isinstance(value, datetime) and value.tzinfo:
        value = value.astimezone(UTC).replace(tzinfo=None)
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    return str(value).lower() if isinstance(value, bool) else str(value)
