"""Names and values as Spark SQL, for the predicates that users are handed."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from swift_spark.scan.worker.conditions import Kind

_TIMES = {"date": "DATE '{}'", "instant": "TIMESTAMP '{}Z'", "wall time": "TIMESTAMP_NTZ '{}'"}


def quoted(name: str) -> str:
    """Return a column's name.

    >>> print(quoted("net`pay.usd"))
    `net``pay.usd`
    """
    ticked = f"`{name.replace('`', '``')}`"
    if "${" not in name:
        return ticked
    # Spark would fill in a variable, even between backticks, and again once the text is read.
    return f"IDENTIFIER({literal(ticked, 'text')})"


def literal(value: str | float, kind: Kind = "number") -> str:
    r"""Return text, a number, or what a number stands for in a column of this kind.

    >>> print(literal("it's\n"), literal(3.0), literal(1.0, "truth"), literal(86_400, "date"))
    'it\'s\u000a' 3 true DATE '1970-01-02'
    """
    if isinstance(value, str):
        return "'" + "".join(map(_escaped, value)).replace("${", "\\u0024{") + "'"
    if kind == "truth":
        return "true" if value else "false"
    if kind in _TIMES:
        time = np.datetime64(int(value), "s").astype("M8[D]" if kind == "date" else "M8[s]")
        return _TIMES[kind].format(str(time).replace("T", " "))
    if math.isinf(value):
        return f"double('{value}')"
    if abs(value) >= 2**53:  # With an exponent, long integers are compared as the scan does.
        return np.format_float_scientific(value, trim="-")
    return repr(float(value)).removesuffix(".0")


def one_of(subject: str, values: Sequence[str | float], kind: Kind = "number") -> str:
    """Return the condition that a value is one of some."""
    listed = ", ".join(literal(value, kind) for value in values)
    return f"{subject} = {listed}" if len(values) == 1 else f"{subject} IN ({listed})"


def within(
    subject: str, low: str | float | None, high: str | float | None, kind: Kind = "number"
) -> str:
    """Return the condition that a value lies in ``[low, high)``. None leaves an end open."""

    def edge(value: str | float) -> str:
        text = literal(value, kind)
        # Spark may round an integer to float32, but not a decimal.
        return f"{text}.0" if text.lstrip("-").isdecimal() and abs(int(text)) > 2**24 else text

    ends = [f"{subject} {x} {edge(at)}" for x, at in ((">=", low), ("<", high)) if at is not None]
    return " AND ".join(ends) or f"{subject} IS NOT NULL"


def without_nan(subject: str) -> str:
    """Return numbers with null for NaN, which Spark orders above them all."""
    return f"nanvl({subject}, NULL)"


def _escaped(character: str) -> str:
    if character in "\\'":
        return f"\\{character}"
    if character.isprintable():
        return character
    return f"\\u{ord(character):04x}" if ord(character) < 2**16 else f"\\U{ord(character):08x}"
