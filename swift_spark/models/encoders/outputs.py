"""Takes what an encoder gives, in whichever form, as the model behind it does."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from swift_spark.base.arrays import Floats
from swift_spark.models.reading import Reading


def as_table(output: Any) -> pd.DataFrame:
    """Return a step's output as a pandas frame."""
    if hasattr(output, "to_pandas"):
        return output.to_pandas()
    return pd.DataFrame(output.toarray() if sparse.issparse(output) else output)


def as_inputs(output: Any, reading: Reading) -> Floats:
    """Return the last step's output as the numbers that the trees compare."""
    features = reading.forest.features
    coded = {at: each for at, each in enumerate(features) if each.codes is not None}
    if sparse.issparse(output):
        entries, numbers = output.tocoo(), np.full(output.shape, reading.absent)
        numbers[entries.row, entries.col] = entries.data
        output = numbers
    if isinstance(output, np.ndarray) and output.dtype != object and not coded:
        numbers = np.asarray(output, dtype=float).reshape(len(output), len(features))
    else:
        table = as_table(output)
        numbers = np.empty((len(table), len(features)))
        plain = [at for at in range(len(features)) if at not in coded]
        numbers[:, plain] = table.iloc[:, plain].to_numpy(float, na_value=np.nan)
        for at, each in coded.items():
            labels = table.iloc[:, at]
            labels = np.trunc(labels.astype(float)) if each.truncates else labels.astype(object)
            codes = labels.map(each.codes).to_numpy(float, na_value=each.unseen_code)
            numbers[:, at] = np.where(labels.isna(), each.null_code, codes)
    # A model that rejects null serves no such row, so any number that it takes will do.
    for at in np.flatnonzero(~np.broadcast_to(reading.takes_missing, len(features))).tolist():
        stand_in = features[at].unseen_code if at in coded else np.inf
        numbers[np.isnan(numbers[:, at]), at] = stand_in
    return numbers
