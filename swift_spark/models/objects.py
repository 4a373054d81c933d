"""Reads a model object, with whatever stands before and around its trees."""

from __future__ import annotations

from typing import Any

from swift_spark.models.estimators import NOT_FITTED, family, read_estimator, refusal
from swift_spark.models.readers import pipeline, stages
from swift_spark.models.reading import Hints, Reading


def read_object(model: Any, hints: Hints) -> Reading:
    """Read a fitted model of any library."""
    if "pyspark.Estimator" in family(model):
        raise refusal(model, NOT_FITTED)
    if "pyspark.Transformer" in family(model):
        return read_stages(stages.live_stages(model), hints)
    return read_estimator(model, hints)


def read_stages(found: list[stages.Stage], hints: Hints) -> Reading:
    """Read the stages of a Spark model, live or saved."""
    if not found:
        raise refusal("PipelineModel", "it has no stages")
    before, model = pipeline.split_off_model(found)
    if model.kind not in pipeline.KINDS:
        raise refusal(f"{type(model.live).__module__}.{model.kind}")
    return pipeline.read_stages(before, model, hints)
