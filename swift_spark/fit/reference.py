"""Answers a model reader's questions from a user's table."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import pandas as pd

from swift_spark.base import limits
from swift_spark.base.names import bind
from swift_spark.counts.lookup import Label
from swift_spark.errors import DataError
from swift_spark.scan.frame import Frame

NO_ROWS = "The reference has no rows. Check its path and any filter."
_SAMPLE_ROWS = 5_000


@dataclass(frozen=True)
class ReferenceTable:
    """The `Reference` of a fit."""

    frame: Frame
    seed: int

    @property
    def columns(self) -> Sequence[str]:
        return self.frame.columns

    def rows(self, names: Sequence[str]) -> pd.DataFrame:
        present = [name for name in names if self.frame.has(name)]
        if not present:
            return pd.DataFrame()
        found = self.frame.raw_sample(bind(present, self.frame.columns), _SAMPLE_ROWS, self.seed)
        if not len(found):
            raise DataError(NO_ROWS)
        return found.set_axis(present, axis=1)

    def labels(self, names: Sequence[str]) -> list[list[Label]]:
        found = self.frame.distinct(bind(names, self.frame.columns), limits.CATEGORIES.most + 1)
        for name, values in zip(names, found, strict=True):
            limits.CATEGORIES.check(len(values), f"Column {name!r}")
        return [sorted(x for x in values if x is not None and x == x) for values in found]
