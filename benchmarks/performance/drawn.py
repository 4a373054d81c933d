"""Draws windows from a random pool, so that it is known what changed in them."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import product
from typing import Any

import numpy as np
import pandas as pd

from benchmarks.performance.metrics import realised
from benchmarks.performance.sets import Split, at_random
from benchmarks.tracking.verdicts import IN_ALARM
from swift_spark import SWIFTMonitor

STRENGTHS = (0.0, 0.5, 1.0, 2.0)  # The standard deviation of the log of a row's weight.
CHANGES = {"mild": (0.1, 0.5), "strong": (0.2, 1.0)}  # Share of labels flipped, or RMSEs added.
UNLABELLED, LABELLED = "no labels", "labels"
SMALL = 500
N_DRAWS = 10  # For each seed, size and strength.


def windows(
    data: Split, strength: float, rng: np.random.Generator
) -> Iterator[tuple[str, pd.DataFrame]]:
    """Yield the size and rows of windows whose weights depend on one or two strong features."""
    pool = data.later.drop(columns="time")  # Such a window is no period.
    gain = pd.Series(data.model.feature_importance("gain"), data.model.feature_name())
    large = len(pool) // 5  # Any more, and the weights would have little to choose from.
    sizes = {"small": SMALL} | ({"large": large} if large >= 2 * SMALL else {})
    for (size, n_rows), draw in product(sizes.items(), range(N_DRAWS)):
        columns = rng.choice(gain.nlargest(3).index, 1 + draw % 2, replace=False)
        score = _standard(sum(_score(pool[column], rng) for column in columns))
        weights = np.exp(strength * score.to_numpy())
        chosen = rng.choice(len(pool), n_rows, replace=False, p=weights / weights.sum())
        yield size, pool.iloc[chosen].reset_index(drop=True)


def outcomes(
    data: Split, rows: pd.DataFrame, rng: np.random.Generator
) -> Iterator[tuple[str, pd.DataFrame]]:
    """Yield the same inputs without labels, with their own, and with each change of them."""
    yield UNLABELLED, rows.drop(columns="label")
    yield LABELLED, rows
    for change, (share, n_rmses) in CHANGES.items():
        if data.is_binary:
            label = rows["label"] ^ (rng.permutation(len(rows)) < share * len(rows))
        else:
            label = rows["label"] + n_rmses * realised(data.reference, False)["rmse"]
        yield change, rows.assign(label=label.astype(rows["label"].dtype))


def intervals(name: str, seed: int) -> Iterator[dict[str, Any]]:
    data, rng = _split(name, seed)
    monitor = _fit(data)
    for strength in STRENGTHS:
        for size, rows in windows(data, strength, rng):
            found = monitor.test(rows.drop(columns="label")).performance().set_index("metric")
            for metric, value in realised(rows, data.is_binary).items():
                yield (
                    {"set": name, "size": size, "strength": strength, "metric": metric}
                    | {"realised": value}
                    | found.loc[metric, ["low", "high"]].astype(float).to_dict()
                )


def alarms(name: str, seed: int) -> Iterator[dict[str, Any]]:
    data, rng = _split(name, seed)
    monitor = _fit(data)
    # All are drawn before any label is changed, so they are the unshifted windows of `intervals`.
    for size, rows in list(windows(data, STRENGTHS[0], rng)):
        for case, changed in outcomes(data, rows, rng):
            found = monitor.test(changed).to_pandas(model_rows=True)
            raised = found[found["status"].isin(IN_ALARM)]
            causes = raised.loc[raised["kind"] == "performance", "cause"]
            yield (
                {"set": name, "size": size, "rows": len(rows), "case": case}
                | {"performance": len(causes) > 0, "outcome": (causes == "outcome").any()}
                | {"feature": (raised["kind"] == "feature").any()}
            )


def _fit(data: Split) -> SWIFTMonitor:
    """Without times, since a backtest would widen the intervals by what drawn windows lack."""
    monitor = SWIFTMonitor(data.model)
    return monitor.fit(data.reference, prediction_col="prediction", label_col="label")


def _split(name: str, seed: int) -> tuple[Split, np.random.Generator]:
    rng = np.random.default_rng([seed, *name.encode()])
    return at_random(name, rng), rng


def _score(values: pd.Series, rng: np.random.Generator) -> pd.Series:
    """Order the rows by a feature: up or down, or by a random order of its categories."""
    if isinstance(values.dtype, pd.CategoricalDtype):
        order = rng.permutation(len(values.cat.categories))
        values = pd.Series(order[values.cat.codes], values.index).where(values.notna())
    # Ranks keep a few outliers from taking all the weight.
    return rng.choice([-1, 1]) * _standard(values.rank())


def _standard(values: pd.Series) -> pd.Series:
    return ((values - values.mean()) / values.std()).fillna(0)
