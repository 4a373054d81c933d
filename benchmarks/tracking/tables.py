"""Sums up the outcomes on the real sets."""

from __future__ import annotations

import pandas as pd

from benchmarks.tracking.judging import OURS, Outcome
from benchmarks.tracking.peers.scoring import NO_VERDICT


def shares(outcome: Outcome) -> pd.DataFrame:
    """Return our figures by window and set, and their plain average over the sets."""
    windows, trials = (t[t["tool"] == OURS].groupby(["window", "set"], sort=False) for t in outcome)
    table = {
        "windows": windows.size(),
        "with a page": windows["page"].mean().astype(float),
        "with any alarm": windows["alarm"].mean(),
        "faults": trials.size(),
        "paged": trials["paged"].mean(),
        "paged, and quiet without": trials["caught"].mean(),
    }
    return _with_averages(pd.DataFrame(table))


def beside_peers(outcome: Outcome) -> pd.DataFrame:
    """Return each tool's figures by window and set, and their plain average over the sets.

    The last column gives a peer the faults on which it fails or gives NaN, as if they were alarms.
    """
    keys, trials = ["window", "set", "tool"], outcome.trials
    failed = trials["status"] == NO_VERDICT
    flags = {
        "faults caught": trials["caught"],
        "faults without a verdict": failed,
        "caught, or newly without a verdict": trials["caught"]
        | failed & trials["unfaulted"].eq("ok"),
    }
    alarms = outcome.windows.groupby(keys, sort=False)["alarm"].mean()
    faults = trials.assign(**flags).groupby(keys)[list(flags)].mean()
    return _with_averages(alarms.to_frame("unfaulted windows in alarm").join(faults))


def misses(outcome: Outcome, by: list[str]) -> pd.DataFrame:
    """Return the faults that we did not page, for each group that has any."""
    trials = outcome.trials[outcome.trials["tool"] == OURS]
    groups = (~trials["paged"].astype(bool)).groupby([trials[name] for name in [*by, "window"]])
    table = groups.agg(lambda missed: f"{missed.sum()} of {len(missed)}").unstack(fill_value="")
    return table[groups.any().unstack(fill_value=False).any(axis=1)]


def _with_averages(table: pd.DataFrame) -> pd.DataFrame:
    """Add to each window's sets a row with the mean of the shares and the sum of the counts."""
    rules = {name: "mean" if kind.kind == "f" else "sum" for name, kind in table.dtypes.items()}
    keys = list(table.index.names)
    averages = table.groupby([key for key in keys if key != "set"], sort=False).agg(rules)
    both = pd.concat([table.reset_index(), averages.reset_index().assign(set="**average**")])
    return both.sort_values("window", kind="stable").set_index(keys)
