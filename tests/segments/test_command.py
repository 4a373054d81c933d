"""``swift-spark explain``."""

import re

import pandas as pd
import pytest

from swift_spark.base.periods import Calendar, TimeColumn
from swift_spark.scan.one_window import rows_during
from tests import support
from tests.app.lake import day, exit_code


def with_fault(rows):
    return rows.assign(x=rows.x.mask((rows.shop == "a") & (rows.city == "Pune")))


def explain(config, *more, feature="x"):
    return exit_code("explain", "--config", config, "--feature", feature, *more)


def test_it_explains_the_latest_window_against_its_stored_baseline(spark, lake, capsys):
    broken = with_fault(day(1, 1000, shift=2))
    lake.hold(day(0, 1000, shift=2), broken)
    settings = {"tracking": {"window": "day", "baseline": "previous"}, "slice_by": []}
    sentence = lake.run(3, **settings).explain("x").sentence
    stored = lake.files()

    assert explain(lake.config(**settings)) == 0
    out = capsys.readouterr().out
    assert f"{sentence}.\n1,000 rows on 2024-04-02, against the previous window.\n" in out
    assert re.search(rf"{broken.x.isna().mean():.1%} .* `shop` = 'a' AND `city` = 'Pune'\n", out)
    n_rows, predicate = re.search(r"What grew holds (\d+) rows:\n(.*)\n", out).groups()
    rows = spark.read.parquet(str(lake.folder / "input"))
    assert int(n_rows) == rows.where(predicate).count() == broken.x.isna().sum()
    assert re.search(r"city +Pune +Pune +Pune", out)
    assert lake.files() == stored


def test_it_needs_no_run_and_reads_text_files(lake, capsys):
    rows = pd.concat([day(0, 1000), with_fault(day(1, 1000))])
    rows.to_csv(lake.folder / "rows.csv", index=False)
    config = lake.config({"window": "day"}, input={"path": lake.folder / "rows.csv"})
    assert explain(config) == 0
    out = capsys.readouterr().out
    assert "1,000 rows on 2024-04-02, against the reference, since no run has stored" in out
    assert "`shop` = 'a' AND `city` = 'Pune'\n" in out
    assert f"holds {rows.x.isna().sum()} rows, among the window's rows" in out
    assert explain(config, "--window", "2024-05-05T13:00") == 2
    assert "has no rows on 2024-05-05. Name another --window" in capsys.readouterr().err
    assert lake.files() == {}


def test_a_window_is_cut_in_the_zone_of_the_monitor_whatever_the_type_of_its_times(on_spark):
    walls = pd.Series(pd.date_range("2024-03-29", "2024-04-02", freq="180min"))
    kinds = {"wall": walls, "date": walls.dt.date, "instant": walls.dt.tz_localize("Europe/Oslo")}
    kinds["number"] = walls.dt.strftime("%Y%m%d").astype(int)
    frame, calendar = on_spark(pd.DataFrame(kinds).reset_index()), Calendar("day", "Europe/Oslo")
    for name in kinds:
        column = TimeColumn(name, calendar, "%Y%m%d")
        rows, _ = rows_during(frame, column, calendar.instant("2024-03-31"))
        assert [x[0] for x in rows.select("index").collect()] == [*walls.index[walls.dt.day == 31]]


@pytest.mark.parametrize(
    ("feature", "more", "monitor", "words"),
    [
        ("citty", [], "monitor.json", "'citty' is not monitored (did you mean 'city'?)"),
        ("x", [], "other.json", "no monitor yet, run fit first"),
        ("x", ["--window", "2024-04-01"], "monitor.json", "--window needs the section tracking"),
    ],
)
def test_mistakes_are_named_before_any_rows_are_read(
    tmp_path, capsys, feature, more, monitor, words
):
    support.monitor().save(tmp_path / "monitor.json")
    values = {"name": "a", "monitor": tmp_path / monitor, "input": {"path": "missing.parquet"}}
    assert explain(support.write_config(tmp_path / "c.yaml", **values), *more, feature=feature) == 2
    assert words in capsys.readouterr().err
