"""SWIFT on Apache Spark: which features of a tree model drifted in ways that move its output."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from swift_spark.errors import SwiftError

if TYPE_CHECKING:
    from swift_spark.counts.summary import Summary
    from swift_spark.monitor import SWIFTMonitor
    from swift_spark.results import DriftReport, SWIFTResult

__all__ = ["DriftReport", "SWIFTMonitor", "SWIFTResult", "Summary", "SwiftError"]

_HOMES = {
    "DriftReport": "results",
    "SWIFTMonitor": "monitor",
    "SWIFTResult": "results",
    "Summary": "counts.summary",
}


def __getattr__(name: str) -> Any:
    # On first use, so that the command line answers a mistake before pandas has loaded.
    if name not in _HOMES:
        raise AttributeError(f"module 'swift_spark' has no attribute {name!r}")
    return getattr(import_module(f"swift_spark.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
