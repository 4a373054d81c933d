"""The array types that signatures use, and the compact form in which counts are held."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.integer[Any]]
Bools = NDArray[np.bool_]
Numbers = NDArray[Any]


def narrow(totals: Numbers) -> Numbers:
    """Return counts in the smallest type that holds them: most windows need a byte per bucket."""
    if totals.dtype.kind == "f" or totals.dtype == np.uint8:
        return totals
    most = int(totals.max(initial=0))
    return totals.astype(np.min_scalar_type(most) if most < 2**32 else np.int64)


def widen(totals: Numbers) -> Numbers:
    """Return a copy in a type in which counts or sums can be added up."""
    return totals.astype(np.float64 if totals.dtype.kind == "f" else np.int64, order="C")
