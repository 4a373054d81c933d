import os
import subprocess
import sys

import pytest

from swift_spark import SWIFTMonitor
from swift_spark.app import demo_data
from swift_spark.app.config import load_config
from swift_spark.app.jobs import Job
from tests import support
from tests.app.lake import exit_code


def swift_spark(*arguments, cwd, **environment):
    command = [sys.executable, "-m", "swift_spark", *arguments]
    inherited = {k: v for k, v in os.environ.items() if not k.startswith(("PYSPARK_", "SPARK_"))}
    return subprocess.run(
        command, cwd=cwd, env=inherited | environment, capture_output=True, text=True
    )


@pytest.fixture
def config(tmp_path):
    support.model().save_model(tmp_path / "model.txt")
    values = {
        "name": "shop",
        "model": tmp_path / "model.txt",
        "monitor": tmp_path / "monitor.json",
        "reference": {"path": support.write_parquet(support.table(16_800), tmp_path / "a.parquet")},
        "input": {
            "path": support.write_parquet(support.table(3000, 1, shift=0.2), tmp_path / "b.parquet")
        },
    }
    return lambda **changes: support.write_config(tmp_path / "config.yaml", **(values | changes))


def test_fit_and_run_print_store_and_exit_as_documented(spark, config, tmp_path, capsys):
    spark.read.parquet(str(tmp_path / "b.parquet")).createOrReplaceTempView("traffic")
    path = config(input={"table": "traffic", "filter": "n < 5"}, results={"path": tmp_path / "out"})
    assert exit_code("fit", "--config", path) == 0
    assert exit_code("run", "--config", path) == 0
    assert exit_code("run", "--config", path, "--fail-on-drift") == 3
    assert "grew from" in capsys.readouterr().out

    expected = support.monitor().score(support.table(3000, 1, shift=0.2))
    stored = spark.read.parquet(str(tmp_path / "out")).where("kind = 'feature'").collect()
    assert sorted((row.feature_name, row.swift_score) for row in stored) == sorted(expected.items())
    calm = config(input={"path": tmp_path / "a.parquet"}, results={"path": tmp_path / "out"})
    assert exit_code("run", "--config", calm, "--fail-on-drift") == 0
    assert spark.read.parquet(str(tmp_path / "out")).count() == 16


@pytest.mark.parametrize(
    ("settings", "changed"),
    [
        ({"alpha": 1e-300}, "is_significant"),
        ({"min_effect": 1e9}, "is_drifted"),
        ({"min_rows": 10**9, "min_effect": 9}, "status"),
        ({"order": 2}, "swift_score"),
        ({"alpha": 0.999, "correction": "bonferroni"}, "is_significant"),
        ({"n_permutations": 1}, "p_value"),
        ({"random_state": 2**62}, "p_value"),
        ({"max_fit_rows": 1}, "threshold"),
        ({"max_fit_rows": 20, "n_synthetic": 1}, "swift_score"),
    ],
    ids=str,
)
@pytest.mark.classic
def test_settings_act_alike_through_api_config_and_saved_file(
    spark, config, tmp_path, settings, changed
):
    window = support.table(3000, 1, shift=0.2)
    reference = spark.read.parquet(str(tmp_path / "a.parquet"))
    by_api = SWIFTMonitor(support.model(), **settings).fit(reference).test(window).table
    assert by_api[changed] != support.monitor().test(window).table[changed]

    job = Job(load_config(config(settings=settings)))
    job.fit()
    assert job.run().table.equals(by_api)
    assert SWIFTMonitor.load(tmp_path / "monitor.json").test(window).table.equals(by_api)


@pytest.mark.parametrize(
    ("arguments", "changes", "message"),
    [
        (["run"], {"monitor": "absent.json"}, "Cannot read absent.json"),
        (["run"], {"prediction_col": "p"}, "fitted without 'p'"),
        (["run", "--start", "2024-01-01"], {}, "need the section tracking"),
        (["run", "--as-of", "2999-01-01"], {}, "in the future"),
        (["fit"], {"model": None}, "needs model"),
        (["fit"], {"model": "absent.txt"}, "Cannot read absent.txt"),
        (["fit"], {"reference": {"table": "absent"}}, "Check the name"),
        (["report"], {}, "needs report"),
    ],
)
def test_a_mistake_gets_one_message(spark, config, tmp_path, capsys, arguments, changes, message):
    support.monitor().save(tmp_path / "monitor.json")
    assert exit_code(*arguments, "--config", config(**changes)) == 2
    last_line = capsys.readouterr().err.splitlines()[-1]
    assert last_line.startswith("error: ")
    assert message in last_line


@pytest.mark.study
def test_the_demo_flags_the_harmful_drift_alone_and_makes_no_noise(tmp_path):
    import pandas as pd

    done = swift_spark("demo", cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    assert all(line.endswith(" ...") for line in done.stderr.splitlines()), done.stderr
    results = pd.read_parquet(tmp_path / "out" / "demo" / "results").query("kind == 'feature'")
    assert results[results.is_drifted].feature_name.tolist() == [demo_data.HARMFUL] * 3
    assert f"{demo_data.HARMFUL} " in done.stdout.split("barely uses it")[1]
    assert demo_data.HARMFUL in (tmp_path / "out" / "demo" / "report.html").read_text()


def test_missing_java_gets_a_clear_message(tmp_path):
    done = swift_spark("demo", cwd=tmp_path, PATH="", JAVA_HOME="")
    assert done.returncode == 2
    assert done.stderr.startswith("error: Spark needs Java 17")
    assert done.stderr.count("\n") == 1
