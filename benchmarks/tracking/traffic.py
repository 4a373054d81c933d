"""Steady made-up traffic, whose days differ as real ones do."""

from __future__ import annotations

import lightgbm
import numpy as np
import pandas as pd

FIRST_DAY = pd.Timestamp("2024-01-01")  # A Monday.
DAY_EFFECT = 0.1  # The sd of each kind of day effect. A feature's rows have an sd of 1 around them.
SLICE_EFFECT = 0.3
WEEKDAY_VOLUME = np.array([1.1, 1.15, 1.1, 1.1, 1.05, 0.8, 0.7])
VOLUME_NOISE = 0.05
STRONG = "x0"


def feature_names(n_features: int) -> list[str]:
    return [f"x{i}" for i in range(n_features)]


def traffic(n_days: int, n_slices: int, n_features: int, daily: int, seed: int) -> pd.DataFrame:
    """Return each row's `time`, `shop` and features, with about `daily` rows per shop and day.

    A feature's mean is the sum of a shop's own, a weekday pattern, a day's offset for all shops and
    a day's offset for that shop. The largest shop is up to four times the smallest. Volume has a
    weekday pattern, and noise for all shops and for each.
    """
    rng = np.random.default_rng(seed)
    shop_means = rng.normal(0, SLICE_EFFECT, (n_slices, n_features))
    weekday_means = rng.normal(0, DAY_EFFECT, (7, n_features))
    sizes = 2 ** rng.uniform(-1, 1, n_slices)
    noise = rng.normal(0, VOLUME_NOISE, (n_days, 1)) + rng.normal(
        0, VOLUME_NOISE, (n_days, n_slices)
    )
    volume = WEEKDAY_VOLUME[np.arange(n_days) % 7, None] * np.exp(noise)
    counts = rng.poisson(daily * sizes / sizes.mean() * volume)

    days, shops = np.divmod(np.repeat(np.arange(counts.size), counts.ravel()), n_slices)
    columns = {
        "time": FIRST_DAY + pd.to_timedelta(days, unit="D"),
        "shop": pd.Categorical.from_codes(shops, [f"shop {i}" for i in range(n_slices)]),
    }
    for i, name in enumerate(feature_names(n_features)):
        common = weekday_means[np.arange(n_days) % 7, i] + rng.normal(0, DAY_EFFECT, n_days)
        means = common[:, None] + shop_means[:, i] + rng.normal(0, DAY_EFFECT, counts.shape)
        columns[name] = rng.standard_normal(len(days), np.float32)
        columns[name] += means[days, shops]
    return pd.DataFrame(columns, copy=False)


def train(n_features: int) -> lightgbm.Booster:
    """Return a coarse model in which the weight of the k-th feature is 1 / sqrt(k)."""
    rng = np.random.default_rng(0)
    inputs = rng.standard_normal((20_000, n_features), np.float32)
    target = inputs @ np.arange(1, n_features + 1) ** -0.5 + rng.standard_normal(len(inputs))
    settings = {
        "max_bin": 15,
        "num_leaves": 15,
        "learning_rate": 0.3,
        "num_threads": 1,
        "deterministic": True,
        "force_row_wise": True,
        "verbose": -1,
    }
    examples = lightgbm.Dataset(inputs, target, feature_name=feature_names(n_features))
    return lightgbm.train(settings, examples, num_boost_round=max(50, n_features))
