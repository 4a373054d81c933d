"""Runs every example of the README and the manual, in a folder that holds the worked example."""

import re
import shutil
import sys

import pandas as pd
import pytest

from swift_spark.app.config import load_config
from swift_spark.app.jobs import Job
from tests.slow.processes import ROOT, released, run

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
# These are run by CI itself, take a quiet machine, or need an account at Databricks.
ELSEWHERE = ("scripts/", ".ci/run", "python -m benchmarks", "databricks ", "pip ", "source ")


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL)


def execute(page, spark):
    names = {"spark": spark}
    for block in blocks(page, "python"):
        exec(compile(block, page.name, "exec"), names)


def pages_with(language):
    return pytest.mark.parametrize(
        "page", [p for p in PAGES if blocks(p, language)], ids=lambda p: p.name
    )


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("checkout")
    for name in ("conf", "examples", "jobs"):
        shutil.copytree(ROOT / name, folder / name)
    run(sys.executable, "examples/flights.py", cwd=folder)
    return folder


@pages_with("bash")
def test_commands_succeed(page, folder):
    commands = "".join(blocks(page, "bash")).replace("\\\n", "").splitlines()
    for command in commands:
        if not command.startswith(ELSEWHERE):
            run("bash", "-c", command, cwd=folder)


def test_the_worked_example_ranks_the_heat_first(folder):
    """Reads what the README's spark-submit commands have just written."""
    results = pd.read_parquet(folder / "out" / "flights_july").query("kind == 'feature'")
    assert len(results) == 15
    first = results.loc[results.swift_score.idxmax()]
    assert (first.feature_name in ("temp", "dewp"), first.is_drifted) == (True, True)


@pages_with("python")
def test_python_examples_run(page, folder, request, monkeypatch):
    monkeypatch.chdir(folder)  # First, since Spark keeps the folder that it starts in.
    execute(page, request.getfixturevalue("spark"))


@pages_with("yaml")
def test_yaml_examples_are_valid(page, tmp_path):
    for block in blocks(page, "yaml"):
        (tmp_path / "c.yaml").write_text(
            block if "name:" in block else f"name: a\nmonitor: m\n{block}"
        )
        assert load_config(tmp_path / "c.yaml").name


def test_the_examples_of_the_released_manual_still_run(folder, spark, tmp_path, monkeypatch):
    monkeypatch.chdir(folder)
    release = released(tmp_path / "release")
    pages = [release / "README.md", *(release / "docs").glob("*.md")]
    assert sum(len(blocks(page, "python")) for page in pages) == 13
    for page in pages:
        execute(page, spark)
        test_yaml_examples_are_valid(page, tmp_path)
    for name in ("flights", "flights_weekly"):
        job = Job(load_config(release / "conf" / f"{name}.yaml"))
        job.fit()
        assert "dewp" in repr(job.run(as_of="2013-08-01"))
        job.report(tmp_path / "report.html")


def test_every_example_config_is_run_by_a_page():
    commands = "".join(block for page in PAGES for block in blocks(page, "bash"))
    assert [p.name for p in (ROOT / "conf").iterdir() if f"conf/{p.name}" not in commands] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda p: p.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:|#)([^)#]+)", page.read_text())
    assert [target for target in targets if not (page.parent / target).exists()] == []
