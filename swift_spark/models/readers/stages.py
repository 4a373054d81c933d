"""The stages of a Spark ML model, live or saved, behind one small interface.

Saved stages are read as plain files. Spark's own loader would import whichever Python class the
metadata names, and xgboost.spark's would unpickle its callbacks.
"""

from __future__ import annotations

import json
from dataclasses import dataclass
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from swift_spark.base import files, limits
from swift_spark.errors import ModelError


@dataclass(frozen=True)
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
