"""Reads a Spark ML model, and follows its features back to the columns of the raw table."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from swift_spark.counts.lookup import Label
from swift_spark.errors import ModelError
from swift_spark.models.encoders.spark import read_staged
from swift_spark.models.encoders.spark_stages import (
    Opaque,
    Source,
    imputed_rows,
    indexed_labels,
    trace,
)
from swift_spark.models.forest import Feature
from swift_spark.models.readers import mllib, xgboost
from swift_spark.models.readers.stages import Stage, read_parts
from swift_spark.models.reading import Hints, Reading, codes_of, wrong_labels

_XGBOOST = ("SparkXGBClassifierModel", "SparkXGBRegressorModel", "SparkXGBRankerModel")
KINDS = (*mllib.KINDS, *_XGBOOST)


def split_off_model(stages: list[Stage]) -> tuple[list[Stage], Stage]:
    """Return the stage that predicts, and those before it. Later ones only rename its output."""
    last = max((i for i, s in enumerate(stages) if "predictionCol" in s.params), default=-1)
    return stages[:last], stages[last]


def read_stages(before: list[Stage], model: Stage, hints: Hints) -> Reading:
    """Read a model of one of the `KINDS`, as fed by the stages before it."""
    reading = _read_model(model, hints)
    forest, vector = reading.forest, str(model.params["featuresCol"])
    columns = model.params.get("features_cols") or [vector]
    imputed = imputed_rows(before, hints.reference)
    try:
        sources = [x for column in columns for x in trace(column, before, imputed)]
    except Opaque as error:
        [stage] = error.args
        raise _opaque(f"a {stage.kind}", before.index(stage) + 1, model) from None
    takes_vector = sources == [Source(vector)]
    if takes_vector:
        sources = [Source(name) for name in forest.feature_names]
    if len(sources) != len(forest.features):
        raise _opaque("a VectorAssembler that takes in a vector", len(before), model)

    forest = replace(
        forest,
        classes=_classes(forest.classes, before, model),
        features_col=vector if takes_vector else None,
    )
    if any(each.functions for each in sources):
        return read_staged(replace(reading, forest=forest), sources, before, columns, hints)
    names = hints.names([each.column for each in sources], len(sources))
    given = hints.labels(names)
    features = (
        _label(replace(feature, name=names[i]), sources[i].labels, given.get(i))
        for i, feature in enumerate(forest.features)
    )
    return replace(reading, forest=replace(forest, features=tuple(features)))


def _read_model(model: Stage, hints: Hints) -> Reading:
    if model.kind in mllib.KINDS:
        hints.refuse_missing("Spark MLlib")
        return mllib.read_stage(model)
    sentinel = xgboost.with_sentinel(Hints(missing=hints.missing), model.params.get("missing"))
    if model.live:
        booster = model.live.get_booster()
        return xgboost.read_bytes(
            bytes(booster.save_raw("ubj")), sentinel, booster, takes_codes=True
        )
    # The JSON is cut into lines at arbitrary places.
    content = b"".join(read_parts(model.path, "model")).replace(b"\n", b"")
    return xgboost.read_bytes(content, sentinel, takes_codes=True)


def _classes(numbers: tuple[str, ...], before: list[Stage], model: Stage) -> tuple[str, ...]:
    """Name the classes as the raw table does, where a StringIndexer numbered them."""
    target = model.params.get("labelCol", "")
    for stage in before:
        if stage.kind == "StringIndexerModel" and target in stage.columns("output"):
            labels = indexed_labels(stage, stage.columns("output").index(target))
            return (*labels, *numbers[len(labels) :])[: len(numbers)]
    return numbers


def _label(feature: Feature, indexed: list[str] | None, given: Sequence[Label] | None) -> Feature:
    labels = indexed or given
    if labels is None:
        return feature
    highest = max(feature.codes.values(), default=0) if feature.codes else 0
    if given is not None and (list(given) != list(labels) or highest > len(labels)):
        raise wrong_labels(feature.name, indexed or feature.codes or ())
    # With handleInvalid="keep", null and unseen labels share the code after the last.
    spare = float(len(labels)) if indexed or highest == len(labels) else np.nan
    return Feature(feature.name, codes_of(labels), spare, spare, gap=feature.gap)


def _opaque(obstacle: str, n_done: int, model: Stage) -> ModelError:
    alone = f"the folder {model.path}" if model.path else f"its {model.kind} stage"
    rest, done = f"PipelineModel(stages[{n_done}:])", f"PipelineModel(stages[:{n_done}])"
    return ModelError(
        f"The pipeline's features pass through {obstacle}, so they cannot be followed back to the "
        f"raw table. If that stage writes plain columns, monitor `{rest}` on "
        f"`{done}.transform(table)`. Otherwise monitor {alone} alone, on tables that the whole "
        "pipeline has transformed."
    )
