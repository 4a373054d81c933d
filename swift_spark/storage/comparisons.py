"""The form in which a monitor file holds a backtest's arrays."""

from __future__ import annotations

import re

import numpy as np

from swift_spark.alarms.thresholds import BREAK, PEERS, POOLED, ByComparison, last
from swift_spark.counts.codec import pack_as_text, unpack


def as_text(by_length: ByComparison) -> str:
    """Return the arrays packed, in base 64."""
    arrays = {f"{n} {kind}": x for n, by_kind in by_length.items() for kind, x in by_kind.items()}
    return pack_as_text(arrays)


def from_bytes(packed: bytes) -> ByComparison:
    """Undo `as_text`, given the decoded bytes. Anything else raises a ValueError."""
    found: ByComparison = {}
    for name, array in unpack(packed).items():
        parts = re.fullmatch(rf"([1-9]\d*) ({POOLED}|{PEERS}|{BREAK}|last [1-9]\d*)", name)
        if not parts or array.ndim != 3 or not (np.isfinite(array) & (array >= 0)).all():
            raise ValueError("its thresholds are impossible")
        found.setdefault(int(parts[1]), {})[parts[2]] = array
    if not all({POOLED, last(1)} <= by_kind.keys() for by_kind in found.values()):
        raise ValueError("it lacks thresholds")
    return found
