"""Turns the trials into tables. In a group of sets, each set counts alike."""

from __future__ import annotations

import pandas as pd

from benchmarks.alarms.markdown import print_table
from benchmarks.performance.drawn import CHANGES, LABELLED, UNLABELLED
from benchmarks.performance.metrics import covered
from benchmarks.performance.real import NO_CHANGE, PEER
from benchmarks.performance.sets import GROUPS

GROUP_OF = {name: title for title, names in GROUPS.items() for name in names}


def print_errors(weeks: pd.DataFrame) -> None:
    names = list(weeks["by"].unique())
    errors = weeks.assign(error=(weeks["estimated"] - weeks["realised"]).abs())
    means, counts = {}, {}
    for key, some in errors.groupby(["set", "metric"], sort=False):
        wide = some.pivot(index="start", columns="by", values="error")
        shared = wide.dropna(axis=1, how="all").dropna()  # All are judged on the same weeks.
        means[key], counts[key] = shared.mean(), f"{len(shared)} of {len(wide)}"
    table = pd.DataFrame(means).T.reindex(columns=names).rename_axis(["set", "metric"])
    for title, some in table.groupby(table.index.get_level_values("set").map(GROUP_OF), sort=False):
        shown = some.map("{:#.4g}".format, na_action="ignore").assign(weeks=pd.Series(counts))
        print_table(f"Mean absolute error of the weekly estimates: {title.lower()}", shown)

    ratios = table.drop(columns=NO_CHANGE).div(table[NO_CHANGE], axis=0)
    ratios = ratios.dropna(subset=PEER)  # It has no log loss.
    by_set = ratios.groupby("set", sort=False).agg(lambda each: each.mean(skipna=False))
    shown = _with_groups(by_set).map("{:.3f}".format, na_action="ignore")
    print_table(f'Error as a ratio to "{NO_CHANGE}", over the metrics that {PEER} has', shown)


def print_coverage(title: str, found: pd.DataFrame, *splits: str) -> None:
    """Print how often the interval holds the realised value, by each of `splits` in turn."""
    found = found.dropna(subset="realised")
    found = found.assign(covered=covered(found))
    for split in splits:
        table = found.pivot_table("covered", "set", split, sort=False).rename(columns=str)
        table["all"] = found.groupby("set")["covered"].mean()
        table["no interval"] = found["covered"].isna().groupby(found["set"]).mean()
        print_table(f"Realised value within the interval, {title}, by {split}", _with_groups(table))


def print_alarms(found: pd.DataFrame) -> None:
    columns = {
        f"sound, {case}: performance": (case, "performance") for case in (UNLABELLED, LABELLED)
    }
    for case, (share, n_rmses) in CHANGES.items():
        for alarm in ("outcome", "feature"):
            columns[f"{share:.0%} flipped or {n_rmses:g} RMSE: {alarm}"] = (case, alarm)
    for size, some in found.groupby("size", sort=False):
        shares = {
            title: some[some["case"] == case].groupby("set", sort=False)[alarm].mean()
            for title, (case, alarm) in columns.items()
        }
        table, sound = _with_groups(pd.DataFrame(shares)), some[some["case"] == LABELLED]
        table["windows"] = sound.groupby("set").size().astype(str)
        table["rows"] = sound.groupby("set")["rows"].first().map("{:,}".format)
        print_table(f"Share of {size} windows with an alarm, where no input moved", table)


def _with_groups(by_set: pd.DataFrame) -> pd.DataFrame:
    groups = by_set.groupby(by_set.index.map(GROUP_OF), sort=False).mean()
    return pd.concat([by_set, groups]).rename_axis("set")
