"""Finds the labels and numbers that fitted steps may know, wherever they keep them.

These are only guesses. Passing each through the steps shows which of them matter.
"""

from __future__ import annotations

import inspect
from collections.abc import Collection, Iterable, Mapping
from functools import partial
from types import CodeType, FunctionType, ModuleType, NoneType
from typing import Any

import numpy as np
import pandas as pd

from swift_spark.base import limits

Vocabulary = list[list[Any]]

_PLAIN = (str, int, float)
_CONTAINERS = (Mapping, list, tuple, set, frozenset)


def vocabulary_of(fitted: Any) -> Vocabulary:
    """Return the plain values that an object holds, in the groups in which it holds them.

    >>> vocabulary_of({"city": np.array(["Oslo", "Rome"])})
    [['city'], ['Oslo', 'Rome']]
    """
    found, pending = [], [fitted]
    visited: dict[int, Any] = {}  # Holding each object keeps its id from being reused.
    while pending:
        if id(each := pending.pop()) in visited:
            continue
        visited[id(each)] = each
        for group in _groups(each):
            if len(group) <= limits.CATEGORIES.most:
                values = [x.item() if isinstance(x, np.generic) else x for x in group]
                # In an array None is a label. Elsewhere it is a setting.
                kinds = (*_PLAIN, NoneType) if isinstance(group, np.ndarray | pd.Index) else _PLAIN
                found.append([x for x in values if isinstance(x, kinds)])
                pending += [x for x in values if not isinstance(x, _PLAIN)]
    return [group for group in found if group]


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
            return [_used_by(holder)]
        case ModuleType() | type():
            return []
    shared = [x for x in vars(type(holder)).values() if isinstance(x, _CONTAINERS)]
    method = inspect.unwrap(getattr(type(holder), "transform", len))
    return [[*getattr(holder, "__dict__", {}).values(), *shared, method]]


def _used_by(function: FunctionType) -> list[Any]:
    """Return a function's code and the values that it names, but no function of another module."""
    named = inspect.getclosurevars(function)
    values = [*named.nonlocals.values(), *named.globals.values(), function.__defaults__]
    own = (x for x in values if not inspect.isfunction(x) or x.__module__ == function.__module__)
    return [function.__code__, *own]
