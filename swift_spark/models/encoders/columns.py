"""The raw columns that an encoder takes, with the types in which it takes them."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from swift_spark.models.encoders.vocabulary import Vocabulary

Values = NDArray[Any]


@dataclass(frozen=True)
class Column:
    """One raw column.

    Attributes
    ----------
    sample
        Its value in each sampled row.
    shares
        The share of the sampled rows that holds each value, from the most frequent.
    known
        The groups of the encoder's vocabulary that may be this column's labels.
    null
        None or NaN, which some encoders tell apart.
    """

    name: str
    dtype: np.dtype[Any]
    sample: Values
    shares: pd.Series
    known: Vocabulary
    null: float | None = np.nan

    @classmethod
    def of(cls, name: str, sample: pd.Series, vocabulary: Vocabulary) -> Column:
        """Describe a column by some of its values."""
        sample = sample.reset_index(drop=True)
        values = _typed(sample, vocabulary)
        shares = values.value_counts(normalize=True).sort_index(key=lambda x: x.map(str))
        shares = shares.sort_values(ascending=False, kind="stable")
        seen = set(shares.index)
        groups = [(_as_type(group, values.dtype), group) for group in vocabulary]
        own = [(labels, group) for labels, group in groups if not seen.isdisjoint(labels)]
        if not own and values.dtype == object:
            own = [(labels, group) for labels, group in groups if labels]
        known = [list(each) for each in dict.fromkeys(tuple(labels) for labels, _ in own)]
        has_none = any(None in group for _, group in own)
        null = None if has_none and values.dtype == object else np.nan
        by_row = values.astype(object).reindex(sample.index).to_numpy()
        return cls(name, values.dtype, by_row, shares, known, null)

    @property
    def is_text(self) -> bool:
        return self.dtype.kind == "O"

    @property
    def is_number(self) -> bool:
        return self.dtype.kind in "iuf"

    @property
    def is_narrow_integer(self) -> bool:
        """Whether a null, which needs a wider type, changes the precision of what is computed."""
        return self.dtype.kind in "iu" and self.dtype.itemsize <= 2

    @cached_property
    def known_shares(self) -> pd.Series:
        """The `shares` of the values that the encoder may know."""
        return self.shares[self.shares.index.isin([x for group in self.known for x in group])]

    @cached_property
    def usual(self) -> Any:
        """The value that stands in while other columns are probed."""
        return next(iter(self.known_shares.index), next(iter(self.shares.index), np.nan))

    def continuous(self) -> Column:
        """Return this column with room for fractions, where that changes no arithmetic."""
        if self.dtype.kind == "f" or self.is_narrow_integer:
            return self
        return replace(self, dtype=np.dtype(float))

    @np.errstate(all="ignore")
    def holding(self, values: Values) -> pd.Series:
        """Return some values as the encoder takes them."""
        if self.dtype.kind == "f":
            return pd.Series(values.astype(self.dtype))
        if values.dtype.kind == "f" and self.is_narrow_integer:
            bounds = np.iinfo(self.dtype)
            whole = np.floor(values).clip(bounds.min, bounds.max)
            return pd.Series(whole.astype(np.float32 if np.isnan(whole).any() else self.dtype))
        is_null = pd.isna(values)
        if self.is_text or is_null.any():
            return pd.Series(np.where(is_null, np.array(self.null, object), values), dtype=object)
        return pd.Series(values).astype(self.dtype)


def usual_rows(columns: Sequence[Column], given: Mapping[int, Values], n_rows: int) -> pd.DataFrame:
    """Return the usual row so many times, with other values at the top of some columns."""

    def values(column: Column, own: Values | None) -> pd.Series:
        if own is None:
            usual = column.holding(as_objects([column.usual]))
            return pd.Series(usual.to_numpy().repeat(n_rows), dtype=usual.dtype)
        rest = np.full(n_rows - len(own), column.usual, own.dtype)
        return column.holding(np.concatenate([own, rest]))

    return pd.DataFrame({x.name: values(x, given.get(at)) for at, x in enumerate(columns)})


def as_objects(values: Sequence[Any]) -> Values:
    """Return labels as an array that keeps their types."""
    return pd.Series(values, dtype=object).to_numpy()


def _typed(sample: pd.Series, vocabulary: Vocabulary) -> pd.Series:
    """Return the values that are not null, with a NumPy type. Text may spell numbers."""
    values = sample.dropna()
    if isinstance(values.dtype, pd.CategoricalDtype):
        values = values.astype(values.cat.categories.dtype)
    kind = getattr(values.dtype, "numpy_dtype", values.dtype)
    if isinstance(kind, np.dtype) and kind.kind in "biuf":
        return values.astype(kind)
    values = values.astype(object)
    kind = pd.api.types.infer_dtype(values)
    if kind.startswith(("date", "time", "period")):
        return pd.to_datetime(values.map(str), utc=True, errors="coerce").dt.tz_localize(None)
    if kind == "boolean":
        return values.astype(bool)
    text = values.map(str).astype(object)
    seen = set(text)
    is_code = kind == "string" and text.str.match(r"0\d").any()  # Such as a postcode.
    if kind == "empty" or is_code or any(not seen.isdisjoint(group) for group in vocabulary):
        return text
    spelled = text.str.lower().replace({"true": "1", "false": "0"}).str.replace(",", ".")
    numbers = pd.to_numeric(spelled, errors="coerce").dropna()
    return numbers if 2 * len(numbers) >= len(text) else text


def _as_type(group: Sequence[Any], dtype: np.dtype[Any]) -> list[Any]:
    """Return those values that a column of this type can hold. A step may spell its integers."""
    if dtype.kind == "O":
        return [x for x in group if isinstance(x, str)]
    if dtype.kind == "f":
        numbers = (x for x in group if isinstance(x, int | float) and abs(x) < 1e38)
        return [int(x) if x == int(x) and abs(x) < 2**53 else x for x in numbers]
    if dtype.kind not in "iu":
        return []
    spelled = (
        int(x) if isinstance(x, str) and x.removeprefix("-").isdecimal() else x for x in group
    )
    bounds = np.iinfo(dtype)
    fitting = (x for x in spelled if isinstance(x, int | float) and bounds.min <= x <= bounds.max)
    return [int(x) for x in fitting if x == int(x)]
