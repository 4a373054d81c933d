"""Trains the trees that foretell a row's losses, in two halves that can judge each other."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from swift_spark.base.arrays import Floats, Ints
from swift_spark.base.periods import WEEK, Calendar
from swift_spark.base.threads import in_threads
from swift_spark.scan.worker.trees import LEAF, BucketTrees
from swift_spark.signals.performance.gauge import N_HALVES

# They are meant to overfit. Noise cancels in a window's mean, but what they smooth away does not.
_SETTINGS = {
    "learning_rate": 0.4,
    "num_leaves": 16,
    "extra_trees": True,
    "min_data_in_leaf": 10,
    "min_data_per_group": 10,
    "deterministic": True,
    "force_col_wise": True,
    "num_threads": 1,
    "verbose": -1,
}
_ROUNDS = 100


class Halves(NamedTuple):
    """Runs of periods that go to each half in turn, by their starts. Without any, rows do."""

    firsts: Floats

    @classmethod
    def of(cls, periods: Floats, calendar: Calendar | None) -> Halves:
        """Runs are a week at most, so that both halves know every season."""
        if calendar is None:
            return cls(np.zeros(0))
        starts = np.unique(periods)
        run = max(min(len(starts) // 8, round(WEEK / calendar.seconds)), 1)
        found = cls(starts[run::run])
        return found if 0.2 < found.at(periods).mean() < 0.8 else cls(np.zeros(0))

    def at(self, periods: Any) -> Ints:
        return np.asarray(np.searchsorted(self.firsts, periods, "right") % N_HALVES)

    def of_rows(self, periods: Floats, n_rows: int) -> Ints:
        return self.at(periods) if len(self.firsts) else np.arange(n_rows) % N_HALVES


def train(
    buckets: Ints, sizes: Sequence[int], categorical: list[int], losses: Floats, half_of: Ints
) -> BucketTrees:
    """Return trees with an output for each half and loss, given buckets as (columns, rows)."""
    import lightgbm

    def one(task: tuple[int, Floats]) -> list[dict[str, Any]]:
        half, loss = task
        rows, unit = half_of == half, loss.mean() or 1.0
        examples = lightgbm.Dataset(
            buckets.T[rows].astype(np.float32), loss[rows] / unit, categorical_feature=categorical
        )
        trees = lightgbm.train(_SETTINGS, examples, _ROUNDS).dump_model()["tree_info"]
        return [{**each["tree_structure"], "unit": unit} for each in trees]

    forests = list(in_threads(one, [(half, loss) for half in range(N_HALVES) for loss in losses]))
    nodes = [root for forest in forests for root in forest]
    rules, values, features, turns = [], [], [], []
    for node in nodes:  # It grows on the way, breadth first.
        if "leaf_value" in node:
            rules.append(LEAF)
            values.append(node["leaf_value"] * node["unit"])
            continue
        features.append(node["split_feature"])
        rules.append(len(features))
        every, cut = np.arange(sizes[features[-1]]), node["threshold"]
        is_listed = node["decision_type"] == "=="
        goes_left = np.isin(every, [*map(int, cut.split("||"))]) if is_listed else every <= cut
        turns.append(np.flatnonzero(np.diff(goes_left, prepend=True)))
        nodes += [{**node[side], "unit": node["unit"]} for side in ("left_child", "right_child")]
    return BucketTrees(
        rules=np.array(rules),
        values=np.array(values, float),
        outputs=np.arange(len(forests)).repeat([*map(len, forests)]),
        base=np.zeros(len(forests)),
        starts=np.cumsum([0, *sizes]),
        features=np.array(features, int),
        n_turns=np.array([*map(len, turns)], int),
        turns=np.concatenate([np.zeros(0, int), *turns]),
    )
