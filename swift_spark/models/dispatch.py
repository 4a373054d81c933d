"""Hands a model to the reader of its library."""

from __future__ import annotations

import os
from typing import Any

from swift_spark import files, limits
from swift_spark.errors import ModelError
from swift_spark.models import lightgbm
from swift_spark.models.reading import Hints, Reading

SUPPORTED = "LightGBM models"


def read_model(model: Any, hints: Hints) -> Reading:
    """Read a model that is given as an object or a path."""
    if isinstance(model, str | os.PathLike):
        content = files.read_bytes(model, limits.MODEL_BYTES)
        if content.startswith(b"tree"):
            return lightgbm.read_text(content.decode(errors="replace"), hints)
        raise ModelError(f"{model} is not a model file that can be read. Supported: {SUPPORTED}.")
    libraries = {kind.__module__.partition(".")[0] for kind in type(model).__mro__}
    if "lightgbm" in libraries:
        return lightgbm.read_object(model, hints)
    raise ModelError(f"A {type(model).__name__} cannot be monitored. Supported: {SUPPORTED}.")
