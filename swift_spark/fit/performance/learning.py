"""Learns in two steps: what to count from the fit's sample, and the rest from the counts."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from itertools import compress
from typing import Any

import numpy as np
from scipy.special import expit, logit

from swift_spark.base.arrays import Floats, Ints
from swift_spark.counts.cells import WHOLE, Slice
from swift_spark.counts.codec import pack_as_text
from swift_spark.counts.labelled import with_labels_of
from swift_spark.counts.lookup import Intervals
from swift_spark.counts.summary import Summary
from swift_spark.errors import DataError
from swift_spark.fit.performance import loss_trees
from swift_spark.fit.performance.backtest import gaps, track_records
from swift_spark.fit.performance.chances import chances
from swift_spark.fit.performance.responses import responses
from swift_spark.fit.performance.task import Task
from swift_spark.scan.worker.labels import BINARY, LEAST_CHANCE, REGRESSION
from swift_spark.scan.worker.performance import LossTrees
from swift_spark.signals.examples import Examples
from swift_spark.signals.performance.figures import stacked
from swift_spark.signals.performance.gauge import N_HALVES
from swift_spark.signals.performance.signal import Performance
from swift_spark.signals.performance.trust import LEAST_LABELS
from swift_spark.signals.scores import score_buckets
from swift_spark.signals.signal import Learned

BySlice = Mapping[Slice, Mapping[int | None, Summary]]

# Estimates need few buckets. The realised AUC needs many, since rows in one bucket count as ties.
_QUANTILES, _FINE_QUANTILES = 128, 1024
_MOST_FEATURES = 64
# With this part of the labelled share of the better periods, one has all that will come.
_FULL = 0.98


class Learner:
    """`learned` is enough to count the reference with, and after `finish` it is whole."""

    def __init__(self, task: Task, examples: Examples, threshold: float) -> None:
        self._examples, self._profile, self.notes = examples, examples.profile, task.notes
        (buckets, logged, labels, periods), outputs = examples.labelled()
        labels = task.settle(outputs, labels)
        self._serving = serving = task.serving(
            examples.outputs,
            examples.logged,
            self._profile.prediction_col,
            has_trees=self._profile.trees is not None,
        )
        predictions = serving.predictions(outputs, logged)
        rows = np.flatnonzero(~np.isnan(predictions[0]))
        if len(rows) < LEAST_LABELS:
            raise DataError(
                f"Only {len(rows)} of the {examples.sample.buckets.shape[1]:,} rows in the fit's "
                f"sample have a prediction and a label in {task.column!r}. Take a reference with "
                f"at least {LEAST_LABELS}, or leave label_col unset."
            )
        highest = predictions.max(axis=0)[rows]
        came_true, losses = serving.judge(predictions[:, rows], labels[rows])
        everywhere = serving.predictions(examples.outputs, examples.logged).max(axis=0)
        cuts = fine_cuts = self._cuts(everywhere, _QUANTILES)
        if task.kind == BINARY:
            cuts = np.union1d(cuts, threshold)
            fine_cuts = np.union1d(cuts, self._cuts(everywhere, _FINE_QUANTILES))
        sizes = np.abs([highest, came_true, *losses, *losses**2]).mean(axis=1)
        gauge = {
            "column": task.column,
            "serving": list(serving),
            "classes": task.classes,
            "cuts": cuts.tolist(),
            "fine_cuts": fine_cuts.tolist(),
            "units": (2.0 ** np.frexp(sizes)[1]).tolist(),
            "trees": None,
            "loss_cuts": [],
        }
        self._halves = loss_trees.Halves(np.zeros(0))
        if task.kind == BINARY:
            logits = _mean_logits(cuts, everywhere).tolist()
            estimator = {
                "threshold": threshold,
                "logits": logits,
                "chances": expit(logits).tolist(),
            }
        else:
            periods = periods[rows] if len(periods) else periods
            self._halves = loss_trees.Halves.of(periods, self._profile.layout.calendar)
            half_of = self._halves.of_rows(periods, len(rows))
            trees, estimator = self._trees(buckets[:, rows], cuts, highest, losses, half_of)
            gauge |= trees
        rate = 0.5 if task.kind == REGRESSION else float(came_true.mean())
        self._is_worse_than_constant = _is_worse_than_constant(task.kind, highest, came_true)
        self.learned: Learned = {
            "gauge": gauge,
            "estimator": estimator,
            "usual_share": 1.0,
            "rarest": min(rate, 1 - rate),
            "reference": [],
            "responses": [],
        }

    def finish(self, by_slice: BySlice, *, is_rosy: bool) -> BySlice:
        """Complete `learned`. Return the counts, each period's by the trees that never saw it."""
        layout = next(iter(by_slice[WHOLE].values())).layout
        profile = replace(self._profile, layout=layout)
        signal = Performance(profile, self.learned)
        by_slice = self._matured(signal, by_slice)
        total = Summary.total(layout, [*by_slice[WHOLE].values()])
        counted = signal.gauge.read(stacked([total], signal.statistics))
        learned = {**self.learned, "usual_share": float(counted.share[0, 0]), "is_rosy": is_rosy}
        if self._serving.task == BINARY:
            found = chances(np.array(learned["estimator"]["logits"]), counted.outcomes[0])
            learned["estimator"] = {**learned["estimator"], "chances": found.round(12).tolist()}
        with np.errstate(divide="ignore", invalid="ignore"):
            realised = Performance(profile, learned).estimator.metrics(counted).realised[0]
        learned["reference"] = np.nan_to_num(realised).tolist()
        signal = Performance(profile, learned)

        if len(self._halves.firsts):
            by_slice = {
                where: {start: self._held_out(signal, start, x) for start, x in periods.items()}
                for where, periods in by_slice.items()
            }
        records = track_records(signal, layout.calendar, by_slice, gaps(signal, total)[0])
        parts = [[j, pack_as_text(each._asdict())] for j, each in responses(signal, self._examples)]
        self.learned = learned | {"records": list(records), "responses": parts}
        self.notes += self._doubts(signal, is_rosy)
        return by_slice

    def _cuts(self, predictions: Floats, n_quantiles: int) -> Floats:
        if self._serving.task == REGRESSION:
            return score_buckets(predictions, "", n_quantiles).decision_points
        logits = logit(predictions.clip(1e-7, 1 - 1e-7))
        cuts = np.unique(expit(score_buckets(logits, "", n_quantiles).decision_points))
        return np.asarray(cuts[(cuts > LEAST_CHANCE) & (cuts < 1)])

    def _trees(
        self, buckets: Ints, cuts: Floats, highest: Floats, losses: Floats, half_of: Ints
    ) -> tuple[dict[str, Any], dict[str, Any]]:
        """Return what the gauge and the estimator keep of the trees that foretell losses."""
        leading = np.argsort(-self._profile.importance, kind="stable")[:_MOST_FEATURES].tolist()
        features, lookup = [self._profile.features[j] for j in leading], Intervals(cuts)
        predicted = lookup.locate(highest, "")
        trees = loss_trees.train(
            np.vstack([buckets[leading], predicted]),
            [*(each.num_buckets for each in features), lookup.size],
            [i for i, each in enumerate(features) if each.is_categorical],
            losses,
            half_of,
        )
        foretold = LossTrees(trees, leading).losses(buckets, predicted).reshape(N_HALVES, 2, -1)
        columns = [score_buckets(foretold[:, k].ravel(), "", _QUANTILES) for k in range(2)]
        held_out = np.where(half_of, foretold[0], foretold[1])
        # The trees' own noise is independent of the losses, so this is what they truly explain.
        explained = np.array([np.cov(x, y)[0, 1] for x, y in zip(held_out, losses, strict=True)])
        unexplained = 1 - (explained / np.maximum(losses.var(axis=1), 1e-300)).clip(0, 0.9)
        usual = np.maximum(losses.mean(axis=1), 1e-100)
        return {
            "trees": pack_as_text(trees._asdict()),
            "features": leading,
            "loss_cuts": [each.decision_points.tolist() for each in columns],
        }, {
            "loss_levels": [each.levels[0].tolist() for each in columns],
            "losses": np.array([usual, losses.var(axis=1) * unexplained]).tolist(),
        }

    @np.errstate(divide="ignore", invalid="ignore")
    def _matured(self, signal: Performance, by_slice: BySlice) -> BySlice:
        """Leave out the labels of periods that have fewer than others, and lopsided ones."""
        starts, whole = zip(*by_slice[WHOLE].items(), strict=True)
        counted = signal.gauge.read(stacked(whole, signal.statistics))
        shares = np.nan_to_num(counted.share[:, 0])
        is_full = shares >= _FULL * np.quantile(shares[shares > 0], 0.75)
        full = Summary.total(whole[0].layout, [*compress(whole, is_full)])
        is_even = signal.trust.are_even(
            counted, signal.gauge.read(stacked([full], signal.statistics))
        )
        early = {*compress(starts, (shares > 0) & ~is_full & ~is_even[:, 0])}
        if len(early) > len(starts) / 20:
            self.notes.append(
                f"In {len(early):,} of the reference's periods, labels seem to have come for one "
                "outcome sooner than for the other. Those labels are left out."
            )
        return {
            where: {at: with_labels_of(x, None) if at in early else x for at, x in periods.items()}
            for where, periods in by_slice.items()
        }

    def _held_out(self, signal: Performance, start: int | None, summary: Summary) -> Summary:
        own = int(self._halves.at(-np.inf if start is None else start))
        return replace(summary, statistics=signal.gauge.by_one_half(summary.statistics, 1 - own))

    def _doubts(self, signal: Performance, is_rosy: bool) -> list[str]:
        doubts = {
            "The reference seems to hold the model's training rows, whose labels it has learned. "
            "The estimates may be too good, and later labels may fall short of them for that "
            "reason alone. Fit on rows that the model was not trained on.": is_rosy,
            f"On the reference, the model does worse than a constant would. Check that "
            f"{signal.gauge.column!r} holds what it predicts.": self._is_worse_than_constant,
        }
        return [text for text, applies in doubts.items() if applies]


def _mean_logits(cuts: Floats, predictions: Floats) -> Floats:
    """Return the mean log-odds in each bucket or, if it is empty, those of its middle."""
    known = predictions[~np.isnan(predictions)]
    edges, buckets = logit(cuts), Intervals(cuts).locate(known, "")
    found = np.r_[edges[0], edges[0], (edges[1:] + edges[:-1]) / 2, edges[-1]]
    sums = np.bincount(buckets, logit(known.clip(LEAST_CHANCE, 1 - LEAST_CHANCE)), len(found))
    sizes = np.bincount(buckets, minlength=len(found))
    return np.asarray(np.divide(sums, sizes, out=found, where=sizes > 0))


def _is_worse_than_constant(task: str, predicted: Floats, came_true: Floats) -> bool:
    """Whether the errors are twice a constant's, or the predictions point the wrong way."""
    if task == REGRESSION:
        return bool(np.abs(predicted - came_true).mean() > 2 * came_true.std())
    products = (predicted - predicted.mean()) * (came_true - came_true.mean())
    return bool(products.mean() < -3 * products.std() / np.sqrt(len(products)))
