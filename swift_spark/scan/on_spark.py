"""Spark DataFrames, classic or over Connect."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from pyspark.errors import AnalysisException
from pyspark.sql import DataFrame
from pyspark.sql import functions as F
from pyspark.sql import types as T
from pyspark.sql.pandas.functions import pandas_udf
from pyspark.sql.pandas.types import from_arrow_schema, to_arrow_type

from swift_spark.base.arrays import Bools, Floats
from swift_spark.counts.lookup import Intervals
from swift_spark.errors import SchemaError
from swift_spark.scan.frame import Frame, with_nulls
from swift_spark.scan.predicates import as_number, in_buckets
from swift_spark.scan.pushdown import time_filter
from swift_spark.scan.shipping import collect, executor_errors, folded, map_batches, ship, unpacked
from swift_spark.scan.spellings import MARK, respelled, shared_mark
from swift_spark.scan.sql import quoted, without_nan
from swift_spark.scan.worker import partials
from swift_spark.scan.worker.census import Census
from swift_spark.scan.worker.coercion import reads_as_text, wrong_type
from swift_spark.scan.worker.conditions import Column, Kind
from swift_spark.scan.worker.counting import Counter
from swift_spark.scan.worker.drawing import Drawing, Sample
from swift_spark.scan.worker.folds import Feature, Fold, State
from swift_spark.scan.worker.inputs import Input
from swift_spark.scan.worker.packing import NUMBERS, TEXTS, TIME, VECTOR, Packing
from swift_spark.scan.worker.plan import ScanPlan

_TEXT = (T.StringType, T.CharType, T.VarcharType)
_NUMBER = (T.NumericType, T.BooleanType, T.NullType)
_TIME = (T.TimestampType, T.TimestampNTZType, T.DateType)
_KINDS: dict[Any, Kind] = {
    _TEXT: "text",
    T.BooleanType: "truth",
    _NUMBER: "number",
    T.DateType: "date",
    T.TimestampType: "instant",
    T.TimestampNTZType: "wall time",
}


class SparkFrame(Frame):
    """Inside, columns go by position (``c0``, ``c1``, ...), so no scan has a user's name in SQL."""

    def __init__(self, frame: DataFrame) -> None:
        if frame.isStreaming:
            raise SchemaError("A streaming DataFrame has no end. Monitor it inside foreachBatch.")
        self.frame = frame
        self.fields = frame.schema.fields
        self.columns = [field.name for field in self.fields]

    def label_columns(self) -> list[str]:
        return [field.name for field in self.fields if isinstance(field.dataType, _TEXT)]

    def vector_names(self, position: int) -> list[str] | None:
        recorded = self.fields[position].metadata.get("ml_attr", {})
        attributes = [each for group in recorded.get("attrs", {}).values() for each in group]
        names = {each["idx"]: each["name"] for each in attributes if "name" in each}
        complete = names and len(names) == recorded.get("num_attrs")
        return [names[index] for index in sorted(names)] if complete else None

    def sample(self, drawing: Drawing, size: int, seed: int) -> Sample | None:
        rows, arrays, packed = self._pack(self._numbered(), drawing.inputs)
        if drawing.clock:
            arrays.append(self._time(self.position(drawing.clock.column.name)))
        if not (n_rows := self.frame.count()):
            return None
        # A few rows too many, so that the driver can cut the sample to its exact size.
        fraction = (size + 6 * math.sqrt(size) + 10) / n_rows
        if fraction < 1:
            rows = rows.sample(fraction=fraction, seed=seed)

        def encode(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
            for batch in packed.batches(batches):
                yield pa.record_batch([[x.tobytes()] for x in drawing.read(batch)], Sample._fields)

        def decode(buckets: bytes, *others: bytes) -> Sample:
            by_feature = np.frombuffer(buckets, drawing.dtype).reshape(len(drawing.features), -1)
            return Sample(by_feature, *map(np.frombuffer, others))

        schema = ", ".join(f"{name} binary" for name in Sample._fields)
        with executor_errors():
            parts = map_batches(rows.selectExpr(*arrays), encode, schema).collect()
        if not parts:
            return None
        found = Sample.joined([decode(*each) for each in parts])
        return found.at(np.random.default_rng(seed).permutation(found.buckets.shape[1])[:size])

    def raw_sample(self, positions: Sequence[int], size: int, seed: int) -> pd.DataFrame:
        kinds = {at: self.fields[at].dataType for at in positions}
        # Arrow does not take every nested type, and no feature has one.
        columns = (
            _plain(at, kind, "") if isinstance(kind, _TEXT + _NUMBER + _TIME) else "double(NULL)"
            for at, kind in kinds.items()
        )
        rows = self._numbered().selectExpr(*(f"{x} AS c{i}" for i, x in enumerate(columns)))
        batches = list(unpacked(collect(rows.orderBy(F.rand(seed)).limit(size))))
        return with_nulls(pa.Table.from_batches(batches)) if batches else pd.DataFrame()

    def distinct(self, positions: Sequence[int], most: int) -> list[list[Any]]:
        columns = [_plain(at, self.fields[at].dataType, self.columns[at]) for at in positions]
        # One row for each column's value, null in the other columns, so that one pass does all.
        alone = (
            ", ".join(f"if({i == j}, {x}, NULL) AS c{j}" for j, x in enumerate(columns))
            for i in range(len(columns))
        )
        rows = self._numbered().selectExpr(
            f"inline(array({', '.join(f'struct({each})' for each in alone)}))"
        )
        found = rows.distinct().limit(most * len(columns)).collect()
        return [[row[i] for row in found if row[i] is not None] for i in range(len(columns))]

    def count(self, plan: ScanPlan) -> Iterator[pa.RecordBatch]:
        rows, groups = self._slices(plan.slice_keys)
        if clock := plan.clock:
            position = self.position(clock.column.name)
            kind = self.fields[position].dataType
            groups.insert(0, self._time(position))
            if (wanted := time_filter(f"c{position}", kind, clock)) is not None:
                rows = rows.where(wanted)
        rows, arrays, packed = self._pack(rows, plan.inputs)

        counted = map_batches(
            rows.selectExpr(*arrays, *groups),
            lambda batches: Counter(plan).count(packed.batches(batches)),
            from_arrow_schema(partials.SCHEMA),
        )
        # Merged on the cluster, so what the driver receives does not grow with the partitions.
        in_order = counted.repartition("start", "key").sortWithinPartitions(*partials.ADDRESS.names)
        streams = collect(in_order, lambda batches: partials.merge(Census(plan).watch(batches)))
        for _ in Census(plan).watch(unpacked(streams)):
            pass  # While they are compressed, too many cells take little room.
        return unpacked(streams)

    def transform(self, inputs: Sequence[Input], levels: Sequence[Floats]) -> DataFrame:
        rows, arrays, packed = self._pack(self._numbered(), inputs)
        outputs, n_arrays = len(levels[0]), len(arrays)
        fields = [f"l{i}" for i in range(len(inputs) * outputs)]

        def to_levels(*columns: pd.Series) -> pd.DataFrame:
            values = packed.from_pandas(columns)
            found = np.empty((len(inputs), outputs, len(columns[0])))
            for each, column, table, out in zip(inputs, values, levels, found, strict=True):
                table.take(each.lookup.locate(column, each.name), axis=1, out=out, mode="wrap")
            return pd.DataFrame(found.reshape(len(fields), -1).T, columns=fields, copy=False)

        fetch = ship(rows.sparkSession, to_levels)

        def in_shap_space(batches: Iterator[tuple[pd.Series, ...]]) -> Iterator[pd.DataFrame]:
            task = fetch()
            for columns in batches:
                yield task(*columns[:n_arrays])

        record = T.StructType([T.StructField(name, T.DoubleType()) for name in fields])
        udf = pandas_udf(in_shap_space, record)  # type: ignore[call-overload]
        names, places = self.transformed_places(inputs)
        columns = [f"c{i}" for i in range(len(names))]
        for j, place in enumerate(places):
            level = ", ".join(f"shap.{name}" for name in fields[j * outputs : (j + 1) * outputs])
            columns[place] = level if outputs == 1 else f"array({level})"
        # Naming each array twice keeps Spark from building it inside the UDF's operator, which
        # lacks whole-stage code generation and takes twice as long.
        shap = udf(*packed.widths, *map(F.size, packed.widths)).alias("shap")
        with_levels = rows.selectExpr("*", *arrays).select("*", shap)
        return with_levels.selectExpr(*columns).toDF(*names)

    def kind(self, position: int) -> Kind | None:
        kind = self.fields[position].dataType
        return next((name for types, name in _KINDS.items() if isinstance(kind, types)), None)

    def plain_column(self, position: int) -> Column | None:
        column = super().plain_column(position)
        if column and column.kind == "text":
            return column._replace(sql=self._as_text(position))
        return column

    def fold(self, fold: Fold) -> State:
        rows, selected, packed = self._pack(self._numbered(), fold.feature.inputs)
        if (at := fold.time_position) is not None:
            selected.append(self._time(at))
        for name, at, kind, _ in fold.columns:
            plain = _plain(at, self.fields[at].dataType, name)
            selected.append(f"{f'double(c{at})' if kind == 'number' else plain} AS slice{at}")
        return folded(rows.selectExpr(*selected), packed, fold)

    def rows_in(self, feature: Feature, wanted: Bools) -> DataFrame:
        each = feature.input
        if each.element is None:
            return self.frame.where(self.predicate(feature, wanted))
        rows, vector = self._densify(self._numbered(), each.position)
        value = without_nan(f"{vector}[{each.element}]")
        kept = rows.where(in_buckets(value, each.lookup, wanted))
        return kept.drop("dense").toDF(*self.columns)

    def predicate(self, feature: Feature, wanted: Bools) -> str:
        """Return the condition of `rows_in`. SQL lacks the function that reads an ML vector."""
        each = feature.input
        field = self.fields[each.position]
        column, lookup = quoted(field.name), each.lookup
        if each.element is not None:
            is_array = isinstance(field.dataType, T.ArrayType)
            vector = column if is_array else f"vector_to_array({column})"
            return in_buckets(without_nan(f"{vector}[{each.element}]"), lookup, wanted)
        if isinstance(lookup, Intervals) and isinstance(field.dataType, T.IntegralType):
            lookup = Intervals(np.ceil(lookup.cuts) + 0.0)  # The same buckets, and easier to read.
        if lookup.is_text and reads_as_text(_arrow_type(field.dataType, each.name), each):
            return in_buckets(self._as_text(each.position), lookup, wanted, is_text=True)
        return in_buckets(
            as_number(column, field, shared_mark(self.fields), lookup), lookup, wanted
        )

    def _time(self, at: int) -> str:
        return f"{_plain(at, self.fields[at].dataType, self.columns[at])} AS {TIME}"

    def _as_text(self, position: int) -> str:
        """Return SQL for a column as text that compares byte by byte, under no collation."""
        field = self.fields[position]
        column = quoted(field.name)
        return column if field.dataType == T.StringType() else f"cast({column} AS string)"

    def _numbered(self, *extra: Any) -> DataFrame:
        rows = self.frame.select("*", *extra) if extra else self.frame
        return rows.toDF(*(f"c{i}" for i in range(len(self.columns) + len(extra))))

    def _slices(self, keys: Sequence[str]) -> tuple[DataFrame, list[str]]:
        """Return the numbered rows with any slice expressions added, and each slice's SQL."""
        expressions, selected = [], []
        for i, key in enumerate(keys):
            if (position := self.slice_position(key)) is not None:
                kind = self.fields[position].dataType
            else:
                try:
                    expressions.append(F.expr(key))
                    kind = self.frame.select(expressions[-1]).schema[0].dataType
                except AnalysisException as error:
                    raise SchemaError(
                        f"The slice {key!r} is neither a column nor a valid SQL expression: "
                        f"{str(error).strip().splitlines()[0]}"
                    ) from None
                position = len(self.columns) + len(expressions) - 1
            selected.append(f"{_plain(position, kind, key)} AS slice{i}")
        return self._numbered(*expressions), selected

    def _pack(
        self, rows: DataFrame, inputs: Sequence[Input]
    ) -> tuple[DataFrame, list[str], Packing]:
        """Return the rows, the SQL of the arrays that hold the inputs, and how to unpack those."""
        elements: dict[str, list[str]] = {NUMBERS: [], TEXTS: []}
        arrays, widths, places = {}, dict[str, int](), []
        # Only in what the model reads as numbers is NA no label, and 1,2 no list.
        mark = shared_mark(self.fields[x.position] for x in inputs if not x.lookup.is_text)
        for each in inputs:
            column, field = f"c{each.position}", self.fields[each.position]
            if each.element is not None:
                if VECTOR not in arrays:
                    rows, arrays[VECTOR] = self._densify(rows, each.position)
                widths[VECTOR] = widths.get(VECTOR, 0) + 1
                places.append((VECTOR, each.element))
                continue
            if reads_as_text(_arrow_type(field.dataType, each.name), each):
                name, element = TEXTS, f"cast({column} AS string)"
                if MARK in field.metadata and not each.lookup.is_text:
                    element = respelled(element, field, mark)
            else:
                # Without nulls, Spark writes the array faster and Python reads it with no copy.
                name, element = NUMBERS, f"coalesce(cast({column} AS double), double('NaN'))"
            places.append((name, len(elements[name])))
            elements[name].append(element)
        for name, listed in elements.items():
            if listed:
                arrays[name], widths[name] = f"array({', '.join(listed)})", len(listed)
        return rows, [f"{sql} AS {name}" for name, sql in arrays.items()], Packing(widths, places)

    def _densify(self, rows: DataFrame, position: int) -> tuple[DataFrame, str]:
        column, kind = f"c{position}", self.fields[position].dataType
        if isinstance(kind, T.ArrayType) and isinstance(kind.elementType, T.NumericType):
            return rows, f"cast({column} AS array<double>)"
        if type(kind).__name__ != "VectorUDT":
            raise wrong_type(self.columns[position], kind.simpleString(), "vectors of numbers")
        from pyspark.ml.functions import vector_to_array

        dense = F.when(F.col(column).isNotNull(), vector_to_array(F.col(column)))
        return rows.withColumn("dense", dense), "dense"


def _arrow_type(kind: T.DataType, name: str) -> pa.DataType:
    if isinstance(kind, _TEXT):
        return pa.string()
    if isinstance(kind, _TIME):
        return pa.timestamp("us")
    if isinstance(kind, _NUMBER):
        return to_arrow_type(kind)
    raise wrong_type(name, kind.simpleString(), "plain values")


def _plain(position: int, kind: T.DataType, name: str) -> str:
    """Return a time or slice column in a type that every Spark version can write to Arrow."""
    is_text = _arrow_type(kind, name) in (pa.string(), pa.null())
    return f"cast(c{position} AS string)" if is_text else f"c{position}"
