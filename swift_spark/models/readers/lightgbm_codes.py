"""Proposes labels for the features that a LightGBM model knows by their codes alone."""

from __future__ import annotations

import re
import reprlib
from collections.abc import Iterator, Mapping, Sequence

import numpy as np
import pandas as pd

from swift_spark.base import limits
from swift_spark.base.arrays import Floats
from swift_spark.models.forest import Forest
from swift_spark.models.reading import Doubt, Rival

_MOST_RIVALS = 8
_BRIEF = reprlib.Repr()
_BRIEF.maxlist = 30


def doubt(forest: Forest, infos: Sequence[str], footer: str) -> Doubt:
    """Return the doubt about features whose values in training, in `infos`, look like codes."""
    n_codes = {}
    for i, (feature, info) in enumerate(zip(forest.features, infos, strict=False)):
        if feature.truncates and feature.codes:
            n_codes[i] = int(max(feature.codes.values())) + 1
        # Ordered categories are split as numbers. Only Python's last line tells of them.
        elif feature.codes is None and "\npandas_categorical:" not in footer:
            span = re.fullmatch(r"\[0:(\d+)\]", info)
            n_codes[i] = int(span[1]) + 1 if span else 0
    n_codes = {i: n for i, n in n_codes.items() if 1 < n <= limits.CATEGORIES.most}
    names = forest.feature_names

    def rivals(columns: Mapping[int, Floats], suspects: Sequence[int]) -> Iterator[Rival]:
        found = {i: _labels(columns[i], n_codes[i]) for i in suspects}
        labels = {i: each for i, each in found.items() if each}
        alone = [(i,) for i in labels][:_MOST_RIVALS]
        for group in dict.fromkeys([tuple(labels), *alone]):
            setting = ", ".join(f"{names[i]!r}: {_BRIEF.repr(labels[i])}" for i in group)
            yield Rival(
                "training saw codes in place of these labels (the model holds no label map)",
                "Set categories to each feature's labels in the order of their codes, probably "
                f"{{{setting}}}. If a column does hold codes, list 0, 1, 2 and so on up to its "
                "highest",
                {i: _codes(columns[i], labels[i]) for i in group},
                all(_could_be_codes(labels[i], n_codes[i]) for i in group),
            )

    return Doubt(list(n_codes), rivals, is_of_codes=True)


def _labels(column: Floats, n_codes: int) -> list[float]:
    """Return the labels that pandas would have numbered so, or none if these are codes."""
    values = np.unique(column[np.isfinite(column)]).tolist()
    labels = [int(value) if value.is_integer() else value for value in values]
    if set(labels) <= set(range(n_codes)) or labels == list(range(len(labels))):
        return []
    if len(labels) >= n_codes:
        return labels
    # Rare labels may be absent here. That leaves their order known only if they count from one.
    from_one = range(1, n_codes + 1)
    return list(from_one) if set(labels) <= set(from_one) else []


def _could_be_codes(labels: list[float], n_codes: int) -> bool:
    """Whether these look like the codes with one gone and one new, and not like a series."""
    steps = set(np.diff(labels))
    is_series = steps == {1} or (len(steps) == 1 and len(labels) > 2)
    return not is_series and sum(label not in range(n_codes) for label in labels) == 1


def _codes(column: Floats, labels: list[float]) -> Floats:
    codes = pd.Index(labels, dtype=float).get_indexer(column)
    return np.where(codes < 0, np.nan, codes)
