"""Spreads work that releases the interpreter lock over the driver's cores."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from joblib import cpu_count

Item = TypeVar("Item")
Result = TypeVar("Result")


def in_threads(work: Callable[[Item], Result], items: Sequence[Item]) -> Iterator[Result]:
    """Yield the results in the order of the items, so that sums do not depend on timing."""
    if len(items) < 2:
        yield from map(work, items)
        return
    with ThreadPoolExecutor(cpu_count()) as pool:
        yield from pool.map(work, items)


def spans(total: int, size: int) -> list[slice]:
    """Cut ``range(total)`` into slices of at most `size`."""
    return [slice(start, min(start + size, total)) for start in range(0, total, size)]
