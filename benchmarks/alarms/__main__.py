"""Runs the study of harmful drifts and needless alarms, and prints its tables."""

from __future__ import annotations

import argparse

import pandas as pd

from benchmarks.alarms import study
from benchmarks.alarms.markdown import print_table

# The true W1 between raw outputs, in their standard deviations.
HARMFUL, NEEDLESS = 0.1, 0.02
_CLOSEST_PEER = "Wasserstein > 0.1"


def rates(trials: pd.DataFrame, by: list[str]) -> pd.DataFrame:
    """Return the shares of harmful and of harmless windows that raised an alarm."""
    alarm = trials["alarm"].astype(float)
    kinds = {
        "caught": alarm.where(trials["harm"] >= HARMFUL),
        "needless": alarm.where(trials["harm"] < NEEDLESS),
    }
    return pd.DataFrame(kinds).groupby([trials[key] for key in by], sort=False).mean()


def side_by_side(trials: pd.DataFrame, rows: str, columns: str) -> pd.DataFrame:
    parts = trials.groupby(columns, sort=False)
    return pd.concat([rates(part, [rows]).add_prefix(f"{key}: ") for key, part in parts], axis=1)


def report(trials: pd.DataFrame) -> None:
    trials = trials.assign(size=trials["size"].map("{:,} rows".format))
    for logged, some in trials.groupby("logged"):
        given = f"{'with' if logged else 'without'} the prediction column"
        print_table(f"Methods, {given}", side_by_side(some, "method", "size"))
        pair = some[some["method"].isin([study.SWIFT, _CLOSEST_PEER])]
        for key in ("data", "scenario"):
            print_table(f"By {key}, {given}", side_by_side(pair, key, "method"))

    windows = trials[(trials["method"] == study.SWIFT) & trials["logged"]]
    harm = windows["harm"]
    kinds = {"harmful": harm >= HARMFUL, "harmless": harm < NEEDLESS, "all": harm.notna()}
    print_table("Windows", pd.DataFrame(kinds).groupby(windows["scenario"], sort=False).sum())


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repetitions", type=int, default=100)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--csv", help="also write every trial to this file")
    options = parser.parse_args()
    found = study.run(options.repetitions, options.seed)
    if options.csv:
        found.to_csv(options.csv, index=False)
    report(found)
