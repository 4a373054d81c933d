"""Lets SQL use a text file's columns as numbers.

Spark compares two text columns by the alphabet, and text with 1 as a whole number. To type a column
once would turn the label 007 into 7, so each mention of it is judged by what it meets.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import cache
from typing import Any

import sqlglot
from pyspark.errors import AnalysisException
from pyspark.sql import DataFrame
from pyspark.sql import functions as F
from pyspark.sql import types as T
from sqlglot import exp

from swift_spark.base.words import MISSING
from swift_spark.errors import ConfigError
from swift_spark.scan.spellings import NUMBER, is_number, refusal, respelled, shared_mark

Node = Any  # sqlglot names the base class of its nodes differently from version to version.

_SAMPLE_ROWS = 1000
_EQUALITY = (exp.EQ, exp.NEQ, exp.NullSafeEQ, exp.NullSafeNEQ, exp.In)
_CHOICE = (exp.Coalesce, exp.Nullif, exp.If, exp.Case)
_ORDER = (exp.GT, exp.GTE, exp.LT, exp.LTE, exp.Between, exp.Greatest, exp.Least)
_ARITHMETIC = (exp.Add, exp.Sub, exp.Mul, exp.Div, exp.Mod, exp.Neg)
# Spark converts for these by itself, but may turn a bad value into null.
_CONVERTING = (
    *(exp.IntDiv, exp.Abs, exp.Sign, exp.Round, exp.Floor, exp.Ceil),
    *(exp.Sqrt, exp.Pow, exp.Exp, exp.Ln, exp.Log),
)
_INTEGER = "^[+-]?[0-9]{1,38}$"


def with_numbers(sql: str, rows: DataFrame) -> str:
    """Return the SQL, with checked casts where it uses text as numbers. May sample the rows."""
    return _Typist(rows).rewrite(sql)


def mark_of(sql: str, rows: DataFrame) -> str:
    """Return the decimal mark of the columns that SQL hands on. What it computes has points."""
    outcomes = _outcomes(sqlglot.parse_one(sql, read="spark"))
    columns = [F.expr(_sql(each)) for each in outcomes if isinstance(each, exp.Column)]
    return shared_mark(rows.select(*columns).schema) if columns else "."


class _Typist:
    """Asks Spark for the types of operands, and for samples where the types leave it open."""

    def __init__(self, rows: DataFrame) -> None:
        self.rows, self.mark = rows, shared_mark(rows.schema)
        self.type_of, self.sample = cache(self._type_of), cache(self._sample)

    def rewrite(self, sql: str) -> str:
        try:
            tree = sqlglot.parse_one(sql, read="spark")
        except sqlglot.errors.SqlglotError as error:
            _ = self.rows.select(F.expr(sql)).schema  # For a typo, Spark has the better message.
            raise ConfigError(
                f"Cannot tell which columns are numbers in {sql!r}. Write it in plainer SQL."
            ) from error
        edits: dict[tuple[int, int], str] = {}
        for node in (each for part in tree.walk() for each in (part, *_implied(part))):
            if not node.find_ancestor(exp.Select):  # A subquery has columns of its own.
                for column, kind in self._used_as_numbers(node):
                    span = column.parts[0].meta["start"], column.parts[-1].meta["end"] + 1
                    edits.setdefault(span, self._checked(column, kind))
        # The rest stays as it was typed, so no translation can change its meaning.
        for (start, end), edit in sorted(edits.items(), reverse=True):
            sql = sql[:start] + edit + sql[end:]
        return sql

    def _used_as_numbers(self, node: Node) -> list[tuple[exp.Column, str]]:
        """Return the text columns that an operator needs as numbers, each with its SQL type."""
        operands = [value for operand in _operands(node) for value in _outcomes(operand)]
        text = [
            each
            for each in operands
            if isinstance(each, exp.Column) and isinstance(self.type_of(_sql(each)), T.StringType)
        ]
        if not text or isinstance(node, (exp.Cast, *_CONVERTING)):
            return [(column, "string") for column in text]
        others = [self.type_of(_sql(each)) for each in operands if each not in text]
        if not all(isinstance(kind, T.NumericType | T.NullType) for kind in others):
            return []
        samples = [self.sample(_sql(column)) for column in text]
        meets_number = any(isinstance(kind, T.NumericType) for kind in others)
        if isinstance(node, _CHOICE):
            is_needed = meets_number and all(map(_are_quantities, samples))
        elif isinstance(node, _EQUALITY):
            is_needed = meets_number or all(map(_are_quantities, samples))
        else:
            is_needed = (
                meets_number
                or isinstance(node, _ARITHMETIC)
                or any(map(_are_mostly_numbers, samples))
            )
        return list(zip(text, map(_number_type, samples), strict=True)) if is_needed else []

    def _type_of(self, sql: str) -> T.DataType | None:
        try:
            return self.rows.select(F.expr(self.rewrite(sql))).schema[0].dataType
        except AnalysisException:
            return None  # Spark reports it when it reads the whole expression.

    def _sample(self, sql: str) -> list[str]:
        values = self.rows.select(F.expr(sql).alias("value"))
        filled = values.where(~F.col("value").isin("", *MISSING))
        return [row[0] for row in filled.limit(_SAMPLE_ROWS).collect()]

    def _checked(self, column: exp.Column, kind: str) -> str:
        """Return SQL that gives a column as this type, and fails on text that is no number."""
        sql = _sql(column)
        text = respelled(f"trim({sql})", self.rows.select(F.expr(sql)).schema[0], self.mark)
        remedy = f"Mend it, set the option decimal or nullValue, or write string({sql}) for text."
        return (
            f"CASE WHEN lower(coalesce({text}, '')) IN ('', 'nan') THEN NULL "
            f"WHEN {text} RLIKE '{_INTEGER if 'decimal' in kind else NUMBER}' "
            f"THEN cast({text} AS {kind}) ELSE {refusal(column.name, sql, remedy)} END"
        )


def _implied(node: Node) -> Iterator[Node]:
    """Yield the comparison in ``CASE a WHEN 1 ...``. Copies keep their place in the text."""
    if isinstance(node, exp.Case) and node.this and not node.find_ancestor(exp.Select):
        values = [branch.this.copy() for branch in node.args["ifs"]]
        yield exp.In(this=node.this.copy(), expressions=values)


def _operands(node: Node) -> list[Node]:
    """Return the values that a node compares or calculates with, if it does."""
    if isinstance(node, exp.Cast):
        is_strict = not node.args.get("safe")  # With try_cast, the user asks for nulls.
        return [node.this] if is_strict and node.to.is_type(*exp.DataType.NUMERIC_TYPES) else []
    if isinstance(node, (*_EQUALITY, *_ORDER, *_ARITHMETIC, *_CONVERTING, exp.Nullif)):
        return list(node.iter_expressions())
    return [node] if isinstance(node, _CHOICE) else []


def _outcomes(node: Node) -> Iterator[Node]:
    """Yield the values that a node may hand on unchanged, or else the node itself."""
    branches: list[Node]
    if isinstance(node, exp.Paren | exp.Coalesce | exp.Greatest | exp.Least):
        branches = list(node.iter_expressions())
    elif isinstance(node, exp.If):
        branches = [node.args["true"], node.args.get("false")]
    elif isinstance(node, exp.Case):
        branches = [*node.args["ifs"], node.args.get("default")]
    else:
        yield node
        return
    for branch in filter(None, branches):
        yield from _outcomes(branch)


def _are_mostly_numbers(sample: list[str]) -> bool:
    return 2 * sum(map(is_number, sample)) > len(sample)


def _are_quantities(sample: list[str]) -> bool:
    """Leading zeros mark codes, and the code 007 is not 7."""
    return all(is_number(value) and not re.match("0[0-9]", value) for value in sample)


def _number_type(sample: list[str]) -> str:
    """A double would round integers of more than 15 digits."""
    is_long = any(len(value) > 15 for value in sample)
    return "decimal(38, 0)" if is_long and all(re.match(_INTEGER, v) for v in sample) else "double"


def _sql(node: Node) -> str:
    return node.sql("spark")
