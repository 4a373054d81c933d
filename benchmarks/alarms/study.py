"""Draws windows from drifted populations, and records what each method says of them.

A population is a pool of scored rows, and a window is the number of copies drawn of each. So the
harm of a drift is known exactly, and 500,000 rows cost no more than 5,000.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from scipy import stats

from benchmarks.alarms.datasets import DATASETS, PREDICTION, Dataset
from benchmarks.alarms.peers import Column
from benchmarks.alarms.scenarios import SCENARIOS, Drift
from swift_spark import SWIFTMonitor
from swift_spark.alarms.baselines import Baseline
from swift_spark.alarms.policy import Occasion
from swift_spark.alarms.readings import SCORE
from swift_spark.alarms.thresholds import last
from swift_spark.base.arrays import Floats, Ints
from swift_spark.counts.statistics import SAMPLE
from swift_spark.counts.summary import Summary

SIZES = (5_000, 500_000)
POOL_ROWS = 25_000
SEVERITIES = np.geomspace(0.02, 1, 20)
SWIFT = "swift_spark"
OTHER_EFFECTS = (0.02, 0.03, 0.04, 0.07)


class Pool:
    """Rows whose buckets are known, so that any number of copies of them is quickly counted."""

    def __init__(self, monitor: SWIFTMonitor, rows: pd.DataFrame) -> None:
        self._layout = layout = monitor.fit_.layout
        self._buckets = []
        for name, column in zip(layout.names, layout.columns, strict=True):
            values = pa.array(rows[name]) if column.is_categorical else rows[name].to_numpy()
            self._buckets.append(column.lookup.locate(values, name))
        self._sampling = sampling = monitor.fit_.signals.sampling
        features = np.stack(self._buckets[: sampling.trees.n_features])
        outputs, logged = sampling.runner.outputs(features), rows[PREDICTION].to_numpy()
        bits = sampling.runner.reach(features)[sampling.nodes].view(np.uint8)
        self._reached = np.unpackbits(bits, axis=1, count=len(rows), bitorder="little").astype("f4")
        self._derived = [each.buckets(features, outputs, logged) for each in sampling.derived]

    def summarize(self, copies: Ints) -> Summary:
        """Leave out the values out of range. So many equal rows are never sampled."""

        def counted(columns: Sequence[Ints], sizes: Sequence[int]) -> Ints:
            each = (np.bincount(x, copies, n) for x, n in zip(columns, sizes, strict=True))
            return np.concatenate([*each]).astype(np.int64)

        plain = Summary.of_counts(
            self._layout, counted(self._buckets, np.diff(self._layout.starts))
        )
        found = {**plain.statistics, SAMPLE: np.full(3, float(copies.sum()))}
        for each, columns in zip(self._sampling.derived, self._derived, strict=True):
            found[each.name] = counted(columns, each.sizes)
        for each in self._sampling.reached:
            found[each.name] = (self._reached @ copies.astype("f4")).astype(np.int64)
        return Summary(self._layout, found)


def run(repetitions: int, seed: int) -> pd.DataFrame:
    """Return a row for each window, method, and use of the prediction column."""
    records: list[dict[str, Any]] = []
    for i, build in enumerate(DATASETS):
        rng = np.random.default_rng([seed, i])
        records += _trials(build(POOL_ROWS, rng), repetitions, rng)
    return pd.DataFrame(records)


def _trials(data: Dataset, repetitions: int, rng: np.random.Generator) -> Iterator[dict[str, Any]]:
    calm, calm_outputs = data.score(data.pool)
    monitors = {
        size: SWIFTMonitor(data.model).fit(
            calm.sample(size, replace=True, random_state=rng), prediction_col=PREDICTION
        )
        for size in SIZES
    }
    references = {size: Pool(monitor, calm) for size, monitor in monitors.items()}
    even = np.full(len(calm), 1 / len(calm))
    steps = np.linspace(0, len(SEVERITIES), repetitions, endpoint=False).astype(int)
    for scenario, change in SCENARIOS.items():
        for step, n_windows in zip(*np.unique(steps, return_counts=True), strict=True):
            drift = Drift(data.pool, monitors[max(SIZES)], SEVERITIES[step], rng)
            change(drift)
            drifted, outputs = data.score(drift.rows)
            moved = stats.wasserstein_distance(calm_outputs, outputs, even, drift.chances)
            case = {"data": data.name, "scenario": scenario, "harm": moved / calm_outputs.std()}
            columns = [Column(calm[name], drifted[name]) for name in calm]
            for size, monitor in monitors.items():
                pool = Pool(monitor, drifted)
                for _ in range(n_windows):
                    # A fresh baseline each time, so that one unlucky sample does not decide.
                    before, after = (rng.multinomial(size, p) for p in (even, drift.chances))
                    summaries = references[size].summarize(before), pool.summarize(after)
                    alarms = swift_alarms(monitor, *summaries) | peer_alarms(columns, before, after)
                    for (method, logged), alarm in alarms.items():
                        yield case | {
                            "size": size,
                            "method": method,
                            "logged": logged,
                            "alarm": alarm,
                        }


Alarms = dict[tuple[str, bool], bool]


def swift_alarms(monitor: SWIFTMonitor, baseline: Summary, current: Summary) -> Alarms:
    """Return whether each SWIFT verdict alarms, by its name and use of the prediction column."""
    found = monitor.policy().compare(
        Baseline(baseline, "first table", last(1)), current, Occasion()
    )
    signals = monitor.fit_.signals
    kinds = np.array([kind for kind, _ in signals.keys[:-1]])
    beyond = found.score / signals.spreads - found.floors[SCORE] + monitor.min_effect
    effects = np.where(found.is_significant, beyond, 0)
    verdicts = {SWIFT: found.is_drifted}
    verdicts |= {f"min_effect={least}": effects > least for least in OTHER_EFFECTS}
    verdicts |= {
        f"without {kind}": found.is_drifted & (kinds != kind) for kind in ("output", "joint")
    }
    verdicts["plain SWIFT"] = found.is_significant & np.isin(kinds, ["feature", "prediction"])
    needs_logged = np.isin(kinds, ["prediction", "skew"])
    return {
        (method, logged): bool((flags & (logged | ~needs_logged)).any())
        for method, flags in verdicts.items()
        for logged in (False, True)
    }


def peer_alarms(columns: Sequence[Column], before: Ints, after: Ints) -> Alarms:
    """Return the same for the peers. The last column is the prediction."""
    found: Floats = np.array([column.compare(before, after) for column in columns])
    alarms = {("Wasserstein > 0.1, prediction alone", True): bool(found[-1, 2] > 0.1)}
    for logged in (False, True):
        p_value, psi, distance = (found if logged else found[:-1]).T
        alarms["KS, p < 0.05", logged] = p_value.min() < 0.05
        alarms["KS, Bonferroni", logged] = p_value.min() * len(p_value) < 0.05
        alarms["PSI > 0.1", logged] = psi.max() > 0.1
        alarms["PSI > 0.2", logged] = psi.max() > 0.2
        alarms["Wasserstein > 0.1", logged] = distance.max() > 0.1
    return alarms
