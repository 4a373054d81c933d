"""Binds the names that a model or a setting uses to a table's columns, and names by content."""

import hashlib
import json
from collections import defaultdict
from collections.abc import Sequence
from numbers import Integral
from typing import Any

from swift_spark.errors import ConfigError, MissingColumnError, SchemaError, did_you_mean

Name = str | int

_MOST_HINTS = 20  # Finding near matches takes time in proportion to the table's width.


def as_name(name: Any, what: str) -> str:
    """Return a column's name as text. A pandas column that is named 3 goes by "3"."""
    if isinstance(name, bool) or not isinstance(name, str | Integral):
        raise ConfigError(f"{what} must be a column name, not a {type(name).__name__}.")
    return str(name)


def loosely(name: str) -> str:
    """Return a name without what Spark or LightGBM would lose: letter case and spaces."""
    return name.strip().casefold().replace(" ", "_")


def hashed(*parts: Any) -> str:
    """Return a short name that changes with any of the parts."""
    found = hashlib.sha256()
    for part in parts:
        data = part if isinstance(part, bytes) else json.dumps(part, sort_keys=True).encode()
        found.update(len(data).to_bytes(8, "little") + data)
    return found.hexdigest()[:20]


def bind(wanted: Sequence[str], columns: Sequence[str]) -> list[int]:
    """Return the position of the column that each wanted name stands for.

    >>> bind(["net_pay", "age"], ["id", "AGE", "net pay"])
    [2, 1]
    """
    alike = defaultdict(list)
    for position, column in enumerate(columns):
        alike[loosely(column)].append(position)
    claimed = set(wanted)
    positions, missing = [], []
    for name in wanted:
        free = [p for p in alike[loosely(name)] if columns[p] == name or columns[p] not in claimed]
        # LightGBM writes "a b" as "a_b", so an exact match does not rule out the other.
        matches = [p for p in free if name in (columns[p], columns[p].replace(" ", "_"))] or free
        if len(matches) > 1:
            raise SchemaError(
                f"{name!r} is ambiguous: it could be any of the columns "
                f"{[columns[p] for p in matches]}. Drop or rename all but one."
            )
        positions += matches
        missing += [] if matches else [name]
    if missing:
        raise MissingColumnError(
            _describe_missing(missing, [c for c in columns if c not in claimed])
        )
    return positions


def _describe_missing(missing: Sequence[str], spare: Sequence[str]) -> str:
    listed = ", ".join(
        repr(name) + (did_you_mean(name, spare) if i < _MOST_HINTS else "")
        for i, name in enumerate(missing)
    )
    if "Column_0" in missing:
        remedy = "The model records no names: set feature_names, or features_col for a vector."
    else:
        remedy = "Add or rename them." if len(missing) > 1 else "Add or rename it."
    return f"The table lacks the column{'s' * (len(missing) > 1)} {listed}. {remedy}"
