"""What a reader may ask of the reference table, whichever engine holds it."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Protocol

import pandas as pd

from swift_spark.counts.lookup import Label


class Reference(Protocol):
    """Each question may cost a pass over the table, so only the models that need to ask."""

    @property
    def columns(self) -> Sequence[str]: ...

    def rows(self, names: Sequence[str]) -> pd.DataFrame:
        """Return a uniform sample of those of these columns that the table has, by these names."""

    def labels(self, names: Sequence[str]) -> list[list[Label]]:
        """Return all the distinct values of each of these columns, sorted and without null."""
