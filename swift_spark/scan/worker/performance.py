"""The statistics of performance: what the rows lead one to expect, and what their labels show."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from swift_spark.base.arrays import Floats, Ints, Numbers
from swift_spark.counts.lookup import NULL_BUCKET, Intervals
from swift_spark.counts.statistics import LABELS, N_LABELLED
from swift_spark.scan.worker.accumulators import Accumulator, BucketCounts, Marks, Rows
from swift_spark.scan.worker.labels import REGRESSION, Serving
from swift_spark.scan.worker.sampling import Derived
from swift_spark.scan.worker.trees import BucketTrees, Runner

# A number is summed in pieces on these grids, which add without rounding, and so in any order.
GRIDS = 2.0 ** np.array([-10, -34, -58])


class LossTrees:
    """Trees that foretell each row's losses, from some features' buckets and its prediction's."""

    def __init__(self, trees: BucketTrees, features: Sequence[int]) -> None:
        self.trees, self.features = trees, list(features)
        self._runner: Runner | None = None

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_runner": None}

    def losses(
        self, features: Ints | Sequence[Ints] | Mapping[int, Ints], predicted: Ints
    ) -> Floats:
        self._runner = self._runner or Runner(self.trees)
        return self._runner.outputs(np.stack([*(features[j] for j in self.features), predicted]))


class Expectations(Derived):
    """The bucket of each row's highest prediction, and of each loss that some trees foretell."""

    def __init__(
        self, name: str, serving: Serving, lookups: Sequence[Intervals], trees: LossTrees | None
    ) -> None:
        self.name, self._serving, self._lookups, self._trees = name, serving, lookups, trees
        self.sizes = [each.size for each in lookups]
        self.size = sum(self.sizes)

    def buckets(self, features: Sequence[Ints], outputs: Floats, logged: Floats) -> Sequence[Ints]:
        highest = self._serving.predictions(outputs, logged).max(axis=0)
        found = [self._lookups[0].locate(highest, self.name)]
        if self._trees:
            losses = self._trees.losses(features, found[0])
            losses[:, found[0] == NULL_BUCKET] = np.nan
            found += [
                x.locate(y, self.name) for x, y in zip(self._lookups[1:], losses, strict=True)
            ]
        return found


class OfAllRows(BucketCounts):
    """Counts expectations that rest on a logged prediction, and so need no sample."""

    def __init__(self, expectations: Expectations) -> None:
        super().__init__(np.cumsum([0, *expectations.sizes]))
        self.name, self._expectations = expectations.name, expectations

    def mark(self, rows: Rows) -> Marks:
        found = self._expectations.buckets(rows.buckets, np.zeros(0), rows.values[-1])
        return {j: each.astype(np.uint16) for j, each in enumerate(found)}


class LabelCounts(Accumulator):
    """The rows that have a label."""

    name, size = LABELS, 2

    def mark(self, rows: Rows) -> Marks:
        return {N_LABELLED: _spread(rows, True)} if rows.labelled else {}


class OutcomeCounts(Accumulator):
    """The labelled rows by their prediction's bucket: first where it failed, then the others."""

    def __init__(self, name: str, serving: Serving, lookup: Intervals) -> None:
        self.name, self.size, self._lookup = name, 2 * lookup.size, lookup
        self._has_classes = serving.task != REGRESSION
        self._counts = BucketCounts(np.array([0, self.size]))

    def mark(self, rows: Rows) -> Marks:
        if not (found := rows.labelled):
            return {}
        slots = self._lookup.locate(found.predicted, self.name)
        slots += self._lookup.size * (self._has_classes & (found.came_true == 1))
        return {0: _spread(rows, slots.astype(np.uint16))}

    def tally(self, marks: Marks, cell_of: Ints | None, n_cells: int) -> Numbers:
        if not marks:
            return np.zeros((n_cells, self.size), np.uint8)
        counts = self._counts.tally(marks, cell_of, n_cells)
        counts[:, NULL_BUCKET] = 0  # The rows without a label.
        return counts


class OutcomeSums(Accumulator):
    """Over the labelled rows: the predictions, what came true, both losses, and their squares.

    Each is counted in one of the `units`, which are powers of two near their usual size.
    """

    size, dtype = 6 * len(GRIDS), np.float64

    def __init__(self, name: str, units: Floats) -> None:
        self.name, self.units = name, units

    def mark(self, rows: Rows) -> Marks:
        if not (found := rows.labelled):
            return {}
        columns = found.predicted, found.came_true, *found.losses
        return {j: _spread(rows, each) for j, each in enumerate(columns)}

    def tally(self, marks: Marks, cell_of: Ints | None, n_cells: int) -> Numbers:
        totals = np.zeros((n_cells, len(self.units), len(GRIDS)))
        columns = [*marks.values(), marks[2] ** 2, marks[3] ** 2] if marks else []
        for j, column in enumerate(columns):
            rest = column / self.units[j]
            for k, grid in enumerate(GRIDS):
                piece = np.rint(rest / grid) * grid
                rest -= piece
                totals[:, j, k] += (
                    piece.sum() if cell_of is None else np.bincount(cell_of, piece, n_cells)
                )
        return totals.reshape(n_cells, self.size)

    def sums(self, totals: Floats) -> Floats:
        """Put the pieces together again, as (cells, 6)."""
        return np.asarray(totals.reshape(len(totals), -1, len(GRIDS)).sum(axis=2) * self.units)


def _spread(rows: Rows, values: Any) -> Numbers:
    """Return the labelled rows' values in their places, among zeros."""
    assert rows.labelled is not None
    found = np.zeros(rows.n_rows, np.asarray(values).dtype)
    found[rows.labelled.rows] = values
    return found
