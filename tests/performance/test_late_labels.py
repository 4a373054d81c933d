import numpy as np
import pandas as pd
import pytest

from swift_spark import SWIFTMonitor
from swift_spark.app.config import load_config
from swift_spark.app.jobs import Job
from swift_spark.app.labels import spans_of
from swift_spark.app.tracker import Tracker
from swift_spark.base.periods import DAY, Calendar
from swift_spark.errors import ConfigError, SwiftError
from swift_spark.signals.performance.figures import DROPPED
from tests import support
from tests.app.lake import LIVE, Lake, assert_same_tables, of_x, text_of
from tests.performance import outcomes
from tests.performance.outcomes import whole


class LabelledLake(Lake):
    """Its rows have an id, and their labels lie in a file of their own."""

    def __init__(self, folder, task="binary"):
        super().__init__(folder)
        outcomes.monitor(task).save(folder / "monitor.json")
        self.labels = {"path": str(folder / "labels.parquet"), "key": "id"}

    def land(self, rows, labels):
        self.hold(rows.drop(columns="y"))
        support.write_parquet(labels[["id", "y"]], self.folder / "labels.parquet")

    def config(self, tracking=(), **changes):
        return super().config(tracking, **{"label_col": "y", "labels": self.labels} | changes)


def traffic(days, changed_from=999, task="binary"):
    rows = [outcomes.day(task, i, 150, changed=0.6 * (i >= changed_from)) for i in range(days)]
    rows = pd.concat(rows, ignore_index=True)
    return rows.assign(id=2**60 + rows.index)


def until(rows, day):
    return rows[rows.ts < LIVE + pd.Timedelta(days=day)]


@pytest.fixture
def counted(monkeypatch):
    """The days that each pass over the features covers."""
    spans, count = [], Tracker._count

    def spy(self, rows, span):
        spans.append(tuple(round((at - LIVE.timestamp()) / DAY) for at in span))
        return count(self, rows, span)

    monkeypatch.setattr(Tracker, "_count", spy)
    return spans


@pytest.mark.study
@pytest.mark.classic
def test_twelve_runs_with_labels_30_days_late_equal_one_backfill(spark, tmp_path, counted):
    rows, tracking = traffic(84, changed_from=42), {"look_back": 0, "start": str(LIVE)}
    stepwise, at_once = (LabelledLake(tmp_path / name) for name in "ab")
    needs_action = []
    for day in range(7, 85, 7):
        stepwise.land(until(rows, day), until(rows, day - 30))
        report = stepwise.run(day, tracking=tracking)
        needs_action.append(report.needs_action)
        # The labels of 7 days lie in two weeks, and the last week's rows are new.
        assert counted == [*[(max(day - 42, 0), day - 28)] * (day > 30), (day - 7, day)]
        counted.clear()
    assert needs_action == [False] * 10 + [True] * 2
    assert set(zip(report.alarms().kind, report.alarms().cause, strict=True)) == {
        ("performance", "outcome")
    }
    at_once.land(rows, until(rows, 54))
    at_once.run(84, start=LIVE, tracking=tracking)
    assert_same_tables(spark, stepwise, at_once)
    shares = whole(report, "roc_auc").labelled_share
    assert shares.tolist() == pytest.approx([1] * 7 + [5 / 7] + [0] * 4)

    counted.clear()
    at_once.run(84, tracking=tracking)
    assert counted == []


def test_labels_in_the_input_are_found_within_the_horizon_even_if_only_swapped(lake, counted):
    outcomes.monitor("regression").save(lake.folder / "monitor.json")
    rows = traffic(10, task="regression").assign(ts=lambda rows: rows.ts.dt.floor("D"))
    tracking = {"window": "day", "look_back": 0, "label_horizon": 6}
    lake.hold(rows)
    lake.run(10, tracking=tracking)
    for day in (1, 5):
        own = rows.index[150 * day : 150 * (day + 1)]
        rows.loc[own, "y"] = rows.y[own[::-1]].to_numpy()
    lake.hold(rows)
    counted.clear()
    report = lake.run(10, tracking=tracking)
    assert counted == [(5, 6)]
    assert report.needs_action
    assert "Drift on 2024-04-06, found only now: mae" in report.verdict


@pytest.mark.study
@pytest.mark.classic
def test_what_retention_takes_from_either_source_stays_counted(spark, tmp_path):
    lake, rows, tracking = LabelledLake(tmp_path), traffic(4), {"window": "day"}
    lake.land(rows, rows[(rows.index % 2 == 0) | (rows.index >= 450)])
    before = whole(lake.run(4, tracking=tracking), "accuracy")
    lake.land(rows[150:], pd.concat([rows[:150], rows[300:]]))
    report = lake.run(4, tracking=tracking)
    after = whole(report, "accuracy")
    assert after.labelled_share.tolist() == [0.5, 0.5, 1, 1]
    assert after.realised[:2].tolist() == before.realised[:2].tolist()
    assert [DROPPED in str(note) for note in after.note] == [True, True, False, False]
    assert "lost rows or labels of 2 days" in text_of(report)


