"""Fetches a model from MLflow. To give its URI is to trust it, since loading it can unpickle."""

from __future__ import annotations

import atexit
import os
import shutil
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryDirectory, mkdtemp
from typing import Any

from swift_spark.base import files
from swift_spark.errors import ModelError, SetupError, StorageError
from swift_spark.models.reading import first_line, require
from swift_spark.models.serialized import loading

SCHEMES = ("models:/", "runs:/")
_FLAVORS = ("lightgbm", "xgboost", "catboost", "sklearn", "spark")


def load(uri: str) -> Any:
    """Return the library's own object behind a URI, or over Spark Connect a saved model's path."""
    mlflow = require("mlflow")
    with TemporaryDirectory() as folder, loading(uri):
        local = _download(uri, folder)
        flavors = mlflow.models.Model.load(local).flavors
        flavor = next((name for name in _FLAVORS if name in flavors), None)
        if flavor is None:
            raise ModelError(
                f"{uri} has only the flavors {sorted(flavors)}, which hide the trees. "
                f"Log the model with one of {list(_FLAVORS)}."
            )
        if flavor == "spark" and import_module("pyspark.sql.utils").is_remote():
            return _staged(Path(local, flavors[flavor]["model_data"]))
        if flavor in ("xgboost", "catboost"):
            require(flavor)
        # Executors cannot read the driver's copy, so MLflow must stage a Spark model itself.
        return import_module(f"mlflow.{flavor}").load_model(uri if flavor == "spark" else local)


def _download(uri: str, folder: str) -> str:
    mlflow = require("mlflow")
    try:
        return mlflow.artifacts.download_artifacts(uri, dst_path=folder)
    except Exception as error:
        failure = f"MLflow cannot load {uri} ({first_line(error, 600)})."
        if isinstance(error, ImportError) or "Unsupported" in type(error).__name__:
            raise SetupError(
                f"{failure} Check the store's scheme, and install what it needs: for a database, "
                "sqlalchemy, alembic and its driver."
            ) from error
        code = getattr(error, "error_code", "")
        is_absent = code == "RESOURCE_DOES_NOT_EXIST" or "not found" in str(error).lower()
        advice = "Check the URI, and that" if is_absent else "Mend that, and check that"
        raise StorageError(
            f"{failure} {advice} MLFLOW_TRACKING_URI names the store that holds it."
        ) from error


def _staged(saved: Path) -> Path:
    """Copy a Spark model to where MLflow would for the cluster, until this process ends."""
    shared = os.environ.get("MLFLOW_DFS_TMP")
    parent = files.local_path(shared) if shared and not files.is_remote(shared) else None
    if parent:
        parent.mkdir(parents=True, exist_ok=True)
    folder = mkdtemp(dir=parent)
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    return Path(shutil.copytree(saved, Path(folder, "model"), copy_function=shutil.copyfile))
