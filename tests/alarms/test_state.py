import numpy as np
import pandas as pd
import pytest

from swift_spark import SwiftError, SWIFTMonitor
from tests import support
from tests.alarms.traffic import LIVE, NEW, ONGOING, after, column, days, track, week_of, weeks


def test_an_alarm_is_followed_across_gaps_to_its_recovery():
    report = track(weeks(0, 1, (0, 0), (0, 5), 1, 0, 0))
    assert column(report) == [
        *["ok", "new drift", "no data", "too few rows"],
        *["ongoing drift", "recovered", "ok"],
    ]
    assert column(report, feature="net_shift") == column(report)
    assert pd.isna(column(report, "is_drifted")).tolist() == [False] * 2 + [True] * 2 + [False] * 3
    assert set(column(report, feature="z")) == {"ok", "no data", "too few rows"}


def test_a_lasting_fault_stays_in_alarm_under_a_moving_baseline():
    report = track(weeks(0, 1, 1, 0, 0), baseline="previous")
    assert column(report) == ["ok", "new drift", "ongoing drift", "recovered", "ok"]
    assert column(report, "is_drifted") == [False, True, False, True, False]
    assert column(report, "compared_with") == ["reference"] + 4 * ["previous"]


def test_the_last_windows_are_pooled_and_gaps_are_skipped():
    rows, monitor = weeks(0, 0.1, (0, 0), 0.2, 0.3), support.monitor(timed=True)
    report = track(rows, baseline=2)
    assert column(report, "compared_with")[3:] == ["last 2", "last 2"]
    week = (rows.ts - LIVE).dt.days // 7
    expected = monitor.test(rows[week.isin([1, 3])], rows[week == 4])["x"]
    found = [column(report, name)[-1] for name in ("swift_score", "p_value")]
    assert found == [expected.swift_score, expected.p_value]


def test_a_window_gets_the_verdict_of_test_whatever_else_is_in_the_run():
    rows = weeks(0, 0.05, 0)
    alone = support.monitor(timed=True).test(rows[(rows.ts - LIVE).dt.days // 7 == 1])
    assert track(rows).result("2024-04-10").feature_results == alone.feature_results
    assert column(track(rows), "p_value")[1] == alone["x"].p_value


def test_a_stopped_feed_shows_up_to_the_as_of_time():
    report = track(weeks(0), as_of="2024-04-24")
    assert column(report) == ["ok", "no data", "no data", "no data"]
    assert column(report, "is_open") == [False, False, False, True]
    assert report.alarms().status.tolist() == ["no data", ONGOING]
    assert track(weeks(0), as_of="2024-04-10").alarms().empty
    assert column(track(weeks(0)[:0], as_of="2024-04-08")) == ["no data"]
    with pytest.raises(SwiftError, match="no rows"):
        track(weeks(0)[:0])


def test_slices_are_compared_with_their_own_reference():
    reference = support.table(16_800)
    reference["x"] += 2 * (reference.shop == "b")
    monitor = SWIFTMonitor(support.model()).fit(reference, "ts", slice_by=["shop"])
    rows = weeks(0, 0, 0)
    rows["x"] += 2 * (rows.shop == "b")
    second = (rows.ts - LIVE).dt.days // 7 == 1
    rows.loc[second & (rows.shop == "b"), "shop"] = "c"

    report = track(rows, monitor, slice_by=["shop"])
    assert column(report, value="a") == ["ok"] * 3
    assert column(report, value="b") == ["ok", "no data", "ok"]
    assert column(report, value="c") == ["too few rows", "no data"]
    assert column(report, "compared_with", value="b")[0] == "reference"
    assert report.alarms()[["slice_value", "kind"]].to_numpy().tolist() == [["c", "volume"]]
    new = track(rows[week_of(rows) < 2], monitor, slice_by=["shop"])
    assert "New, and judged from the next window on: shop = c." in repr(new)


def test_many_small_shifts_add_up_to_a_model_level_alarm():
    rng = np.random.default_rng(0)
    rows = pd.DataFrame(rng.normal(size=(40_000, 16))).add_prefix("f")
    monitor = SWIFTMonitor(support.train(rows, rows.sum(axis=1), rounds=100)).fit(rows)
    result = monitor.test(rows + 0.08)
    assert (result.drifted_features, result.model.is_drifted, result.has_drift) == ([], True, True)


def test_shares_of_null_unseen_and_out_of_range_values():
    rows = weeks((0, 1000)).reset_index(drop=True)
    rows.loc[:99, "city"], rows.loc[100:149, "city"], rows.loc[:249, "n"] = "Rome", None, 50
    report = track(rows)
    assert column(report, "unseen_share", "city") == [0.1]
    assert column(report, "null_share", "city") == [0.05]
    assert column(report, "out_of_range_share", "n") == [0.25]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"granularity": "hour"}, "fitted by day"),
        ({"baseline": "yesterday"}, "baseline must be"),
        ({"baseline": 0}, "baseline must be"),
        ({"start": "2024-05-01", "end": "2024-04-01"}, "must lie before"),
        ({"as_of": "01/05/2024"}, "is not a time"),
        ({"slice_by": ["x >"]}, "neither a column nor"),
    ],
)
def test_mistakes_name_their_cause(settings, message):
    with pytest.raises(SwiftError, match=message):
        support.monitor(timed=True).track(weeks((0, 10)), **settings)


