"""What the first lines of a CSV file show: its separator, its header and a sample of values."""

from __future__ import annotations

import csv
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from statistics import multimode
from typing import NamedTuple

import clevercsv

from swift_spark.scan.spellings import is_number

_SEPARATORS = [",", ";", "\t", "|"]
_STAND_IN = "\uffff"  # Spark's separator may be several characters long, but Python's may not.


class Head(NamedTuple):
    """The top of a file. `header` holds the cells as typed, blank ones too."""

    separator: str
    has_title: bool
    has_breaks: bool
    header: list[str]
    rows: list[list[str]]


def read_head(lines: Sequence[str], options: Mapping[str, str]) -> Head:
    """Return what some filled lines show. Spark's `options` are obeyed."""
    declared = re.fullmatch(r'"?sep=(.)\W*', lines[0], re.IGNORECASE) if lines[1:] else None
    lines = lines[1:] if declared else lines
    given = options.get("sep") or options.get("delimiter") or (declared and declared[1])
    separator = (given or max(_SEPARATORS, key=lines[0].count)).replace("\\t", "\t")
    rows, has_breaks = _split(lines, separator, options)
    # A sniffer can be wrong, so it is asked only if the first line does not fit the others.
    if not given and {len(row) for row in rows} != {max(len(rows[0]), 2)}:
        sample = "\n".join(lines[:100])[:100_000].replace("\0", "")
        dialect = clevercsv.Detector().detect(sample, _SEPARATORS)
        separator = (dialect and dialect.delimiter) or separator
        rows, has_breaks = _split(lines, separator, options)
    start = _header_position(rows)
    if not given and len(rows[start]) == 1:  # In a single column, a semicolon is just text.
        separator = ","
    return Head(separator, bool(declared or start), has_breaks, rows[start], rows[start + 1 :])


def _split(
    lines: Sequence[str], separator: str, options: Mapping[str, str]
) -> tuple[list[list[str]], bool]:
    """Return the rows, and whether a value in well-formed quotes holds a line break."""

    def parse(part: Iterable[str], strict: bool = False) -> Iterator[list[str]]:
        text = (line.replace(separator, _STAND_IN) + "\n" for line in part)
        quote = options.get("quote", '"')[:1] or None
        with suppress(csv.Error):  # It only ends the sample. Spark judges the file.
            yield from csv.reader(
                text, delimiter=_STAND_IN, quotechar=quote, skipinitialspace=True, strict=strict
            )

    has_breaks = any("\n" in cell for row in parse(lines, strict=True) for cell in row)
    rows = parse(lines) if has_breaks else (next(parse([line]), []) for line in lines)
    return [
        [cell.replace(_STAND_IN, separator).strip() for cell in row] for row in rows
    ], has_breaks


def _header_position(rows: Sequence[list[str]]) -> int:
    """Return the first row of the table's full width that is no title padded with separators.

    A wrong choice cannot pass unseen, since the model's columns would be missing.
    """
    width = max(multimode(len(row) for row in rows if any(row)), default=0)
    filled = {
        i: sum(map(bool, row)) for i, row in enumerate(rows) if len(row) == width and any(row)
    }
    n_names = max((n for i, n in filled.items() if not any(map(is_number, rows[i]))), default=0)
    # A title starts in the first cell, which the header of pandas' index leaves blank.
    return next(
        (i for i, n in filled.items() if n_names and (2 * n > n_names or not rows[i][0])), 0
    )
