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
    constants
        Numbers that the encoder may single out, in this column or another.
    categories
        Those of its type, if it is one of pandas' categoricals.
    knows_none
        Whether the encoder knows None as a label.
    nulls
        How a column of objects spells null: "None", "nan" or both. Other types leave that open.
    null
        How the encoder gets a null label. Some tell None from NaN.
    """

    name: str
    dtype: np.dtype[Any]
    sample: Values
    shares: pd.Series
    known: list[list[Any]]
    constants: Sequence[float]
    categories: pd.Index | None
    knows_none: bool
    nulls: set[str]
    null: float | None = np.nan

    @classmethod
    def of(cls, name: str, sample: pd.Series, vocabulary: Vocabulary) -> Column:
        """Describe a column by some of its values."""
        categories = getattr(sample.dtype, "categories", None)
        codes, distinct = pd.factorize(sample)
        # Before pandas 2, the distinct values come back in a wider type.
        values = _typed(pd.Series(distinct).astype(sample.dtype), vocabulary)
        sizes = pd.Series(np.bincount(codes + 1)[1:][values.index], values.to_numpy(), float)
        shares = sizes.groupby(level=0).sum() / sizes.sum()
        seen, groups = set(shares.index.tolist()), vocabulary.as_type(values.dtype)
        own = [each for each in groups if not seen.isdisjoint(each[0])]
        own = own or (groups if values.dtype == object else [])
        known = [labels for labels, _ in own]
        return cls(
            name,
            values.dtype,
            values.astype(object).reindex(codes).to_numpy(),
            shares.sort_values(ascending=False, kind="stable"),
            known if categories is None else [*known, categories.tolist()],
            vocabulary.constants,
            categories,
            knows_none=any(has_none for _, has_none in own),
            nulls=set(map(str, sample[sample.isna()])) if sample.dtype == object else set(),
        )

    @property
    def is_text(self) -> bool:
        return self.dtype.kind == "O"

    @property
    def is_number(self) -> bool:
        return self.dtype.kind in "iuf"

    @property
    def is_narrow(self) -> bool:
        """Whether a null, which needs a wider type, changes the precision of what is computed."""
        return self.dtype.kind in "iub" and self.dtype.itemsize <= 2

    @cached_property
    def known_shares(self) -> pd.Series:
        """The `shares` of the values that the encoder may know."""
        return self.shares[self.shares.index.isin([x for group in self.known for x in group])]

    @cached_property
    def usual(self) -> Any:
        """The value that stands in while other columns are probed."""
        return next(iter(self.known_shares.index), next(iter(self.shares.index), np.nan))

    @cached_property
    def usual_cell(self) -> pd.Series:
        return self.holding(as_objects([self.usual]))

    def continuous(self) -> Column:
        """Return this column with room for fractions, where that changes no arithmetic."""
        if self.dtype.kind == "f" or self.is_narrow:
            return self
        return replace(self, dtype=np.dtype(float))

    def holding(self, values: Values) -> pd.Series:
        """Return some values as the encoder takes them."""
        plain = self._plain(values)
        if self.categories is None:
            return plain
        others = [x for x in plain.dropna().unique() if x not in self.categories]
        labels = self.categories.append(pd.Index(others)) if others else self.categories
        return pd.Series(pd.Categorical(plain, labels))

    @np.errstate(all="ignore")
    def _plain(self, values: Values) -> pd.Series:
        if self.dtype.kind == "f":
            return pd.Series(values.astype(self.dtype))
        if values.dtype.kind == "f" and self.is_narrow:
            bounds = np.iinfo(self.dtype)
            whole = np.floor(values).clip(bounds.min, bounds.max)
            return pd.Series(whole.astype(np.float32 if np.isnan(whole).any() else self.dtype))
        # Truth values that were trained beside None are objects, with or without one.
        if self.is_text or pd.isna(values).any() or (self.dtype == bool and self.knows_none):
            spelled = np.where(values != values, np.array(self.null, object), values)
            return pd.Series(spelled, dtype=object)
        return pd.Series(values).astype(self.dtype)


def usual_rows(columns: Sequence[Column], given: Mapping[int, Values], n_rows: int) -> pd.DataFrame:
    """Return the usual row so many times, with other values at the top of some columns."""

    def values(column: Column, own: Values | None) -> pd.Series:
        if own is None:
            usual = column.usual_cell
            return pd.Series(usual.array.repeat(n_rows), dtype=usual.dtype)
        rest = np.full(n_rows - len(own), column.usual, own.dtype)
        return column.holding(np.concatenate([own, rest]))

    return pd.DataFrame({x.name: values(x, given.get(at)) for at, x in enumerate(columns)})


def as_objects(values: Sequence[Any]) -> Values:
    """Return labels as an array that keeps their types."""
    return pd.Series(values, dtype=object).to_numpy()


def _typed(values: pd.Series, vocabulary: Vocabulary) -> pd.Series:
    """Return distinct values with a NumPy type. Text may spell numbers, and among those null."""
    if isinstance(values.dtype, pd.CategoricalDtype):
        values = values.astype(values.cat.categories.dtype)
        vocabulary = Vocabulary([values.unique()])  # Categories of text stay text.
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
    is_code = kind == "string" and text.str.match(r"0\d").any()  # Such as a postcode.
    if kind == "empty" or is_code or not vocabulary.texts.isdisjoint(text):
        return text
    spelled = text.str.lower().replace({"true": "1", "false": "0"}).str.replace(",", ".")
    numbers = pd.to_numeric(spelled, errors="coerce").dropna()
    return numbers if 2 * len(numbers) >= len(text) else text
