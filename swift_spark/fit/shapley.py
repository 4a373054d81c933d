"""SHAP values of rows that are given as bucket indices."""

from __future__ import annotations

import numpy as np

from swift_spark.base import limits
from swift_spark.base.arrays import Floats, Ints
from swift_spark.fit.extraction import BucketForest, extract
from swift_spark.models.reading import Reading


class Explainer:
    """Path-dependent TreeSHAP for one forest.

    Attributes
    ----------
    expected
        The raw output that a row's SHAP values add to, for each model output.
    widths
        For each tree, the most distinct features on one path.
    costs
        For each tree, the work that one row takes, in splits times quadrature points.
    """

    def __init__(self, forest: BucketForest) -> None:
        from swift_spark.fit.treeshap import size_up

        self.forest = forest
        n_features = len(forest.partitions)
        self.depths, self.widths, means = size_up(forest.splits, forest.roots, n_features)
        limits.DEPTH.check(self.depths.max(), "A tree of the model")
        self.expected = forest.base + np.bincount(forest.outputs, means, len(forest.base))
        self._n_points = np.maximum((self.widths + 1) // 2, 1)
        self.costs = np.diff(forest.roots, append=len(forest.splits.feature)) // 2 * self._n_points

        most = self._n_points.max()
        self._points, self._weights = np.zeros((2, most + 1, most))
        for count in np.unique(self._n_points):
            points, weights = np.polynomial.legendre.leggauss(count)
            self._points[count, :count] = (points + 1) / 2
            self._weights[count, :count] = weights / 2

    def shap_values(self, buckets: Ints, trees: Ints | slice = slice(None)) -> Floats:
        """Return shape (outputs, features, rows) for `buckets` of shape (features, rows)."""
        from swift_spark.fit.treeshap import BLOCK, add_shap

        forest, (n_features, n_rows) = self.forest, buckets.shape
        padded = np.pad(buckets.astype(np.int32), [(0, 0), (0, -n_rows % BLOCK)])
        blocks = np.ascontiguousarray(padded.reshape(n_features, -1, BLOCK).swapaxes(0, 1))
        shap = np.zeros((len(blocks), len(forest.base), n_features, BLOCK))
        add_shap(
            forest.splits,
            forest.roots[trees],
            forest.outputs[trees],
            self._n_points[trees],
            self._points,
            self._weights,
            self.depths.max(),
            blocks,
            shap,
        )
        return np.moveaxis(shap, 0, 2).reshape(len(forest.base), n_features, -1)[:, :, :n_rows]


def explainer_of(reading: Reading) -> Explainer:
    """Return what gives the SHAP values of a model."""
    return Explainer(extract(reading.forest))
