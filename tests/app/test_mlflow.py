import pytest

from swift_spark import SWIFTMonitor
from swift_spark.errors import ConfigError
from tests import support
from tests.app.lake import of_x

pytestmark = pytest.mark.classic


@pytest.fixture
def store(tmp_path, monkeypatch):
    import mlflow

    monkeypatch.chdir(tmp_path)
    yield {"tracking_uri": f"sqlite:///{tmp_path}/mlflow.db", "experiment": "drift"}
    mlflow.set_tracking_uri(None)


def test_what_mlflow_missed_is_logged_by_the_next_run_and_hides_no_drift(
    lake, store, monkeypatch, capsys
):
    import socket

    import mlflow

    monkeypatch.setenv("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "0")
    lake.add(0, 7)
    lake.add(7, 14, n=3000, shift=1)
    with socket.socket() as dead:  # It holds a port, and accepts nothing.
        dead.bind(("127.0.0.1", 0))
        down = store | {"tracking_uri": f"http://127.0.0.1:{dead.getsockname()[1]}"}
        assert lake.exit_code(7, mlflow=down) == 2
        assert lake.exit_code(14, mlflow=down) == 3
    shown = capsys.readouterr()
    assert ("new drift" in shown.out, shown.err.count("error: MLflow failed")) == (True, 2)

    report = lake.run(21, mlflow=store)
    lake.run(21, mlflow=store)
    client = mlflow.MlflowClient(store["tracking_uri"])
    rerun, run = client.search_runs([client.get_experiment_by_name("drift").experiment_id])
    scores, n_drifted = (
        client.get_metric_history(run.info.run_id, k) for k in ("score/x", "num_drifted")
    )
    assert [each.value for each in scores] == of_x(report, "swift_score")
    assert [each.value for each in n_drifted] == [0, 1, 1]
    assert scores[1].step - scores[0].step == 7 * 24
    assert rerun.data.metrics == {}
    monitor = SWIFTMonitor.load(client.download_artifacts(run.info.run_id, "monitor.json"))
    assert (monitor.bucket_sets_, monitor.fit_.peers) == (support.monitor().bucket_sets_, {})
    assert (monitor.fit_.profile.trees, "joint_score" in run.data.metrics) == (None, True)
    assert "report.html" in [each.path for each in client.list_artifacts(run.info.run_id)]


def test_an_experiment_that_databricks_would_refuse_is_refused_before_the_scan(lake):
    with pytest.raises(ConfigError, match="'/Shared/drift'"):
        lake.run(7, mlflow={"tracking_uri": "databricks", "experiment": "drift"})
