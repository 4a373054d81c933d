"""Models in skops, pickle and joblib files, and the trust that each needs."""

import json
import os
import pickle
import sys
from functools import partial
from operator import methodcaller

import joblib
import numpy as np
import pytest
import skops.io
from catboost import CatBoostClassifier
from feature_engine.encoding import MeanEncoder
from imblearn import pipeline, under_sampling
from lightgbm import LGBMClassifier
from sklearn import calibration, compose, datasets, ensemble, model_selection, preprocessing
from sklearn.pipeline import make_pipeline
from xgboost import XGBRegressor

from swift_spark import SWIFTMonitor
from swift_spark.app.cli import main
from swift_spark.errors import ModelError, SetupError
from swift_spark.models.serialized import load_skops
from tests.models.helpers import read
from tests.models.zoo import table

WRITERS = {
    "model.skops": skops.io.dump,
    "model.pkl": lambda model, path: path.write_bytes(pickle.dumps(model)),
    "model.joblib": partial(joblib.dump, compress=3),
    "model.pkl.gz": joblib.dump,
}


def scores(model, case, **settings):
    return SWIFTMonitor(model, n_synthetic=2, **settings).fit(case.rows).score(case.rows[:99])


@pytest.mark.parametrize("name", WRITERS)
def test_only_a_skops_file_is_read_without_trust(zoo, tmp_path, name):
    case = zoo("sklearn-forest-binary")
    WRITERS[name](case.model, path := tmp_path / name)
    if name != "model.skops":
        with pytest.raises(ModelError, match=r"is a pickle.*trust_model=True"):
            read(path)
    assert scores(path, case, trust_model=name != "model.skops") == scores(case.model, case)


def encoded(*steps, make=make_pipeline):
    columns = compose.make_column_transformer(
        (preprocessing.OneHotEncoder(), compose.make_column_selector(dtype_include=object)),
        (preprocessing.FunctionTransformer(np.arcsinh), ["x", "n"]),
    )
    return make(columns, *steps)


FOREST = ensemble.RandomForestClassifier(2)
PIPELINES = {
    "xgboost": encoded(XGBRegressor(n_estimators=2)),
    "lightgbm": encoded(LGBMClassifier(n_estimators=2, verbose=-1)),
    "catboost": encoded(CatBoostClassifier(2, verbose=0, allow_writing_files=False)),
    "boosting": encoded(ensemble.GradientBoostingClassifier(n_estimators=2)),
    "hist": make_pipeline(
        preprocessing.OrdinalEncoder(),
        ensemble.HistGradientBoostingClassifier(max_iter=2, categorical_features=[2]),
    ),
    "feature-engine": make_pipeline(MeanEncoder(), FOREST),
    "imblearn": encoded(under_sampling.RandomUnderSampler(), FOREST, make=pipeline.make_pipeline),
    "calibrated": calibration.CalibratedClassifierCV(encoded(FOREST), cv=2),
    "search": model_selection.GridSearchCV(
        encoded(FOREST), {}, cv=model_selection.KFold(2), scoring="roc_auc"
    ),
}


@pytest.mark.parametrize("name", PIPELINES)
def test_the_parts_of_the_model_libraries_need_no_trust(name):
    rows, y = table("binary", nulls=False, size=200)
    model = PIPELINES[name].fit(rows, y)
    loaded = load_skops("model.skops", skops.io.dumps(model), is_trusted=False)
    np.testing.assert_array_equal(loaded.predict(rows), model.predict(rows))


@pytest.mark.parametrize(
    ("function", "name"),
    [
        (os.getcwd, "getcwd"),
        (np.load, "numpy.*load"),
        (datasets.load_files, "sklearn.datasets._base.load_files"),
        (methodcaller("copy"), "a function of operator"),
        (preprocessing.Binarizer().fit, "a bound method"),
    ],
    ids=["python", "numpy", "sklearn", "operator", "method"],
)
def test_anything_else_in_a_skops_file_is_refused_by_name(function, name):
    content = skops.io.dumps(preprocessing.FunctionTransformer(function))
    with pytest.raises(ModelError, match=f"{name}.*trust_model=True"):
        load_skops("model.skops", content, is_trusted=False)
    assert callable(load_skops("model.skops", content, is_trusted=True).func)


def test_what_a_library_merely_imports_is_not_its_own(monkeypatch):
    def borrowed(): ...

    # The file names this function as a member of a module whose own functions are harmless.
    borrowed.__module__ = "sklearn.metrics._scorer"
    monkeypatch.setattr("sklearn.metrics._scorer.borrowed", os.getcwd, raising=False)
    with pytest.raises(ModelError, match=r"_scorer\.borrowed"):
        load_skops("model.skops", skops.io.dumps(borrowed), is_trusted=False)


def test_a_file_that_cannot_be_loaded_gives_the_cause(zoo, tmp_path, monkeypatch):
    model = zoo("lightgbm-regressor").model
    skops.io.dump(model, by_skops := tmp_path / "model.skops")
    joblib.dump(model, by_joblib := tmp_path / "model.joblib")
    (cut := tmp_path / "cut.skops").write_bytes(by_skops.read_bytes()[:-30])
    with pytest.raises(ModelError, match=r"cannot be loaded \(BadZipFile"):
        read(cut)
    monkeypatch.setitem(sys.modules, "lightgbm.sklearn", None)
    with pytest.raises(SetupError, match=r"needs lightgbm\.sklearn"):
        read(by_joblib, trust_model=True)
    monkeypatch.setitem(sys.modules, "skops", None)
    with pytest.raises(SetupError, match=r"pip install skops$"):
        read(by_skops)


def test_the_job_takes_trust_from_its_config_and_saves_none(spark, zoo, tmp_path):
    case = zoo("sklearn-tree")
    joblib.dump(case.model, tmp_path / "model.joblib")
    case.rows.to_parquet(tmp_path / "rows.parquet")
    config = {
        "name": "fruit",
        "model": str(tmp_path / "model.joblib"),
        "monitor": str(tmp_path / "monitor.json"),
        "reference": {"path": str(tmp_path / "rows.parquet")},
        "settings": {"n_synthetic": 2, "trust_model": True},
    }
    (tmp_path / "job.yaml").write_text(json.dumps(config))
    main(["fit", "--config", str(tmp_path / "job.yaml")])
    assert "trust_model" not in (tmp_path / "monitor.json").read_text()
    loaded = SWIFTMonitor.load(config["monitor"])
    assert loaded.score(case.rows[:99]) == pytest.approx(scores(case.model, case))
    assert not loaded.trust_model
