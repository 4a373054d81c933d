"""Small models of every family and variant, each with its own library's answers on raw rows."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial

import lightgbm as lgb
import numpy as np
import pandas as pd
import sklearn
import xgboost as xgb
from packaging.version import Version
from sklearn import ensemble, tree

from swift_spark.fit.reference import ReferenceTable
from swift_spark.models.dispatch import read_model
from swift_spark.models.reading import Hints
from swift_spark.scan.binding import as_frame

# Not in sorted order, so that a label's code differs from library to library.
LABELS = ["pear", "fig", "apple", "kiwi", "date", "lime"]
STORES_LABELS = Version(xgb.__version__) >= Version("3.1")
CATEGORICAL_TREES = Version(sklearn.__version__) >= Version("1.10")
EXPECTILES = Version(xgb.__version__) >= Version("3.4")
MODERN_SKLEARN = Version(sklearn.__version__) >= Version("1.6")


@dataclass(frozen=True)
class Case:
    """A model as a user hands it in. The functions take a frame like `rows`."""

    model: object
    rows: pd.DataFrame
    raw: Callable
    leaves: Callable
    shap: Callable | None = None
    settings: dict = field(default_factory=dict)
    takes_null: bool = True
    takes_unseen: bool = True
    takes_infinity: bool = True

    def read(self):
        text = [name for name in self.rows if self.rows[name].dtype == object]
        table = ReferenceTable(as_frame(self.rows), 0)
        return read_model(self.model, Hints(**self.settings, label_columns=text, reference=table))


def table(task="regression", *, labels=True, nulls=True, size=600):
    """Return features and a target. Values repeat, so thresholds land on them or right beside."""
    rng = np.random.default_rng(7)
    code = rng.integers(len(LABELS), size=size)
    x, n = rng.normal(size=size).round(1), rng.integers(-1, 4, size).astype(float)
    hidden = rng.random((2, size)) < 0.1 * nulls
    signal = np.where(hidden[0], -1.5, x) * (1 + (n == 0)) + 2 * np.isin(code, [1, 4]) + n / 2
    signal += hidden[1] + rng.normal(0, 0.3, size)
    column = np.where(hidden[1], np.nan, np.array(LABELS, object)[code] if labels else code)
    rows = pd.DataFrame(
        {
            "x": np.where(hidden[0], np.nan, x),
            "n": n,
            "c": pd.Series(column, dtype=column.dtype),
            "big": 1e9 + 7.0 * rng.integers(100, size=size),  # Finer than float32 can tell.
        }
    )
    signal += rows["big"].to_numpy() > 1e9 + 300
    target = {
        "regression": signal,
        "positive": np.exp(signal / 3),
        "binary": (signal > 1.5).astype(int),
        "multiclass": np.digitize(signal, [0.5, 2.5]),
    }
    return rows, target[task]


def with_categories(rows):
    if rows["c"].dtype != object:
        return rows
    return rows.assign(c=pd.Categorical(rows["c"].where(rows["c"].isin(LABELS)), LABELS))


def without_bias(contributions, rows):
    return contributions.reshape(len(rows), -1, rows.shape[1] + 1)[:, :, :-1]


def lightgbm(folder, task="regression", form="wrapper", ordered=False, data=None, **params):
    rows, y = table(task, **(data or {}))

    def encode(rows):
        rows = with_categories(rows)
        return rows.assign(c=rows["c"].cat.as_ordered()) if ordered else rows

    kind = lgb.LGBMClassifier if task in ("binary", "multiclass") else lgb.LGBMRegressor
    extra = {} if rows["c"].dtype == object else {"categorical_feature": ["c"]}
    if params.get("objective") == "lambdarank":
        kind, extra = lgb.LGBMRanker, {"group": [20] * 30}
    small = {"n_estimators": 6, "num_leaves": 8, "min_data_per_group": 5, "verbose": -1}
    model = kind(**small, **params).fit(encode(rows), y, **extra)
    booster = model.booster_
    if form == "file":
        booster.save_model(model := folder / "model.txt")
    elif form == "folder":  # One part file beside a marker, as Spark writes text.
        (folder / "part-00000-c000.txt").write_text(booster.model_to_string() + "\n")
        (folder / "_SUCCESS").touch()
    rounds = small["n_estimators"] if params.get("boosting_type") == "rf" else 1

    def ask(rows, **what):
        return booster.predict(encode(rows), **what)

    return Case(
        {"booster": booster, "folder": folder}.get(form, model),
        rows,
        raw=lambda rows: ask(rows) if rounds > 1 else ask(rows, raw_score=True),
        leaves=partial(ask, pred_leaf=True),
        shap=lambda rows: without_bias(ask(rows, pred_contrib=True), rows) / rounds,
    )


def xgboost(folder, task="regression", form="wrapper", kind=None, labels=True, **params):
    rows, y = table(task, labels=labels)
    missing = params.get("missing", np.nan)
    if "missing" in params:
        rows["x"] = rows["x"].mask(rows["x"].isna() & (rows.index % 2 == 0), missing)
    settings = {"categories": {"c": LABELS}} if labels and not STORES_LABELS else {}
    if "missing" in params and form != "wrapper":
        settings["missing"] = missing
    encode = with_categories
    if not labels:
        encode, params["feature_types"] = pd.DataFrame.to_numpy, ["q", "q", "c", "q"]
        settings["feature_names"] = list(rows)

    kind = kind or (xgb.XGBClassifier if task in ("binary", "multiclass") else xgb.XGBRegressor)
    extra = {"qid": np.arange(len(y)) // 20} if kind is xgb.XGBRanker else {}
    if "early_stopping_rounds" in params:
        extra = {"eval_set": [(encode(rows), y * 0.5 + 0.7)], "verbose": False}
    small = {"n_estimators": 6, "max_depth": 3, "enable_categorical": True}
    wrapper = model = kind(**small | params).fit(encode(rows), y, **extra)
    booster = wrapper.get_booster()
    if form in ("json", "ubj"):
        booster.save_model(model := folder / f"model.{form}")
    served = (0, getattr(wrapper, "best_iteration", -1) + 1)
    assert served[1] < booster.num_boosted_rounds()

    def ask(rows, **what):
        matrix = xgb.DMatrix(
            encode(rows),
            missing=missing,
            feature_types=params.get("feature_types"),
            enable_categorical=True,
        )
        return booster.predict(matrix, iteration_range=served, **what)

    return Case(
        booster if form == "booster" else model,
        rows,
        raw=lambda rows: wrapper.predict(encode(rows), output_margin=True),
        leaves=partial(ask, pred_leaf=True),
        shap=lambda rows: without_bias(ask(rows, pred_contribs=True), rows),
        settings=settings,
        takes_unseen=not labels,  # A pandas category column cannot hold one.
        takes_infinity=False,
    )


def scikit(_, kind, task="regression", nulls=False, labels=False, **params):
    rows, y = table(task, labels=labels, nulls=nulls)
    sizes = {"n_estimators": 4, "max_iter": 4, "max_depth": 4, "random_state": 0}
    model = kind(**{k: v for k, v in sizes.items() if k in kind().get_params()} | params)
    model.fit(rows, y)
    method = next(m for m in ("decision_function", "predict_proba", "predict") if hasattr(model, m))
    outputs = 3 if task == "multiclass" else 1

    def raw(rows):
        answer = getattr(model, method)(rows).reshape(len(rows), -1)[:, -outputs:]
        return np.log(answer) if task == "positive" else answer

    def leaves(rows):
        if hasattr(model, "apply"):
            return model.apply(rows)
        return np.stack(list(getattr(model, f"staged_{method}")(rows)), axis=1)

    def by_shap(rows):
        import shap

        values = shap.TreeExplainer(model).shap_values(rows.to_numpy(), check_additivity=False)
        values = np.stack(values, axis=-1) if isinstance(values, list) else values
        return values.reshape(*rows.shape, -1).swapaxes(1, 2)[:, -outputs:]

    # shap misreads categories and, in some releases, NaN. It refuses multiclass boosting.
    trusted = not nulls and not (outputs > 1 and method == "decision_function")
    return Case(
        model,
        rows,
        raw,
        leaves,
        by_shap if trusted else None,
        takes_null=nulls,
        takes_infinity=hasattr(model, "max_bins"),
    )


def xgboost_exact(folder):
    """Pruning leaves dead nodes in the arrays."""
    rows, y = table(labels=False)
    params = {"n_estimators": 3, "max_depth": 6, "tree_method": "exact", "gamma": 10}
    model = xgb.XGBRegressor(**params).fit(rows, y)
    model.save_model(path := folder / "model.json")
    assert '"num_deleted":"0"' not in path.read_text()
    return Case(path, rows, model.predict, model.apply, takes_infinity=False)


CODES = {"labels": False}
BAGGING = {"subsample": 0.7, "subsample_freq": 1}
BINNED = {"nulls": True, "labels": MODERN_SKLEARN, "categorical_features": ["c"]}
FOREST = {"nulls": MODERN_SKLEARN}
CASES = {
    "lightgbm-regressor": lightgbm,
    "lightgbm-binary-booster": partial(lightgbm, task="binary", form="booster"),
    "lightgbm-multiclass-file": partial(lightgbm, task="multiclass", form="file"),
    "lightgbm-ranker": partial(lightgbm, task="multiclass", objective="lambdarank"),
    "lightgbm-dart": partial(lightgbm, boosting_type="dart", drop_rate=0.5, skip_drop=0),
    "lightgbm-rf-file": partial(lightgbm, form="file", boosting_type="rf", **BAGGING),
    "lightgbm-zero-as-missing": partial(lightgbm, form="file", zero_as_missing=True),
    "lightgbm-trained-without-nulls": partial(lightgbm, data={"nulls": False}),
    "lightgbm-ordered-labels": partial(lightgbm, ordered=True),
    "lightgbm-codes-folder": partial(lightgbm, form="folder", data=CODES),
    "xgboost-regressor": xgboost,
    "xgboost-binary-booster": partial(xgboost, task="binary", form="booster"),
    "xgboost-multiclass-json": partial(xgboost, task="multiclass", form="json"),
    "xgboost-poisson-ubj": partial(xgboost, task="positive", form="ubj", objective="count:poisson"),
    "xgboost-quantiles-json": partial(
        xgboost, form="json", objective="reg:quantileerror", quantile_alpha=np.array([0.2, 0.8])
    ),
    "xgboost-ranker-json": partial(xgboost, task="multiclass", form="json", kind=xgb.XGBRanker),
    "xgboost-forest-ubj": partial(xgboost, task="multiclass", form="ubj", kind=xgb.XGBRFClassifier),
    "xgboost-dart": partial(xgboost, booster="dart", rate_drop=0.5),
    "xgboost-dart-json": partial(xgboost, form="json", booster="dart", rate_drop=0.5),
    "xgboost-stopped": partial(xgboost, n_estimators=30, early_stopping_rounds=3),
    "xgboost-stopped-ubj": partial(xgboost, form="ubj", n_estimators=30, early_stopping_rounds=3),
    "xgboost-sentinel": partial(xgboost, missing=-999.0, **CODES),
    "xgboost-zero-sentinel-json": partial(xgboost, form="json", missing=0.0, **CODES),
    "xgboost-pruned-json": xgboost_exact,
    "sklearn-tree": partial(scikit, kind=tree.DecisionTreeRegressor, nulls=True),
    "sklearn-tree-binary": partial(scikit, kind=tree.DecisionTreeClassifier, task="binary"),
    "sklearn-forest": partial(scikit, kind=ensemble.RandomForestRegressor, max_depth=None),
    "sklearn-forest-binary": partial(
        scikit, kind=ensemble.RandomForestClassifier, task="binary", **FOREST
    ),
    "sklearn-extra": partial(scikit, kind=ensemble.ExtraTreesRegressor, **FOREST),
    "sklearn-extra-multiclass": partial(
        scikit, kind=ensemble.ExtraTreesClassifier, task="multiclass", class_weight="balanced"
    ),
    "sklearn-boosting": partial(scikit, kind=ensemble.GradientBoostingRegressor, loss="huber"),
    "sklearn-boosting-binary": partial(
        scikit, kind=ensemble.GradientBoostingClassifier, task="binary", subsample=0.7
    ),
    "sklearn-boosting-multiclass": partial(
        scikit, kind=ensemble.GradientBoostingClassifier, task="multiclass"
    ),
    "sklearn-hist-poisson": partial(
        scikit, kind=ensemble.HistGradientBoostingRegressor, task="positive", loss="poisson"
    ),
    "sklearn-hist-categories": partial(
        scikit, kind=ensemble.HistGradientBoostingClassifier, task="binary", **BINNED
    ),
    "sklearn-hist-codes-multiclass": partial(
        scikit, kind=ensemble.HistGradientBoostingClassifier, task="multiclass", **BINNED | CODES
    ),
}

# Where these releases are not installed, only tests/slow/newest_models.py runs their cases.
LABELLED = {"nulls": True, "labels": True, "categorical_features": ["c"]}
NEWEST_SKLEARN = {
    "sklearn-tree-categories": partial(scikit, kind=tree.DecisionTreeRegressor, **LABELLED),
    "sklearn-forest-categories": partial(
        scikit, kind=ensemble.RandomForestClassifier, task="binary", **LABELLED
    ),
    "sklearn-extra-categories": partial(
        scikit, kind=ensemble.ExtraTreesClassifier, task="multiclass", **LABELLED
    ),
    "sklearn-extra-tree-codes": partial(scikit, kind=tree.ExtraTreeRegressor, **LABELLED | CODES),
}
EXPECTILE = {"objective": "reg:expectileerror", "expectile_alpha": np.array([0.2, 0.5, 0.8])}
NEWEST_XGBOOST = {"xgboost-expectiles-json": partial(xgboost, form="json", **EXPECTILE)}
CASES |= (NEWEST_SKLEARN if CATEGORICAL_TREES else {}) | (NEWEST_XGBOOST if EXPECTILES else {})
