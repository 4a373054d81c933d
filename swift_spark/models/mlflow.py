"""Fetches a model from MLflow. This is the only way in that can unpickle anything."""

from __future__ import annotations

from importlib import import_module
from tempfile import TemporaryDirectory
from typing import Any

from swift_spark.errors import ModelError, StorageError, SwiftError
from swift_spark.models.reading import first_line, require

SCHEMES = ("models:/", "runs:/")
_FLAVORS = ("lightgbm", "xgboost", "catboost", "sklearn", "spark")


def load(uri: str) -> Any:
    """Return the library's own model object behind a ``models:/`` or ``runs:/`` URI."""
    mlflow = require("mlflow")
    try:
        with TemporaryDirectory() as folder:
            local = mlflow.artifacts.download_artifacts(uri, dst_path=folder)
            flavors = mlflow.models.Model.load(local).flavors
            flavor = next((name for name in _FLAVORS if name in flavors), None)
            if flavor is None:
                raise ModelError(
                    f"{uri} has only the flavors {sorted(flavors)}, which hide the trees. "
                    f"Log the model with one of {list(_FLAVORS)}."
                )
            if flavor == "xgboost":
                require(flavor)
            # Executors cannot read the driver's copy, so MLflow must stage a Spark model itself.
            return import_module(f"mlflow.{flavor}").load_model(uri if flavor == "spark" else local)
    except SwiftError:
        raise
    except Exception as error:
        raise StorageError(
            f"MLflow cannot load {uri} ({first_line(error)}). Check the URI, and that "
            "MLFLOW_TRACKING_URI names the store that holds it."
        ) from error
