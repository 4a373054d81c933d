import re
import tomllib
from pathlib import Path

ROOT = Path(__file__).parents[1]
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]


def requirements(path):
    return [line for line in (ROOT / path).read_text().splitlines() if not line.startswith("#")]


def test_the_declared_bounds_are_the_tested_ones():
    extras = PROJECT["optional-dependencies"]
    declared = [*PROJECT["dependencies"], *extras["xgboost"], *extras["mlflow"]]
    pinned = {each.replace(">=", "==").replace("-skinny", "") for each in declared}
    assert pinned <= set(requirements(".ci/floor.txt"))


def test_the_databricks_install_brings_everything_but_pyspark():
    expected = [each for each in PROJECT["dependencies"] if not each.startswith("pyspark")]
    assert requirements("jobs/databricks/requirements.txt") == expected
    for notebook in ("tour.py", "scheduled_run.py"):
        text = (ROOT / "jobs" / "databricks" / notebook).read_text()
        assert f"--no-deps /Volumes/main/default/drift/swift_spark-{PROJECT['version']}-" in text


def test_the_manual_states_every_limit():
    from swift_spark.base import limits

    page = (ROOT / "docs" / "limits.md").read_text()
    values = {each.most for each in vars(limits).values() if isinstance(each, limits.Limit)}
    assert {int(n.replace(",", "")) for n in re.findall(r"\| ([\d,]+) \|", page)} == values
