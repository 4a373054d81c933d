"""Times a fit against `shap.TreeExplainer` alone, and fits a default, fully grown forest.

Run it as ``python -m benchmarks.models``. shap is timed on fewer rows and scaled to `ROWS`, as its
cost per row is constant. Leave OMP_NUM_THREADS unset, so that both sides may use every core. For
scikit-learn, shap uses one regardless.
"""

import os
import resource
import sys
import time
import warnings

import numpy as np
import pandas as pd
import shap
import sklearn
import xgboost
from sklearn.ensemble import RandomForestRegressor

from swift_spark import SWIFTMonitor

ROWS, FEATURES = 100_000, 20
# The models learn from this many of the rows, which keeps the whole run to a few minutes.
TRAINING_ROWS = 10_000


def table():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(ROWS, FEATURES))
    y = np.sin(x) @ np.linspace(1, 0.1, FEATURES) + x[:, 0] * x[:, 1] + rng.normal(size=ROWS)
    return pd.DataFrame(x).add_prefix("x"), y


def seconds(work, *arguments):
    start = time.perf_counter()
    work(*arguments)
    return time.perf_counter() - start


def fit(model, rows):
    """Return the time of a fit, and what it says about its sample."""
    monitor = SWIFTMonitor(model)
    with warnings.catch_warnings(action="ignore"):  # The notes are reported below.
        return {"fit_seconds": seconds(monitor.fit, rows), "notes": monitor.notes_}


def against_shap(name, model, rows, shap_rows):
    explainer = shap.TreeExplainer(model)
    theirs = seconds(explainer.shap_values, rows[:shap_rows]) * ROWS / shap_rows
    ours = fit(model, rows)
    speedup = theirs / ours["fit_seconds"]
    return {
        "model": name,
        "shap_rows": shap_rows,
        "shap_seconds": theirs,
        "speedup": speedup,
    } | ours


def fully_grown(name, model, rows):
    """The peak is that of the whole process, so it includes the model and the libraries."""
    ours = fit(model, rows)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    peak *= 1 if sys.platform == "darwin" else 1024
    nodes = sum(member.tree_.node_count for member in model.estimators_)
    return {"model": name, "nodes": nodes, "peak_megabytes": peak / 2**20} | ours


def run():
    """Return one record per model. Times are for `ROWS` rows of `FEATURES` features."""
    rows, y = table()
    training = rows[:TRAINING_ROWS], y[:TRAINING_ROWS]
    fit(xgboost.XGBRegressor(n_estimators=1).fit(*training), rows[:100])  # Compiles the kernel.
    records = []
    for depth, shap_rows in ((6, 2000), (10, 200)):
        name = f"XGBoost {xgboost.__version__}, 100 trees of depth {depth}"
        model = xgboost.XGBRegressor(max_depth=depth).fit(*training)
        records.append(against_shap(name, model, rows, shap_rows))

    def forest(**settings):
        return RandomForestRegressor(n_jobs=-1, random_state=0, **settings).fit(*training)

    name = f"scikit-learn {sklearn.__version__} forest, 100 trees"
    records.append(against_shap(f"{name} of depth 12", forest(max_depth=12), rows, 30))
    records.append(fully_grown(f"{name}, fully grown", forest(), rows))
    return records


if __name__ == "__main__":
    print(f"{ROWS:,} rows, {FEATURES} features, {os.cpu_count()} cores, shap {shap.__version__}")
    print(f"The models are trained on {TRAINING_ROWS:,} of the rows.")
    print("shap_seconds is measured on shap_rows rows and scaled to all rows.")
    for record in run():
        print(f"\n{record.pop('model')}")
        for key, value in record.items():
            print(f"  {key}: {round(value, 1) if isinstance(value, float) else value}")
