"""Logs a run's metrics, its report and its monitor to MLflow."""

from __future__ import annotations

import re
import time
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import pyarrow as pa

from swift_spark.alarms.table import of_slice
from swift_spark.counts.cells import WHOLE
from swift_spark.errors import ConfigError, SetupError, StorageError, SwiftError
from swift_spark.signals.feature import Features
from swift_spark.signals.net_shift import NetShift
from swift_spark.signals.performance.signal import Performance
from swift_spark.signals.prediction import Prediction
from swift_spark.signals.volume import Volume

_MODEL_METRICS = ("n_rows", "swift_max", "swift_mean", "swift_weighted")
_OF_METRICS = ("estimated", "low", "high", "realised")
_ONE_EACH = ("accuracy", "mae")  # Every model has just one of these.


@contextmanager
def using_mlflow() -> Iterator[Any]:
    """Yield the `mlflow` module, and turn its errors into ours."""
    try:
        import mlflow
    except ImportError:
        raise SetupError("The config asks for MLflow. Install it: pip install mlflow") from None
    try:
        yield mlflow
    except SwiftError:
        raise
    except Exception as error:  # Its stores raise whatever their databases and clients do.
        cause = str(getattr(error, "message", error)).strip().partition("\n")[0][:300]
        raise StorageError(f"MLflow failed: {cause} Check the mlflow settings.") from error


def point_at(tracking_uri: str | None, experiment: str | None) -> None:
    """Choose the store, and refuse what is sure to fail there. This contacts no server."""
    with using_mlflow() as mlflow:
        is_databricks = (tracking_uri or mlflow.get_tracking_uri()).startswith("databricks")
        if experiment and is_databricks and not experiment.startswith("/"):
            raise ConfigError(
                f"On Databricks an experiment is an absolute path. Write mlflow.experiment as "
                f"'/Shared/{experiment}'."
            )
        if tracking_uri:
            mlflow.set_tracking_uri(tracking_uri)


def log_run(experiment: str, name: str, table: pa.Table, artifacts: Mapping[str, bytes]) -> str:
    """Log the whole table's metrics for each window, and files by name. Return the run's id."""
    with using_mlflow() as mlflow, TemporaryDirectory() as folder:
        client = mlflow.MlflowClient()
        known = client.get_experiment_by_name(experiment)
        experiment_id = known.experiment_id if known else client.create_experiment(experiment)
        run_id = str(client.create_run(experiment_id, run_name=name).info.run_id)
        status = "FAILED"
        try:
            client.log_batch(run_id, [mlflow.entities.Metric(*each) for each in _metrics(table)])
            for file_name, content in artifacts.items():
                Path(folder, file_name).write_bytes(content)
            client.log_artifacts(run_id, folder)
            status = "FINISHED"
        finally:
            client.set_terminated(run_id, status)
    return run_id


def _metrics(table: pa.Table) -> Iterator[tuple[str, float, int, int]]:
    """Yield key, value, time and step. The step is the window's start in hours since 1970."""
    keys: dict[str, str] = {}
    rows = of_slice(table, WHOLE).to_pylist()
    drifted = Counter(
        r["window_start"] for r in rows if r["is_drifted"] and r["kind"] == Features.kind
    )
    for row in rows:
        if row["kind"] == NetShift.kind:
            values = {name: row[name] for name in _MODEL_METRICS} | {"net_shift": row["shift"]}
            values["num_drifted"] = (
                None if row["is_drifted"] is None else drifted[row["window_start"]]
            )
        elif row["kind"] == Volume.kind:
            values = {"expected_rows": row["n_baseline_rows"]}
        elif row["kind"] == Performance.kind:
            values = {f"{key}/{row['feature_name']}": row[key] for key in _OF_METRICS}
            values |= (
                {"labelled_share": row["labelled_share"]}
                if row["feature_name"] in _ONE_EACH
                else {}
            )
        elif row["kind"] in (Features.kind, Prediction.kind):
            values = {_key(row["feature_name"], keys): row["swift_score"]}
        else:
            values = {f"{row['kind']}_score": row["swift_score"]}
        start = row["window_start"]
        seconds = int(start.timestamp() if start else time.time())
        for key, value in values.items():
            if value is not None:
                yield key, float(value), seconds * 1000, seconds // 3600 if start else 0


def _key(feature: str, keys: dict[str, str]) -> str:
    """Return a key that MLflow accepts and that no other feature has: keys become file names."""
    if feature not in keys:
        key = "score/" + re.sub(r"[^A-Za-z0-9_-]", "_", feature)[:200]
        keys[feature] = f"{key}.{len(keys)}" if key in keys.values() else key
    return keys[feature]