@pytest.mark.parametrize("baseline", ["reference", "previous", 3])
def test_a_steady_fault_is_one_alarm_under_any_baseline(baseline):
    report = track(weeks(0, 0, 0, *[0.5] * 6, 0, 0, 0, 0), baseline=baseline)
    assert column(report) == ["ok"] * 3 + [NEW] + [ONGOING] * 5 + ["recovered"] + ["ok"] * 3
    assert set(column(report, "since")[3:9]) == {after(21).tz_localize("UTC")}


def test_a_fault_does_not_recover_because_its_rows_dwindle():
    plans = [(0, 300)] * 3 + [(0.5, n) for n in (300, 220, 150, 110, 75, 55, 37, 37, 37)]
    assert column(track(days(*plans), granularity="day"))[3:] == [NEW] + [ONGOING] * 8


@pytest.mark.parametrize("fault", [[0, 0, 0.1, 0.2, 0.3, 0.4, 0.5], [0.5] * 3, [0.3, 0.9, 0.6]])
def test_a_repair_ends_every_alarm(fault):
    report = track(weeks(*fault, 0, 0, 0), slice_by=["shop"])
    assert column(report)[len(fault) - 1 :][1:] == ["recovered", "ok", "ok"]
    assert report.alarms().empty


def test_an_alarm_near_its_threshold_does_not_flap():
    report = track(weeks(*[(shift, 20_000) for shift in [0.085, 0.05] * 4]))
    assert column(report, "is_drifted") == [True, False] * 4
    assert column(report) == [NEW] + [ONGOING] * 7
    assert "Under the threshold, but not yet back to normal: x" in repr(report)


@pytest.mark.parametrize("then", [2, 0.5])
def test_a_sudden_change_is_a_new_alarm_on_top_of_a_drift(then):
    report = track(weeks(1, 1, 1, then, then))
    assert column(report) == [NEW, ONGOING, ONGOING, NEW, ONGOING]
    assert column(report, "reason") == ["drift"] * 3 + ["break"] * 2
    assert ("raising" if then > 1 else "lowering") in column(report, "explanation")[-1]
    assert set(column(report, "compared_with")) == {"reference"}


@pytest.mark.parametrize(
    ("feature", "value", "words"),
    [("x", np.nan, "missing x"), ("city", "Rome", "unseen category"), ("x", 99, "x above")],
)
def test_broken_values_are_an_alarm_of_integrity(feature, value, words):
    rows = weeks(0, 0)
    rows.loc[(week_of(rows) == 1) & (rows.index % 3 == 0), feature] = value
    found = track(rows).result()[feature]
    assert (found.status, found.reason, found.is_drifted) == (NEW, "integrity", True)
    assert words in found.explanation


def test_a_few_nulls_in_a_small_window_are_significant_by_their_own_count():
    rows = days((0, 40))
    rows.loc[rows.x.abs().nsmallest(12).index, "x"] = np.nan  # Their level hardly changes.
    found, strict = (support.monitor(timed=True, alpha=a).test(rows)["x"] for a in (0.05, 1e-99))
    assert (found.p_value > 0.05, found.is_significant, found.reason) == (True, True, "integrity")
    assert not strict.is_drifted


def test_broken_values_that_the_model_ignores_are_no_alarm():
    assert track(weeks(0, 0).assign(idle=np.nan)).alarms().empty


def test_one_fault_is_one_story():
    rows = weeks(0, 0)
    is_last = week_of(rows) == 1
    everywhere, in_one = (
        track(rows.assign(z=rows.z.mask(is_last & where)), slice_by=["shop"])
        for where in (True, rows.shop == "b")
    )
    lead = "Drift in the week of 2024-04-08: 1 of 5 features, net shift and model output"
    assert (everywhere.verdict, in_one.verdict) == (f"{lead}.", f"{lead}, all from shop = b.")
    assert [repr(each).count("missing z grew") for each in (everywhere, in_one)] == [1, 1]
    assert "Where shop = b, missing z grew" in repr(in_one)


@pytest.mark.parametrize(("weekday_rows", "weekend_rows"), [(2000, 2), (2000, 40), (40, 40)])
def test_quiet_reference_periods_do_not_hide_drift_in_busy_ones(weekday_rows, weekend_rows):
    reference = pd.concat(
        support.table(
            weekend_rows if day % 7 > 4 else weekday_rows,
            day,
            start=LIVE + pd.Timedelta(days=day),
            days=1,
        )
        for day in range(56)
    )
    monitor = SWIFTMonitor(support.model()).fit(reference, "ts")
    assert monitor.test(support.table(2000, 99, days=1, shift=0.25)).drifted_features == ["x"]


