"""Runs scikit-learn's steps, or any that have a `transform`, on rows of the reference."""

from __future__ import annotations

import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import sklearn

from swift_spark.base.arrays import Floats
from swift_spark.base.names import bind
from swift_spark.counts.lookup import Label
from swift_spark.errors import ModelError
from swift_spark.models.encoders.columns import Column, as_objects, usual_rows
from swift_spark.models.encoders.outputs import as_table
from swift_spark.models.encoders.probing import Prober
from swift_spark.models.encoders.vocabulary import Vocabulary
from swift_spark.models.reading import Hints, first_line
from swift_spark.models.reference import Reference
from swift_spark.models.wrappers import Member, Step

_SOME = 16


@contextmanager
def leniently() -> Iterator[None]:
    """Probes reach far past what training saw, where steps would warn and check in vain."""
    with warnings.catch_warnings(action="ignore"), sklearn.config_context(assume_finite=True):
        yield


@dataclass(frozen=True)
class Encoded:
    """A table as some steps leave it. To the model behind them, this is the `Reference`.

    Attributes
    ----------
    sample
        Rows of the table, under the names of the features.
    recorded
        The name that the first step knows each column by. None if it takes an array.
    """

    steps: Sequence[Step]
    table: Reference
    sample: pd.DataFrame
    recorded: dict[str, str] | None

    @classmethod
    def of(cls, member: Member, hints: Hints) -> Encoded:
        """Find the columns that a member takes in the reference."""
        table = hints.reference
        assert table is not None
        for names, recorded in (guesses := _columns_taken(member, hints, table)):
            found = cls(member.steps, table, table.rows(names), recorded)
            try:
                if found.columns:
                    return found
            except Exception as error:  # It is the user's code.
                failure = error
        # Only now are absent columns at fault, since those that the steps drop may be left out.
        bind(guesses[-1][0], table.columns)
        raise ModelError(
            f"The pipeline fails on a row of the reference ({first_line(failure)}). Hand in the "
            "table as the pipeline takes it, with the same columns and types as in serving."
        ) from failure

    @cached_property
    def vocabulary(self) -> Vocabulary:
        return Vocabulary.of([step.transformer for step in self.steps])

    @cached_property
    def raw_columns(self) -> list[Column]:
        return [Column.of(name, self.sample[name], self.vocabulary) for name in self.sample]

    @cached_property
    def usual_output(self) -> Any:
        """What the steps make of the usual row."""
        if self.sample.empty:
            raise LookupError("it has none of the columns")
        return self.run(usual_rows(self.raw_columns, {}, 1))

    @cached_property
    def usual(self) -> pd.DataFrame:
        return as_table(self.usual_output)

    @property
    def columns(self) -> list[str]:
        names = list(map(str, self.usual.columns))
        return names if len(set(names)) == len(names) else list(map(str, range(len(names))))

    @leniently()
    def run(self, rows: pd.DataFrame) -> Any:
        """Return what the steps make of some raw rows."""
        found = (
            rows.to_numpy(copy=True)
            if self.recorded is None
            else rows.rename(columns=self.recorded)
        )
        for step in self.steps:
            found = step.transformer.transform(found)
        return found

    def run_sample(self, most: int | None = None) -> Any:
        """Return what the steps make of the sample, or of its first rows."""
        given = {at: column.sample[:most] for at, column in enumerate(self.raw_columns)}
        return self.run(usual_rows(self.raw_columns, given, len(given[0])))

    def rows(self, names: Sequence[str]) -> pd.DataFrame:
        found = as_table(self.run_sample()).set_axis(self.columns, axis=1)
        return found[[name for name in names if name in found]]

    def labels(self, names: Sequence[str]) -> list[list[Label]]:
        positions = bind(names, self.columns)

        def outputs(rows: pd.DataFrame) -> pd.DataFrame:
            return as_table(self.run(rows)).iloc[:, positions]

        # Any numbers that tell the labels apart will show which raw columns they come from.
        prober = Prober(lambda rows: outputs(rows).apply(_numbered).to_numpy(), self.raw_columns)
        some = [(at, as_objects(x.shares.index[:_SOME])) for at, x in enumerate(self.raw_columns)]
        sources = [at for at, x in enumerate(prober.alone(some)) if x and len(x.inputs)]
        raw = self.table.labels([self.raw_columns[at].name for at in sources])
        given = {
            at: Column.of("", pd.Series(each, dtype=object), self.vocabulary).sample
            for at, each in zip(sources, raw, strict=True)
        }
        n_rows = max(map(len, given.values()), default=1)
        parts = [outputs(usual_rows(self.raw_columns, given, n_rows))]
        for null in (None, np.nan):
            with suppress(Exception):  # A step may make a label of null, or reject it.
                nulls = dict.fromkeys(sources, as_objects([null]))
                parts.append(outputs(usual_rows(self.raw_columns, nulls, 1)))
        found = pd.concat([part.astype(object) for part in parts])
        return [sorted(set(column.dropna().tolist()), key=str) for _, column in found.items()]


def _numbered(labels: pd.Series) -> Floats:
    return pd.factorize(labels)[0].astype(float)


def _columns_taken(
    member: Member, hints: Hints, table: Reference
) -> list[tuple[list[str], dict[str, str] | None]]:
    """Return the names of the features and `Encoded.recorded`, or guesses from the likeliest."""
    first, *later = (*(step.transformer for step in member.steps), member.estimator)
    if recorded := [*getattr(first, "feature_names_in_", ())]:
        names = hints.names(recorded, len(recorded))
        return [(names, dict(zip(names, recorded, strict=True)))]
    if hasattr(first, "n_features_in_"):
        return [(hints.names(None, first.n_features_in_), None)]
    # A step of the user's own may record nothing.
    if hints.feature_names:
        return [(list(hints.feature_names), {})]
    kept = [[*each.feature_names_in_] for each in later if hasattr(each, "feature_names_in_")]
    return [(names, {}) for names in (*kept[:1], list(table.columns))]