@pytest.mark.study
@pytest.mark.classic
def test_labels_outlast_a_late_row_and_give_way_to_corrections(spark, tmp_path):
    lake, rows, tracking = LabelledLake(tmp_path), traffic(3), {"window": "day"}
    lake.land(rows[1:], rows.assign(y=rows.y.mask(rows.index >= 150, 1 - rows.y))[:300])
    lake.run(3, tracking=tracking)
    lake.land(rows, rows[151:300])
    found = whole(lake.run(3, tracking=tracking), "accuracy")
    right = ((rows.p >= 0.5) == rows.y).to_numpy()
    assert found.realised[:2].tolist() == pytest.approx(
        [right[1:150].mean(), right[151:300].mean()]
    )
    assert found.labelled_share.tolist() == [149 / 150, 149 / 150, 0]
    report = lake.run(3, tracking=tracking | {"label_horizon": 1})
    assert "If labels take over 1 day, raise tracking.label_horizon" in text_of(report)


def test_a_fit_joins_a_csv_file_of_labels_and_refuses_a_key_that_stands_twice(spark, tmp_path):
    lake, rows = LabelledLake(tmp_path), traffic(8)
    outcomes.model("binary").save_model(tmp_path / "model.txt")
    lake.land(rows, rows)
    labels = pd.DataFrame({"ID": rows.id, "Y": rows.y.map({0: "no", 1: "yes"})})
    labels.loc[::4, "Y"] = None
    labels.to_csv(tmp_path / "labels.csv", sep=";", index=False, na_rep="NA")
    lake.labels["path"] = str(tmp_path / "labels.csv")
    source = {"path": tmp_path / "input", "format": "parquet"}
    path = lake.config(None, model=tmp_path / "model.txt", reference=source, results=None)
    job = Job(load_config(path))
    job.fit()
    known = rows[labels.Y.notna()]
    found = job.run().performance().set_index("metric")
    outcomes.assert_realised(found.realised, outcomes.oracle("binary", known.y, known.p))

    pd.concat([labels, labels[5:6]]).to_csv(tmp_path / "labels.csv", index=False)
    with pytest.raises(SwiftError, match=rf"the key \(id\) = \({2**60 + 5}\) more than once"):
        job.run()
    labels.rename(columns={"ID": "ident"}).to_csv(tmp_path / "labels.csv", index=False)
    with pytest.raises(SwiftError, match=r"going by the labels\. .* 'id'"):
        job.run()


@pytest.mark.study
@pytest.mark.classic
def test_a_refit_with_labels_keeps_the_history_and_judges_the_open_window(lake):
    rows, monitor = traffic(10, changed_from=7), SWIFTMonitor(outcomes.model("binary"))
    reference = outcomes.table("binary", 6000, days=56)
    for label_col, held in ((None, rows), ("y", rows[150:])):
        monitor.fit(reference, "ts", slice_by="shop", label_col=label_col)
        monitor.save(lake.folder / "monitor.json")
        lake.hold(held)
        report = lake.run(10)
    found = whole(report, "roc_auc")
    assert (of_x(report, "n_rows"), found.status.tolist()) == (
        [1050, 450],
        ["no data", "new drift"],
    )
    assert "which is still open: roc_auc" in report.verdict


@pytest.mark.study
@pytest.mark.classic
def test_a_config_must_agree_with_its_monitor(lake):
    with pytest.raises(ConfigError, match="fitted without 'y'"):
        lake.run(1, label_col="y")
    with pytest.raises(ConfigError, match="labels needs label_col"):
        lake.run(1, labels={"table": "labels", "key": "id"})


@pytest.mark.study
@pytest.mark.classic
def test_mlflow_gets_the_metrics_again_when_labels_arrive(spark, tmp_path, monkeypatch):
    import mlflow

    monkeypatch.chdir(tmp_path)
    lake, rows = LabelledLake(tmp_path, "regression"), traffic(14, task="regression")
    store = {"tracking_uri": f"sqlite:///{tmp_path}/mlflow.db", "experiment": "drift"}
    for labelled in (0, 7):
        lake.land(rows, until(rows, labelled))
        found = whole(lake.run(14, mlflow=store), "mae")
    client = mlflow.MlflowClient(store["tracking_uri"])
    mlflow.set_tracking_uri(None)
    run, _ = client.search_runs([client.get_experiment_by_name("drift").experiment_id])
    for key, column in (("estimated/mae", "estimated"), ("realised/mae", "realised")):
        logged = client.get_metric_history(run.info.run_id, key)
        assert [each.value for each in logged] == found[column].dropna().tolist()
    copy = SWIFTMonitor.load(client.download_artifacts(run.info.run_id, "monitor.json"))
    assert copy.fit_.signals.performance is None


def test_scattered_windows_take_a_bounded_number_of_passes_that_cover_them():
    days = np.flatnonzero(np.random.default_rng(0).random(200) < 0.3).tolist()
    spans = spans_of([DAY * day + 5 for day in days], Calendar())
    assert len(spans) == 12
    assert all(any(start <= DAY * day < end for start, end in spans) for day in days)
    assert spans_of([0, DAY, 3 * DAY], Calendar()) == [(0, 2 * DAY), (3 * DAY, 4 * DAY)]
