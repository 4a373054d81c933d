"""Signals that are columns of the table, scored by the distance between their buckets' levels."""

from __future__ import annotations

from swift_spark.base.arrays import Floats
from swift_spark.base.settings import VerdictSettings
from swift_spark.counts.summary import Summary
from swift_spark.signals.explanation import Explanation, explain
from swift_spark.signals.signal import Move, Moves, Signal
from swift_spark.stats.pairs import Pairs
from swift_spark.stats.significance import permutation_p_values


class Bucketed(Signal):
    """A signal whose names are neighbouring columns of the layout."""

    def measure(self, pairs: Pairs) -> Moves:
        return Moves(pairs.distances[:, :, self.columns], pairs.shifts[:, :, self.columns])

    def p_values(self, pair: Pairs, moves: Moves, settings: VerdictSettings) -> Floats:
        return permutation_p_values(pair, self.columns, int(self.profile.used.sum()), settings)

    def noise(self, pairs: Pairs) -> Floats:
        return pairs.noise()[:, self.columns]

    def sentence(self, baseline: Summary, current: Summary, move: Move) -> str:
        return self.explain(baseline, current, move.position, move.output).sentence

    def highest_output(self, baseline: Summary, current: Summary, position: int, order: int) -> int:
        """Return the model output in which one column scores highest."""
        if not self.classes:
            return 0
        return int(self.measure(Pairs.of(baseline, current, order)).scores[0, :, position].argmax())

    def explain(
        self, baseline: Summary, current: Summary, position: int, output: int
    ) -> Explanation:
        """Return the ranges or categories that account for one column's shift."""
        class_name = self.classes[output] if self.classes else None
        column = self.columns.start + position
        return explain(baseline, current, column, output, self.unit(output), class_name)
