"""The array types that signatures use, and the compact form in which counts are held."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.integer[Any]]
Bools = NDArray[np.bool_]


def narrow(counts: Ints) -> Ints:
    """Return counts in the smallest type that holds them: most windows need a byte per bucket."""
    most = int(counts.max(initial=0))
    return counts.astype(np.min_scalar_type(most) if most < 2**32 else np.int64)
