"""Reads models that stand in scikit-learn's pipelines and wrappers, over the raw columns."""

from __future__ import annotations

import warnings
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from swift_spark.base.arrays import Floats
from swift_spark.base.names import loosely
from swift_spark.errors import ModelError
from swift_spark.models.encoders.blame import refusal
from swift_spark.models.encoders.columns import Column
from swift_spark.models.encoders.composing import compose
from swift_spark.models.encoders.outputs import as_inputs
from swift_spark.models.encoders.probing import Obstacle
from swift_spark.models.encoders.steps import Encoded
from swift_spark.models.encoders.vocabulary import Vocabulary
from swift_spark.models.ensembles import mean_of
from swift_spark.models.estimators import read_estimator, reader_of
from swift_spark.models.reading import Hints, Reading
from swift_spark.models.wrappers import Member

_SOME_ROWS = 200


def read_members(members: Sequence[Member], hints: Hints) -> Reading:
    """Read the mean of some models, each behind its own steps."""
    for member in members:
        reader_of(member.estimator)
    if not any(member.steps for member in members):
        readings = _alike([read_estimator(member.estimator, hints) for member in members])
        # Members that learned different codes for their labels are read as if behind encoders.
        if all(each.forest.features == readings[0].forest.features for each in readings):
            return mean_of(readings)
    hints.refuse_vector()
    table = Encoded.of(members[0], hints)
    try:
        return _read(members, table, hints)
    except Obstacle as obstacle:
        rest = Hints(missing=hints.missing)
        raise refusal(members[0], table, obstacle, lambda x, y: _read([x], y, rest)) from None


def _read(members: Sequence[Member], table: Encoded, hints: Hints) -> Reading:
    # The members of an ensemble may share their steps, which then run once.
    keys = [tuple(id(step.transformer) for step in member.steps) for member in members]
    tables = {key: replace(table, steps=x.steps) for key, x in zip(keys, members, strict=True)}
    tables[keys[0]] = table
    behind = (_hints_behind(tables[key], hints) for key in keys)
    readings = _alike(list(map(read_estimator, (x.estimator for x in members), behind)))
    for key, reading in zip(keys, readings, strict=True):
        _check_handover(tables[key], reading)

    def encode(rows: pd.DataFrame) -> Floats:
        outputs = {key: each.run(rows) for key, each in tables.items()}
        inputs = [as_inputs(outputs[key], x) for key, x in zip(keys, readings, strict=True)]
        return np.hstack(inputs) if len(inputs) > 1 else inputs[0]

    codes = [each.codes or () for reading in readings for each in reading.forest.features]
    own = [group for each in tables.values() for group in each.vocabulary.groups]
    vocabulary = Vocabulary([*own, *codes, *hints.categories.values()])
    columns = [Column.of(name, values, vocabulary) for name, values in table.sample.items()]
    reading = compose(readings, columns, encode)
    hints.labels(reading.forest.feature_names)  # Refuses the categories of what is no feature.
    return reading


def _alike(readings: list[Reading]) -> list[Reading]:
    if len({each.forest.classes for each in readings}) > 1:
        raise ModelError(
            "The members of the ensemble know different classes. Calibrate with ensemble=False."
        )
    return readings


def _check_handover(table: Encoded, reading: Reading) -> None:
    """Stop unless the whole pipeline gives on raw rows what its parts give here."""
    try:
        output = table.run_sample(_SOME_ROWS)
        with warnings.catch_warnings(action="ignore"):
            served = (reading.serve or reading.predict)(output)
    except Exception:  # A reference may hold rows or types that the pipeline could not serve.
        return
    gap = np.abs(reading.predict(as_inputs(output, reading)) - served).max()
    if not gap <= reading.tolerance * np.abs(served).max():
        raise ModelError(
            f"The pipeline's model does not take the last step's output as it is read here (the "
            f"outputs differ by {gap:.3g}). Monitor the model alone, on that step's output."
        )


def _hints_behind(table: Encoded, hints: Hints) -> Hints:
    """Return the hints for the model behind the steps, which may pass labels on to it."""
    names, labels = table.columns, {loosely(k): x for k, x in hints.categories.items()}
    is_label = [isinstance(x, str) for x in table.usual.iloc[0]]
    is_label |= table.usual.dtypes.map(lambda kind: kind == "category").to_numpy(bool)
    label_columns = [name for name, flag in zip(names, is_label, strict=True) if flag]
    # A ColumnTransformer puts its own names in front.
    sources = {x: loosely(x.rpartition("__")[2]) for x in (label_columns if table.steps else names)}
    categories = {name: labels[source] for name, source in sources.items() if source in labels}
    return Hints(names, categories, hints.missing, label_columns, reference=table)
