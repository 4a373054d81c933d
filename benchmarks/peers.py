"""What the peers are timed on. Runs in their environments, which lack swift_spark."""

import json
import sys

import pandas as pd

from benchmarks.harness import once, session

PERMUTATIONS = 3


def _load(model_path, rows_path):
    import lightgbm

    return lightgbm.Booster(model_file=model_path), pd.read_parquet(rows_path)


def swift_fit(model_path, rows_path, n_rows):
    from swift import SWIFTMonitor

    model, rows = _load(model_path, rows_path)
    return once(lambda: SWIFTMonitor(model).fit(rows[: int(n_rows)]))


def swift_all(model_path, rows_path):
    """Time a fit on 100,000 rows, a test of as many, and score and transform on all rows."""
    from swift import SWIFTMonitor

    model, rows = _load(model_path, rows_path)
    monitor = SWIFTMonitor(model, n_permutations=PERMUTATIONS)
    found = {"fit": once(lambda: monitor.fit(rows[:100_000]))}
    window = rows[100_000:200_000]
    short = once(lambda: monitor.test(window))
    monitor.set_params(n_permutations=5 * PERMUTATIONS)
    each = (once(lambda: monitor.test(window)) - short) / (4 * PERMUTATIONS)
    found["test"] = short + (1000 - PERMUTATIONS) * each
    found["score"] = min(once(lambda: monitor.score(rows)) for _ in range(2))
    found["transform"] = min(once(lambda: monitor.transform(rows)) for _ in range(2))
    return found


def woodelf(model_path, rows_path):
    from woodelf import WoodelfExplainer

    model, rows = _load(model_path, rows_path)
    WoodelfExplainer(model).shap_values(rows[:100], tree_limit=2, verbose=False)
    return once(lambda: WoodelfExplainer(model).shap_values(rows[:100_000], verbose=False))


def whylogs(path):
    from whylogs.api.pyspark.experimental import collect_dataset_profile_view

    rows = session().read.parquet(path).drop("ts", "shop", "any_ts")
    collect_dataset_profile_view(rows.limit(100_000).repartition(2))
    return once(lambda: collect_dataset_profile_view(rows))


if __name__ == "__main__":
    print(json.dumps(globals()[sys.argv[1]](*sys.argv[2:])))
