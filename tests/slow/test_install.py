"""Clean installs outside the checkout, used as a newcomer would."""

import sys

import mlflow
import pytest
from sklearn.tree import DecisionTreeRegressor

from tests import support
from tests.slow.processes import ROOT, run

FIT_A_LOGGED_MODEL = """
import sys
import pandas as pd
from swift_spark import SWIFTMonitor
rows = pd.read_parquet("rows.parquet")
print(SWIFTMonitor(sys.argv[1]).fit(rows).test(rows.assign(x=rows.x + 2)).drifted_features)
"""


@pytest.mark.parametrize(("way", "version"), [("wheel", "3.14"), ("git", "3.15")])
def test_an_install_runs_the_demo_and_the_users_own_files(tmp_path, monkeypatch, way, version):
    package = f"git+{ROOT.as_uri()}"
    if way == "wheel":
        run(sys.executable, "-m", "build", "--wheel", "--outdir", tmp_path, ROOT)
        (package,) = tmp_path.glob("*.whl")
    python = run(ROOT / "scripts" / "find-python", version).stdout.strip()
    run(python, "-m", "venv", tmp_path / "env")
    programs = tmp_path / "env" / "bin"
    run(programs / "pip", "install", "--no-compile", package)

    assert "utilization" in run(programs / "swift-spark", "demo", cwd=tmp_path).stdout
    support.model().save_model(tmp_path / "model.txt")
    support.table(5000).to_csv(tmp_path / "before.csv", index=False)
    support.table(2000, 1, shift=1).to_csv(tmp_path / "after.csv", index=False)
    (tmp_path / "mine.yaml").write_text(
        "name: mine\nmodel: model.txt\nmonitor: monitor.json\nreport: mine.html\n"
        "reference: {path: before.csv}\ninput: {path: after.csv}\n"
    )
    run(programs / "swift-spark", "fit", "--config", "mine.yaml", cwd=tmp_path)
    run(
        programs / "swift-spark",
        "run",
        "--config",
        "mine.yaml",
        "--fail-on-drift",
        cwd=tmp_path,
        code=3,
    )
    assert "grew from" in (tmp_path / "mine.html").read_text()
    if way == "wheel":
        run(programs / "pip", "install", "--no-compile", f"{package}[mlflow]")
        assert_loads_what_mlflow_saved_with_skops(programs / "python", tmp_path, monkeypatch)


def assert_loads_what_mlflow_saved_with_skops(python, folder, monkeypatch):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"sqlite:///{folder}/mlflow.db")
    monkeypatch.chdir(folder)  # Where MLflow puts the artifacts.
    rows = support.table(500)[["x", "n"]]
    rows.to_parquet(folder / "rows.parquet")
    with mlflow.start_run():
        logged = mlflow.sklearn.log_model(
            DecisionTreeRegressor(max_depth=3).fit(rows, rows.x),
            name="model",
            serialization_format="skops",
            skops_trusted_types=["sklearn.tree._tree.Tree"],
            pip_requirements=[],
        )
    assert "['x']" in run(python, "-c", FIT_A_LOGGED_MODEL, logged.model_uri, cwd=folder).stdout
