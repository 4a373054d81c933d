"""What a window is compared with."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from swift_spark.counts.summary import Summary


class Baseline(NamedTuple):
    """Rows to compare with, and their name. For earlier windows, also how many they are."""

    summary: Summary
    name: str
    n_earlier: int | None = None

    @classmethod
    def of_windows(cls, earlier: Sequence[Summary]) -> Baseline:
        """Return some earlier windows, pooled."""
        name = "previous" if len(earlier) == 1 else f"last {len(earlier)}"
        return cls(Summary.total(earlier[0].layout, earlier), name, len(earlier))