def test_any_plain_pandas_type_can_slice():
    rows = weeks((0, 300))
    rows = rows.assign(band=pd.cut(rows.n, [-1, 2, 9]), month=rows.ts.dt.to_period("M"))
    found = track(rows, slice_by=["band", "month"]).to_pandas().slice_value.dropna()
    assert set(found) == {"(-1, 2]", "(2, 9]", "2024-04"}


def test_every_reader_gives_the_one_stored_answer():
    rows = weeks(0, 1, 1)
    report = track(rows, baseline="previous")
    result, before = report.result(), support.monitor(timed=True).test(rows[:3000], rows[-3000:])
    assert report.verdict.startswith("Drift")
    assert (result.status, result.has_drift, result.drifted_features) == (
        "ongoing drift",
        True,
        ["x"],
    )
    assert not result["x"].is_drifted
    assert report.explain("x") == before.explain("x")
    assert report.alarms().explanation[0] == before["x"].explanation
    assert report.alarms().since[0] == pd.Timestamp("2024-04-08", tz="UTC")
    assert result.verdict.startswith("Drift")
    assert before["x"].explanation.partition(",")[0] in report.to_html()
    assert track(weeks(0, 1, 0), baseline="previous").result().status == "recovered"


def test_a_cell_with_too_few_rows_has_no_verdict_as_a_result_either():
    result = track(weeks((5, 9))).result()
    assert (result.status, result["x"].swift_score) == ("too few rows", None)
    assert repr(result).startswith("Too few rows: 9")
    assert "Too few rows" in result.to_html()
    assert result.plot_swift_scores()[0].axes


def test_a_reference_of_five_rows_rules_out_nothing():
    monitor = SWIFTMonitor(support.model()).fit(support.table(5))
    report = track(weeks(0), monitor, time_col="ts")
    assert column(report) == [monitor.test(weeks(0)).status] == ["too few rows"]
    assert report.verdict.startswith("Too few rows in the week of 2024-04-01: 5 ")
    assert report.alarms().status.tolist() == ["too few rows"]


@pytest.mark.parametrize("key", ["Shop", " SHOP"])
def test_a_slice_column_finds_its_reference_however_it_is_spelled(key):
    reference, rows = (
        x.assign(x=x.x + 2 * (x.shop == "b")) for x in (support.table(16_800), weeks(0))
    )
    monitor = SWIFTMonitor(support.model()).fit(reference, "ts", slice_by=["shop"])
    found, expected = (track(rows, monitor, slice_by=[each]).table for each in (key, "shop"))
    assert found.drop_columns("slice_key").equals(expected.drop_columns("slice_key"))


@pytest.mark.parametrize(
    "timing",
    [{}, {"time_col": "ts", "granularity": "hour"}, {"time_col": "ts", "time_zone": "Asia/Tokyo"}],
)
def test_a_summary_in_other_periods_is_refused(timing):
    other = SWIFTMonitor(support.model(), n_permutations=1).fit(support.table(16_800), **timing)
    with pytest.raises(SwiftError, match="another fit"):
        support.monitor(timed=True).test(other.summarize(weeks(0)))


def test_iso_times_are_read_whatever_spelling_the_fit_had():
    def spelled(rows):
        return rows.assign(ts=rows.ts.dt.strftime("%d/%m/%Y"), iso=rows.ts.astype(str))

    monitor = SWIFTMonitor(support.model()).fit(
        spelled(support.table(16_800)), "ts", time_format="%d/%m/%Y"
    )
    rows = weeks(0, 1)
    assert track(spelled(rows), monitor, time_col="iso").table.equals(track(rows).table)
    with pytest.raises(SwiftError, match="does not match time_format"):
        track(spelled(rows), monitor, time_col="iso", time_format="%d/%m/%Y")


@pytest.mark.parametrize(
    ("stray", "n_strays"),
    [("1970-01-01", 1), ("2099-12-31", 1), ("2021-06-06", 3), ("1970-01-01", 900)],
)
def test_mistaken_times_are_named_and_set_aside(stray, n_strays):
    rows, monitor = weeks((0, 1500)), support.monitor(timed=True)
    mixed = pd.concat([rows, rows[:n_strays].assign(ts=pd.Timestamp(stray))])
    with pytest.warns(UserWarning, match=f"Set aside {n_strays} rows? dated {stray}"):
        report = monitor.track(mixed)
    assert report.table.equals(monitor.track(rows).table)
    assert stray in repr(report)


def test_a_real_pause_and_a_given_start_are_respected():
    rows = weeks((0, 1500))
    earlier = rows.assign(ts=rows.ts - pd.Timedelta(weeks=104))
    assert len(column(track(pd.concat([earlier, rows])))) == 105
    assert column(track(pd.concat([earlier[:1], rows]), start="2022-04-04"), "n_rows")[0] == 1
