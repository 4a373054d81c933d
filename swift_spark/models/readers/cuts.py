"""Turns a library's thresholds into cuts: the smallest float64 that each split sends right."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from swift_spark.base.arrays import Floats

# For rounding, infinity acts as the number that would follow the largest float32.
_PAST_FLOAT32 = 2.0**128


@np.errstate(over="ignore")
def above(thresholds: Floats) -> Floats:
    """Return the cuts of splits that send ``x <= threshold`` left, compared as float64."""
    cuts = np.nextafter(thresholds, np.inf)
    return np.where(cuts == np.inf, np.nan, cuts)


@np.errstate(over="ignore")
def at_float32(thresholds: NDArray[Any]) -> Floats:
    """Return the cuts of splits that send ``float32(x) < float32(threshold)`` left."""
    upper = thresholds.astype(np.float32)
    ends = np.array([np.nextafter(upper, np.float32(-np.inf)), upper], dtype=np.float64)
    middle = ends.clip(-_PAST_FLOAT32, _PAST_FLOAT32).mean(axis=0)
    # A tie rounds to the even neighbour, which may be the lower one.
    cuts = np.where(middle.astype(np.float32) < upper, np.nextafter(middle, np.inf), middle)
    return np.where(upper == -np.inf, -np.inf, cuts)


@np.errstate(over="ignore")
def above_float32(thresholds: Floats) -> Floats:
    """Return the cuts of splits that send ``float32(x) <= threshold`` left."""
    nearest = thresholds.astype(np.float32)
    first = np.where(nearest > thresholds, nearest, np.nextafter(nearest, np.float32(np.inf)))
    return np.where(thresholds == np.inf, np.nan, at_float32(first))
