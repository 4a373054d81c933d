"""Counts a peer's verdicts as ours are counted."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import pandas as pd

from benchmarks.tracking.faults import Trial
from benchmarks.tracking.judging import Outcome
from benchmarks.tracking.peers.driving import UNFAULTED

NO_VERDICT = "no verdict"
DRIFT_SHARE = 0.5  # Evidently calls a table drifted from this share of its columns on.


def score(peer: str, verdicts: pd.DataFrame, trials: Sequence[Trial]) -> Outcome:
    """A window is in alarm if any feature is. A catch needs its feature quiet when unfaulted."""
    drifted = verdicts["drifted"].fillna(False).astype(bool)
    status = np.select([verdicts["drifted"].isna(), drifted], [NO_VERDICT, "drift"], "ok")
    verdicts = verdicts.assign(drifted=drifted, status=status)
    unfaulted = verdicts[verdicts["trial"] == UNFAULTED]

    share = unfaulted.groupby(["fold", "start"])["drifted"].mean()
    alarms = {peer: share > 0}
    if peer == "Evidently":
        alarms["Evidently, whole table"] = share >= DRIFT_SHARE
    windows = pd.concat(alarms, names=["tool"]).rename("alarm").reset_index()

    before = unfaulted.set_index(["fold", "start", "feature"])["status"]
    found = pd.DataFrame(trials).assign(
        status=verdicts.set_index("trial")["status"].drop(UNFAULTED),
        unfaulted=[before[trial.fold, trial.start, trial.feature] for trial in trials],
    )
    found["paged"] = found["status"] == "drift"
    found["caught"] = found["paged"] & (found["unfaulted"] != "drift")
    return Outcome(windows, found.assign(tool=peer))
