"""Evidently's DataDriftPreset, with its default tests and thresholds.

A report spends most of its time on charts, and fails as a whole if one column is empty. So each
column goes straight to the test that the preset picks for it, and every twentieth window also goes
through the whole preset, which must agree.
"""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Sequence

import pandas as pd
from evidently import Report
from evidently.legacy.calculations.stattests import get_stattest
from evidently.legacy.core import ColumnType
from evidently.presets import DataDriftPreset

CHECK_EVERY = 20


class Peer:
    def __init__(self, reference: pd.DataFrame, period: str) -> None:
        self.reference, self.period, self.turns = reference, period, itertools.count()

    def verdicts(
        self, rows: pd.DataFrame, features: Sequence[str]
    ) -> Iterator[tuple[pd.Timestamp, str, bool | None]]:
        """Yield whether each feature drifted in each window, or None where the preset fails."""
        for period, window in rows.groupby(rows["time"].dt.to_period(self.period)):
            found = {feature: self._drifted(window[feature].dropna()) for feature in features}
            if next(self.turns) % CHECK_EVERY == 0:
                self._check(window, {k: v for k, v in found.items() if v is not None})
            yield from ((period.start_time, *verdict) for verdict in found.items())

    def _drifted(self, current: pd.Series) -> bool | None:
        if current.empty:
            return None
        reference = self.reference[current.name].dropna()
        kind = ColumnType.Categorical if current.dtype == "category" else ColumnType.Numerical
        result = get_stattest(reference, current, kind, None)(reference, current, kind, None)
        return None if pd.isna(result.drift_score) else bool(result.drifted)

    def _check(self, window: pd.DataFrame, found: dict[str, bool]) -> None:
        if not found:
            return
        names = list(found)
        report = Report([DataDriftPreset()], include_tests=True)
        tests = report.run(window[names], self.reference[names]).dict()["tests"]
        by_preset = {
            test["metric_config"]["params"]["column"]: test["status"].value == "FAIL"
            for test in tests
            if test["id"] == "drift"
        }
        if by_preset != found:
            raise RuntimeError(f"The preset found {by_preset}, but its tests alone {found}.")
