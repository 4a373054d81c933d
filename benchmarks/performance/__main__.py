"""Judges performance that is estimated without labels: ``python -m benchmarks.performance``."""

from __future__ import annotations

import argparse
import warnings
from itertools import product

import pandas as pd

from benchmarks.performance import drawn, real, tables, timing
from benchmarks.performance.sets import SETS

PARTS = ("error", "interval", "alarms", "time")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument("--sets", nargs="+", choices=SETS, default=SETS)
    parser.add_argument("--seeds", nargs="+", type=int, default=[1, 2, 3], help="of random splits")
    parser.add_argument("--rows", type=int, default=1_000_000, help="that are timed")
    options = parser.parse_args()
    warnings.simplefilter("ignore")  # The fit's notes.
    splits = list(product(options.sets, options.seeds))
    if {"error", "interval"} & set(options.only):
        weeks = pd.concat((real.weeks(x, real.ESTIMATORS) for x in options.sets), ignore_index=True)
    if "error" in options.only:
        tables.print_errors(weeks)
    if "interval" in options.only:
        found = pd.DataFrame(each for split in splits for each in drawn.intervals(*split))
        tables.print_coverage("where only inputs moved", found, "strength", "size", "metric")
        tables.print_coverage("in real weeks", weeks[weeks["by"] == real.OURS], "metric")
    if "alarms" in options.only:
        tables.print_alarms(pd.DataFrame(each for split in splits for each in drawn.alarms(*split)))
    if "time" in options.only:
        timing.print_times(options.sets, options.rows)


if __name__ == "__main__":
    main()
