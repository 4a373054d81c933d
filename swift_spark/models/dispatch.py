"""Finds out whether a model is an object, a file of some library, or in MLflow."""

from __future__ import annotations

import os
import re
from typing import Any

from swift_spark.base import files, limits
from swift_spark.errors import ModelError
from swift_spark.models import mlflow
from swift_spark.models.estimators import SUPPORTED
from swift_spark.models.objects import read_object, read_stages
from swift_spark.models.readers import catboost, lightgbm, stages, xgboost
from swift_spark.models.reading import Hints, Reading, parsing


def read_model(model: Any, hints: Hints) -> Reading:
    """Read a model that is given as an object, a path or an MLflow URI."""
    if isinstance(model, str) and model.startswith(mlflow.SCHEMES):
        return read_object(mlflow.load(model), hints)
    if isinstance(model, str | os.PathLike):
        return _read_path(os.fspath(model), hints)
    return read_object(model, hints)


def _read_path(path: str, hints: Hints) -> Reading:
    names = files.list_folder(path)
    if names is None:
        content = files.read_bytes(path, limits.MODEL_BYTES)
    elif "MLmodel" in names:
        raise ModelError(
            f"{path} is an MLflow model, which may hold a pickle. Give its models:/ or runs:/ URI "
            "if you trust it."
        )
    elif "metadata" in names:
        with parsing("saved Spark model"):
            return read_stages(stages.saved_stages(path), hints)
    else:  # SynapseML's saveNativeModel writes LightGBM's text through Spark.
        has_parts = any(name.startswith("part-") for name in names)
        content = b"".join(stages.read_parts(path)) if has_parts else b""

    if re.match(rb"tree\r?\n", content):
        return lightgbm.read_text(content.decode(errors="replace"), hints)
    if re.match(rb"\s*\{", content) and b"learner" in content:
        return xgboost.read_bytes(content, hints)
    if content.startswith(b"CBM1"):
        return catboost.read_bytes(content, hints)
    if re.match(rb"\x80[\x02-\x05]", content) or path.endswith((".pkl", ".pickle", ".joblib")):
        raise ModelError(
            f"{path} is a pickle, and loading one can run any code. If you trust it, load it "
            "yourself and hand in the object, or log it to MLflow and give its URI."
        )
    raise ModelError(
        f"{path} is not LightGBM text, XGBoost JSON or UBJSON, a .cbm or a saved Spark model. "
        f"Save the model in one of these forms, or hand in the object. Supported: {SUPPORTED}."
    )
