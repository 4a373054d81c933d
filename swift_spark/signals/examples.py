"""The fit's sample, from which signals learn."""

from __future__ import annotations

from collections.abc import Callable
from functools import cached_property

import numpy as np

from swift_spark.base.arrays import Floats, Ints
from swift_spark.base.threads import spans
from swift_spark.scan.frame import Sample
from swift_spark.scan.worker.derived import Link
from swift_spark.scan.worker.sampling import hashes_of, least_rows
from swift_spark.scan.worker.trees import Runner
from swift_spark.signals.link import learn_link
from swift_spark.signals.profile import Profile

_N_ORIGINALS, _N_COPIES = 4096, 2
_N_NEIGHBOURS, _MOST_CANDIDATES = 5, 2**14
_MOST_AXES = 32


class Examples:
    """Some rows of the reference, chosen and ordered by their content alone.

    `by_shap` gives the raw outputs of rows, slowly, for a profile that has no trees.

    Attributes
    ----------
    buckets, logged
        As many rows as are quick to run through the trees, and any logged predictions of those.
    """

    def __init__(self, profile: Profile, sample: Sample, by_shap: Callable[[Ints], Floats]) -> None:
        self.profile, self.sample = profile, sample
        self._run = self.runner.outputs if profile.trees else by_shap
        ties = [sample.predictions] * bool(len(sample.predictions))
        in_order = np.lexsort([*ties, hashes_of(sample.buckets[::-1]), hashes_of(sample.buckets)])
        size = least_rows(profile.trees) if profile.trees else _N_ORIGINALS
        rows = in_order[np.random.default_rng(0).permutation(len(in_order))[:size]]
        self.buckets: Ints = sample.buckets.take(rows, axis=1)
        self.logged: Floats = sample.predictions[rows if len(sample.predictions) else slice(0)]

    @cached_property
    def runner(self) -> Runner:
        return Runner(self.profile.require_trees())

    @cached_property
    def outputs(self) -> Floats:
        """The raw outputs, as (outputs, rows)."""
        return self._run(self.buckets)

    @cached_property
    def link(self) -> tuple[Link, float]:
        """How the logged predictions follow from the outputs, and the share that does not."""
        return learn_link(self.outputs, self.logged)

    @cached_property
    def seen_and_unseen(self) -> tuple[Floats, Floats]:
        """The outputs of some rows, and of rows much like them that no model was trained on.

        A model is surer of its training rows than of new ones, so the two differ if the reference
        holds those. Each value of a new row comes from one of its original's nearest neighbours.
        """
        buckets, rng = self.buckets[:, :_MOST_CANDIDATES], np.random.default_rng(0)
        seen = self.outputs[:, :_N_ORIGINALS]
        if buckets.shape[1] < 2 * _N_NEIGHBOURS:
            return seen, seen
        neighbours = _neighbours(self._coordinates(buckets), seen.shape[1])
        originals = np.tile(np.arange(seen.shape[1]), _N_COPIES)
        donors = neighbours[
            rng.integers(_N_NEIGHBOURS, size=(len(buckets), len(originals))), originals
        ]
        return seen, self._run(np.take_along_axis(buckets, donors, axis=1))

    def _coordinates(self, buckets: Ints) -> Floats:
        """Return the rows as points, on axes that are longer for features that matter more."""
        importance = self.profile.importance
        chosen = np.argsort(-importance, kind="stable")[:_MOST_AXES]
        points = buckets[chosen].T - buckets[chosen].mean(axis=1)
        lengths = np.sqrt(importance[chosen] / (importance.max() or 1))
        # Small whole numbers, so that distances are exact, and alike on every machine.
        return np.round(points / np.maximum(points.std(axis=0), 0.1) * lengths * 32).clip(-250, 250)


def _neighbours(points: Floats, n_first: int) -> Ints:
    """Return, for each of the first points, the nearest other one in each of a few parts of all."""
    points = points.astype(np.float32)
    half_squares, found = np.square(points).sum(axis=1) / 2, np.empty((_N_NEIGHBOURS, n_first), int)
    for part, nearest in enumerate(found):
        others = np.arange(part, len(points), _N_NEIGHBOURS)
        columns = np.ascontiguousarray(points[others].T)
        for some in spans(n_first, 256):
            nearness = points[some] @ columns
            nearness -= half_squares[others]
            own = np.arange(some.start, some.stop)
            own = own[own % _N_NEIGHBOURS == part]
            nearness[own - some.start, own // _N_NEIGHBOURS] = -np.inf
            nearest[some] = others[nearness.argmax(axis=1)]
    return found
