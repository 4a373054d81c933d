import matplotlib
import numpy as np
import pytest
from matplotlib import dates, pyplot
from matplotlib.patches import StepPatch

from swift_spark.errors import ConfigError, DataError, UnknownKeyError
from tests.reporting import shop
from tests.reporting.shop import broken, table

pytestmark = pytest.mark.filterwarnings(
    "error::UserWarning", "error::RuntimeWarning", "ignore:.*skew is not watched"
)


@pytest.fixture(scope="module")
def report():
    return shop.report(table(), None, table(9), broken(), slice_by=["shop"])


def steps(axes):
    return [patch.get_data() for patch in axes.patches if isinstance(patch, StepPatch)]


def texts(labels):
    return [label.get_text() for label in labels]


def test_every_plot_draws_awkward_names_and_leaves_matplotlib_alone(report):
    pyplot.get_backend()  # Settles the one setting that matplotlib fills in lazily.
    settings, figures, result = dict(matplotlib.rcParams), pyplot.get_fignums(), report.result()
    plots = [
        result.plot_buckets(shop.MARKUP),
        result.plot_buckets("kind"),
        result.plot_swift_scores(result, labels=[shop.MATH, "_b"]),
        report.plot_timeline(shop.MARKUP, "shop", "a"),
        report.plot_heatmap(),
    ]
    for figure, _ in plots:
        assert figure._repr_png_().startswith(b"\x89PNG")  # Read as mathematics, $x^$ would raise.
    assert (dict(matplotlib.rcParams), pyplot.get_fignums()) == (settings, figures)


@pytest.mark.parametrize("by", ["value", "bucket"])
def test_buckets_show_the_levels_and_each_samples_shares(by):
    monitor, rows = shop.monitor(), table(**{shop.SCRIPT: np.resize([np.nan, 9, 9, 9], 600)})
    buckets = monitor.bucket_sets_[shop.SCRIPT]
    _, (top, bottom) = monitor.plot_buckets(shop.SCRIPT, rows, by=by)
    levels, null_level = steps(top)
    assert [*null_level.values, *levels.values] == buckets.levels[0].tolist()
    assert np.array_equal(levels.edges[1:-1], buckets.decision_points) == (by == "value")
    reference, current, _, current_null = (each.values for each in steps(bottom))
    assert (reference.sum(), current[-1], current_null[0]) == pytest.approx((1, 0.75, 0.25))
    assert "missing" in texts(bottom.get_xticklabels())


def test_categories_include_missing_and_unseen_ones():
    rows = table(kind=np.resize([None, "new", "new", shop.MATH], 600))
    _, (left, right) = shop.monitor().plot_buckets("kind", rows)
    current = [bar.get_width() for bar in right.containers[1]]
    shares = dict(zip(texts(left.get_yticklabels()), current, strict=True))
    assert (shares["missing"], shares["unseen"], shares["'$x^$'"]) == (0.25, 0.5, 0.25)


def test_the_legend_names_the_samples_and_classes():
    def legend(*tables, **options):
        figure, _ = shop.monitor(classes=3).plot_buckets(shop.SCRIPT, *tables, **options)
        return texts(figure.legends[0].get_texts())

    assert legend() == ["reference", "class 0", "class 1", "class 2"]
    assert legend(table(), broken(), class_name=1) == ["first table", "current", "class 1"]


def test_scores_stand_against_their_thresholds_highest_first():
    monitor = shop.monitor()
    calm, drifted = monitor.test(table()), monitor.test(broken())
    _, axes = monitor.plot_swift_scores(calm, drifted, top=2)
    for panel, result in zip(axes, (calm, drifted), strict=True):
        shown = [result[name] for name in drifted.drifted_features[:2]]
        assert [bar.get_width() for bar in panel.patches] == [each.swift_score for each in shown]
        assert list(panel.lines[0].get_xdata()) == [each.threshold for each in shown]
    assert axes[0].patches[0].get_facecolor() != axes[1].patches[0].get_facecolor()


def test_a_timeline_has_gaps_where_nothing_was_judged(report):
    figure, (top, _) = report.plot_timeline("kind")
    score, _, alarms = top.lines
    rows = report.to_pandas().query("feature_name == 'kind'")
    np.testing.assert_array_equal(score.get_ydata(), rows.swift_score[rows.slice_key.isna()])
    assert [f"{time:%F}" for time in dates.num2date(alarms.get_xdata())] == ["2024-03-04"]
    assert "not judged" in texts(figure.legends[0].get_texts())


def test_a_heat_map_tells_calm_unjudged_and_drifted_windows_apart(report):
    _, axes = report.plot_heatmap(["kind"])
    calm, empty, few, drifted = axes.collections[0].get_array().ravel()
    assert calm < empty == few < drifted


def test_one_alarm_among_more_windows_than_pixels_stays_visible():
    report = shop.report(*[None] * 150, broken(), *[None] * 149)
    _, axes = report.plot_heatmap(["net_shift"], figsize=(2, 2))
    cells = axes.collections[0].get_array().ravel()
    assert len(cells) < 100
    assert np.count_nonzero(cells > cells.min()) == 1


def test_mistakes_are_refused_with_the_remedy(report):
    result = report.result()
    with pytest.raises(ConfigError, match="'value' or 'bucket'"):
        result.plot_buckets("kind", by="size")
    with pytest.raises(UnknownKeyError, match="0, 1 and 2"):
        shop.monitor(classes=3).plot_buckets("kind", class_name="7")
    with pytest.raises(UnknownKeyError, match="sliced by shop"):
        report.plot_timeline("kind", "region", "a")
    with pytest.raises(UnknownKeyError, match="did you mean 'kind'"):
        report.plot_heatmap(["Kind"])
    with pytest.raises(DataError, match="Only one of the results"):
        result.plot_swift_scores(shop.large_report(10, 1).result())


def test_a_prediction_is_drawn_over_the_values_that_rows_have():
    rows = shop.table()
    result = shop.monitor(prediction_col="logged").test(rows.assign(logged=shop.signal(rows)))
    _, (levels, _) = result.plot_buckets("logged")
    assert 3 < max(map(abs, levels.get_ylim())) < 10
