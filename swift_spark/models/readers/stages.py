"""The stages of a Spark ML model, live or saved, behind one small interface.

Saved stages are read as plain files. Spark's own loader would import whichever Python class the
metadata names, and xgboost.spark's would unpickle its callbacks.
"""

from __future__ import annotations

import json
import os
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from swift_spark.base import files, limits
from swift_spark.base.arrays import Floats
from swift_spark.errors import ModelError, SetupError
from swift_spark.models.reading import first_line


@dataclass(frozen=True, eq=False)
class Stage:
    """A fitted transformer or model: its class name, its settings, and its object or its folder."""

    kind: str
    params: dict[str, Any]
    live: Any = None
    path: str = ""

    def columns(self, role: str) -> list[str]:
        """Return the "input" or "output" columns, which a stage may hold as one or as many."""
        one = self.params.get(f"{role}Col")
        return list(self.params.get(f"{role}Cols") or ([one] if one else []))

    def table(self, folder: str) -> pa.Table:
        """Return a Parquet table of a saved stage."""
        parts = [pq.ParquetFile(pa.BufferReader(part)) for part in read_parts(self.path, folder)]
        limits.NODES.check(sum(part.metadata.num_rows for part in parts), "The model")
        return pa.concat_tables(part.read(use_threads=False) for part in parts)

    def fitted(self, key: str) -> Any:
        """Return something that a feature stage has learned, with a vector as an array."""
        if self.live is None:
            found = self.table("data")[key][0].as_py()
            return _dense(found) if isinstance(found, dict) else found
        found = (
            self.live.surrogateDF.first()[key]
            if self.kind == "ImputerModel"
            else getattr(self.live, key)
        )
        return found.toArray() if hasattr(type(found), "toArray") else found

    @cached_property
    def loaded(self) -> Any:
        """The object, which is one of pyspark's own classes whatever the metadata names."""
        from pyspark.ml import classification, feature, regression

        if self.live is not None:
            return self.live
        active_session()
        home = next(x for x in (feature, classification, regression) if self.kind in x.__all__)
        is_uri = files.is_remote(self.path) or self.path.startswith("file:")
        path = self.path if is_uri else os.path.abspath(os.path.expanduser(self.path))
        try:
            return getattr(home, self.kind).load(path)
        except Exception as error:
            raise ModelError(
                f"Spark cannot load {self.path} ({first_line(error)}). Check that the model is "
                "whole and that the whole cluster can read this path."
            ) from error


def active_session() -> Any:
    """Return the Spark session that runs the model for its proof."""
    from pyspark.errors import PySparkRuntimeError
    from pyspark.sql import SparkSession

    try:
        return SparkSession.active()
    except PySparkRuntimeError as error:
        raise SetupError("Only Spark can run an MLlib model. Start a session first.") from error


def _dense(vector: dict[str, Any]) -> Floats:
    if vector["indices"] is None:
        return np.array(vector["values"], dtype=float)
    return np.bincount(vector["indices"], vector["values"], vector["size"]).astype(float)


def live_stages(model: Any) -> list[Stage]:
    """Return the stages of a model object, with nested pipelines laid flat."""
    model = getattr(model, "bestModel", model)
    kind = type(model).__name__
    if kind == "PipelineModel":
        return [stage for member in model.stages for stage in live_stages(member)]
    return [Stage(kind, {p.name: value for p, value in model.extractParamMap().items()}, model)]


def saved_stages(path: str) -> list[Stage]:
    """Return the stages of a saved model, with nested pipelines laid flat."""
    metadata = json.loads(b"".join(read_parts(path, "metadata")))
    params = metadata.get("defaultParamMap", {}) | metadata["paramMap"]
    kind = metadata["class"].rpartition(".")[2]
    if kind in ("CrossValidatorModel", "TrainValidationSplitModel"):
        return saved_stages(f"{path}/bestModel")
    if kind != "PipelineModel":
        return [Stage(kind, metadata | params, path=path)]
    width = len(str(len(params["stageUids"])))
    folders = (f"{path}/stages/{i:0{width}}_{uid}" for i, uid in enumerate(params["stageUids"]))
    return [stage for folder in folders for stage in saved_stages(folder)]


def read_parts(*path: str) -> list[bytes]:
    """Return the content of each part file in a folder that Spark wrote."""
    folder = "/".join(path)
    names = [name for name in files.list_folder(folder) or () if name.startswith("part-")]
    if not names:
        raise ModelError(f"The model is incomplete: {folder} holds no part file. Save it again.")
    return [files.read_bytes(f"{folder}/{name}", limits.MODEL_BYTES) for name in names]
