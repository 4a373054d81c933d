"""Proposes values that may have stood for "missing", which no XGBoost file records."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from functools import partial

import numpy as np

from swift_spark.base.arrays import Floats
from swift_spark.models.forest import LEAF, Forest
from swift_spark.models.readers.cuts import at_float32
from swift_spark.models.reading import Doubt, Rival

_MOST_RIVALS = 8
_LEAST_ROWS = 5
_NINES = 10.0 ** np.arange(2, 10) - 1


def doubt(forest: Forest) -> Doubt:
    """Return the doubt about a model that is read with NaN alone as missing."""
    numeric = [i for i, f in enumerate(forest.features) if f.codes is None or f.truncates]
    # Where training met no missing value, every split gives one the same side.
    sides = np.concatenate([tree.missing_left[tree.feature != LEAF] for tree in forest.trees])
    return Doubt(numeric, partial(_rivals, forest), is_faint=bool(sides.all() or not sides.any()))


def _rivals(
    forest: Forest, columns: Mapping[int, Floats], suspects: Sequence[int]
) -> Iterator[Rival]:
    found = (value for i in suspects for value in _conspicuous(columns[i]))
    for value in list(dict.fromkeys([0.0, *found]))[:_MOST_RIVALS]:
        text = repr(value).removesuffix(".0")
        cause = "a sparse matrix leaves zeros out" if value == 0 else "no model file records it"
        # Thresholds are mostly values that training took for numbers, if it saw lower ones too.
        cut = at_float32(np.array([value]))
        split_at = {int(i) for tree in forest.trees for i in tree.feature[tree.cut == cut]}
        yield Rival(
            f"{text} stood for a missing value in training ({cause})",
            f"Set missing={text}. If the served model does take {text} as a number, set "
            "missing=nan (in YAML, .nan)",
            {i: np.where(x == value, np.nan, x) for i, x in columns.items() if value in x},
            any((columns[i] < value).any() for i in split_at & columns.keys()),
        )


def _conspicuous(column: Floats) -> list[float]:
    """Return the values that repeat and look like no measurement."""
    values, counts = np.unique(column[~np.isnan(column)], return_counts=True)
    if len(values) < 2:
        return []
    span = max(values[-2] - values[1], 1)
    # A spike below zero, the only value below zero, one far out, or a highest of all nines.
    runner_up = np.sort(counts * (values < 0))[-2]
    is_odd = (values < 0) & (runner_up > 0) & (counts > _LEAST_ROWS * runner_up)
    is_odd[0] |= values[0] < 0 <= values[1] or values[1] - values[0] > span
    is_odd[-1] |= values[-1] - values[-2] > span or values[-1] in _NINES
    return list(values[is_odd & (counts >= _LEAST_ROWS)].tolist())
