"""How a CSV file spells numbers. Its columns stay text until the scan or SQL needs a number."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable

from pyspark.sql.types import StructField

from swift_spark.base.words import MISSING

# The key, in a column's metadata, of the decimal mark that it shows or that an option states.
MARK = "swift_spark.decimal"
STATED_COMMA = "always ,"

_MISSING_SQL = ", ".join(map(repr, MISSING))

# Python and Spark both read these. With no backslash, they can stand in SQL as they are.
NUMBER = "(?i)^[+-]?(([0-9]+[.]?[0-9]*|[.][0-9]+)(e[+-]?[0-9]+)?|inf|infinity|nan)$"
_WITH_COMMA = "(?i)^[+-]?([0-9]*|[1-9][0-9]{0,2}([.][0-9]{3})+),[0-9]+(e[+-]?[0-9]+)?$"
_GROUPED = "^[+-]?[1-9][0-9]{0,2}([.][0-9]{3})+$"
_AMBIGUOUS = "^[+-]?[1-9][0-9]{0,2}[.,][0-9]{3}$"


def is_number(value: str) -> bool:
    """Whether text spells a number, with either mark, or a missing one."""
    return value in MISSING or any(re.match(each, value) for each in (NUMBER, _WITH_COMMA))


def shown_mark(values: Collection[str]) -> str:
    """Return the decimal mark that some value shows beyond doubt, or else nothing.

    >>> shown_mark(["1,234", "0,5"]), shown_mark(["1.234", "0.5"]), shown_mark(["1,234", "a,b"])
    (',', '.', '')
    """

    def shows(mark: str, pattern: str) -> bool:
        return any(
            mark in v and re.match(pattern, v) and not re.match(_AMBIGUOUS, v) for v in values
        )

    return "," if shows(",", _WITH_COMMA) else "." if shows(".", NUMBER) else ""


def shared_mark(fields: Iterable[StructField]) -> str:
    """Return the mark of columns that are read together. Commas call points into doubt."""
    marks = {field.metadata.get(MARK) for field in fields}
    return next((mark for mark in (STATED_COMMA, ",", ".") if mark in marks), "")


def respelled(column: str, field: StructField, shared: str) -> str:
    """Return SQL for a column of numbers as text with decimal points, and with nulls for NA."""
    mark, plain = field.metadata.get(MARK) or shared, f"translate({column}, ',.', '.')"
    cases = f"WHEN {column} IN ({_MISSING_SQL}) THEN NULL"
    if mark in (",", STATED_COMMA):
        doubt = refusal(
            field.name,
            column,
            "Its point may group thousands: set the option decimal to '.' or ','.",
        )
        cases += f" WHEN {column} RLIKE '{_WITH_COMMA}' THEN {plain}"
        cases += f" WHEN {column} RLIKE '{_GROUPED}' THEN {doubt if mark == ',' else plain}"
    return f"CASE {cases} ELSE {column} END"


def refusal(name: str, value: str, remedy: str) -> str:
    """Return SQL that fails on a value, which is SQL too."""
    problem = _literal(f"Column {name!r} must hold numbers, but it holds '")
    ending = _literal(f"'. {remedy}")
    return f"raise_error(concat({problem}, {value}, {ending}))"


def _literal(text: str) -> str:
    """Return text as SQL that no quote in it, and no setting of the parser, can change."""
    return f"string(X'{text.encode().hex()}')"
