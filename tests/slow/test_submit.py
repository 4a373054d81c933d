"""The jobs under spark-submit: on a Hadoop file system, and on a standalone cluster."""

import re
import socket
import sys
from contextlib import ExitStack, suppress
from importlib.metadata import version
from itertools import pairwise

import numpy as np
import pandas as pd
import psutil
import pytest

from swift_spark import SWIFTMonitor
from tests import support
from tests.slow.processes import SPARK_HOME, run, started, submit, wait_for


def test_every_path_can_be_on_a_hadoop_file_system(tmp_path):
    mount = {"spark.hadoop.fs.viewfs.mounttable.lake.link./data": tmp_path.as_uri()}
    base = "viewfs://lake/data"
    support.model().save_model(tmp_path / "model.txt")
    support.write_parquet(support.table(16_800), tmp_path / "a.parquet")
    support.write_parquet(support.table(3000, 1, days=7, shift=1), tmp_path / "b.parquet")
    SWIFTMonitor(support.model()).fit(support.table(500)).save(tmp_path / "monitor.json")
    support.write_config(
        tmp_path / "c.yaml",
        name="a",
        model=f"{base}/model.txt",
        monitor=f"{base}/monitor.json",
        time={"column": "ts"},
        reference={"path": f"{base}/a.parquet"},
        input={"path": f"{base}/b.parquet"},
        tracking={"window": "week", "counts": {"path": f"{base}/counts"}},
        results={"path": f"{base}/results"},
        report=f"{base}/pages/report.html",
    )
    config = ["--config", f"{base}/c.yaml"]
    run(*submit("fit", *config, settings=mount))
    assert (
        SWIFTMonitor.load(tmp_path / "monitor.json").bucket_sets_ == support.monitor().bucket_sets_
    )
    done = run(
        *submit("run", *config, "--as-of=2024-01-08", "--fail-on-drift", settings=mount), code=3
    )
    assert "new drift" in done.stdout
    (tmp_path / "pages" / "report.html").unlink()
    run(*submit("report", *config, settings=mount))
    assert "new drift" in (tmp_path / "pages" / "report.html").read_text()
    assert not list(tmp_path.rglob(".swift-spark-*"))

    (tmp_path / "notes.txt").write_text("mine")
    done = run(*submit("report", *config, f"--output={base}/notes.txt", settings=mount), code=2)
    assert "is not a report" in done.stdout
    assert (tmp_path / "notes.txt").read_text() == "mine"

    done = run(*submit("run", "--config", f"{base}/absent.yaml", settings=mount), code=2)
    assert (
        f"error: Cannot read {base}/absent.yaml" in done.stdout
    )  # spark-submit joins the streams.


def test_a_slice_by_ids_is_one_message_even_for_a_small_driver(tmp_path):
    support.monitor().save(tmp_path / "m.json")
    rows = support.table(10**6).assign(id=range(10**6))
    config = support.write_config(
        tmp_path / "c.yaml",
        name="a",
        monitor=tmp_path / "m.json",
        time={"column": "ts"},
        slice_by=["id"],
        input={"path": support.write_parquet(rows, tmp_path / "a.parquet")},
        tracking={"counts": {"path": tmp_path / "counts"}},
        results={"path": tmp_path / "results"},
    )
    done = run(
        *submit("run", "--config", config, settings={"spark.driver.maxResultSize": "8m"}), code=2
    )
    assert "error: The slice column 'id' has more than 1,000 distinct values" in done.stdout
    assert "Traceback" not in done.stderr + done.stdout


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


