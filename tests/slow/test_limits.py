"""Limits are tried just past their values, under caps on memory and time."""

import subprocess
import sys

import pytest

from tests.slow.processes import ROOT

PRELUDE = """
import resource, sys
resource.setrlimit(resource.RLIMIT_DATA, (3 * 2**30, 3 * 2**30))
import numpy as np, pandas as pd
from swift_spark import SWIFTMonitor
from swift_spark.base import limits
from swift_spark.app.config import load_config
from swift_spark.errors import LimitError
from swift_spark.fit.extraction import extract
from swift_spark.models.forest import Feature, Forest, Tree
from tests import support

def grid(windows, values, monitor=None, rows=None):
    '''Track one row for each slice value in the first hour, and report `windows` hours.'''
    rows = support.table(values) if rows is None else rows[:values]
    rows = rows.assign(ts=support.START, id=range(values))
    as_of = support.START + pd.Timedelta(hours=windows)
    (monitor or support.monitor()).track(rows, "ts", "hour", ["id"], as_of=as_of)

def full(windows, values):
    '''Track one row in each cell.'''
    hour, value = np.divmod(np.arange(windows * values), values)
    rows = support.table(len(hour)).assign(ts=support.START + pd.to_timedelta(hour, "h"), id=value)
    support.monitor().track(rows, "ts", "hour", ["id"])

def wide(features, rounds):
    rows = pd.DataFrame(np.random.default_rng(0).normal(size=(20_000, features))).add_prefix("f")
    model = support.train(rows, rows.sum(axis=1), rounds, num_leaves=255, min_data_in_leaf=1)
    return SWIFTMonitor(model, max_fit_rows=2000, n_synthetic=1).fit(rows), rows

def dense(monitor, rows):
    '''Track one row in each of just too many cells.'''
    cells = np.arange(limits.COUNTS.most // monitor.fit_.layout.n_buckets + 1)
    times = support.START + pd.to_timedelta(cells // 100, unit="h")
    rows = rows.iloc[cells % len(rows)].assign(ts=times, id=cells % 100)
    monitor.track(rows, "ts", "hour", ["id"])

def chains(trees, splits, codes=None):
    '''Extract a forest of one feature, whose splits all have cuts of their own.'''
    nodes, ones = np.arange(2 * splits + 1), np.ones(2 * splits + 1)
    shape = np.where(nodes < splits, 0, -1), 2 * nodes + 1, 2 * nodes + 2
    cuts = (nodes + 1.0 * i * splits if trees < 1000 else ones for i in range(trees))
    forest = tuple(Tree(*shape, each, ones > 0, ones, ones) for each in cuts)
    extract(Forest((Feature("x", codes),), forest, np.zeros(1)))

def file(limit):
    with open(sys.argv[1], "wb") as sparse:
        sparse.truncate(limit.most + 1)
    return sys.argv[1]
"""
CASES = {
    "tree nodes": "chains(1000, 15_000)",
    "buckets": "chains(100, 50_000)",
    "pairs of a category and a split": "chains(1, 5001, {i: i for i in range(200_000)})",
    "slice columns": "support.monitor().fit(support.table(9), slice_by=[*'a1234567890bcdefghijk'])",
    "distinct values": "grid(1, 1001)",
    "windows": "grid(50_001, 1)",
    "pairs of a window and a slice": "grid(501, 999)",
    "The table has more than 500,000 pairs": "full(600, 1000)",
    "result rows": "grid(197, 999, *wide(50, 1))",
    "counts": "dense(*wide(50, 60))",
    "YAML file": "load_config(file(limits.CONFIG_BYTES))",
    "smaller model": "SWIFTMonitor(file(limits.MODEL_BYTES)).fit(support.table(9))",
    "fewer slices": "SWIFTMonitor.load(file(limits.MONITOR_BYTES))",
}


@pytest.mark.parametrize(("words", "statement"), CASES.items(), ids=list(CASES))
def test_just_past_a_limit_is_refused_quickly(tmp_path, words, statement):
    code = f"{PRELUDE}\ntry:\n    {statement}\nexcept LimitError as error:\n    print(error)"
    command = [sys.executable, "-c", code, str(tmp_path / "file")]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, timeout=120)
    assert words in done.stdout, done.stderr
    assert "which is the limit" in done.stdout
