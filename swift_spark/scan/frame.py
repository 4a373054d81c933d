"""What the rest of the package asks of a table, whichever engine holds it."""

from __future__ import annotations

import re
from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from typing import Any

import pandas as pd
import pyarrow as pa

from swift_spark.base.arrays import Bools, Floats
from swift_spark.base.names import bind, loosely
from swift_spark.base.periods import TimeColumn
from swift_spark.scan.sql import quoted
from swift_spark.scan.worker.conditions import Column, Kind
from swift_spark.scan.worker.drawing import Drawing, Sample
from swift_spark.scan.worker.folds import Feature, Fold, State
from swift_spark.scan.worker.inputs import Input
from swift_spark.scan.worker.plan import ScanPlan


def with_nulls(table: pa.Table) -> pd.DataFrame:
    """Return a table in pandas, in types that leave open whether a null is None or NaN."""
    integers = {pa.from_numpy_dtype(x.lower()): x for x in ("Int8", "Int16", "Int32", "Int64")}
    kinds = {pa.string(): "string", pa.large_string(): "string", pa.bool_(): "boolean", **integers}
    nullable = {kind: pd.api.types.pandas_dtype(name) for kind, name in kinds.items()}
    return table.to_pandas(types_mapper=nullable.get)


class Frame(ABC):
    """A user's table. Nothing here changes it, caches it or alters its session."""

    columns: list[str]

    def has(self, name: str | None) -> bool:
        """Whether some column goes by this name."""
        return name is not None and loosely(name) in map(loosely, self.columns)

    def position(self, name: str) -> int:
        """Return the position of the column that goes by this name."""
        return bind([name], self.columns)[0]

    def slice_position(self, key: str) -> int | None:
        """Return the position of a slice column, or None if the key is an expression."""
        return self.position(key) if self.has(key) or re.fullmatch(r"\w*", key) else None

    def check_groups(self, time: TimeColumn | None, slice_by: Sequence[str]) -> None:
        """Refuse a time or slice column that the frame lacks."""
        for key in slice_by:
            self.slice_position(key)
        if time:
            self.position(time.name)

    def transformed_places(self, inputs: Sequence[Input]) -> tuple[list[str], list[int]]:
        """Return the columns after `transform`, and the position there of each input's level."""
        elements = [each.name for each in inputs if each.element is not None]
        names = self.columns + [name for name in elements if name not in self.columns]
        return names, [x.position if x.element is None else names.index(x.name) for x in inputs]

    def vector_names(self, position: int) -> list[str] | None:
        """Return the names of a vector column's elements, where the frame records them all."""
        return None

    def plain_column(self, position: int) -> Column | None:
        """Return a column that conditions can be put on, or None if it is of no such kind."""
        name, kind = self.columns[position], self.kind(position)
        return kind and Column(name, position, kind, quoted(name))

    @abstractmethod
    def kind(self, position: int) -> Kind | None:
        """Return what a column holds, if that is numbers, truth values, text or times."""

    @abstractmethod
    def label_columns(self) -> list[str]:
        """Return the columns of text or categories."""

    @abstractmethod
    def sample(self, drawing: Drawing, size: int, seed: int) -> Sample | None:
        """Return all rows, or a uniform sample of `size` rows. None if there are no rows."""

    @abstractmethod
    def raw_sample(self, positions: Sequence[int], size: int, seed: int) -> pd.DataFrame:
        """Return a uniform sample of some columns, with their values as they are."""

    @abstractmethod
    def distinct(self, positions: Sequence[int], most: int) -> list[list[Any]]:
        """Return the distinct values of some columns. Past `most` of one, the rest may be lost."""

    @abstractmethod
    def count(self, plan: ScanPlan) -> Iterable[pa.RecordBatch]:
        """Run the plan over all rows, in one pass, and return its partial totals."""

    @abstractmethod
    def transform(self, inputs: Sequence[Input], levels: Sequence[Floats]) -> Any:
        """Return a frame of the same kind, with each input replaced by its level."""

    @abstractmethod
    def fold(self, fold: Fold) -> State:
        """Return the state of all rows, in one pass."""

    @abstractmethod
    def rows_in(self, feature: Feature, wanted: Bools) -> Any:
        """Return a frame of the same kind, with the rows in the wanted buckets of a feature."""
