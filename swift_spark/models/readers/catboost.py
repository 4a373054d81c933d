"""Reads CatBoost models."""

from __future__ import annotations

from typing import Any

from swift_spark.errors import ModelError
from swift_spark.models.reading import Hints, Reading


def read_object(model: Any, hints: Hints) -> Reading:
    raise ModelError("The model cannot be monitored: CatBoost has no reader.")


def read_bytes(content: bytes, hints: Hints) -> Reading:
    raise ModelError("The model cannot be monitored: CatBoost has no reader.")
