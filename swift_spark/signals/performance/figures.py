"""What a row says of a metric: its reference, its estimate with an interval, and what came true."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from swift_spark.base.arrays import Floats, Numbers
from swift_spark.base.names import loosely
from swift_spark.counts.cells import WHOLE, Slice
from swift_spark.counts.statistics import LABELS, N_LABELLED, N_LOST, Statistics
from swift_spark.counts.summary import Summary
from swift_spark.errors import DataError
from swift_spark.scan.worker.labels import REGRESSION
from swift_spark.signals.performance.signal import OVERREACH, Performance
from swift_spark.signals.performance.trust import LEAST_OF_A_KIND

COLUMNS = ("reference", "estimated", "low", "high", "realised", "labelled_share")
CALIBRATION = ("mean_predicted", "mean_observed")

ROSY = "the reference seems to hold training rows, so the estimate may be too good"
NO_BETTER = "in the backtest, the estimate was no better than assuming no change"
NO_BACKTEST = "no backtest, so the interval knows nothing of ordinary variation"
TOO_FEW = "too few labels for a verdict"
LOPSIDED = "the labelled rows are unlike the others, so they give no verdict"
SELECTED = "in the reference only certain rows have a label, so the estimate is rough"
DROPPED = "a source has dropped rows, so not all labels can be counted"

_Z = 1.96


class Backtested(NamedTuple):
    """How the estimates fared in the reference's stretches of one length, for each metric.

    Attributes
    ----------
    errors
        Beyond sampling noise, and wider if the stretches were few.
    idle, reach
        The part of the estimated changes that did not come true, and how large those got.
    """

    length: int
    errors: Sequence[float]
    is_useful: Sequence[bool]
    idle: Sequence[float]
    reach: Sequence[float]


class TrackRecord(NamedTuple):
    """One slice: what to add to its estimates, and its backtest by rising length."""

    offsets: Sequence[float]
    backtests: Sequence[Backtested]


def stacked(summaries: Sequence[Summary], names: Sequence[str]) -> Statistics:
    """Return some statistics with a row for each summary."""
    return {name: np.stack([each.statistics[name] for each in summaries]) for name in names}


class Figures:
    """The figures of one fit, given each slice's reference."""

    def __init__(self, signal: Performance, reference: dict[Slice, Summary]) -> None:
        self._signal, self._reference = signal, reference
        self._records = {
            (key and loosely(key), value): TrackRecord(offsets, [Backtested(*x) for x in tests])
            for key, value, offsets, tests in signal.learned["records"]
        }

    def has(self, summary: Summary) -> bool:
        """False for rows that were counted before the fit had labels, and for none."""
        return summary.statistics.keys() >= {*self._signal.statistics}

    @np.errstate(divide="ignore", invalid="ignore")
    def of(
        self, cells: Sequence[Summary], slices: Sequence[Slice], lengths: Sequence[int]
    ) -> dict[str, Numbers]:
        """Return each column as (cells, metrics), given each cell's number of periods."""
        signal, trust = self._signal, self._signal.trust
        references = [self._reference.get(where, self._reference[WHOLE]) for where in slices]
        own, usual = (stacked(each, signal.statistics) for each in (cells, references))
        counted, known = signal.gauge.read(own), signal.gauge.read(usual)
        now, before = signal.estimator.metrics(counted), signal.estimator.metrics(known)
        records = [self._record(where) for where in slices]
        tests = [_nearest(*each) for each in zip(records, lengths, strict=True)]
        nothing = np.zeros((3, len(signal.names)))
        errors, idle, reach = np.stack(
            [[x.errors, x.idle, x.reach] if x else nothing for x in tests], axis=1
        )
        change = np.nan_to_num(now.estimated - before.estimated)
        variance = (
            now.by_outcomes
            + now.by_inputs * (1 / counted.draws - 1)
            + np.nan_to_num(before.by_outcomes / known.share, posinf=0)
            + (OVERREACH * change) ** 2
            + errors**2
        )
        estimated = now.estimated + [x.offsets for x in records] - idle * change.clip(-reach, reach)
        most = np.where(signal.signs > 0, np.inf, 1)
        n_rows = np.array([[each.n_rows] for each in cells])
        is_own = np.array([[where in self._reference] for where in slices])
        values = (
            np.where(is_own, before.realised, np.nan),
            *(np.clip(estimated + side * _Z * np.sqrt(variance), 0, most) for side in (0, -1, 1)),
            now.realised,
            own[LABELS][:, [N_LABELLED]] / n_rows,
            *counted.means.T[:2, :, None],
        )
        is_enough = trust.are_enough(counted)
        remarks = {
            DROPPED: own[LABELS][:, [N_LOST]] > 0,
            TOO_FEW: (counted.n_labelled > 0) & ~(is_enough & (now.sizes >= LEAST_OF_A_KIND)),
            LOPSIDED: is_enough & ~trust.are_even(counted, known),
            SELECTED: trust.are_enough(known) & ~trust.are_even(known),
            ROSY: signal.learned["is_rosy"],
            NO_BACKTEST: [[each is None] for each in tests],
            NO_BETTER: ~np.array([x.is_useful if x else [True] * len(most) for x in tests]),
        }
        found = dict(zip(COLUMNS + CALIBRATION, np.broadcast_arrays(*values), strict=True))
        return found | {"note": _joined(remarks, estimated.shape)}

    @np.errstate(divide="ignore", invalid="ignore")
    def calibration(self, summary: Summary) -> pd.DataFrame:
        """Return the labelled rows in up to ten groups by prediction: for a regressor, in one."""
        signal = self._signal
        if not self.has(summary):
            raise DataError("These rows were counted without labels. Count them again.")
        counted = signal.gauge.read(stacked([summary], signal.statistics))
        rows, groups = counted.n_labelled[0], counted.means[:, :2]
        if signal.gauge.serving.task != REGRESSION:
            sizes, came_true = counted.fine[0].sum(axis=0), counted.fine[0, 1]
            cuts = np.array(signal.learned["gauge"]["fine_cuts"])
            centres = np.r_[0, cuts[0], (cuts[1:] + cuts[:-1]) / 2, cuts[-1]]
            tenth = (10 * (sizes.cumsum() - sizes / 2) / max(sizes.sum(), 1)).astype(int)
            rows, *sums = (np.bincount(tenth, x) for x in (sizes, sizes * centres, came_true))
            groups = (np.array(sums) / rows).T
        frame = pd.DataFrame(groups, columns=CALIBRATION).assign(n_rows=rows.astype(int))
        return frame[frame.n_rows > 0].reset_index(drop=True)

    def _record(self, where: Slice) -> TrackRecord:
        whole = self._records[WHOLE]
        own = self._records.get((where.key and loosely(where.key), where.value), whole)
        return own._replace(backtests=own.backtests or whole.backtests)


def _nearest(record: TrackRecord, length: int) -> Backtested | None:
    """Return the longest backtest that is not much longer, since short stretches err more."""
    shorter = [each for each in record.backtests if each.length <= 1.5 * length]
    return shorter[-1] if shorter else next(iter(record.backtests), None)


def _joined(remarks: dict[str, Any], shape: tuple[int, ...]) -> Numbers:
    applies: Floats = np.stack([np.broadcast_to(x, shape).ravel() for x in remarks.values()], 1)
    distinct, kind_of = np.unique(applies, axis=0, return_inverse=True)
    texts = ["; ".join(np.array([*remarks])[each]) or None for each in distinct]
    return np.array(texts, object)[kind_of].reshape(shape)
