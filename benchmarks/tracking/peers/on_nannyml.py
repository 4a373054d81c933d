"""NannyML's UnivariateDriftCalculator, with its default methods and thresholds."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

import nannyml
import pandas as pd


class Peer:
    def __init__(self, reference: pd.DataFrame, period: str) -> None:
        self.calculator = nannyml.UnivariateDriftCalculator(
            list(reference.columns.drop("time")), timestamp_column_name="time", chunk_period=period
        ).fit(reference)

    def verdicts(
        self, rows: pd.DataFrame, features: Sequence[str]
    ) -> Iterator[tuple[pd.Timestamp, str, bool | None]]:
        """Yield whether each feature alerts in each window, or None where its distance is NaN."""
        chunks = self.calculator.calculate(rows).filter(period="analysis").to_df()
        for feature in features:
            found = chunks[feature].droplevel(0, axis=1)  # It has one method by default.
            starts = chunks["chunk", "chunk", "start_date"]
            for start, value, alert in zip(starts, found["value"], found["alert"], strict=True):
                yield start, feature, None if pd.isna(value) else bool(alert)
