"""The realised metrics, from scikit-learn, so that no estimator keeps its own score."""

from __future__ import annotations

import numpy as np
import pandas as pd
from sklearn import metrics


def realised(rows: pd.DataFrame, is_binary: bool) -> dict[str, float]:
    """Return each metric of the rows, or NaN where they do not define it."""
    label, prediction = rows["label"], rows["prediction"]
    if not is_binary:
        return {
            "mae": metrics.mean_absolute_error(label, prediction),
            "rmse": metrics.root_mean_squared_error(label, prediction),
        }
    decision = (prediction >= 0.5).astype(int)
    return {
        "roc_auc": metrics.roc_auc_score(label, prediction) if label.nunique() == 2 else np.nan,
        "accuracy": metrics.accuracy_score(label, decision),
        "precision": metrics.precision_score(label, decision, zero_division=np.nan),
        "recall": metrics.recall_score(label, decision, zero_division=np.nan),
        "log_loss": metrics.log_loss(label, prediction, labels=[0, 1]),
    }


def covered(found: pd.DataFrame) -> pd.Series:
    """Return 1 where the interval holds the realised value, 0 where not, and NaN without either."""
    is_inside = found["realised"].between(found["low"], found["high"])
    return is_inside.astype(float).where(found[["realised", "low", "high"]].notna().all(axis=1))
