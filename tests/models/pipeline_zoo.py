"""scikit-learn pipelines and wrappers, each with its own answers on raw rows."""

from functools import partial

import catboost as cb
import category_encoders
import lightgbm as lgb
import numpy as np
import pandas as pd
import xgboost as xgb
from feature_engine import discretisation, encoding, imputation, outliers
from imblearn.pipeline import make_pipeline as make_sampling_pipeline
from imblearn.under_sampling import RandomUnderSampler
from sklearn import ensemble, model_selection, tree
from sklearn import preprocessing as prep
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import ColumnTransformer, TransformedTargetRegressor
from sklearn.feature_selection import SelectKBest, VarianceThreshold, f_regression
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline, make_union

from tests.models.catboost_zoo import SMALL
from tests.models.zoo import LABELS, MODERN_SKLEARN, Case, table

NUMBERS = ["x", "n", "big"]


def xgboost(task="regression", **params):
    kind = xgb.XGBRegressor if task == "regression" else xgb.XGBClassifier
    return kind(n_estimators=6, max_depth=4, n_jobs=1, **params)


def lightgbm(task="regression"):
    kind = lgb.LGBMRegressor if task == "regression" else lgb.LGBMClassifier
    return kind(n_estimators=6, num_leaves=12, min_data_per_group=5, n_jobs=1, verbose=-1)


def forest():
    return ensemble.RandomForestRegressor(3, max_depth=5, random_state=0)


def one_hot(**params):
    return prep.OneHotEncoder(**{"handle_unknown": "ignore"} | params)


def bins(encode, n_bins=5):
    return prep.KBinsDiscretizer(n_bins, encode=encode, strategy="uniform", subsample=None)


def columns(numbers="passthrough", labels=None, **params):
    """Return a ColumnTransformer. A list stands for a pipeline."""
    parts = [("numbers", numbers, NUMBERS), ("labels", labels or one_hot(), ["c"])]
    nested = [(k, make_pipeline(*x) if isinstance(x, list) else x, on) for k, x, on in parts]
    return ColumnTransformer(nested, **{"sparse_threshold": 0} | params)


class Ranks(BaseEstimator, TransformerMixin):
    """A user's own step, which records nothing and keeps its labels in its code."""

    def fit(self, X, y=None):
        return self

    def transform(self, X):
        return X.assign(c=X["c"].map({"fig": 3, "date": 4, "pear": 1, "kiwi": 0, "plum": 2}))


def raw_output(model, rows):
    """Return the raw output by the public methods of each pipeline, wrapper and library."""
    if hasattr(model, "steps"):
        return raw_output(model[-1], model[:-1].transform(rows))
    if hasattr(model, "calibrated_classifiers_"):
        return np.mean([raw_output(x.estimator, rows) for x in model.calibrated_classifiers_], 0)
    if isinstance(model, xgb.XGBModel):
        return model.predict(rows, output_margin=True)
    if isinstance(model, lgb.LGBMModel):
        return model.predict(rows, raw_score=True)
    if isinstance(model, cb.CatBoost):
        return model.predict(rows, prediction_type="RawFormulaVal")
    if isinstance(model, ensemble.RandomForestClassifier):
        return model.predict_proba(rows)[:, 1]
    if type(model).__module__.startswith(("sklearn.ensemble", "sklearn.tree")):
        return model.predict(rows)
    inner = next(x for x in ("best_estimator_", "regressor_", "estimator_") if hasattr(model, x))
    return raw_output(getattr(model, inner), rows)


def case(_, build, task="regression", nulls=True, change=None, as_array=False, **flags):
    rows, y = table(task, nulls=nulls)
    rows = change(rows) if change else rows
    feed = pd.DataFrame.to_numpy if as_array else pd.DataFrame.copy
    model = build().fit(feed(rows), y)

    def raw(rows):
        return raw_output(model, feed(rows))

    def by_catboost(rows):
        pool = cb.Pool(model[:-1].transform(rows), cat_features=[3])
        return model[-1].get_feature_importance(pool, type="ShapValues")[:, None, [0, 1, 3, 2]]

    shap = by_catboost if "catboostregressor" in model.get_params() else None
    settings = {"feature_names": list(rows)} if as_array else {}
    flags = {"takes_null": nulls, "takes_infinity": False} | flags
    # Two rows that give the very same sum have reached the same leaves.
    return Case(model, rows, raw, raw, shap, settings, **flags)


def piped(*steps, **options):
    """Each step is a function that makes it, so that nothing is built before it is needed."""
    return partial(case, build=lambda: make_pipeline(*(step() for step in steps)), **options)


def encoded(numbers="passthrough", labels=None, model=xgboost, **options):
    return piped(lambda: columns(numbers, labels), model, **options)


def served(task="regression"):
    return make_pipeline(columns([SimpleImputer(), prep.StandardScaler()]), xgboost(task))


def wrapped(wrapper, task="regression", **params):
    return partial(case, build=lambda: wrapper(served(task), **params), task=task)


def numbered(rows):
    return rows.assign(c=rows["c"].map({x: 10 * i + 1 for i, x in enumerate(LABELS)}))


def with_sentinel(rows):
    return rows.fillna({"x": -777.0, "c": "pear"})


def narrow(rows):
    return rows.astype({"x": np.float32, "n": np.int8})


def shifted_log(values):
    return np.log(values + 4)


