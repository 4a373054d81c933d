"""The passes over a table that tell which of its rows moved one feature."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from pandas.api import types

from swift_spark.alarms.baselines import Baseline
from swift_spark.alarms.fitted import Fit
from swift_spark.base import limits
from swift_spark.base.names import Name, as_name
from swift_spark.counts.cells import WHOLE
from swift_spark.counts.layout import Layout
from swift_spark.counts.summary import Summary
from swift_spark.errors import ConfigError, DataError, SchemaError
from swift_spark.scan import sql
from swift_spark.scan.binding import as_frame, bind_columns, bind_inputs
from swift_spark.scan.worker.conditions import Column, Condition
from swift_spark.scan.worker.folds import Feature, SegmentCounts
from swift_spark.scan.worker.sketching import Sketch, Sketching
from swift_spark.scan.worker.times import Clock
from swift_spark.segments.drift import Drift
from swift_spark.segments.search import Search
from swift_spark.signals.explanation import explain
from swift_spark.stats.pairs import Pairs

_SAMPLE_ROWS, _SAMPLE_VALUES = 100_000, 5_000_000


class NoRowsError(DataError):
    """The table is empty, which must never pass for "no drift"."""


class Inquiry:
    """One feature of a fit, or its prediction column, in one table."""

    def __init__(self, fit: Fit, name: Name, order: int, table: Any) -> None:
        self._signal, _ = fit.signals.bucketed(str(name))
        self._fit, self._order, self.frame = fit, order, as_frame(table)
        position, features = fit.layout.position(name), fit.profile.features
        self._buckets = fit.layout.columns[position]
        if self.frame.has(fit.vector.column) and position < len(features):
            self.feature = Feature(bind_inputs(self.frame, features, fit.vector), position)
        else:
            self.feature = Feature(bind_columns(self.frame, [self._buckets]), 0)

    def candidates(self, by: Name | Sequence[Name] | None) -> list[Column]:
        """Return the columns in `by`, or else all that a segment may be told by."""
        frame = self.frame
        if by is None:
            # The feature and the prediction would only say again that the feature moved.
            own = self._buckets.feature_name, self._fit.profile.prediction_col
            spared = {frame.position(str(name)) for name in own if frame.has(name)}
            spared.add(self.feature.input.position)
            uses = Counter(name.lower() for name in frame.columns)  # SQL cannot tell twins apart.
            single = (at for at, name in enumerate(frame.columns) if uses[name.lower()] == 1)
            found = list(
                filter(None, (frame.plain_column(at) for at in single if at not in spared))
            )
        else:
            given: Any = by if types.is_list_like(by) else [by]
            positions = {frame.position(as_name(name, "Each of by")) for name in given}
            if not positions:
                raise ConfigError("by names no column. Leave it out to search all of them.")
            found = list(map(self._named, sorted(positions)))
        limits.SEGMENT_COLUMNS.check(len(found), "The table")
        return found

    def drift(self, columns: Sequence[Column] = (), baseline: Baseline | None = None) -> Drift:
        """Count the feature and sample some columns, in one pass.

        The baseline is by default that of a test: the peers of the table in the reference.
        """
        sketch, name = self._sketch(columns), self._buckets.feature_name
        layout = Layout([self._buckets])
        after = replace(Summary.of_counts(layout, sketch.counts), periods=sketch.periods)
        baseline = baseline or Baseline.of_reference(self._fit, WHOLE, after)
        counts = baseline.summary.bucket_counts(name)
        before, classes = Summary.of_counts(layout, counts), self._signal.classes
        output = int(Pairs.of(before, after, self._order).distances[0, :, 0].argmax())
        unit, class_name = self._signal.unit(output), classes[output] if classes else None
        explanation = explain(before, after, 0, output, unit, class_name)
        return Drift(self._buckets, output, baseline.name, counts, sketch, columns, explanation)

    def segments(self, drift: Drift) -> pd.DataFrame:
        """Search the sample, and count what it yields over all rows, in one pass."""
        found, n_rows = Search(drift).segments(), drift.sketch.counts.sum()
        counts = np.zeros((0, len(drift.before)))
        if found:
            counts = np.array(
                [x.to_numpy() for x in self.frame.fold(SegmentCounts(self.feature, found))]
            )
        gaps = dict(zip(drift.columns, drift.sketch.gaps > 0, strict=True))
        predicates = [" AND ".join(_as_sql(x, gaps[x.column]) for x in each) for each in found]
        return pd.DataFrame(
            {
                "segment": pd.Series(predicates, dtype=str),
                "share": counts.sum(axis=1) / n_rows,
                "effect": counts @ drift.offsets / n_rows,
            }
        )

    def _named(self, position: int) -> Column:
        if (column := self.frame.plain_column(position)) is None:
            raise SchemaError(
                f"Column {self.frame.columns[position]!r} holds no plain numbers, text, truth "
                "values or times. Leave it out of by, or add what it holds as a column of its own."
            )
        return column

    def _sketch(self, columns: Sequence[Column]) -> Sketch:
        time, clock, position = self._fit.time, None, None
        if time and self.frame.has(time.name):
            clock = Clock(time._replace(or_iso=True), None, time.calendar.granularity)
            position = self.frame.position(time.name)
        size = min(_SAMPLE_ROWS, _SAMPLE_VALUES // len(columns)) if columns else 1
        if not (state := self.frame.fold(Sketching(self.feature, columns, size, clock, position))):
            raise NoRowsError("The table has no rows to compare. Check its path and any filter.")
        return Sketch.of(state)


def _as_sql(condition: Condition, has_gaps: bool) -> str:
    subject, kind = condition.column.sql, condition.column.kind
    if condition.parses:
        subject, kind, has_gaps = f"try_cast({subject} AS double)", "number", True
    if condition.values:
        return sql.one_of(subject, condition.values, kind)
    if kind == "number" and has_gaps and condition.high is None:
        subject = sql.without_nan(subject)
    if condition.is_missing:
        return f"{subject} IS NULL"
    return sql.within(subject, condition.low, condition.high, kind)
