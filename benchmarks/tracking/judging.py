"""Runs the monitor on the windows of a real set, without faults and with them."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import pandas as pd

from benchmarks.tracking.faults import Trial
from benchmarks.tracking.sets import WINDOWS, Dataset, Fold, whole_weeks
from benchmarks.tracking.verdicts import IN_ALARM, PAGE, by_window, status, track
from swift_spark import SWIFTMonitor

OURS = "swift_spark"
N_BEFORE = 9  # The sound windows that are tracked before a faulty one.


class Outcome(NamedTuple):
    """What tools said: a row per tool and unfaulted window, and a row per tool and trial."""

    windows: pd.DataFrame
    trials: pd.DataFrame

    def labelled(self, **labels: Any) -> Outcome:
        return Outcome(*(table.assign(**labels) for table in self))

    @classmethod
    def joined(cls, outcomes: Iterable[Outcome]) -> Outcome:
        return cls(*(pd.concat(parts, ignore_index=True) for parts in zip(*outcomes, strict=True)))


def fit_folds(data: Dataset) -> list[SWIFTMonitor]:
    return [
        SWIFTMonitor(data.model, min_rows=data.min_rows).fit(
            data.rows[fold.is_reference], time_col="time"
        )
        for fold in data.folds
    ]


def judge(
    data: Dataset, monitors: Sequence[SWIFTMonitor], window: str, trials: Iterable[Trial]
) -> Outcome:
    """Track all whole weeks with each fold's monitor, and then each trial on its own."""
    mondays = whole_weeks(data.rows["time"])
    rows = data.between(mondays[0], mondays[-1] + WINDOWS["week"])
    reports = [track(monitor, rows, window) for monitor in monitors]

    def with_rows(fold: Fold) -> list[pd.Timestamp]:
        """An alarm on a day that the data lacks is no false one."""
        return [at for at in fold.starts(window) if len(data.between(at, at + WINDOWS[window]))]

    windows = [
        by_window(report).loc[with_rows(fold)].assign(fold=number)
        for number, (fold, report) in enumerate(zip(data.folds, reports, strict=True))
    ]

    def outcome(trial: Trial) -> dict[str, Any]:
        monitor, where = monitors[trial.fold], (trial.start, trial.feature)
        first = max(trial.start - N_BEFORE * WINDOWS[window], mondays[0])
        recent = data.between(first, trial.end)
        faulted = status(track(monitor, trial.plant(recent), window), *where)
        # A short history can raise an alarm that the long one does not. Neither may be a catch.
        unfaulted = status(reports[trial.fold], *where)
        if unfaulted not in IN_ALARM and faulted == PAGE:
            unfaulted = status(track(monitor, recent, window), *where)
        return trial._asdict() | {
            "status": faulted,
            "unfaulted": unfaulted,
            "paged": faulted == PAGE,
            "caught": faulted == PAGE and unfaulted not in IN_ALARM,
        }

    found = Outcome(pd.concat(windows).reset_index(), pd.DataFrame(map(outcome, trials)))
    return found.labelled(tool=OURS)
