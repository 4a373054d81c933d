"""Hands a model to the reader of its library, or says why there is none."""

from __future__ import annotations

import os
import re
from typing import Any

from swift_spark.base import files, limits
from swift_spark.errors import ModelError
from swift_spark.models import mlflow
from swift_spark.models.readers import lightgbm, pipeline, stages, xgboost
from swift_spark.models.reading import Hints, Reading, parsing

SUPPORTED = (
    "LightGBM and XGBoost models; Spark MLlib's decision trees, random forests and "
    "gradient-boosted trees, alone or in a PipelineModel; scikit-learn's DecisionTree, "
    "RandomForest, ExtraTrees, GradientBoosting and HistGradientBoosting"
)
_NOT_FITTED = "it is not fitted, so train it first"
# By a pattern in the class's module and name. The first that matches applies.
_REASONS = {
    r"catboost": "CatBoost has no reader",
    r"synapse|\.LightGBM\w+Model$": "give the folder that its saveNativeModel writes",
    r"sklearn\.pipeline": "its steps change the features, so monitor the last on their output",
    r"SearchCV$": "it wraps the model, so monitor its best_estimator_",
    r"Pipeline$": _NOT_FITTED,
    r"(?i:logistic|linear)": "it is linear, so it has no splits to make buckets from",
    r"": "it is not one of the tree models that have a reader",
}


def read_model(model: Any, hints: Hints) -> Reading:
    """Read a model that is given as an object, a path or an MLflow URI."""
    if isinstance(model, str) and model.startswith(mlflow.SCHEMES):
        return _read_object(mlflow.load(model), hints)
    if isinstance(model, str | os.PathLike):
        return _read_path(os.fspath(model), hints)
    return _read_object(model, hints)


def _read_object(model: Any, hints: Hints) -> Reading:
    # Looking at the names of the classes imports no library that the model does not come from.
    family = {f"{c.__module__.partition('.')[0]}.{c.__name__}" for c in type(model).__mro__}
    name = f"{type(model).__module__}.{type(model).__name__}"
    if "pyspark.Estimator" in family:
        raise _refusal(name, _NOT_FITTED)
    if "pyspark.Transformer" in family:
        return _read_stages(stages.live_stages(model), hints)
    if family & {"lightgbm.Booster", "lightgbm.LGBMModel"}:
        read = lightgbm.read_object
    elif family & {"xgboost.Booster", "xgboost.XGBModel"}:
        read = xgboost.read_object
    else:
        from swift_spark.models.readers import sklearn

        if not isinstance(model, sklearn.KINDS):
            raise _refusal(name)
        read = sklearn.read_object
    if "sklearn.BaseEstimator" in family and not _is_fitted(model):
        raise _refusal(name, _NOT_FITTED)
    return read(model, hints)


def _is_fitted(estimator: Any) -> bool:
    if hasattr(estimator, "__sklearn_is_fitted__"):
        return bool(estimator.__sklearn_is_fitted__())
    return hasattr(estimator, "n_features_in_")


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
            return _read_stages(stages.saved_stages(path), hints)
    else:  # SynapseML's saveNativeModel writes LightGBM's text through Spark.
        has_parts = any(name.startswith("part-") for name in names)
        content = b"".join(stages.read_parts(path)) if has_parts else b""

    if re.match(rb"tree\r?\n", content):
        return lightgbm.read_text(content.decode(errors="replace"), hints)
    if re.match(rb"\s*\{", content) and b"learner" in content:
        return xgboost.read_bytes(content, hints)
    if re.match(rb"\x80[\x02-\x05]", content) or path.endswith((".pkl", ".pickle", ".joblib")):
        raise ModelError(
            f"{path} is a pickle, and loading one can run any code. If you trust it, load it "
            "yourself and hand in the object, or log it to MLflow and give its URI."
        )
    raise ModelError(
        f"{path} is not LightGBM text, XGBoost JSON or UBJSON, or a saved Spark model. "
        f"Save the model in one of these forms, or hand in the object. Supported: {SUPPORTED}."
    )


def _read_stages(found: list[stages.Stage], hints: Hints) -> Reading:
    if not found:
        raise _refusal("PipelineModel", "it has no stages")
    before, model = pipeline.split_off_model(found)
    if model.kind not in pipeline.KINDS:
        raise _refusal(f"{type(model.live).__module__}.{model.kind}")
    return pipeline.read_stages(before, model, hints)


def _refusal(name: str, reason: str | None = None) -> ModelError:
    reason = reason or next(why for pattern, why in _REASONS.items() if re.search(pattern, name))
    return ModelError(
        f"The {name.rpartition('.')[2]} cannot be monitored: {reason}. Supported: {SUPPORTED}."
    )
