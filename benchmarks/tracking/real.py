"""Needless pages and missed faults on eight real sets: ``python -m benchmarks.tracking.real``."""

from __future__ import annotations

import argparse
from collections.abc import Iterator
from pathlib import Path

from benchmarks.alarms.markdown import print_table
from benchmarks.tracking import tables
from benchmarks.tracking.faults import draw_trials
from benchmarks.tracking.judging import Outcome, fit_folds, judge
from benchmarks.tracking.peers.driving import PEERS, ask
from benchmarks.tracking.peers.scoring import score
from benchmarks.tracking.sets import GROUPS, SETS, WINDOWS


def _outcomes(options: argparse.Namespace) -> Iterator[Outcome]:
    for name in options.sets:
        data = SETS[name]()
        monitors = fit_folds(data)
        for window in options.windows:
            effects = draw_trials(data, window)
            trials = list(effects)
            found = [judge(data, monitors, window, trials)]
            for peer in PEERS if options.peers else ():
                venv = getattr(options, peer.lower())
                found.append(score(peer, ask(peer, data, window, trials, venv), trials))
            for outcome in found:
                outcome.trials["effect"] = list(effects.values())
                yield outcome.labelled(set=name, window=window)


def _print(title: str, outcome: Outcome) -> None:
    print_table(title, tables.shares(outcome))
    print_table(f"{title}: faults not paged, by kind", tables.misses(outcome, ["fault"]))
    print_table(
        f"{title}: faults not paged, by feature", tables.misses(outcome, ["set", "feature"])
    )
    print_table(f"{title}: beside any peers", tables.beside_peers(outcome))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sets", nargs="+", choices=SETS, default=list(SETS))
    parser.add_argument("--windows", nargs="+", choices=WINDOWS, default=list(WINDOWS))
    parser.add_argument("--csv", type=Path, help="write every trial to this file")
    parser.add_argument("--peers", action="store_true", help="also run NannyML and Evidently")
    for peer in PEERS:
        about = f"a virtual environment with {peer} (default: one is made under out/)"
        parser.add_argument(f"--{peer.lower()}", type=Path, metavar="VENV", help=about)
    options = parser.parse_args()

    outcome = Outcome.joined(_outcomes(options))
    if options.csv:
        outcome.trials.to_csv(options.csv, index=False)
    for title, group in {**GROUPS, "All sets": SETS.values()}.items():
        names = [load.__name__ for load in group]
        part = Outcome(*(table[table["set"].isin(names)] for table in outcome))
        if len(part.windows):
            _print(title, part)


if __name__ == "__main__":
    main()
