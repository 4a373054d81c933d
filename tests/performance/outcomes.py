"""Rows with labels for each task, their models, and scikit-learn's metrics on the rows."""

from functools import cache

import numpy as np
import pandas as pd
from scipy.special import expit
from sklearn import metrics

from swift_spark import SWIFTMonitor
from tests import support

TASKS = ["binary", "multiclass", "regression"]
LIVE = pd.Timestamp("2024-04-01")


def unscored(task, n, seed=0, *, changed=0.0, **options):
    """In a share `changed` of the rows, the label is another row's. Errors grow with x."""
    rows, rng = support.table(n, seed, **options), np.random.default_rng([seed, 1])
    signal = 1.5 * rows.x + rows.z.fillna(1) + (rows.city == "Lima") - 1
    labels = {
        "binary": rng.random(n) < expit(signal),
        "multiclass": np.digitize(signal + rng.logistic(size=n), [-1, 1]),
        "regression": signal + rng.normal(size=n) * np.exp(0.4 * rows.x),
    }[task]
    labels = np.asarray(labels, float)
    return rows.assign(y=np.where(rng.random(n) < changed, rng.permutation(labels), labels))


@cache
def model(task):
    rows, classes = unscored(task, 8000, seed=98), 3 if task == "multiclass" else 1
    return support.train(support.model_inputs(rows), rows.y, 50, objective=task, num_class=classes)


def predict(task, rows):
    return model(task).predict(support.model_inputs(rows))


def table(task, n, seed=0, **options):
    """With the logged prediction `p`: for several classes, the leading one."""
    rows = unscored(task, n, seed, **options)
    logged = predict(task, rows)
    return rows.assign(p=logged.argmax(axis=1) if task == "multiclass" else logged)


def day(task, number, n=500, **options):
    return table(task, n, 100 + number, start=LIVE + pd.Timedelta(days=number), days=1, **options)


@cache
def _fit(task, logged):
    columns = {"label_col": "y", "prediction_col": "p" if logged else None, "slice_by": "shop"}
    return SWIFTMonitor(model(task)).fit(table(task, 28_000, days=56), "ts", **columns).fit_


def monitor(task, *, logged=False, **settings):
    """A fresh monitor on a shared fit."""
    fitted = SWIFTMonitor(model(task), **settings)
    fitted.fit_ = _fit(task, logged)
    return fitted


def oracle(task, labels, predictions, threshold=0.5):
    if task == "regression":
        return {
            "mae": metrics.mean_absolute_error(labels, predictions),
            "rmse": metrics.mean_squared_error(labels, predictions) ** 0.5,
        }
    log_loss = metrics.log_loss(labels, predictions)
    if task == "multiclass":
        return {
            "accuracy": metrics.accuracy_score(labels, predictions.argmax(axis=1)),
            "log_loss": log_loss,
        }
    return {
        "roc_auc": metrics.roc_auc_score(labels, predictions),
        "accuracy": metrics.accuracy_score(labels, predictions >= threshold),
        "precision": metrics.precision_score(labels, predictions >= threshold),
        "recall": metrics.recall_score(labels, predictions >= threshold),
        "log_loss": log_loss,
    }


def by_metric(findings):
    return findings.performance().set_index("metric")


def assert_realised(found, expected):
    assert list(found.index) == list(expected)
    for name, value in expected.items():
        assert abs(found[name] - value) < (1e-3 if name == "roc_auc" else 1e-9), name


def whole(report, metric):
    """One metric's rows of the whole table, by window."""
    rows = report.performance()
    return rows[rows.slice_key.isna() & (rows.metric == metric)].reset_index(drop=True)
