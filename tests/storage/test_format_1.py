"""The files in format_1 were written by version 0.1.0. Every later version must open them."""

import shutil
from pathlib import Path

import pandas as pd
import pytest

from swift_spark import SWIFTMonitor
from swift_spark.app.config import load_config
from swift_spark.app.jobs import Job
from tests import support

STORED = Path(__file__).parent / "format_1"


def test_the_monitor_opens_whole(tmp_path):
    monitor = SWIFTMonitor.load(STORED / "monitor.json")
    result = monitor.test(support.table(400, 2, days=1, shift=1))
    assert result.drifted_features == ["x"]
    assert result["x"].threshold_rule == "usual level"
    monitor.save(tmp_path / "monitor.json")
    assert (tmp_path / "monitor.json").read_bytes() == (STORED / "monitor.json").read_bytes()


@pytest.mark.parametrize("keep_results", [True, False])
def test_the_tables_open_whole_and_the_counts_give_the_stored_scores(spark, tmp_path, keep_results):
    folder = Path(shutil.copytree(STORED, tmp_path / "copy"))
    if not keep_results:
        shutil.rmtree(folder / "results")
    text = (folder / "config.yaml").read_text()
    for name in ("monitor.json", "counts}", "results}"):
        text = text.replace(name, f"{folder}/{name}")
    (folder / "config.yaml").write_text(text)

    report = Job(load_config(folder / "config.yaml")).run(as_of="2024-04-04", scan=False)
    found, stored = report.to_pandas(model_rows=True), pd.read_parquet(STORED / "results")
    x = found[found.slice_key.isna() & (found.feature_name == "x")]
    assert x.status.tolist() == ["ok", "no data", "new drift"]
    assert sorted(found.swift_score.fillna(-1)) == pytest.approx(
        sorted(stored.swift_score.fillna(-1))
    )
