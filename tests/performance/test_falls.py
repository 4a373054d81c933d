import numpy as np
import pandas as pd
import pytest

from swift_spark import SWIFTMonitor
from swift_spark.errors import UnknownKeyError
from swift_spark.signals.performance.figures import LOPSIDED, TOO_FEW
from tests.app.lake import text_of
from tests.performance import outcomes
from tests.performance.outcomes import TASKS, by_metric, whole

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")

NEW, ONGOING = "new drift", "ongoing drift"


def days(task, *changed, labelled=99):
    rows = [outcomes.day(task, i, changed=x) for i, x in enumerate(changed)]
    return pd.concat(x if i < labelled else x.assign(y=np.nan) for i, x in enumerate(rows))


@pytest.mark.parametrize("baseline", ["reference", "previous"])
@pytest.mark.parametrize("task", TASKS)
def test_a_changed_outcome_alarms_once_its_labels_arrive_and_no_feature_does(task, baseline):
    def track(labelled):
        rows = days(task, 0, 0, 0, 0.6, 0.6, 0.6, 0, 0, labelled=labelled)
        return outcomes.monitor(task).track(rows, baseline=baseline, slice_by=["shop"])

    before, after, mended = map(track, (3, 4, 8))
    lead = before.performance().metric[0]
    assert not before.needs_action
    assert whole(after, lead).status.tolist()[2:] == ["ok", NEW, *[ONGOING] * 4]
    assert set(after.alarms().kind) == {"performance"}
    assert set(whole(after, lead).cause[3:]) == {"outcome"}
    assert "the outcome changed, not the inputs" in after.result("2024-04-04")[lead].explanation
    assert "none has shown a recovery yet (in drift since 2024-04-04)" in text_of(after)
    assert after.verdict == "Drift on 2024-04-08: performance."
    assert whole(mended, lead).status.tolist()[3:] == [NEW, ONGOING, ONGOING, "recovered", "ok"]


def test_a_fall_that_the_inputs_foretell_alarms_at_once_and_is_told_apart():
    monitor, rows = outcomes.monitor("regression"), outcomes.day("regression", 0, 2000, shift=1)
    for table, words in (
        (rows.drop(columns="y"), "the inputs take the estimated mae from"),
        (rows, "and the inputs foretold"),
    ):
        result = monitor.test(table)
        assert by_metric(result).loc["mae", ["status", "cause"]].tolist() == [NEW, "inputs"]
        assert words in result["mae"].explanation
    both = monitor.test(rows.assign(y=rows.y + 3))
    assert by_metric(both).cause["mae"] == "outcome"
    assert "or a drifted input has lost its meaning" in both["mae"].explanation


def test_labels_that_belie_the_estimate_or_a_gain_raise_no_alarm():
    monitor = outcomes.monitor("regression")
    worse, better = (outcomes.day("regression", 0, 2000, shift=x) for x in (1, -1))
    for rows in (worse.assign(y=(worse.y + worse.p) / 2), better):
        assert set(monitor.test(rows).performance().status) == {"ok"}


@pytest.mark.study
@pytest.mark.parametrize("task", TASKS)
def test_sound_windows_keep_to_the_budget(task):
    rows = outcomes.table(task, 75_000, 7, start=outcomes.LIVE, days=150)
    rows["y"] = rows.y.where(np.random.default_rng(0).random(len(rows)) < rows.ts.dt.day / 20)
    found = outcomes.monitor(task).track(rows, slice_by=["shop"]).to_pandas(model_rows=True)
    assert found[found.status == NEW].window_start.nunique() <= 5


@pytest.mark.parametrize(
    ("is_labelled", "note"),
    [
        (lambda rows: rows.index < 20, TOO_FEW),
        (lambda rows: rows.index % 25 == 0, TOO_FEW),
        (lambda rows: rows.y == 1, LOPSIDED),
        (lambda rows: (rows.y == 1) | (rows.index % 2 == 0), LOPSIDED),
        (lambda rows: rows.p > 0.3, LOPSIDED),
        (lambda rows: rows.index % 4 == 0, None),
    ],
)
def test_labels_that_are_few_or_lopsided_give_no_verdict(is_labelled, note):
    rows = outcomes.day("binary", 0, 5000, changed=0.4)
    result = outcomes.monitor("binary").test(rows.assign(y=rows.y.where(is_labelled(rows))))
    assert result.has_drift == (note is None)
    doubts = [x for x in (TOO_FEW, LOPSIDED) if x in str(by_metric(result).note["accuracy"])]
    assert doubts == [note] * bool(note)
    assert all(each[1:] in text_of(result) for each in doubts)


def test_a_few_wild_labels_hide_no_fall():
    rows = outcomes.day("regression", 0, 600)
    for shift in (0, 1.5):
        wild = rows.assign(y=(rows.y + shift).mask(rows.index % 300 == 0, 999))
        assert by_metric(outcomes.monitor("regression").test(wild)).cause["mae"] == "outcome"


def test_rare_positives_that_are_late_or_few_raise_no_alarm():
    def rare(n, seed, shift=-3.6):
        return outcomes.table("binary", n, seed, shift=shift)

    monitor = SWIFTMonitor(outcomes.model("binary")).fit(rare(30_000, 0), label_col="y")
    rows = rare(30_000, 1)
    assert rows.y.mean() < 0.04
    for is_pending in (rows.y == 1, (rows.y == 1) & (rows.index % 2 == 0)):
        found = monitor.test(rows.assign(y=rows.y.mask(is_pending))).performance()
        assert set(found.status) == {"ok"}
        assert all(LOPSIDED in note for note in found.note)
    one_miss = rows[:100].assign(y=(rows.p[:100].rank(method="first") == 1).astype(int))
    found = by_metric(monitor.test(one_miss)).loc["roc_auc"]
    assert (found.realised < 0.2, found.status, TOO_FEW in found.note) == (True, "ok", True)


def test_accepting_a_feature_takes_in_what_it_foretells_but_no_changed_outcome():
    def statuses(signal, changed):
        rows = [
            outcomes.day("regression", i, shift=i > 1, changed=changed * (i > 1)) for i in range(9)
        ]
        accept = [{"signal": signal, "date": "2024-04-06", "reason": "known"}]
        report = outcomes.monitor("regression").track(pd.concat(rows), accept=accept)
        return whole(report, "mae").status.tolist()[-2:]

    assert statuses("x", 0) == statuses("performance", 1) == ["accepted"] * 2
    assert statuses("x", 1) == [ONGOING] * 2


def test_the_plot_and_the_page_set_estimates_beside_what_came_true():
    report = outcomes.monitor("binary").track(days("binary", 0, 0, 0.6, 0.6, labelled=3))
    _, axes = report.plot_performance()
    assert [each.get_ylabel() for each in axes] == report.performance().metric[:5].tolist()
    estimated, realised, _, alarms = (each.get_ydata() for each in axes[0].lines)
    rows = whole(report, "roc_auc")
    np.testing.assert_array_equal([estimated[::2], realised], [rows.estimated, rows.realised])
    assert len(alarms) == 2
    with pytest.raises(UnknownKeyError, match="no metric 'f1'"):
        report.plot_performance("f1")
    for page in (report.to_html(), report._repr_html_(), report.result().to_html()):
        assert f"{rows.low.iloc[-1]:.3f} to {rows.high.iloc[-1]:.3f}" in page
