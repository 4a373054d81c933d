"""The number of rows in a window. `alarms/volume.py` judges it, from the windows before."""

from __future__ import annotations

from swift_spark.signals.signal import Watched


class Volume(Watched):
    kind = "volume"
    names = ("row_count",)

    def unit(self, output: int | None = None) -> str:
        return "log of rows over usual"

    def label(self, index: int) -> str:
        return "volume"
