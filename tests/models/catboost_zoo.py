"""CatBoost models."""

from functools import partial

import catboost as cb
import numpy as np
from pandas.api.types import is_numeric_dtype

from tests.models.zoo import Case, table, without_bias

QUIET = {"verbose": 0, "allow_writing_files": False, "thread_count": 1, "random_seed": 0}
SMALL = QUIET | {"iterations": 12, "depth": 4, "learning_rate": 0.3}


def as_served(rows, categorical):
    """CatBoost takes neither null nor a float as a label, so a server has to replace them."""

    def served(labels):
        return labels.fillna(-5).astype(int) if is_numeric_dtype(labels) else labels.fillna("?")

    return rows.assign(**{name: served(rows[name]) for name in categorical})


def catboost(folder, task="regression", form="object", data=None, scale=None, **params):
    rows, y = table(task, **(data or {}))
    categorical = params.pop("cat_features", ["c"])

    def pool(rows, **columns):
        return cb.Pool(as_served(rows, categorical), cat_features=categorical, **columns)

    kind = cb.CatBoostClassifier if task in ("binary", "multiclass") else cb.CatBoostRegressor
    labelled = np.flatnonzero(rows["c"].notna())
    columns = {"label": y[labelled], "weight": 1 + labelled % 3 / 2}
    if params.get("loss_function") == "YetiRank":
        kind, columns = cb.CatBoostRanker, {"label": y[labelled], "group_id": labelled // 20}
    fitted = kind(**SMALL | params).fit(pool(rows.iloc[labelled], **columns))
    model = fitted.copy()
    if scale:
        model.set_scale_and_bias(scale, [0.25])
    if form == "file":
        model.save_model(str(folder / "model.cbm"))

    def shap(rows):
        values = fitted.get_feature_importance(pool(rows), type="ShapValues")
        return without_bias(values, rows) * (scale or 1)

    return Case(
        folder / "model.cbm" if form == "file" else model,
        rows,
        raw=lambda rows: cb.CatBoost.predict(model, pool(rows), prediction_type="RawFormulaVal"),
        leaves=lambda rows: model.calc_leaf_indexes(pool(rows)),
        # For other trees than symmetric ones, CatBoost's values do not add up to its output.
        shap=None if "grow_policy" in params else shap,
    )


CODES = {"data": {"labels": False}}
CASES = {
    "catboost-numeric-scaled": partial(catboost, cat_features=[], scale=-1.5, **CODES),
    "catboost-binary-file": partial(catboost, task="binary", form="file", nan_mode="Max"),
    "catboost-multiclass-codes": partial(catboost, task="multiclass", **CODES),
    "catboost-one-hot-ranker": partial(
        catboost, task="positive", loss_function="YetiRank", one_hot_max_size=10
    ),
    "catboost-depthwise": partial(catboost, grow_policy="Depthwise", min_data_in_leaf=9),
    "catboost-lossguide-multiclass": partial(
        catboost, task="multiclass", grow_policy="Lossguide", max_leaves=7, iterations=5
    ),
}
