from io import StringIO

import numpy as np
import pandas as pd
import pytest
from rich.console import Console

from tests.reporting import shop
from tests.reporting.shop import broken, report, table


def flowing(findings):
    return " ".join(repr(findings).split())


@pytest.mark.parametrize(
    ("rows", "verdict"),
    [
        (table(), "No drift: 3 features checked."),
        (table(9), "Too few rows: 9 cannot rule out drift."),
        (broken(), "Drift: 3 of 3 features, net shift and model output."),
    ],
)
def test_a_result_begins_with_its_verdict(rows, verdict):
    result = shop.monitor().test(rows)
    assert str(result).splitlines()[0] == result.verdict == verdict


def test_a_drifted_prediction_column_is_not_called_calm():
    rows = table()
    result = shop.monitor(prediction_col="logged").test(rows.assign(logged=shop.signal(rows) + 3))
    assert result.verdict == "Drift: prediction."


@pytest.mark.parametrize(
    ("last", "verdict"),
    [
        (table(), "No drift on 2024-03-02: 3 features checked."),
        (None, "No data on 2024-03-02: nothing was judged."),
        (table(9), "Too few rows on 2024-03-02: 9 cannot rule out drift."),
        (table(shop="a"), "Missing data on 2024-03-02: the rows of 1 slice stopped."),
        (broken(), "Drift on 2024-03-02: 3 of 3 features, net shift and model output."),
        (
            broken(shop="a"),
            "Drift on 2024-03-02: 3 of 3 features, net shift, model output and 1 slice.",
        ),
    ],
)
def test_a_report_begins_with_the_verdict_on_its_latest_window(last, verdict):
    assert repr(report(table(), last, slice_by=["shop"])).splitlines()[0] == verdict


def test_an_open_window_without_a_completed_period_gives_no_verdict():
    tracked = report(table(), broken(), as_of="2024-03-02T12:00")
    assert tracked.verdict.startswith("No drift on 2024-03-01")
    assert "2024-03-02 (open) 600 not judged yet" in flowing(tracked)
    only_open = report(table(), as_of="2024-03-01T12:00")
    assert only_open.verdict == "No verdict: the report has no closed day yet."


def test_gaps_are_named_and_do_not_end_an_alarm():
    text = flowing(report(broken(), table(), broken(), None, table(9), broken()))
    assert "2024-03-04 0 no data 2024-03-05 9 too few rows" in text
    assert "1 day had no data and got no verdict: 2024-03-04." in text
    assert text.count("in drift since 2024-03-03") == 5


def test_a_lasting_alarm_is_told_against_the_window_before_it():
    text = flowing(report(table(), broken(), broken(), baseline="previous"))
    assert "600 rows against 600 in the previous window." in text
    assert "kind = '$x^$' grew from 30% to 100%" in text


def test_rows_without_a_time_are_counted():
    rows = table(time=pd.to_datetime([None] * 7 + ["2024-03-01"] * 593))
    with pytest.warns(UserWarning, match="7 rows"):
        assert "7 rows had no time" in flowing(shop.monitor().track(rows, "time"))


def test_signs_of_a_broken_feed_are_noted():
    rows = table(**{shop.SCRIPT: np.resize([np.nan, 0, 99, 99], 600), "kind": "new"})
    text = flowing(shop.monitor().test(rows))
    assert f"{shop.SCRIPT} is missing in 25% of rows, up from 0%." in text
    assert f"{shop.SCRIPT} is outside the reference's range in 50% of rows" in text
    assert "kind has an unseen category in 100% of rows" in text
    assert "Notes" not in repr(shop.monitor().test(table()))


def test_names_are_neither_markup_nor_escape_codes():
    screen = StringIO()
    console = Console(file=screen, force_terminal=True, width=200)
    name = "[/x]\x1b[2J:smile:"
    console.print(report(table(shop=name), broken(shop=name), slice_by=["shop"]))
    assert "\x1b[2J" not in screen.getvalue()
    assert r"[bold]\x1b[2J$y^$ above" in screen.getvalue()
    assert r"shop = [/x]\x1b[2J:smile:" in screen.getvalue()


def test_long_lists_are_cut_with_a_count_and_fit_80_columns():
    tracked = shop.large_report(30, 2, n_slices=15)
    lines = repr(tracked).splitlines()
    assert max(map(len, lines)) <= 80
    assert {"18 more features, 18 in drift", "24 more explanations", "3 more slices"} <= set(lines)
    highest = tracked.result().drifted_features[0]
    first_row = lines[[line.startswith("Feature") for line in lines].index(True) + 1]
    assert first_row.split()[0].endswith(highest[-10:])


def test_drift_in_a_slice_alone_is_explained():
    text = flowing(shop.drift_in_one_slice())
    assert text.startswith("Drift on 2024-03-02: 1 slice.")
    assert "Where shop = c, kind = an unseen category grew" in text
    assert "2024-03-02 3,060 drift in slices only 1" in text
