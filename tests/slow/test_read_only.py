"""An installation that cannot be written to, for a user with no home, as in Spark's own image."""

import shutil
import sys

import pytest

from swift_spark import SWIFTMonitor
from tests import support
from tests.slow.processes import ROOT, run

FIT_AND_TEST = """
import sys
import pandas as pd
import swift_spark

assert swift_spark.__file__.startswith(sys.argv[1]), swift_spark.__file__
monitor = swift_spark.SWIFTMonitor("model.txt").fit(pd.read_parquet("a.parquet"))
result = monitor.test(pd.read_parquet("b.parquet"))
result.to_html("page.html")
print(result.verdict)
"""
COMPILED = """
from numba.extending import is_jitted
from swift_spark.fit import treeshap
from swift_spark.stats import permutation, sampling, transport

modules = treeshap, permutation, sampling, transport
functions = [each for module in modules for each in vars(module).values() if is_jitted(each)]
print({each.stats.cache_path is not None for each in functions})
"""


@pytest.fixture
def site(tmp_path):
    """Root can write anywhere, so a file stands where each of the cache's folders would be."""
    package = tmp_path / "site" / "swift_spark"
    shutil.copytree(ROOT / "swift_spark", package, ignore=shutil.ignore_patterns("__pycache__"))
    for module in package.rglob("__init__.py"):
        module.with_name("__pycache__").touch()
    (tmp_path / "home").touch()
    return package.parent


def python(program, site, **changes):
    home = str(site.parent / "home")
    places = {"HOME": home, "XDG_CACHE_HOME": home, "NUMBA_CACHE_DIR": "", "PYTHONPATH": str(site)}
    done = run(sys.executable, "-c", program, site, cwd=site.parent, **places | changes)
    return done.stdout.strip()


def test_it_runs_where_no_cache_can_be_written(site, tmp_path):
    reference, rows = support.table(2000), support.table(2000, 1, shift=1)
    support.model().save_model(tmp_path / "model.txt")
    support.write_parquet(reference, tmp_path / "a.parquet")
    support.write_parquet(rows, tmp_path / "b.parquet")
    expected = SWIFTMonitor(support.model()).fit(reference).test(rows)
    assert python(FIT_AND_TEST, site) == expected.verdict
    assert not list(tmp_path.rglob("*.nbi"))


def test_a_zipped_package_does_without_the_cache_too(site):
    shutil.make_archive(str(site), "zip", site)
    assert python(COMPILED, site.with_suffix(".zip")) == "{False}"


def test_a_folder_that_can_be_written_is_used(site, tmp_path):
    assert python(COMPILED, site, NUMBA_CACHE_DIR=str(tmp_path / "cache")) == "{True}"
