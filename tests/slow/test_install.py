"""Clean installs outside the checkout, used as a newcomer would."""

import sys

import mlflow
import sklearn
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


def test_the_wheel_and_an_install_from_git_hold_the_whole_package(tmp_path):
    run(sys.executable, "-m", "build", "--wheel", "--outdir", tmp_path, ROOT)
    tracked = set(run("git", "ls-files", "swift_spark", cwd=ROOT).stdout.split())
    for name, package in (("wheel", *tmp_path.glob("*.whl")), ("git", f"git+{ROOT.as_uri()}")):
        site = tmp_path / name
        run(sys.executable, "-m", "pip", "install", "--no-deps", "--target", site, package)
        assert tracked <= {str(path.relative_to(site)) for path in site.rglob("*")}


def test_an_install_on_the_newest_python_runs_the_demo_and_the_users_own_files(
    tmp_path, monkeypatch
):
    run(
        run(ROOT / "scripts" / "find-python", "3.15").stdout.strip(), "-m", "venv", tmp_path / "env"
    )
    programs = tmp_path / "env" / "bin"
    # A skops file needs the release of scikit-learn that wrote it.
    same_release = f"scikit-learn=={sklearn.__version__}"
    run(programs / "pip", "install", "--no-compile", ROOT, same_release)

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
    run(programs / "pip", "install", "--no-compile", f"{ROOT}[mlflow]")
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
