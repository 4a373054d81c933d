"""A small model whose names are awkward to show, and tables of any size for it."""

from functools import cache

import lightgbm
import numpy as np
import pandas as pd

from swift_spark import SWIFTMonitor

SCRIPT, MATH, MARKUP = "<script>alert(1)</script>", "$x^$", "[bold]\x1b[2J$y^$"
KINDS = [MATH, "<b>", "plain"]
NAMES = [SCRIPT, "kind", MARKUP]


def table(n=600, seed=0, **columns):
    rng = np.random.default_rng(seed)
    drawn = {SCRIPT: rng.normal(size=n), "kind": rng.choice(KINDS, n), MARKUP: rng.normal(size=n)}
    return pd.DataFrame(drawn | {"shop": np.resize(["a", "b"], n)} | columns, index=range(n))


def broken(n=600, **columns):
    """Return rows in which every feature has moved."""
    return table(n, **{SCRIPT: 2.0, "kind": MATH, MARKUP: 2.0} | columns)


def signal(rows):
    return rows[SCRIPT] + 2 * (rows["kind"] == MATH) + 0.5 * rows[MARKUP]


def train(inputs, target, rounds=20, **settings):
    data = lightgbm.Dataset(inputs, target)
    return lightgbm.train({"verbose": -1, "num_leaves": 8, **settings}, data, rounds)


@cache
def monitor(classes=1, prediction_col=None):
    rows = table(4000, seed=1)
    rows["logged"] = target = signal(rows)
    settings = {}
    if classes > 1:
        target = pd.qcut(target, classes, labels=False)
        settings = {"objective": "multiclass", "num_class": classes}
    inputs = rows[NAMES].assign(kind=rows["kind"].map(KINDS.index)).to_numpy()
    data = lightgbm.Dataset(inputs, target, categorical_feature=[1])
    model = lightgbm.train({"verbose": -1, "num_leaves": 8, **settings}, data, 20)
    unfitted = SWIFTMonitor(model, min_effect=0.2, feature_names=NAMES, categories={"kind": KINDS})
    return unfitted.fit(rows, prediction_col=prediction_col)


def report(*days, **options):
    """Track tables as consecutive days. None stands for a day without rows."""
    first = pd.Timestamp("2024-03-01")
    dated = [
        rows.assign(time=first + pd.Timedelta(days=day))
        for day, rows in enumerate(days)
        if rows is not None
    ]
    options.setdefault("as_of", first + pd.Timedelta(days=len(days)))
    return monitor().track(pd.concat(dated, ignore_index=True), "time", **options)


def drift_in_one_slice():
    days = (pd.concat([table(3000), table(60, shop="c", **x)]) for x in ({}, {"kind": "new"}))
    return report(*days, slice_by=["shop"])


def large_report(n_features, n_windows, granularity="day", n_slices=0):
    """Track long-named features that all drift towards the end, with 40 rows in each cell."""
    rng = np.random.default_rng(0)
    names = [f"customer_payments_rolling_mean_over_the_last_{i}_days" for i in range(n_features)]
    reference = pd.DataFrame(rng.normal(size=(2000, n_features)), columns=names)
    rounds = max(n_features // 2, 100)
    model = train(reference, reference.sum(axis=1), rounds, feature_fraction=0.1, num_leaves=16)
    # A lax test needs few draws, and leaves the verdict to the threshold.
    lax = {"alpha": 0.5, "min_effect": 0.001, "n_permutations": 1, "n_synthetic": 5}
    fitted = SWIFTMonitor(model, **lax).fit(reference)

    n_cells = n_windows * max(n_slices, 1)
    window, shop = np.divmod(np.arange(n_cells).repeat(40), max(n_slices, 1))
    values = rng.normal(size=(len(window), n_features))
    values[window >= n_windows * 19 // 20] += 2
    times = pd.Timestamp("2023-01-01") + window * pd.Timedelta(**{f"{granularity}s": 1})
    rows = pd.DataFrame(values, columns=names).assign(time=times, shop=shop)
    return fitted.track(rows, "time", granularity, ["shop"] * bool(n_slices))