ORDINAL = prep.OrdinalEncoder(handle_unknown="use_encoded_value", unknown_value=-1)
RARE = one_hot(handle_unknown="infrequent_if_exist", max_categories=4, drop="first")
GRID = {"xgbregressor__max_depth": [2, 4]}
CASES = {
    "pipeline-one-hot": encoded([SimpleImputer(add_indicator=True), prep.StandardScaler()]),
    "pipeline-sparse-xgboost": piped(lambda: columns(sparse_threshold=1), xgboost),
    "pipeline-sparse-lightgbm": piped(
        lambda: columns(prep.MinMaxScaler(), sparse_threshold=1),
        prep.MaxAbsScaler,
        partial(lightgbm, "multiclass"),
        task="multiclass",
    ),
    "pipeline-dropped-and-rare-levels": encoded(prep.RobustScaler(), RARE, lightgbm),
    "pipeline-strict-encoder": encoded(
        prep.MinMaxScaler(),
        one_hot(handle_unknown="error", drop="first"),
        partial(ensemble.GradientBoostingRegressor, n_estimators=5),
        nulls=False,
        takes_unseen=False,
    ),
    "pipeline-power-and-ordinal": piped(
        lambda: ColumnTransformer(
            [("power", prep.PowerTransformer(), ["x", "n"]), ("codes", ORDINAL, ["c"])],
            remainder="passthrough",
        ),
        lightgbm,
    ),
    "pipeline-quantiles-and-target": encoded(
        prep.QuantileTransformer(n_quantiles=50, output_distribution="normal"),
        prep.TargetEncoder(target_type="continuous"),
    ),
    "pipeline-bins": encoded(
        [SimpleImputer(strategy="median"), prep.StandardScaler(), bins("onehot-dense", 7)],
        [SimpleImputer(strategy="constant", fill_value="none"), one_hot()],
        forest,
    ),
    "pipeline-union-of-functions": encoded(
        make_union(prep.FunctionTransformer(np.negative), prep.FunctionTransformer(shifted_log)),
        model=lightgbm,
    ),
    "pipeline-sentinel": encoded(
        SimpleImputer(missing_values=-777), model=forest, change=with_sentinel, takes_null=False
    ),
    "pipeline-selectors": piped(
        lambda: columns(SimpleImputer()),
        VarianceThreshold,
        partial(SelectKBest, f_regression, k=7),
        partial(tree.DecisionTreeRegressor, max_depth=6),
    ),
    "pipeline-numbers-as-labels": encoded(change=numbered),
    "pipeline-narrow-types": piped(
        lambda: ColumnTransformer(
            [("narrow", prep.StandardScaler(), ["x", "n"]), ("codes", ORDINAL, ["c"])],
            remainder="passthrough",
        ),
        xgboost,
        change=narrow,
        nulls=False,
    ),
    "pipeline-on-arrays": piped(
        lambda: ColumnTransformer([("codes", one_hot(), [2])], remainder=SimpleImputer()),
        xgboost,
        as_array=True,
    ),
    "pipeline-native-labels": piped(
        partial(prep.FunctionTransformer, lambda rows: rows.astype({"c": "category"})), lightgbm
    ),
    "pipeline-catboost": encoded(
        prep.FunctionTransformer(shifted_log),
        SimpleImputer(strategy="constant", fill_value="none"),
        partial(cb.CatBoostRegressor, cat_features=[3], **SMALL),
    ),
    "pipeline-own-step": piped(Ranks, prep.StandardScaler, lightgbm),
    "category-encoders-binary": piped(category_encoders.BinaryEncoder, xgboost),
    "category-encoders-target": piped(category_encoders.CatBoostEncoder, lightgbm),
    "feature-engine": piped(
        imputation.AddMissingIndicator,
        imputation.MeanMedianImputer,
        imputation.CategoricalImputer,
        partial(outliers.Winsorizer, tail="both", fold=2, variables=["x"]),
        partial(discretisation.EqualFrequencyDiscretiser, q=6, variables=["big"]),
        partial(encoding.RareLabelEncoder, tol=0.14, n_categories=2),
        encoding.MeanEncoder,
        forest,
    ),
    "imbalanced-learn": partial(
        case,
        build=lambda: make_sampling_pipeline(
            RandomUnderSampler(random_state=0), columns(), xgboost("binary")
        ),
        task="binary",
    ),
    "grid-search": wrapped(model_selection.GridSearchCV, param_grid=GRID, cv=2),
    "random-search": wrapped(
        model_selection.RandomizedSearchCV, param_distributions=GRID, n_iter=1, cv=2
    ),
    "calibrated-pipelines": wrapped(CalibratedClassifierCV, "binary", cv=3),
    "calibrated-behind-steps": encoded(
        SimpleImputer(),
        model=lambda: CalibratedClassifierCV(
            ensemble.RandomForestClassifier(2, max_depth=4, random_state=0), cv=2
        ),
        task="binary",
    ),
    "transformed-target": wrapped(
        TransformedTargetRegressor, func=np.arcsinh, inverse_func=np.sinh
    ),
}
if MODERN_SKLEARN:
    CASES |= {
        "fixed-threshold": wrapped(model_selection.FixedThresholdClassifier, "binary"),
        "tuned-threshold": wrapped(model_selection.TunedThresholdClassifierCV, "binary", cv=2),
    }
