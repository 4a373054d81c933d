"""NannyML's CBPE and DLE at their defaults, and its census. It runs in its own environment."""

from __future__ import annotations

import sys
import warnings
from pathlib import Path
from typing import Any

import nannyml
import pandas as pd

from benchmarks.performance.clock import read, record


def fit(reference: pd.DataFrame) -> Any:
    shared = {"y_true": "label", "timestamp_column_name": "time", "chunk_period": "W"}
    if "decision" in reference:
        peer = nannyml.CBPE(
            metrics=["roc_auc", "accuracy", "precision", "recall"],
            y_pred_proba="prediction",
            y_pred="decision",
            problem_type="classification_binary",
            **shared,
        )
    else:
        features = list(reference.columns.drop(["time", "label", "prediction"]))
        peer = nannyml.DLE(features, y_pred="prediction", metrics=["mae", "rmse"], **shared)
    return peer.fit(reference)


def estimate(peer: Any, later: pd.DataFrame) -> pd.DataFrame:
    weeks = peer.estimate(later).filter(period="analysis").to_df()
    starts = weeks["chunk", "start_date"]
    return pd.concat(
        pd.DataFrame({"start": starts, "metric": metric, "estimated": weeks[metric, "value"]})
        for metric in weeks.columns.unique(0).drop("chunk")
    )


def census() -> pd.DataFrame:
    reference, analysis, labels = nannyml.load_us_census_ma_employment_data()
    table = pd.concat([reference, analysis.merge(labels, on="id", validate="one_to_one")])
    # The model that made these predictions is not in the wheel.
    return table.drop(columns=["id", "prediction", "predicted_probability"])


def main(task: str, path: str) -> None:
    warnings.simplefilter("ignore")
    if task == "census":
        census().to_parquet(path, index=False)
        return
    reference, later = read(path)
    if pd.api.types.is_integer_dtype(reference["label"]):  # A regressor's labels are floats.
        for rows in (reference, later):
            rows["decision"] = (rows["prediction"] >= 0.5).astype(int)
    if task == "time":
        record(path, lambda: fit(reference), lambda peer: estimate(peer, later))
    else:
        estimate(fit(reference), later).to_parquet(Path(path, "estimates.parquet"), index=False)


if __name__ == "__main__":
    main(*sys.argv[1:])