@pytest.fixture
def cluster(tmp_path):
    """A master and two workers on loopback, and a Python with only NumPy, pandas and pyarrow."""
    python = tmp_path / "bare" / "bin" / "python"
    run(sys.executable, "-m", "venv", tmp_path / "bare")
    run(
        python,
        "-m",
        "pip",
        "install",
        *(f"{p}=={version(p)}" for p in ("numpy", "pandas", "pyarrow")),
    )
    run(python, "-c", "import swift_spark", cwd=tmp_path, code=1)

    port = free_port()
    master, options = f"spark://127.0.0.1:{port}", "-Dspark.master.rest.enabled=false"

    def daemon(kind, log, *arguments):
        command = [SPARK_HOME / "bin" / "spark-class", f"org.apache.spark.deploy.{kind}"]
        place = ["--host", "127.0.0.1", "--webui-port", free_port()]
        return started(
            *command,
            *place,
            *arguments,
            log=log,
            SPARK_MASTER_OPTS=options,
            SPARK_HOME=str(SPARK_HOME),
        )

    with ExitStack() as stack:
        log = tmp_path / "master.log"
        stack.enter_context(daemon("master.Master", log, "--port", port))
        workers = [
            stack.enter_context(
                daemon(
                    "worker.Worker",
                    tmp_path / f"{name}.log",
                    "-c",
                    1,
                    "-m",
                    "2g",
                    "-d",
                    tmp_path / name,
                    master,
                )
            )
            for name in ("worker0", "worker1")
        ]
        wait_for(lambda: log.read_text().count("Registering worker") == 2)
        yield master, workers, python


def tenth_finisher(log):
    """Return the number of the executor that finished the scan's tenth task, once one has."""
    found = re.search(r"\(executor (\d+)\) \(10/60\)", log.read_text().partition("Scanning")[2])
    return found and found[1]


def find_executor(workers, log, number):
    """A worker has other children too, such as the fit's executor on its way out."""
    app = re.search(r"app-\d+-\d+", log.read_text())[0]
    for child in (each for worker in workers for each in psutil.Process(worker.pid).children()):
        with suppress(psutil.NoSuchProcess):
            if {("--app-id", app), ("--executor-id", number)} <= set(pairwise(child.cmdline())):
                return child
    pytest.fail(f"Executor {number} of {app} is not running.")


def test_a_killed_executor_changes_nothing(cluster, tmp_path):
    master, workers, python = cluster
    reference, rows = support.table(16_800), support.table(600_000, 1, days=14, shift=0.2)
    support.model().save_model(tmp_path / "model.txt")
    (tmp_path / "input").mkdir()
    for part in range(60):
        support.write_parquet(rows[part::60], tmp_path / "input" / f"{part}.parquet")
    config = support.write_config(
        tmp_path / "c.yaml",
        name="a",
        model=tmp_path / "model.txt",
        monitor=tmp_path / "m.json",
        time={"column": "ts"},
        slice_by=["shop"],
        reference={"path": support.write_parquet(reference, tmp_path / "a.parquet")},
        input={"path": tmp_path / "input", "format": "parquet"},
        tracking={"window": "week", "counts": {"path": tmp_path / "counts"}},
        results={"path": tmp_path / "results"},
    )
    settings = {
        "spark.pyspark.python": python,
        "spark.pyspark.driver.python": sys.executable,
        "spark.sql.files.maxPartitionBytes": "4m",  # One task a file.
        "spark.log.level": "INFO",
    }
    on_cluster = {"master": master, "settings": settings}
    run(*submit("fit", "--config", config, **on_cluster), cwd=tmp_path)

    log = tmp_path / "driver.log"
    command = submit("run", "--config", config, "--as-of=2024-01-15", **on_cluster)
    with started(*command, log=log) as driver:
        wait_for(lambda: tenth_finisher(log) or driver.poll() is not None)
        assert driver.poll() is None, log.read_text()[-3000:]
        # Under load, the other executor may have no finished task to lose yet.
        find_executor(workers, log, tenth_finisher(log)).kill()
        assert driver.wait(600) == 0, log.read_text()[-3000:]
    assert "Resubmitted ShuffleMapTask" in log.read_text()  # Its finished tasks were run again.

    keys = ["window_start", "slice_value", "feature_name"]
    numbers = ["n_rows", "swift_score", "p_value"]
    expected = (
        support.monitor(timed=True).track(rows, None, "week", ["shop"]).to_pandas(model_rows=True)
    )
    stored = pd.read_parquet(tmp_path / "results")
    found, wanted = (each.sort_values(keys)[numbers].to_numpy(float) for each in (stored, expected))
    np.testing.assert_array_equal(found, wanted)
