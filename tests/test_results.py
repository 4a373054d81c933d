import json
import pickle
import subprocess
import sys

import numpy as np
import pytest

from swift_spark.alarms.table import in_order
from swift_spark.errors import StorageError, UnknownKeyError
from tests.reporting import shop


def strict_json(text):
    return json.loads(text, parse_constant=lambda word: pytest.fail(f"{word} is not JSON"))


def test_extreme_values_leave_json_and_html_valid():
    extremes = np.resize([-np.inf, 1e308, np.inf], 600)
    rows = shop.table(**{shop.SCRIPT: extremes, "logged": extremes})
    for findings in shop.monitor(prediction_col="logged").test(rows), shop.report(rows):
        record = strict_json(findings.to_json())[0]
        assert (record["out_of_range_share"], record["is_drifted"]) == (1, True)
        words = findings.to_html().replace(">", " ").replace("<", " ").lower().split()
        assert not {"nan", "inf", "+inf", "-inf", "nan%"} & set(words)


def test_json_has_null_for_an_unbounded_number():
    result = shop.monitor().test(shop.table())
    position = result.table.column_names.index("threshold")
    unbounded = [[np.inf, np.nan, -np.inf, 1.0]]
    result.table = result.table[:4].set_column(position, "threshold", unbounded)
    assert [row["threshold"] for row in strict_json(result.to_json())] == [None, None, None, 1]


def test_json_of_a_report_has_iso_times_and_no_verdict_for_an_empty_window():
    last = strict_json(shop.report(shop.table(), None).to_json())[-2]
    assert last["window_start"] == "2024-03-02T00:00:00+00:00"
    assert (last["status"], last["is_drifted"], last["swift_score"]) == ("no data", None, None)


def test_a_report_explains_any_cell_as_its_table_does():
    report = shop.report(shop.table(), shop.broken(), shop.table(), slice_by=["shop"])
    rows = report.to_pandas().query("slice_value == 'b' and feature_name == 'kind'")
    first = report.explain("kind", "2024-03-02", "shop", "b")
    assert first.sentence == rows.explanation.iloc[1]
    latest = report.explain("kind", slice_key="shop", slice_value="b")
    assert [first.shift, latest.shift] == pytest.approx(rows["shift"].tolist()[1:])
    with pytest.raises(UnknownKeyError, match="no rows for shop = c"):
        report.explain("kind", slice_key="shop", slice_value="c")


def test_the_order_of_stored_rows_does_not_matter():
    report = shop.report(shop.table(), None, shop.broken(), shop.broken())
    shuffled = report.table.take(np.random.default_rng(0).permutation(len(report.table)))
    assert in_order(report.fit.signals, shuffled).equals(report.table)


def test_results_and_reports_survive_pickling():
    for findings in shop.monitor().test(shop.broken()), shop.report(shop.broken()):
        assert pickle.loads(pickle.dumps(findings)).explain("kind") == findings.explain("kind")


def test_to_html_writes_what_it_returns(tmp_path):
    result = shop.monitor().test(shop.table())
    path = tmp_path / "new" / "page.html"
    assert result.to_html(path) == path.read_text("utf-8")
    with pytest.raises(StorageError, match="Cannot write"):
        result.to_html(path / "below_a_file.html")


def test_the_monitor_loads_nothing_for_display_until_asked():
    heavy = "{'matplotlib', 'jinja2', 'numba', 'shap'}"
    code = f"import sys, swift_spark.monitor; print({heavy} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
