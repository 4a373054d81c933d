"""Compiles functions with Numba, and keeps the machine code wherever a folder allows it."""

from __future__ import annotations

import os
from collections.abc import Callable
from tempfile import TemporaryFile
from typing import Any

from numba import njit
from numba.extending import is_jitted


def compiled(**options: Any) -> Callable[[Callable[..., Any]], Any]:
    """Like ``njit(cache=True)``, but with no writable folder each process compiles for itself."""

    def decorate(function: Callable[..., Any]) -> Any:
        try:
            cached = njit(cache=True, **options)(function)
            if is_jitted(cached):  # Not under NUMBA_DISABLE_JIT.
                # For a zipped package, Numba would try its folder only at the first call.
                folder = str(cached.stats.cache_path)
                os.makedirs(folder, exist_ok=True)
                TemporaryFile(dir=folder).close()
        except (OSError, RuntimeError):
            # No shared temporary folder instead: the cache is pickled, so others could plant code.
            return njit(**options)(function)
        return cached

    return decorate
