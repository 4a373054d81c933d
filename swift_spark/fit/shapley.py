"""SHAP values of rows that are given as bucket indices."""

from __future__ import annotations

from threading import Lock

import numpy as np

from swift_spark.base import limits
from swift_spark.base.arrays import Floats, Ints
from swift_spark.base.threads import in_threads, spans
from swift_spark.fit.extraction import BucketForest, extract
from swift_spark.fit.splits import Splits
from swift_spark.models.reading import Reading

# A table of leaves saves nothing on shallower trees, and takes longer than the rows on deeper ones.
_TABLE_DEPTHS = range(3, 11)
_TABLE_VALUES = 2**25
# What CatBoost takes for a row and an output of about 2,500 trees, in visits.
_LIBRARY_COST = 10**6
_LIBRARY_VALUES = 2**23


class Explainer:
    """Path-dependent TreeSHAP for one forest.

    Attributes
    ----------
    expected
        The raw output that a row's SHAP values add to, for each model output.
    widths
        For each tree, the most distinct features on one path.
    visits
        For each tree, its splits times its quadrature points.
    chunk_rows
        The number of rows that one call should get.
    """

    def __init__(self, forest: BucketForest) -> None:
        from swift_spark.fit.symmetric import levels_of
        from swift_spark.fit.treeshap import BLOCK, size_up

        self.forest = forest
        n_features = len(forest.partitions)
        self.depths, self.widths, means = size_up(forest.splits, forest.roots, n_features)
        depth = int(self.depths.max())
        limits.DEPTH.check(depth, "A tree of the model")
        self.expected = forest.base + np.bincount(forest.outputs, means, len(forest.base))
        self._n_points = np.maximum((self.widths + 1) // 2, 1)
        self.visits = np.diff(forest.roots, append=len(forest.splits.feature)) // 2 * self._n_points
        # Their SHAP values should fit the cache, or at least little memory.
        self.chunk_rows = BLOCK * min(max(2**16 // (n_features * len(forest.base) * BLOCK), 2), 8)

        most = self._n_points.max()
        self._points, self._weights = np.zeros((2, most + 1, most))
        for count in np.unique(self._n_points):
            points, weights = np.polynomial.legendre.leggauss(count)
            self._points[count, :count] = (points + 1) / 2
            self._weights[count, :count] = weights / 2

        fits = depth in _TABLE_DEPTHS and len(forest.roots) * depth * 2**depth <= _TABLE_VALUES
        self._levels = levels_of(forest, depth) if fits else None
        self._table = self._tabulate(self._levels.by_leaf, depth) if self._levels else None
        self._costs = 3 * self.depths if self._levels else self.visits

    def cost(self, trees: Ints | slice = slice(None)) -> int:
        """Return the work that one row takes in these trees, in visits."""
        return int(self._costs[trees].sum())

    def shap_values(self, buckets: Ints, trees: Ints | slice = slice(None)) -> Floats:
        """Return shape (outputs, features, rows) for `buckets` of shape (features, rows)."""
        from swift_spark.fit.symmetric import add_from_table

        forest = self.forest
        blocks, shap = _in_blocks(buckets, len(forest.base))
        if self._levels:
            nodes, slots, _ = self._levels
            chosen = np.arange(len(nodes))[trees]
            add_from_table(
                forest.splits, nodes, slots, self._table, chosen, forest.outputs, blocks, shap
            )
        else:
            self._walk(forest.splits, trees, forest.outputs[trees], blocks, shap)
        return _by_row(shap, buckets.shape[1])

    def _tabulate(self, by_leaf: Splits, depth: int) -> Floats:
        """Return shape (trees, slots, leaves): each leaf as a row, each tree as its own output."""
        table = np.empty((len(self.depths), depth, 2**depth))
        leaves = np.tile(np.arange(2**depth), (depth, 1))

        def fill(trees: slice) -> None:
            blocks, shap = _in_blocks(leaves, len(table[trees]))
            self._walk(by_leaf, trees, np.arange(len(table[trees])), blocks, shap)
            table[trees] = _by_row(shap, 2**depth)

        list(in_threads(fill, spans(len(table), 64)))
        return table

    def _walk(
        self, splits: Splits, trees: Ints | slice, outputs: Ints, blocks: Ints, shap: Floats
    ) -> None:
        from swift_spark.fit.treeshap import add_shap

        rules = self._n_points[trees], self._points, self._weights
        add_shap(splits, self.forest.roots[trees], outputs, *rules, self.depths.max(), blocks, shap)


class LibraryExplainer:
    """The library's own SHAP values, for a model of which only an outline can be read.

    It has the attributes of an `Explainer` that a fit needs. The library explains every tree at
    each call and prepares them anew, so calls should be few and large.
    """

    def __init__(self, reading: Reading) -> None:
        assert reading.explain is not None
        self.forest = extract(reading.forest)
        self._explain, self._busy = reading.explain, Lock()
        row = self._numbers(np.ones((len(self.forest.partitions), 1), int))
        self.expected = reading.predict(row)[0] - self._explain(row)[0].sum(axis=1)
        self.chunk_rows = _LIBRARY_VALUES // (row.size * len(self.expected))

    def cost(self, trees: Ints | slice = slice(None)) -> int:
        """Return the work that one row takes, whichever trees are wanted."""
        return _LIBRARY_COST * len(self.expected)

    def shap_values(self, buckets: Ints, trees: Ints | slice = slice(None)) -> Floats:
        """Return shape (outputs, features, rows) for `buckets` of shape (features, rows)."""
        with self._busy:  # One call takes all cores, and more would only take more memory.
            return self._explain(self._numbers(buckets)).transpose(1, 2, 0)

    def _numbers(self, buckets: Ints) -> Floats:
        each = zip(self.forest.partitions, buckets, strict=True)
        return np.column_stack([partition.examples[column] for partition, column in each])


AnyExplainer = Explainer | LibraryExplainer


def explainer_of(reading: Reading) -> AnyExplainer:
    """Return what gives the SHAP values of a model."""
    if reading.forest.is_outline:
        return LibraryExplainer(reading)
    return Explainer(extract(reading.forest))


def raw_outputs(explainer: AnyExplainer, buckets: Ints) -> Floats:
    """Return shape (outputs, rows) for `buckets` of shape (features, rows), from SHAP values."""
    parts = spans(buckets.shape[1], explainer.chunk_rows)
    sums = in_threads(lambda rows: explainer.shap_values(buckets[:, rows]).sum(axis=1), parts)
    return np.hstack(list(sums)) + explainer.expected[:, None]


def _in_blocks(buckets: Ints, n_outputs: int) -> tuple[Ints, Floats]:
    """Return the buckets in the shape that compiled code takes, and zeros for it to add to."""
    from swift_spark.fit.treeshap import BLOCK

    n_features, n_rows = buckets.shape
    padded = np.pad(buckets.astype(np.int32), [(0, 0), (0, -n_rows % BLOCK)])
    blocks = np.ascontiguousarray(padded.reshape(n_features, -1, BLOCK).swapaxes(0, 1))
    return blocks, np.zeros((len(blocks), n_outputs, n_features, BLOCK))


def _by_row(shap: Floats, n_rows: int) -> Floats:
    return np.moveaxis(shap, 0, 2).reshape(*shap.shape[1:3], -1)[:, :, :n_rows]
