"""Finds the labels and numbers that fitted steps may know, wherever they keep them.

These are only guesses. Passing each through the steps shows which of them matter.
"""

from __future__ import annotations

import inspect
import re
from collections.abc import Collection, Iterable, Mapping
from decimal import Decimal
from functools import cached_property, partial
from types import CodeType, FunctionType, ModuleType, NoneType
from typing import Any

import numpy as np
import pandas as pd

from swift_spark.base import limits

_PLAIN = (str, int, float)
_CONTAINERS = (Mapping, list, tuple, set, frozenset)
# Their code holds messages, and never a user's label.
_LIBRARIES = ("sklearn", "imblearn", "category_encoders", "feature_engine", "pandas", "numpy")
_MOST_CONSTANTS = 128
_NUMBER = re.compile(r"-?\d{1,30}(\.\d+)?")


class Vocabulary:
    """Plain values, in the groups in which some object holds them."""

    def __init__(self, groups: Iterable[Collection[Any]]) -> None:
        self.groups = list(dict.fromkeys(tuple(group) for group in groups if len(group)))
        self.texts = {x for group in self.groups for x in group if isinstance(x, str)}
        self._typed: dict[np.dtype[Any], list[tuple[list[Any], bool]]] = {}

    @classmethod
    def of(cls, fitted: Any) -> Vocabulary:
        """Collect all that an object holds, at any depth.

        >>> Vocabulary.of({"city": np.array(["Oslo", "Rome"])}).groups
        [('city',), ('Oslo', 'Rome')]
        """
        found, pending = [], [fitted]
        visited: dict[int, Any] = {}  # Holding each object keeps its id from being reused.
        while pending:
            if id(each := pending.pop()) in visited:
                continue
            visited[id(each)] = each
            for group in filter(_may_hold_labels, _groups(each)):
                values = [x.item() if isinstance(x, np.generic) else x for x in group]
                # In an array None is a label. Elsewhere it is a setting.
                kinds = (*_PLAIN, NoneType) if isinstance(group, np.ndarray | pd.Index) else _PLAIN
                found.append([x for x in values if isinstance(x, kinds)])
                pending += [x for x in values if not isinstance(x, _PLAIN)]
        return cls(found)

    @cached_property
    def constants(self) -> list[float]:
        """The numbers of the smallest groups, where a step would keep a sentinel or a few codes."""
        groups = sorted((group for group, _ in self.as_type(np.dtype(float))), key=len)
        return [*dict.fromkeys(x for group in groups for x in group)][:_MOST_CONSTANTS]

    def as_type(self, dtype: np.dtype[Any]) -> list[tuple[list[Any], bool]]:
        """Return of each group what a column of this type can hold, and whether it holds None."""
        if dtype not in self._typed:
            groups = ((_as_type(group, dtype), None in group) for group in self.groups)
            self._typed[dtype] = [each for each in groups if each[0]]
        return self._typed[dtype]


def _as_type(group: Iterable[Any], dtype: np.dtype[Any]) -> list[Any]:
    if dtype.kind in "Ob":
        return [x for x in group if isinstance(x, str if dtype.kind == "O" else bool)]
    if dtype.kind not in "iuf":
        return []
    # A step may spell numbers before it encodes them.
    spelled = (Decimal(x) if isinstance(x, str) and _NUMBER.fullmatch(x) else x for x in group)
    numbers: list[Any] = [x for x in spelled if isinstance(x, int | float | Decimal)]
    low, high = -(10**38), 10**38
    if dtype.kind != "f":
        low, high = np.iinfo(dtype).min, np.iinfo(dtype).max
    numbers = [x for x in numbers if low <= x <= high]
    if dtype.kind == "f":
        return [int(x) if x == int(x) and abs(x) < 2**53 else float(x) for x in numbers]
    return [int(x) for x in numbers if x == int(x)]


def _may_hold_labels(group: Collection[Any]) -> bool:
    """Fractions are labels only in the order that an encoder gives them. Others are statistics."""
    if len(group) > limits.CATEGORIES.most:
        return False
    if not isinstance(group, np.ndarray) or group.dtype.kind != "f":
        return True
    numbers = group[np.isfinite(group)]
    return bool((numbers % 1 == 0).all() or (np.diff(numbers) > 0).all())


def _groups(holder: Any) -> Iterable[Collection[Any]]:
    match holder:
        case Mapping():
            return holder.keys(), holder.values()
        case list() | tuple() | set() | frozenset() | pd.Index():
            return [holder]
        case np.ndarray():
            return [holder] if holder.ndim == 1 else []
        case pd.Series():
            return holder.index, holder.to_numpy()
        case pd.DataFrame():
            return holder.index, [column for _, column in holder.items()]
        case pd.CategoricalDtype():
            return [[holder.categories]]
        case partial():
            return [[holder.func, holder.args, holder.keywords]]
        case CodeType():
            return [holder.co_consts]
        case FunctionType():
            return (
                [] if str(holder.__module__).partition(".")[0] in _LIBRARIES else [_used_by(holder)]
            )
        case ModuleType() | type():
            return []
    own = {} if type(holder).__module__.partition(".")[0] in _LIBRARIES else vars(type(holder))
    shared = [x for x in own.values() if isinstance(x, _CONTAINERS)]
    method = inspect.unwrap(getattr(type(holder), "transform", len))
    return [[*getattr(holder, "__dict__", {}).values(), *shared, method]]


def _used_by(function: FunctionType) -> list[Any]:
    """Return a function's code and the values that it names, but no function of another module."""
    named = inspect.getclosurevars(function)
    values = [*named.nonlocals.values(), *named.globals.values(), function.__defaults__]
    own = (x for x in values if not inspect.isfunction(x) or x.__module__ == function.__module__)
    return [function.__code__, *own]
