"""Times a whole fit of a numeric CatBoost model against CatBoost's own SHAP values alone.

Both sides are warm, may use every core and take the same rows. CatBoost gets a ready `Pool`, and
the faster of its two exact ways: a table of leaves, or row by row, which is timed on fewer rows
and scaled.
"""

import catboost

from benchmarks.harness import show, side_by_side
from benchmarks.models import FEATURES, ROWS, TRAINING_ROWS, table
from swift_spark import SWIFTMonitor

SIZES = [(1000, 6), (300, 8), (500, 4)]
FEWER_ROWS = 256


def compare(trees, depth, rows, y):
    model = catboost.CatBoostRegressor(
        iterations=trees, depth=depth, verbose=0, allow_writing_files=False
    ).fit(rows[:TRAINING_ROWS], y[:TRAINING_ROWS])
    monitor = SWIFTMonitor(model)
    pool, few = catboost.Pool(rows), catboost.Pool(rows[:FEWER_ROWS])

    def shap(pool, mode):
        return lambda: model.get_feature_importance(pool, type="ShapValues", shap_mode=mode)

    took = side_by_side(
        {
            "fit": lambda: monitor.fit(rows),
            "table": shap(pool, "UsePreCalc"),
            "by row": shap(few, "NoPreCalc"),
        }
    )
    assert not monitor.notes_, "The fit must explain every row, as CatBoost does."
    theirs = min(took["table"], took["by row"] * ROWS / FEWER_ROWS)
    return f"{trees:,} trees of depth {depth}", took["fit"], theirs, theirs / took["fit"]


if __name__ == "__main__":
    rows, y = table()
    show(
        f"CatBoost {catboost.__version__}, {ROWS:,} rows of {FEATURES} features",
        ["Model", "Fit, seconds", "Its SHAP values, seconds", "Theirs / ours"],
        (compare(*size, rows, y) for size in SIZES),
    )
