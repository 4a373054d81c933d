"""Some buckets of a lookup as a predicate of Spark SQL."""

from __future__ import annotations

import numpy as np
from pyspark.sql import types as T

from swift_spark.base.arrays import Bools
from swift_spark.counts.lookup import NULL_BUCKET, Intervals, Labels, Lookup
from swift_spark.scan import sql
from swift_spark.scan.spellings import MARK, STATED_COMMA, respelled

_TRUTH = {"true": 1.0, "false": 0.0}


def as_number(column: str, field: T.StructField, mark: str, lookup: Lookup) -> str:
    """Return SQL for the number that the scan reads in a column, with null for a missing one."""
    kind = field.dataType
    if isinstance(kind, T.IntegralType):
        return column
    if isinstance(kind, T.FloatType | T.DoubleType):
        return sql.without_nan(column)
    if isinstance(kind, T.DecimalType | T.BooleanType | T.NullType):
        return f"double({column})"
    has_commas = MARK in field.metadata and (field.metadata[MARK] or mark) in (",", STATED_COMMA)
    number = f"try_cast({respelled(column, field, mark) if has_commas else column} AS double)"
    if lookup.size <= 4:  # False, true, null and unseen: the text may spell truth values.
        number = f"coalesce({number}, double(try_cast({column} AS boolean)))"
    return sql.without_nan(number)


def in_buckets(value: str, lookup: Lookup, wanted: Bools, *, is_text: bool = False) -> str:
    """Return the condition that a value, which is SQL, lies in a wanted bucket."""
    if isinstance(lookup, Intervals):
        terms = _ranges(value, lookup, wanted)
    else:
        terms = _labels(value, lookup, wanted, is_text)
    terms += [f"{value} IS NULL"] * bool(wanted[NULL_BUCKET])
    return f"({' OR '.join(terms)})" if len(terms) > 1 else next(iter(terms), "false")


def _ranges(value: str, lookup: Intervals, wanted: Bools) -> list[str]:
    edges = [None, *lookup.cuts.tolist(), None]
    turns = np.flatnonzero(np.diff(wanted[1:], prepend=False, append=False))
    return [sql.within(value, edges[first], edges[end]) for first, end in turns.reshape(-1, 2)]


def _labels(value: str, lookup: Labels, wanted: Bools, is_text: bool) -> list[str]:
    takes_unseen = bool(wanted[-1])
    labels = [str(x) for x, bucket in lookup.buckets.items() if wanted[bucket] != takes_unseen]
    listed = sorted(labels) if is_text else sorted({*map(_spelled_number, labels)} - {np.inf})
    if not listed:
        return [f"{value} IS NOT NULL"] * takes_unseen
    whole = f"{value} - {value} % 1" if lookup.truncate and not is_text else value
    return [f"{'NOT ' * takes_unseen}{sql.one_of(whole, listed)}"]


def _spelled_number(label: str) -> float:
    """Return the finite number that a label spells, or else infinity."""
    try:
        number = float(_TRUTH.get(label.lower(), label))
    except ValueError:
        return np.inf
    return number if np.isfinite(number) else np.inf
