"""Whole monitors of every family: on Spark, saved, and fetched from MLflow."""

import json
import subprocess
import sys

import mlflow
import pytest

from swift_spark import SWIFTMonitor
from swift_spark.app.cli import main
from swift_spark.errors import ModelError, StorageError
from tests.models.helpers import read, to_spark

WITHOUT_MODEL_LIBRARIES = """
import json, sys
sys.modules.update(dict.fromkeys(["lightgbm", "xgboost", "shap", "mlflow"]))
import pandas as pd
from swift_spark import SWIFTMonitor
paths = sys.argv[1:]
print(json.dumps([SWIFTMonitor.load(p).score(pd.read_parquet(p + ".rows")) for p in paths]))
"""


def fit(case, model=None):
    return SWIFTMonitor(model or case.model, n_synthetic=5, **case.settings).fit(case.rows)


def shifted(case):
    return case.rows[(case.rows["n"] > 1) | (case.rows["x"] > 0.5)]


def test_spark_scores_equal_pandas_scores(case, spark):
    monitor = fit(case)
    expected = monitor.score(shifted(case))
    assert max(expected.values()) > 0.001
    assert monitor.score(to_spark(spark, shifted(case))) == expected


@pytest.mark.classic
def test_saved_monitors_score_where_no_model_library_can_be_imported(zoo, tmp_path):
    names = ["lightgbm-multiclass-file", "xgboost-sentinel", "sklearn-hist-categories"]
    expected = {}
    for name in [*names, "sklearn-forest", "mllib-gbt-binary", "xgboost-spark"]:
        monitor, window, path = fit(zoo(name)), shifted(zoo(name)), str(tmp_path / name)
        monitor.save(path)
        window.to_parquet(f"{path}.rows")
        expected[path] = monitor.score(window)
    command = [sys.executable, "-c", WITHOUT_MODEL_LIBRARIES, *expected]
    assert json.loads(subprocess.check_output(command)) == list(expected.values())


@pytest.fixture(scope="module")
def log(tmp_path_factory):
    """Return a function that logs a model to a local MLflow store and gives its URI."""

    def log_model(flavor, model, **options):
        with mlflow.start_run() as run:
            # Listing no requirements spares MLflow a subprocess that would infer them.
            getattr(mlflow, flavor).log_model(model, "model", pip_requirements=[], **options)
        return f"runs:/{run.info.run_id}/model"

    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("MLFLOW_TRACKING_URI", (tmp_path_factory.mktemp("mlflow") / "runs").as_uri())
        patch.setenv("MLFLOW_ALLOW_FILE_STORE", "true")
        yield log_model


@pytest.mark.parametrize(
    ("flavor", "name", "options"),
    [
        ("lightgbm", "lightgbm-binary-booster", {}),
        ("xgboost", "xgboost-binary-booster", {"model_format": "json"}),
        ("sklearn", "sklearn-forest-binary", {"serialization_format": "cloudpickle"}),
        pytest.param("spark", "mllib-gbt-binary", {}, marks=pytest.mark.classic),
    ],
)
def test_a_logged_model_is_monitored_through_its_uri(zoo, log, flavor, name, options):
    case = zoo(name)
    uri = log(flavor, case.model, **options)
    assert fit(case, uri).score(shifted(case)) == fit(case).score(shifted(case))


def test_a_registered_model_is_read_by_its_uri_but_not_from_its_folder(zoo, log, tmp_path):
    case = zoo("lightgbm-binary-booster")
    log("lightgbm", case.model, registered_model_name="fruit")
    assert fit(case, "models:/fruit/1").score(shifted(case)) == fit(case).score(shifted(case))
    with pytest.raises(StorageError, match="MLflow cannot load models:/fruit/2"):
        read("models:/fruit/2")
    with pytest.raises(ModelError, match="may hold a pickle"):
        read(mlflow.artifacts.download_artifacts("models:/fruit/1", dst_path=str(tmp_path)))


def test_the_job_fits_a_model_that_its_config_names_by_uri(spark, zoo, log, tmp_path):
    case = zoo("lightgbm-binary-booster")
    case.rows.to_parquet(tmp_path / "rows.parquet")
    config = {
        "name": "fruit",
        "model": log("lightgbm", case.model),
        "monitor": str(tmp_path / "monitor.json"),
        "reference": {"path": str(tmp_path / "rows.parquet")},
        "settings": {"n_synthetic": 5},
    }
    (tmp_path / "job.yaml").write_text(json.dumps(config))
    main(["fit", "--config", str(tmp_path / "job.yaml")])
    scores = SWIFTMonitor.load(config["monitor"]).score(shifted(case))
    assert scores == pytest.approx(fit(case).score(shifted(case)))
