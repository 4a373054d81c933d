"""The fit's sample, from which signals learn."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from functools import cached_property
from typing import Any

import numpy as np

from swift_spark.base.arrays import Floats, Ints
from swift_spark.scan.worker.derived import Link
from swift_spark.scan.worker.drawing import Sample
from swift_spark.scan.worker.hashing import hashes_of
from swift_spark.scan.worker.sampling import least_rows
from swift_spark.scan.worker.trees import Runner
from swift_spark.signals.link import learn_link
from swift_spark.signals.lookalikes import lookalikes
from swift_spark.signals.profile import Profile

_N_ORIGINALS = 4096


class Examples:
    """Some rows of the reference, chosen and ordered by their content alone.

    `by_shap` gives the raw outputs of rows, slowly, for a profile that has no trees.

    Attributes
    ----------
    buckets, logged
        As many rows as are quick to run through the trees, and any logged predictions of those.
    performance
        What the fit has learned from any labels.
    """

    def __init__(self, profile: Profile, sample: Sample, by_shap: Callable[[Ints], Floats]) -> None:
        self.profile, self.sample = profile, sample
        self._run = self.runner.outputs if profile.trees else by_shap
        self.performance: Mapping[str, Any] | None = None
        ties = [each for each in sample[:0:-1] if len(each)]
        in_order = np.lexsort([*ties, hashes_of(sample.buckets[::-1]), hashes_of(sample.buckets)])
        self._shuffled = in_order[np.random.default_rng(0).permutation(len(in_order))]
        self._size = least_rows(profile.trees) if profile.trees else _N_ORIGINALS
        self.buckets, self.logged, *_ = sample.at(self._shuffled[: self._size])

    def labelled(self) -> tuple[Sample, Floats]:
        """Return some rows that have a label, and their raw outputs."""
        rows = self._shuffled[~np.isnan(self.sample.labels[self._shuffled])]
        found = self.sample.at(rows[: 4 * self._size])
        return found, self._run(found.buckets) if len(rows) else self.outputs[:, :0]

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
        holds those.
        """
        unseen = lookalikes(self.profile, self.buckets, _N_ORIGINALS)
        return self.outputs[:, :_N_ORIGINALS], self._run(unseen)
