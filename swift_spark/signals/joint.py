"""How features occur together, as the trees see it: in how rows divide at their splits."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from swift_spark.base.arrays import Floats, Ints
from swift_spark.base.names import hashed
from swift_spark.base.settings import VerdictSettings
from swift_spark.base.words import listed
from swift_spark.counts.statistics import BUCKETS, N_SCALED, SAMPLE, VARIANCE, Statistics
from swift_spark.counts.summary import Summary
from swift_spark.scan.worker.sampling import Reached
from swift_spark.scan.worker.trees import LEAF, BucketTrees
from swift_spark.signals.examples import Examples
from swift_spark.signals.explanation import describe_any, format_shares
from swift_spark.signals.paths import Paths
from swift_spark.signals.profile import Profile
from swift_spark.signals.signal import Learned, Move, Moves, Signal
from swift_spark.stats.pairs import Pairs

_MOST_SPLITS = 1024
# Splits that few rows reach are not chosen, so these many rows tell enough.
_N_EXAMPLES = 4096
# A normal error's mean excess over two standard errors, and room for splits that err together.
_NOISE_LEFT = 0.03
# Slow changes show only between runs of periods.
_RUN, _LEAST_RUNS = 7, 4
_MOST_NAMED, _LEAST_PART = 5, 0.2


class _Side(NamedTuple):
    buckets: Ints
    nodes: Ints
    n_rows: Floats
    rows_per_draw: Floats


class _Flows(NamedTuple):
    rests: Floats
    errors: Floats
    loose: Floats
    log_chances: Floats


class Joint(Signal):
    """The score is the larger of two estimates of how far rows' outputs move.

    One adds up each split's unexplained flow times the gap between its sides. But rows that trade
    their values mostly cancel in a flow, so the other takes the rows in which a feature came loose.
    """

    kind = "joint"
    names = ("joint",)
    is_for_slices = False

    def __init__(self, profile: Profile, learned: Learned) -> None:
        super().__init__(profile, learned)
        trees, splits = profile.require_trees(), np.array(learned["splits"], np.uint32).astype(int)
        self._gaps = np.array(learned["gaps"], float).reshape(len(splits))
        self._kinship = np.array(learned["kinship"], float).reshape(len(splits)).clip(0)
        self._paths, self.spread = Paths.to(trees, splits), profile.output_sd
        children = len(trees.outputs) + (2 * splits[:, None] + [0, 1]).ravel()
        self._reached = Reached(f"joint {hashed(profile.trees_id, splits.tolist())}", children)
        self.sampled = [self._reached]

    @classmethod
    def learn(cls, profile: Profile, examples: Examples) -> Learned | None:
        """Choose the splits at which rows that go the other way would move the output most."""
        if (trees := profile.trees) is None:
            return None
        buckets = examples.buckets[:, :_N_EXAMPLES]
        everywhere, ends = np.arange(len(trees.rules)), np.array([0, buckets.shape[1]])
        (counts,) = examples.runner.run(buckets, everywhere, ends)[1].astype(float)
        left, right = counts[len(trees.outputs) :].reshape(-1, 2).T
        means = _sums(trees, counts) / np.maximum(counts, 1)
        gaps = np.abs(np.diff(means[len(trees.outputs) :].reshape(-1, 2)))[:, 0] / len(trees.base)
        stakes = gaps * left * right / np.maximum(left + right, 1) * _has_company(trees)
        chosen = np.argsort(-stakes, kind="stable")[:_MOST_SPLITS]
        if not len(chosen := np.sort(chosen[stakes[chosen] > 0])):
            return None  # No path asks about two features, so the model cannot see how they meet.
        return {
            "splits": chosen.tolist(),
            "gaps": _rounded(gaps[chosen]),
            "kinship": [0] * len(chosen),
        }

    def relearn(self, learned: Learned, periods: Sequence[Summary]) -> Learned:
        """Find how much the rows of one period go the same way at each split.

        A day's flights share their weather, for one. Such splits must not drown out the others.
        """
        if len(periods) < 2 * _LEAST_RUNS:
            return learned
        counts = np.array([x.statistics[self._reached.name] for x in periods], float)
        runs = np.array_split(counts, max(len(counts) // _RUN, _LEAST_RUNS))
        excess = np.maximum(_excess(counts), _excess(np.array([x.sum(axis=0) for x in runs])))
        rows_a_period = np.mean([each.n_rows for each in periods])
        return {**learned, "kinship": _rounded(excess / rows_a_period)}

    def measure(self, pairs: Pairs) -> Moves:
        found = self._flows(pairs)
        # The SHAP values of two rows lie about √2 times as far apart as one lies from zero.
        by_row = math.sqrt(2) * (found.loose * self.profile.importance).max(axis=1)
        scores = np.maximum((found.rests * self._gaps).sum(axis=1), by_row)[:, None, None]
        return Moves(scores, np.full(scores.shape, np.nan))

    def p_values(self, pair: Pairs, moves: Moves, settings: VerdictSettings) -> Floats:
        """Return the bound of the most striking split, corrected for the number of splits."""
        return np.clip(2 * len(self._gaps) * np.exp(self._flows(pair).log_chances), 1e-300, 1)

    def noise(self, pairs: Pairs) -> Floats:
        return _NOISE_LEFT * (self._flows(pairs).errors * self._gaps).sum(axis=1, keepdims=True)

    def features(self, baseline: Summary, current: Summary) -> tuple[str, ...]:
        """Return the features that are involved, most first."""
        names = self.profile.layout.names
        return tuple(names[i] for i in self._ranked(self._effects(baseline, current)))

    def sentence(self, baseline: Summary, current: Summary, move: Move) -> str:
        effects, layout = self._effects(baseline, current), self.profile.layout
        if not (ranked := self._ranked(effects)):
            return "no features occur together in a new way"
        involved = self._paths.involved()
        # A combination of few features is easier to look up.
        path = int((effects * involved[:, ranked[0]] / involved.sum(axis=1) ** 2).argmax())
        before, after = (
            x.statistics[self._reached.name][2 * path :][:2] / x.statistics[SAMPLE][N_SCALED]
            for x in (baseline, current)
        )
        side = int((np.abs(after - before) / (after + before + 0.01)).argmax())
        box = self._paths.box(path, side == 1)
        has_rows = baseline.counts.astype(bool) | current.counts.astype(bool)
        conditions = [
            describe_any(
                layout.columns[j], np.array(edges) - layout.starts[j], has_rows[layout.span(j)]
            )
            for j, edges in box.items()
        ]
        first, *others = (layout.names[i] for i in ranked)
        verb = "grew" if after[side] > before[side] else "fell"
        was, now = format_shares(before[side], after[side])
        return (
            f"{first} no longer goes with {listed(others or ['the other features'])} as it did: "
            f"rows with {', and '.join(conditions)} {verb} from {was} to {now}"
        )

    def label(self, index: int) -> str:
        return "combination of features"

    def _effects(self, baseline: Summary, current: Summary) -> Floats:
        return np.asarray(self._flows(Pairs.of(baseline, current, 1)).rests[0] * self._gaps)

    def _ranked(self, effects: Floats) -> list[int]:
        """A column that is joined wrongly lies on every path that changed, and ends many."""
        n_features = len(self.profile.used)
        on_paths = effects @ self._paths.involved()
        parts = on_paths + np.bincount(self._paths.own_features, effects, n_features)
        order = np.argsort(-parts, kind="stable")[:_MOST_NAMED]
        return [i for i in order.tolist() if parts[i] > _LEAST_PART * parts.max()]

    def _flows(self, pairs: Pairs) -> _Flows:
        from swift_spark.stats.flows import flows

        def side(counts: Statistics) -> _Side:
            n_rows, variance = np.ascontiguousarray(counts[SAMPLE].T[[N_SCALED, VARIANCE]])
            return _Side(counts[BUCKETS], counts[self._reached.name], n_rows, variance / n_rows)

        def work() -> _Flows:
            together = pairs.n_after / np.where(pairs.n_periods, pairs.n_periods, np.inf)
            sides = side(pairs.before), side(pairs.after)
            return _Flows(*flows(self._paths, self._kinship, together, *sides))

        return pairs.once(self.kind, work)


def _rounded(values: Floats) -> list[float]:
    return [float(f"{x:.4g}") for x in values]


def _excess(counts: Floats) -> Floats:
    """Return each split's variance between some counts beyond chance, in units of chance."""
    left, total = counts[:, ::2], counts[:, ::2] + counts[:, 1::2]
    share = (left.sum(axis=0) + 0.5) / (total.sum(axis=0) + 1)
    squares = np.square(left - total * share) / np.maximum(total * share * (1 - share), 1e-9)
    freedom = np.maximum(np.count_nonzero(total, axis=0) - 1, 1)
    return np.asarray(np.maximum(squares.sum(axis=0) / freedom - 1, 0))


def _sums(trees: BucketTrees, counts: Floats) -> Floats:
    """Return what the rows that reach each node get from its tree, in all."""
    sums = np.zeros(len(counts))
    sums[trees.rules == LEAF] = trees.values * counts[trees.rules == LEAF]
    for splits, children in reversed([*trees.levels()]):
        sums[splits] = sums[children].reshape(-1, 2).sum(axis=1)
    return sums


def _has_company(trees: BucketTrees) -> Floats:
    """Return 1 for each split that has one on another feature above it, and else 0."""
    features, found = np.append(-1, trees.features)[trees.rules], np.zeros(len(trees.rules), bool)
    for splits, children in trees.levels():
        found[children] = found[splits].repeat(2) | (
            features[splits].repeat(2) != features[children]
        )
    return found[trees.splits].astype(float)
