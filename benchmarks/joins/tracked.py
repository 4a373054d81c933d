"""Shuffles a strong column within one tracked week: ``python -m benchmarks.joins.tracked``.

Unlike rows drawn at random, real weeks differ in how their features occur together.
"""

from __future__ import annotations

import argparse
import warnings
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from benchmarks.alarms.markdown import print_table
from benchmarks.tracking.sets import SETS, WINDOWS
from benchmarks.tracking.verdicts import PAGE
from swift_spark import SWIFTMonitor

N_WEEKS, WEEK = 6, WINDOWS["week"]


def trials(name: str, fold_number: int) -> Iterator[dict[str, Any]]:
    data, rng = SETS[name](), np.random.default_rng(fold_number)
    fold = data.folds[fold_number % len(data.folds)]
    monitor = SWIFTMonitor(data.model, min_rows=data.min_rows)
    monitor.fit(data.rows[fold.is_reference], time_col="time")
    for column in monitor.features_.nlargest(5, "mean_abs_shap")["feature_name"]:
        for monday in map(pd.Timestamp, rng.choice(fold.mondays, N_WEEKS, replace=False)):
            rows = data.between(monday - 4 * WEEK, monday + WEEK).copy()
            inside = rows["time"] >= monday
            rows.loc[inside, column] = (
                rows.loc[inside, column].sample(frac=1, random_state=rng).values
            )
            result = monitor.track(rows, granularity="week", as_of=monday + WEEK).result()
            is_paged = result.joint.status == PAGE
            named = is_paged and column in result.joint.features[:2]
            yield {
                "set": name,
                "column": column,
                "rows": result.n_rows,
                "paged": is_paged,
                "named": named,
            }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sets", nargs="+", choices=SETS, default=list(SETS))
    parser.add_argument("--fold", type=int, default=1)
    options = parser.parse_args()
    warnings.simplefilter("ignore")  # The fit's notes.
    found = pd.DataFrame(each for name in options.sets for each in trials(name, options.fold))
    for keys in (["set", "column"], ["set"]):
        groups = found.groupby(keys, sort=False)
        table = groups[["paged", "named"]].mean().assign(rows=groups["rows"].median().astype(int))
        print_table(f"Shuffled within a week, by {keys[-1]}", table)


if __name__ == "__main__":
    main()
