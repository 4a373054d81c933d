"""Reads a model object, with whatever stands before and around its trees."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from swift_spark.models.estimators import NOT_FITTED, family, read_estimator, refusal
from swift_spark.models.readers import pipeline, stages
from swift_spark.models.reading import Hints, Reading
from swift_spark.models.wrappers import members_of


def read_object(model: Any, hints: Hints) -> Reading:
    """Read a fitted model of any library."""
    if "pyspark.Estimator" in family(model):
        raise refusal(model, NOT_FITTED)
    if "pyspark.Transformer" in family(model):
        return read_stages(stages.live_stages(model), hints)
    first, *others = members = list(members_of(model))
    if first.steps or others:
        from swift_spark.models.encoders.sklearn import read_members

        reading = read_members(members, hints)
    else:
        reading = read_estimator(first.estimator, hints)
    forest = replace(reading.forest, scale=first.scale.format(reading.forest.scale))
    return replace(reading, forest=forest)


def read_stages(found: list[stages.Stage], hints: Hints) -> Reading:
    """Read the stages of a Spark model, live or saved."""
    if not found:
        raise refusal("PipelineModel", "it has no stages")
    before, model = pipeline.split_off_model(found)
    if model.kind not in pipeline.KINDS:
        raise refusal(f"{type(model.live).__module__}.{model.kind}")
    return pipeline.read_stages(before, model, hints)
