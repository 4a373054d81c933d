"""Needless pages on steady made-up traffic: ``python -m benchmarks.tracking.simulated``."""

from __future__ import annotations

import argparse
import itertools
import sys
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import Any, NamedTuple
from unittest.mock import patch

import numpy as np
import pandas as pd

from benchmarks.alarms.markdown import print_table
from benchmarks.tracking.sets import WINDOWS
from benchmarks.tracking.traffic import FIRST_DAY, STRONG, traffic, train
from benchmarks.tracking.verdicts import PAGE, by_window, track
from swift_spark import SWIFTMonitor
from swift_spark.signals.bucketed import Bucketed

REFERENCE_DAYS, WEEKS = 91, 26
COSTLY_DAYS, COSTLY_SEEDS = 91, 2
DEFAULT_RATE, OTHER_RATES = 0.02, (0.005, 0.1, 0.3)
DAILY_ROWS = {1: 2000, 50: 150, 500: 80}  # Per slice, by the number of slices.
SHIFT, SHIFTED_SLICES = 1.5, 50
SHIFT_EVERY = {"day": 5, "week": 3}  # Windows. Five days reach every weekday in turn.
SHIFT_ROUNDS = {"day": 1, "week": 4}


class Case(NamedTuple):
    slices: int
    features: int

    @property
    def is_small(self) -> bool:
        return self.slices <= 50 and self.features <= 10

    @property
    def is_costly(self) -> bool:
        """The p-values of 200 features take many draws, in every slice."""
        return self.slices > 1 and self.features > 10

    def n_seeds(self, window: str) -> int:
        """Weeks are few and cheap, so they get more."""
        cells = {"day": 1_000, "week": 30_000}[window]
        affordable = min(max(cells // (self.slices * self.features), 1), 10)
        return COSTLY_SEEDS if self.is_costly else affordable


def all_significant() -> AbstractContextManager[Any]:
    """Spare the draws behind the p-values. That can only add alarms."""
    return patch.object(Bucketed, "p_values", lambda signal, *_: np.zeros(len(signal.names)))


def plant_shifts(
    rows: pd.DataFrame, window: str, rng: np.random.Generator
) -> tuple[pd.DataFrame, list[tuple[pd.Timestamp, str]]]:
    """Shift the strong feature up or down in every few windows, each time in another shop.

    Returns the shifted rows, and the window's start and the shop of each shift.
    """
    length = WINDOWS[window]
    starts = pd.date_range(rows["time"].min(), rows["time"].max(), freq=length)
    shops = itertools.cycle(rng.permutation(rows["shop"].cat.categories))
    every = SHIFT_EVERY[window]
    places = list(zip(starts[every - 1 :: every], shops, strict=False))
    values = rows[STRONG].copy()
    for start, shop in places:
        inside = rows["time"].between(start, start + length, inclusive="left")
        values[inside & (rows["shop"] == shop)] += np.float32(rng.choice([-SHIFT, SHIFT]))
    return rows.assign(**{STRONG: values}), places


def shifts_paged(
    monitor: SWIFTMonitor, rows: pd.DataFrame, window: str, seed: int, n_rounds: int
) -> list[bool]:
    """Return whether each planted shift is paged on its own window, shop and feature."""
    rng, hits = np.random.default_rng(seed), []
    for _ in range(n_rounds):
        shifted, places = plant_shifts(rows, window, rng)
        found = track(monitor, shifted, window, slice_by=["shop"])
        pages = found[(found["status"] == PAGE) & (found["feature_name"] == STRONG)]
        paged = set(zip(pages["start"], pages["slice_value"], strict=True))
        hits += [place in paged for place in places]
    return hits


def run(
    case: Case, seed: int, rates: Sequence[float], windows: Sequence[str]
) -> Iterator[dict[str, Any]]:
    """Yield the counts of one table of traffic, for each rate and length of window."""
    rows = traffic(REFERENCE_DAYS + 7 * WEEKS, *case, DAILY_ROWS[case.slices], seed)
    start = FIRST_DAY + pd.Timedelta(days=REFERENCE_DAYS)
    split = rows["time"].searchsorted(start)
    reference, later = rows.iloc[:split], rows.iloc[split:]
    model, slice_by = train(case.features), ["shop"] if case.slices > 1 else []
    for rate in rates:
        budget = {} if rate == DEFAULT_RATE else {"false_alarm_rate": rate}
        monitor = SWIFTMonitor(model, max_fit_rows=20_000, n_permutations=200, **budget)
        monitor.fit(reference, time_col="time", slice_by=slice_by)
        for window in windows:
            n_days = COSTLY_DAYS if case.is_costly and window == "day" else 7 * WEEKS
            tracked = later.iloc[: later["time"].searchsorted(start + pd.Timedelta(days=n_days))]
            has_shifts = case.slices == SHIFTED_SLICES and rate == DEFAULT_RATE
            n_rounds = (
                seed == 0 if case.is_costly else SHIFT_ROUNDS[window] * (seed < 2)
            ) * has_shifts
            shifts = shifts_paged(monitor, tracked, window, seed, n_rounds)
            with all_significant() if case.is_costly else nullcontext():
                flags = by_window(track(monitor, tracked, window, slice_by=slice_by))
            yield {
                "false_alarm_rate": rate,
                **case._asdict(),
                "window": window,
                "windows": len(flags),
                **flags.sum(),
                "shifts": len(shifts),
                "hit": sum(shifts),
            }


def shares(counts: pd.DataFrame) -> pd.DataFrame:
    """Pool the counts of all seeds."""
    sums = counts.groupby(["false_alarm_rate", "slices", "features", "window"]).sum()
    table = {
        "windows": sums["windows"],
        "with a page": sums["page"] / sums["windows"],
        "with any alarm": sums["alarm"] / sums["windows"],
        "shifts": sums["shifts"],
        "shifts paged": sums["hit"] / sums["shifts"],
    }
    return pd.DataFrame(table)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--slices", nargs="+", type=int, choices=DAILY_ROWS, default=[*DAILY_ROWS])
    parser.add_argument("--features", nargs="+", type=int, default=[10, 200])
    parser.add_argument("--windows", nargs="+", choices=WINDOWS, default=list(WINDOWS))
    parser.add_argument("--rates", nargs="+", type=float, help="default: all for a small case")
    options = parser.parse_args()

    counts = []
    for case in itertools.starmap(Case, itertools.product(options.slices, options.features)):
        rates = options.rates or [DEFAULT_RATE, *(OTHER_RATES if case.is_small else ())]
        for seed in range(max(map(case.n_seeds, options.windows))):
            windows = [each for each in options.windows if seed < case.n_seeds(each)]
            print(f"{case}, seed {seed}", file=sys.stderr)
            counts += run(case, seed, rates, windows)
    print_table("Steady traffic", shares(pd.DataFrame(counts)))


if __name__ == "__main__":
    main()
