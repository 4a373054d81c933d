"""Finds out whether a model is an object, a file of some library, or in MLflow."""

from __future__ import annotations

import codecs
import os
import re
from typing import Any

from swift_spark.base import files, limits
from swift_spark.errors import ModelError
from swift_spark.models import mlflow, serialized
from swift_spark.models.estimators import SUPPORTED
from swift_spark.models.objects import read_object, read_stages
from swift_spark.models.readers import catboost, lightgbm, stages, xgboost
from swift_spark.models.reading import Hints, Reading, parsing


def read_model(model: Any, hints: Hints) -> Reading:
    """Read a model that is given as an object, a path or an MLflow URI."""
    if isinstance(model, str) and model.startswith(mlflow.SCHEMES):
        model = mlflow.load(model)
    if isinstance(model, str | os.PathLike):
        return _read_path(os.fspath(model), hints)
    return read_object(model, hints)


def _read_path(path: str, hints: Hints) -> Reading:
    names = files.list_folder(path)
    if names is None:
        content = files.read_bytes(path, limits.MODEL_BYTES)
    elif "MLmodel" in names:
        if hints.trust_model:
            return read_model(mlflow.load(path), hints)
        raise ModelError(
            f"{path} is an MLflow model, which may hold a pickle. {serialized.OPT_IN}, or give "
            "its models:/ or runs:/ URI."
        )
    elif "metadata" in names:
        with parsing("saved Spark model"):
            return read_stages(stages.saved_stages(path), hints)
    else:  # SynapseML's saveNativeModel writes LightGBM's text through Spark.
        has_parts = any(name.startswith("part-") for name in names)
        content = b"".join(stages.read_parts(path)) if has_parts else b""

    # Editors and shells on Windows put a mark before the text.
    content = content.removeprefix(codecs.BOM_UTF8)
    if content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        content = content.decode("utf-16", errors="replace").encode()
    if re.match(rb"tree\r?\n", content):
        return lightgbm.read_text(content.decode(errors="replace"), hints)
    if re.match(rb"\s*\{", content) and b"learner" in content:
        return xgboost.read_bytes(content, hints)
    if content.startswith(b"binf"):
        return xgboost.read_binary(content, hints)
    if content.startswith(b"CBM1"):
        return catboost.read_bytes(content, hints)
    if serialized.is_skops(content):
        return read_object(serialized.load_skops(path, content, hints.trust_model), hints)
    if serialized.is_pickle(path, content):
        return read_object(serialized.load_pickle(path, content, hints.trust_model), hints)
    raise ModelError(
        f"{path} is not LightGBM text, XGBoost JSON or UBJSON, a .cbm, a skops file or a saved "
        "Spark model. Save the model in one of these forms, or hand in the object. "
        f"Supported: {SUPPORTED}."
    )
