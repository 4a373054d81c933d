"""Polars DataFrames and LazyFrames, read as Arrow tables."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence
from itertools import chain
from typing import Any

import pandas as pd
import polars as pl
import pyarrow as pa

from swift_spark.base.arrays import Bools, Floats
from swift_spark.scan.frame import Frame
from swift_spark.scan.on_arrow import ArrowFrame, mentioned
from swift_spark.scan.worker.conditions import Kind
from swift_spark.scan.worker.drawing import Drawing, Sample
from swift_spark.scan.worker.folds import Feature, Fold, State
from swift_spark.scan.worker.inputs import Input
from swift_spark.scan.worker.plan import ScanPlan


class PolarsFrame(Frame):
    """Each pass collects only the columns that it reads."""

    def __init__(self, frame: pl.DataFrame | pl.LazyFrame) -> None:
        self.frame, self.schema = frame, frame.collect_schema()
        self.columns = self.schema.names()

    def label_columns(self) -> list[str]:
        labels = pl.String, pl.Categorical, pl.Enum, pl.Object
        return [name for name, kind in self.schema.items() if isinstance(kind, labels)]

    def sample(self, drawing: Drawing, size: int, seed: int) -> Sample | None:
        read = {each.position for each in drawing.inputs}
        if drawing.clock:
            read.add(self.position(drawing.clock.column.name))
        return self._collect(read).sample(drawing, size, seed)

    def raw_sample(self, positions: Sequence[int], size: int, seed: int) -> pd.DataFrame:
        return self._collect(positions).raw_sample(positions, size, seed)

    def distinct(self, positions: Sequence[int], most: int) -> list[list[Any]]:
        return self._collect(positions).distinct(positions, most)

    def count(self, plan: ScanPlan) -> Iterator[pa.RecordBatch]:
        read = {each.position for each in plan.inputs}
        if plan.clock:
            read.add(self.position(plan.clock.column.name))
        for key in plan.slice_keys:
            position = self.slice_position(key)
            read.update(mentioned(key, self.columns) if position is None else [position])
        return self._collect(read).count(plan)

    def transform(
        self, inputs: Sequence[Input], levels: Sequence[Floats]
    ) -> pl.DataFrame | pl.LazyFrame:
        _, places = self.transformed_places(inputs)

        def in_shap_space(rows: pl.DataFrame) -> pl.DataFrame:
            read = PolarsFrame(rows)._collect({each.position for each in inputs})
            return rows.with_columns(pl.DataFrame(read.transform(inputs, levels).select(places)))

        if isinstance(self.frame, pl.DataFrame):
            return in_shap_space(self.frame)
        # A filter or a selection that follows is one of the levels, so it must not run first.
        return self.frame.map_batches(
            in_shap_space,
            schema=in_shap_space(pl.DataFrame(schema=self.schema)).schema,
            predicate_pushdown=False,
            projection_pushdown=False,
        )

    def kind(self, position: int) -> Kind | None:
        return PolarsFrame(self.frame.clear())._collect([position]).kind(position)

    def fold(self, fold: Fold) -> State:
        read = {each.position for each in fold.feature.inputs}
        read |= {each.position for each in fold.columns}
        wanted = sorted(read if fold.time_position is None else {*read, fold.time_position})
        rows = self.frame.lazy().select(map(self._portable, wanted))
        # This pass may read every column, so it streams where Polars is new enough.
        parts = rows.collect_batches() if hasattr(rows, "collect_batches") else [rows.collect()]
        states = (self._placed(part, wanted).states(fold) for part in parts)
        return fold.merge(chain.from_iterable(states))

    def rows_in(self, feature: Feature, wanted: Bools) -> pl.DataFrame | pl.LazyFrame:
        position = feature.input.position

        def are_in(values: pl.Series) -> pl.Series:
            return pl.Series(self._placed(values.to_frame(), [position]).are_in(feature, wanted))

        return self.frame.filter(self._portable(position).map_batches(are_in, pl.Boolean))

    def _collect(self, positions: Collection[int]) -> ArrowFrame:
        wanted = sorted(positions)
        return self._placed(self.frame.lazy().select(map(self._portable, wanted)).collect(), wanted)

    def _placed(self, rows: pl.DataFrame, wanted: Sequence[int]) -> ArrowFrame:
        """Return some columns. Nulls stand in for the others, so that positions hold."""
        read, nulls = dict(zip(wanted, rows.to_arrow().columns, strict=True)), pa.nulls(len(rows))
        columns = [read.get(position, nulls) for position in range(len(self.columns))]
        return ArrowFrame(pa.table(columns, names=self.columns))

    def _portable(self, position: int) -> pl.Expr:
        """Return a column, as text if Arrow has no type for it."""
        column, kind = pl.nth(position), self.schema[self.columns[position]]
        if isinstance(kind, pl.Object):
            return column.map_elements(str, return_dtype=pl.String)
        return column.cast(pl.String) if str(kind).endswith("Int128") else column
