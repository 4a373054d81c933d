"""Hands a bare tree model to the reader of its library, or says why there is none."""

from __future__ import annotations

import re
from collections.abc import Callable
from typing import Any

from swift_spark.errors import ModelError
from swift_spark.models.readers import catboost, lightgbm, xgboost
from swift_spark.models.reading import Hints, Reading

SUPPORTED = (
    "LightGBM, XGBoost and CatBoost models; Spark MLlib's decision trees, random forests and "
    "gradient-boosted trees; scikit-learn's DecisionTree, RandomForest, ExtraTrees, "
    "GradientBoosting and HistGradientBoosting; each also in a pipeline or a search"
)
NOT_FITTED = "it is not fitted, so train it first"
# By a pattern in the class's module and name. The first that matches applies.
_REASONS = {
    r"synapse|\.LightGBM\w+Model$": "give the folder that its saveNativeModel writes",
    r"(?i:logistic|linear)": "it is linear, so it has no splits to make buckets from",
    r"": "it is not one of the tree models that have a reader",
}


def family(model: Any) -> set[str]:
    """Return a model's classes as "library.Class". Unlike `isinstance`, this imports nothing."""
    return {f"{c.__module__.partition('.')[0]}.{c.__name__}" for c in type(model).__mro__}


def read_estimator(model: Any, hints: Hints) -> Reading:
    """Read an object that holds trees itself."""
    return reader_of(model)(model, hints)


def reader_of(model: Any) -> Callable[[Any, Hints], Reading]:
    """Return the reader of a model's library, or refuse the model."""
    classes = family(model)
    if classes & {"lightgbm.Booster", "lightgbm.LGBMModel"}:
        read = lightgbm.read_object
    elif classes & {"xgboost.Booster", "xgboost.XGBModel"}:
        read = xgboost.read_object
    elif "catboost.CatBoost" in classes:
        return catboost.read_object
    else:
        from swift_spark.models.readers import sklearn

        if not isinstance(model, sklearn.KINDS):
            raise refusal(model)
        read = sklearn.read_object
    if "sklearn.BaseEstimator" in classes and not _is_fitted(model):
        raise refusal(model, NOT_FITTED)
    return read


def _is_fitted(estimator: Any) -> bool:
    if hasattr(estimator, "__sklearn_is_fitted__"):
        return bool(estimator.__sklearn_is_fitted__())
    return hasattr(estimator, "n_features_in_")


def refusal(model: Any, reason: str | None = None) -> ModelError:
    """Return the error for a model, or the name of a class, that cannot be monitored."""
    name = model if isinstance(model, str) else f"{type(model).__module__}.{type(model).__name__}"
    reason = reason or next(why for pattern, why in _REASONS.items() if re.search(pattern, name))
    return ModelError(
        f"The {name.rpartition('.')[2]} cannot be monitored: {reason}. Supported: {SUPPORTED}."
    )
