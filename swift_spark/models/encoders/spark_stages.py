"""Follows a vector through Spark's feature stages, back to the columns of the raw table.

A probe through Spark would cost a job, so each stage's arithmetic is restated here in NumPy, in
Spark's own order of operations. The proof then runs the real stages.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from swift_spark.base.arrays import Floats
from swift_spark.models.readers.stages import Stage
from swift_spark.models.reference import Reference

Function = Callable[[Floats], Floats]


@dataclass(frozen=True)
class Source:
    """One number of a vector, as a function of one raw column.

    Attributes
    ----------
    labels
        The column's labels, if a StringIndexer comes first.
    functions, stages
        What happens to the column, or to the codes of its labels, and the stages that do it.
    known
        The raw numbers that some stage singles out.
    is_strict
        Whether some stage fails on null or on an unseen label.
    kind
        The column's type in Spark, where an Imputer's result depends on it.
    """

    column: str
    labels: list[str] | None = None
    functions: tuple[Function, ...] = ()
    stages: tuple[Stage, ...] = ()
    known: tuple[float, ...] = ()
    is_strict: bool = False
    kind: str = "double"

    def then(self, function: Function, known: Sequence[float] = ()) -> Source:
        return replace(self, functions=(*self.functions, function), known=(*self.known, *known))

    def numbers(self, values: pd.Series) -> Floats:
        """Return what some values of the column become."""
        if self.labels is None:
            found = values.to_numpy(float)
        elif values.dtype == object:
            found = pd.Index(self.labels).get_indexer(values).astype(float)
            found[found < 0] = len(self.labels)
        else:  # Another stage reads the same column as numbers.
            found = _look_up(_by_number(self.labels), values.to_numpy(float))
        for function in self.functions:
            found = function(found)
        return found


class Opaque(Exception):
    """A stage, which is the argument, cannot be followed."""


class _Port(NamedTuple):
    """A stage, the position of one of its pairs of columns, and `imputed_rows`."""

    stage: Stage
    position: int
    imputed: pd.DataFrame


def imputed_rows(stages: Sequence[Stage], table: Reference | None) -> pd.DataFrame:
    """Return some rows of the columns that Imputers read, which show their types."""
    names = {x for each in stages if each.kind == "ImputerModel" for x in each.columns("input")}
    return table.rows(sorted(names)) if table else pd.DataFrame()


def trace(column: str, before: Sequence[Stage], imputed: pd.DataFrame) -> list[Source]:
    """Return what a column is made of, after these stages."""
    for position, stage in reversed(list(enumerate(before))):
        inputs, outputs = stage.columns("input"), stage.columns("output")
        # A stage that names no output, such as a SQLTransformer, may rewrite any column.
        if outputs and column not in outputs:
            continue
        if stage.kind not in _STAGES:
            raise Opaque(stage)
        port = _Port(stage, outputs.index(column), imputed)
        taken = inputs if stage.kind == "VectorAssembler" else [inputs[port.position]]
        sources = [x for name in taken for x in trace(name, before[:position], imputed)]
        return [_passed(each, stage) for each in _STAGES[stage.kind](port, sources)]
    return [Source(column)]


def _passed(source: Source, stage: Stage) -> Source:
    is_strict = stage.params.get("handleInvalid", "keep") != "keep"
    if stage.kind == "VectorAssembler":  # It minds only nulls that no earlier stage has filled.
        is_strict &= bool(np.isnan(source.numbers(pd.Series([np.nan]))[0]))
    return replace(source, stages=(*source.stages, stage), is_strict=source.is_strict or is_strict)


def indexed_labels(indexer: Stage, position: int) -> list[str]:
    """Return the labels of one of a StringIndexer's columns, in the order of their codes."""
    return list(indexer.fitted("labelsArray")[position])


def _by_number(labels: Sequence[str]) -> dict[float, float]:
    numbers = pd.to_numeric(labels, errors="coerce").tolist()
    return {number: code for code, number in enumerate(numbers) if number == number}


def _look_up(codes: Mapping[float, float], values: Floats) -> Floats:
    return pd.Series(values).map(codes).to_numpy(float, na_value=len(codes))


def _index(port: _Port, sources: list[Source]) -> list[Source]:
    [source], labels = sources, indexed_labels(port.stage, port.position)
    if not source.stages:
        return [replace(source, labels=labels)]
    return [source.then(partial(_look_up, _by_number(labels)), list(_by_number(labels)))]


