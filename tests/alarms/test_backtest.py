"""Usual levels and ceilings, on periods whose counts are made up."""

import numpy as np
import pytest
from scipy import stats

from swift_spark.alarms.backtest import backtest
from tests.stats.counts import layout_of, signals_of, summary_of

LEVELS = np.array([0.0, -1.0, 0.5, 2.0])
LAYOUT = layout_of(LEVELS)
OUTAGE = [1_000, 0, 0, 0]


@pytest.fixture
def days():
    rng = np.random.default_rng(0)
    return np.array([rng.multinomial(1_000, [0, *p]) for p in rng.dirichlet([30] * 3, 70)])


def calibrated(days):
    return backtest(signals_of(LAYOUT), [summary_of(LAYOUT, day) for day in days], "day")


@pytest.mark.parametrize(("length", "deviations"), [(1, 5), (2, 4)])
@pytest.mark.parametrize("n_earlier", [None, 1, 4])
def test_the_usual_level_comes_from_the_same_kind_of_comparison(
    days, length, deviations, n_earlier
):
    scores = []
    for start in range((n_earlier or 0) * length, len(days) - length + 1):
        stretch = days[start : start + length].sum(axis=0)
        earlier = days[start - (n_earlier or 0) * length : start].sum(axis=0)
        baseline = earlier if n_earlier else days.sum(axis=0) - stretch
        shift = np.average(LEVELS, weights=stretch) - np.average(LEVELS, weights=baseline)
        scores.append([stats.wasserstein_distance(LEVELS, LEVELS, baseline, stretch), abs(shift)])
    expected = np.mean(scores, axis=0) + deviations * np.std(scores, axis=0, ddof=1)
    assert calibrated(days).for_length(length).against(n_earlier)[0] == pytest.approx(expected)


def test_a_trend_raises_the_level_against_the_reference_but_not_against_the_day_before():
    usual = calibrated([[0, 900 - 10 * day, 100, 10 * day] for day in range(70)]).for_length(1)
    assert usual.against(1)[0, 0] == pytest.approx(0.03)
    assert usual.against(None)[0, 0] > 1


def test_one_wild_day_does_not_lift_the_level_to_its_own_score():
    days = [[0, 500 + day % 2, 500 - day % 2, 0] for day in range(20)] + [[0, 0, 0, 1_000]]
    assert calibrated(days).for_length(1).against(None)[0, 0] < 1  # It scores 2.25.


def test_a_move_that_comes_now_and_then_is_usual_though_most_days_have_none():
    showers = [[0, 0, 700, 300] if day % 6 == 3 else [0, 0, 1_000, 0] for day in range(70)]
    assert calibrated(showers).for_length(1).against(1)[0, 0] > 0.3 * (LEVELS[3] - LEVELS[2])


@pytest.mark.parametrize(("n_days", "longest"), [(7, 0), (8, 1), (55, 6), (56, 7)])
def test_a_window_needs_eight_of_its_length_in_the_reference(days, n_days, longest):
    calibration = calibrated(days[:n_days])
    known = [length for length in range(20) if calibration.for_length(length)]
    assert known == list(range(1, longest + 1))


def test_a_ceiling_is_the_highest_share_in_a_stretch(days):
    shares = np.lib.stride_tricks.sliding_window_view(days, 7, axis=0).sum(axis=2) / 7_000
    assert (calibrated(days).for_length(7).ceilings == np.ceil(100 * shares.max(axis=0))).all()


@pytest.mark.parametrize("start", [0, 30, 63])
@pytest.mark.parametrize("length", [1, 3, 7])
def test_a_single_outage_sets_no_ceiling(days, start, length):
    days[start : start + 7] = OUTAGE
    assert calibrated(days).for_length(length).ceilings[0] == 0


@pytest.mark.parametrize("when", [slice(None, None, 7), [10, 20], slice(0, 40)])
def test_a_peak_that_recurs_or_lasts_sets_the_ceiling(days, when):
    days[when] = OUTAGE
    assert calibrated(days).for_length(1).ceilings[0] == 100
