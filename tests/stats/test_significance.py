"""P-values are valid, and agree with permutations of real rows."""

import numpy as np
import pytest
from scipy import stats

from swift_spark.base.settings import VerdictSettings
from swift_spark.signals.net_shift import NetShift
from swift_spark.stats.pairs import Pairs
from swift_spark.stats.significance import correct, permutation_p_values
from tests.stats.counts import layout_of, signals_of, summary_of

LEVELS = np.array([[0.4, -0.2, 0.1, 0.1, 1.5, -0.9], [-0.5, 1.0, 0.3, -0.7, 0.0, 0.2]])
SHARES = np.array([0.02, 0.4, 0.2, 0.25, 0.03, 0.1])
KINDS = pytest.mark.parametrize(("order", "outputs"), [(1, 1), (2, 1), (1, 2), (2, 2)])


def p_values(pair, n_tests, **settings):
    settings, columns = VerdictSettings(**settings), slice(0, len(pair[0].layout.columns))
    return permutation_p_values(Pairs.of(*pair, settings.order), columns, n_tests, settings)


def p_value(layout, before, after, **settings):
    pair = summary_of(layout, before), summary_of(layout, after)
    return p_values(pair, 1, **settings)[0]


def assert_uniform(p_values):
    """The share below each level is within 3.5 standard errors of that level."""
    for level in (0.01, 0.05, 0.2, 0.5):
        error = np.sqrt(level * (1 - level) / len(p_values))
        assert np.mean(np.less_equal(p_values, level)) == pytest.approx(level, abs=3.5 * error)


@KINDS
@pytest.mark.parametrize("sizes", [(400, 90), (3 * 10**9, 10**9)])
def test_p_values_are_uniform_without_drift(order, outputs, sizes):
    rng, layout = np.random.default_rng(0), layout_of(LEVELS[:outputs])
    pairs = [[rng.multinomial(size, SHARES) for size in sizes] for _ in range(1_000)]
    assert_uniform([p_value(layout, *pair, order=order, n_permutations=200) for pair in pairs])


def test_p_values_are_conservative_where_nearly_all_rows_tie():
    rng, layout = np.random.default_rng(0), layout_of([0, 1])
    pairs = rng.multinomial(15, [0.9, 0.1], (1_000, 2))
    found = np.array([p_value(layout, *pair) for pair in pairs])
    assert all((found <= level).mean() <= level for level in (0.01, 0.05, 0.2, 0.5))


@KINDS
def test_p_values_agree_with_permuting_rows(order, outputs):
    before, after = np.array([2, 50, 22, 31, 3, 12]), np.array([3, 17, 13, 16, 6, 5])
    rows = np.concatenate([np.arange(6).repeat(counts) for counts in (before, after)])

    def largest_distance(rows):
        # Doubling the smaller sample lines the two quantile functions up.
        values = LEVELS[:outputs, rows]
        gaps = np.sort(values[..., :120]) - np.sort(values[..., 120:]).repeat(2, axis=-1)
        return (np.abs(gaps) ** order).mean(axis=-1).max(axis=0)

    shuffled = np.random.default_rng(0).permuted(np.tile(rows, (20_000, 1)), axis=1)
    expected = np.mean(largest_distance(shuffled) >= largest_distance(rows) - 1e-12)
    found = p_value(layout_of(LEVELS[:outputs]), before, after, order=order, n_permutations=100_000)
    assert 0.01 < expected < 0.5
    assert found == pytest.approx(expected, abs=4 * np.sqrt(expected / 20_000) + 0.05 * expected)


def test_ties_count_as_at_least_as_large():
    law = stats.hypergeom(150, 36, 50)  # Its mean is 12, so 7 lies as far out as 17.
    found = p_value(layout_of([-0.1, 0.7]), [81, 19], [33, 17], n_permutations=100_000)
    assert found == pytest.approx(law.cdf(7) + law.sf(16), abs=0.004)


def test_billions_of_rows_give_the_normal_p_value():
    half, gap = 2 * 10**9, 80_000
    expected = 2 * stats.norm.sf(gap / np.sqrt(half))
    found = p_value(layout_of([0, 1]), [half, half], [half + gap, half - gap], n_permutations=10**5)
    assert found == pytest.approx(expected, rel=0.06)


def test_draws_go_on_until_a_lone_feature_can_pass_the_correction():
    layout = layout_of([0, 1])  # The exact p-value is 3e-5, too large for the tail bound to settle.
    pair = summary_of(layout, [500, 500]), summary_of(layout, [594, 406])
    assert p_values(pair, 200, n_permutations=100)[0] <= 0.05 / 200


def test_a_p_value_depends_on_the_counts_and_the_seed_alone():
    before, after = [20, 50, 30], [27, 42, 31]
    alone = p_value(layout_of([0, 1, 3]), before, after)
    both = layout_of([0, 5], [0, 1, 3])
    pair = summary_of(both, [50, 50], before), summary_of(both, [45, 55], after)
    assert p_values(pair, 1)[1] == alone
    assert p_value(layout_of([0, 1, 3]), before, after, random_state=1) != alone


def test_the_net_shift_p_value_is_uniform_for_features_that_move_together():
    rng, layout = np.random.default_rng(0), layout_of(LEVELS[0], LEVELS[0])
    joint = 0.7 * np.diag(SHARES) + 0.3 * np.outer(SHARES, SHARES)
    signal = signals_of(layout, 1.7).of(NetShift)  # Equal variances, with a correlation of 0.7.
    found = []
    for _ in range(2_000):
        tables = [rng.multinomial(size, joint.ravel()).reshape(6, 6) for size in (3_000, 500)]
        pair = Pairs.of(*(summary_of(layout, x.sum(axis=0), x.sum(axis=1)) for x in tables), 1)
        found.extend(signal.p_values(pair, signal.measure(pair), VerdictSettings()))
    assert_uniform(found)


@pytest.mark.parametrize(
    ("found", "expected"),
    [
        ([0.04, 0.9, 0.02, 0.03], [False] * 4),
        ([0.035, 0.9, 0.02, 0.03], [True, False, True, True]),  # The third carries the first two.
        ([0.04], [True]),
        ([], []),
    ],
)
def test_benjamini_hochberg_steps_up(found, expected):
    assert correct(np.array(found), VerdictSettings()).tolist() == expected


def test_bonferroni_divides_alpha_among_the_tests():
    settings = VerdictSettings(correction="bonferroni", alpha=0.1)
    found = correct(np.array([0.025, 0.026, 0.001, 0.09]), settings)
    assert found.tolist() == [True, False, True, False]