def _index_vector(port: _Port, sources: list[Source]) -> list[Source]:
    _check_width(port, sources, port.stage.fitted("numFeatures"))
    maps = {at: dict(codes) for at, codes in dict(port.stage.fitted("categoryMaps")).items()}
    for source in (sources[at] for at in maps):
        # Only a search without end would find the raw numbers that a scaler turns into these.
        kinds = {stage.kind for stage in source.stages}
        if kinds & _SCALERS.keys() and not kinds & _DISCRETE:
            raise Opaque(port.stage)
    return [
        each.then(partial(_look_up, maps[at]), list(maps[at])) if at in maps else each
        for at, each in enumerate(sources)
    ]


def _impute(port: _Port, sources: list[Source]) -> list[Source]:
    [source], sentinel = sources, float(port.stage.params["missingValue"])
    fill = float(port.stage.fitted(port.stage.columns("input")[port.position]))
    # Spark casts the result to the column's own type.
    values = port.imputed.get(source.column, pd.Series([], dtype=float))
    if pd.api.types.infer_dtype(values) == "integer" and not source.stages:
        source, fill = replace(source, kind="long"), float(np.trunc(fill))
    elif values.dtype == "float32" and not source.stages:
        source, fill = replace(source, kind="float"), float(np.float32(fill))
    known = [] if np.isnan(sentinel) else [sentinel]
    return [source.then(lambda x: np.where(np.isnan(x) | (x == sentinel), fill, x), known)]


def _bucketize(port: _Port, sources: list[Source]) -> list[Source]:
    [source], params = sources, port.stage.params
    splits = params["splitsArray"][port.position] if "splitsArray" in params else params["splits"]
    inner = np.array(splits[1:-1], dtype=float)

    def bucket(values: Floats) -> Floats:
        return np.searchsorted(inner, values, side="right") + 1.0 * np.isnan(values)

    return [source.then(bucket, inner.tolist())]


def _one_hot(port: _Port, sources: list[Source]) -> list[Source]:
    [source], params = sources, port.stage.params
    n_levels = port.stage.fitted("categorySizes")[port.position]

    def is_level(level: int, values: Floats) -> Floats:
        return 1.0 * (
            np.where((values >= 0) & (values < n_levels) & (values % 1 == 0), values, n_levels)
            == level
        )

    width = n_levels + (params["handleInvalid"] == "keep") - params["dropLast"]
    levels = range(0 if source.labels else n_levels)
    return [source.then(partial(is_level, level), levels) for level in range(width)]


def _inverse(numbers: Floats, of_zero: float = 0.0, top: float = 1.0) -> Floats:
    return np.divide(top, numbers, out=np.full(len(numbers), of_zero), where=numbers != 0)


def _standard(stage: Stage, keys: str = "mean std withMean withStd") -> tuple[Any, Any, Any]:
    centre, spread, is_centred, is_scaled = keys.split()
    scale = _inverse(stage.fitted(spread)) if stage.params[is_scaled] else 1.0
    return stage.fitted(centre) * stage.params[is_centred], scale, 0.0


def _min_max(stage: Stage) -> tuple[Any, Any, Any]:
    low, high, lowest = stage.params["min"], stage.params["max"], stage.fitted("originalMin")
    scale = _inverse(stage.fitted("originalMax") - lowest, top=high - low)
    return lowest, scale, np.where(scale == 0, (low + high) / 2, low)


# Each gives a, b and c of (x - a) * b + c.
_SCALERS: dict[str, Callable[[Stage], tuple[Any, Any, Any]]] = {
    "StandardScalerModel": _standard,
    "RobustScalerModel": partial(_standard, keys="median range withCentering withScaling"),
    "MinMaxScalerModel": _min_max,
    "MaxAbsScalerModel": lambda stage: (0.0, _inverse(stage.fitted("maxAbs"), of_zero=1.0), 0.0),
}


def _scale(port: _Port, sources: list[Source]) -> list[Source]:
    def scaled(shift: float, factor: float, offset: float, values: Floats) -> Floats:
        return (values - shift) * factor + offset

    terms = np.stack(np.broadcast_arrays(*_SCALERS[port.stage.kind](port.stage)), axis=1)
    _check_width(port, sources, len(terms))
    return [x.then(partial(scaled, *each)) for x, each in zip(sources, terms, strict=True)]


def _check_width(port: _Port, sources: list[Source], width: int) -> None:
    if len(sources) != width:  # The raw table holds a vector.
        raise Opaque(port.stage)


_DISCRETE = {"StringIndexerModel", "OneHotEncoderModel", "Bucketizer"}
_STAGES: dict[str, Callable[[_Port, list[Source]], list[Source]]] = {
    "VectorAssembler": lambda _, sources: sources,
    "StringIndexerModel": _index,
    "VectorIndexerModel": _index_vector,
    "ImputerModel": _impute,
    "Bucketizer": _bucketize,  # Also what a QuantileDiscretizer becomes.
    "OneHotEncoderModel": _one_hot,
    **dict.fromkeys(_SCALERS, _scale),
}
