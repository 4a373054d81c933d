"""Decodes the UBJSON that XGBoost writes. XGBoost's own decoder trusts every length in a file."""

from io import BytesIO
from typing import Any

import numpy as np

_NUMBERS = {b"i": "i1", b"U": "u1", b"I": ">i2", b"l": ">i4", b"L": ">i8", b"d": ">f4", b"D": ">f8"}
_CONSTANTS = {b"Z": None, b"T": True, b"F": False}


def loads(content: bytes) -> Any:
    r"""Return the document, with NumPy arrays for its typed lists.

    >>> loads(b"{i\x01a[$U#i\x02\x07\x09}")
    {'a': array([7, 9], dtype=uint8)}
    """
    read = BytesIO(content).read

    def numbers(marker: bytes, count: int) -> Any:
        kind = np.dtype(_NUMBERS[marker])
        return np.frombuffer(read(count * kind.itemsize), kind, count)

    def length(marker: bytes) -> int:
        found = int(numbers(marker, 1)[0])
        if not 0 <= found <= len(content):
            raise ValueError("a length points outside the file")
        return found

    def array(marker: bytes) -> Any:
        if marker == b"$":
            kind, _, size = read(1), read(1), length(read(1))
            return numbers(kind, size)
        if marker == b"#":
            return [value(read(1)) for _ in range(length(read(1)))]
        return [] if marker == b"]" else [value(marker), *map(value, iter(lambda: read(1), b"]"))]

    def value(marker: bytes) -> Any:
        if marker == b"{":
            return {read(length(m)).decode(): value(read(1)) for m in iter(lambda: read(1), b"}")}
        if marker == b"[":
            return array(read(1))
        if marker == b"S":
            return read(length(read(1))).decode()
        return _CONSTANTS[marker] if marker in _CONSTANTS else numbers(marker, 1).item()

    return value(read(1))
