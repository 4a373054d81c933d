"""How names, numbers and times are written, alike in every display."""

from __future__ import annotations

from collections.abc import Sequence

from swift_spark.base.periods import Calendar

# How files spell a missing value.
MISSING = ["NA", "na", "N/A", "n/a", "N/a", "#N/A", "<NA>", "n.a.", "NULL", "null", "Null", "\\N"]

_TIME_FORMATS = {"hour": "%Y-%m-%d %H:%M %Z", "month": "%Y-%m"}


def printable(text: str) -> str:
    r"""Spell out the characters that would steer a terminal, or reorder or break a line.

    >>> print(printable("caf\xe9\x1b[2J\n"))
    café\x1b[2J\n
    """
    return (
        text
        if text.isprintable()
        else "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)
    )


def shorten(text: str, width: int) -> str:
    """Cut the middle out of a long name, since generated names differ at their ends.

    >>> shorten("payments_in_the_last_90_days", 20)
    'payments...t_90_days'
    """
    text, head = printable(text), (width - 3) // 2
    return text if len(text) <= width else f"{text[:head]}...{text[head + 3 - width :]}"


def counted(number: int, noun: str) -> str:
    """Return a count with its noun."""
    return f"{number:,} {noun}{'s' * (number != 1)}"


def listed(names: Sequence[str], most: int = 3) -> str:
    """Return the first names and a count of the others.

    >>> listed(["a"]), listed(["a", "b", "c"]), listed(["a", "b", "c", "d"], 2)
    ('a', 'a, b and c', 'a, b and 2 more')
    """
    shown = [*names[:most], f"{len(names) - most:,} more"] if len(names) > most else names
    return " and ".join(filter(None, [", ".join(shown[:-1]), *shown[-1:]]))


def number(value: float | None, sign: str = "") -> str:
    """Return up to three significant digits in at most ten characters.

    >>> [number(x) for x in (0.1, 0.00012, 21500.4, 0, None)], number(0.25, "+")
    (['0.100', '0.00012', '21,500', '0', '-'], '+0.250')
    """
    if value is None or value != value:
        return "-"
    if not 1e-5 <= abs(value) < 1e7:
        return f"{value:{sign}.1e}" if value else "0"
    if abs(value) < 1e-3:
        return f"{value:{sign}.5f}"
    return f"{value:{sign},.0f}" if abs(value) >= 99.95 else f"{value:{sign}#.3g}"


def interval(low: float | None, high: float | None) -> str:
    """
    >>> interval(0.7, 0.8), interval(None, None)
    ('0.700 to 0.800', '-')
    """
    return "-" if low is None else f"{number(low)} to {number(high)}"


def p_value(value: float | None) -> str:
    """Return a p-value to three decimals, or a bound on it."""
    if value is None:
        return "-"
    return "<0.001" if value < 0.001 else f"{value:.3f}"


def window_label(calendar: Calendar, window: int) -> str:
    """Return a window's local start, as finely as its length needs."""
    return calendar.local(window).strftime(_TIME_FORMATS.get(calendar.granularity, "%Y-%m-%d"))


def during(calendar: Calendar, window: int) -> str:
    """Return a window as a sentence names it, such as "in the week of 2013-07-01"."""
    lead = {"hour": "at", "day": "on", "week": "in the week of", "month": "in"}
    return f"{lead[calendar.granularity]} {window_label(calendar, window)}"


def baseline_name(compared_with: str) -> str:
    """Return a baseline as a sentence names it.

    >>> [baseline_name(each) for each in ("reference", "previous", "last 4")]
    ['reference', 'previous window', 'last 4 windows']
    """
    unit = {"previous": " window", "last": " windows"}.get(compared_with.split()[0], "")
    return compared_with + unit
