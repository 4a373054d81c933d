"""The compact form in which statistics are stored."""

from __future__ import annotations

import json
import math
from base64 import b64decode, b64encode

import numpy as np
import pyarrow as pa

from swift_spark.base.arrays import narrow
from swift_spark.counts.statistics import Statistics

_TYPES = ("|u1", "<u2", "<u4", "<i8", "<f2", "<f8")
_MOST_BYTES = 2**33


def pack(statistics: Statistics) -> bytes:
    """Return a line of JSON with each array's name, type and shape, then their bytes under zstd."""
    arrays = {name: narrow(statistics[name]) for name in sorted(statistics)}
    header = [[name, array.dtype.str, *array.shape] for name, array in arrays.items()]
    data = pa.compress(b"".join(x.tobytes() for x in arrays.values()), "zstd", asbytes=True)
    return json.dumps(header, separators=(",", ":")).encode() + b"\n" + bytes(data)


def unpack(packed: bytes) -> Statistics:
    """Undo `pack`. Anything else raises a ValueError."""
    header, _, data = packed.partition(b"\n")
    try:
        entries = [
            (name, np.dtype(_TYPES[_TYPES.index(kind)]), shape)
            for name, kind, *shape in json.loads(header)
        ]
        sizes = [kind.itemsize * math.prod(shape) for _, kind, shape in entries]
        if sum(sizes) > _MOST_BYTES:
            raise ValueError("the counts are too large")
        raw, arrays = pa.decompress(data, sum(sizes), "zstd"), {}
        for (name, kind, shape), size in zip(entries, sizes, strict=True):
            arrays[name], raw = np.frombuffer(raw[:size], kind).reshape(shape), raw[size:]
    except (OSError, TypeError) as error:
        raise ValueError("the counts cannot be unpacked") from error
    return arrays


def pack_as_text(statistics: Statistics) -> str:
    """Return `pack` in base 64, for JSON."""
    return b64encode(pack(statistics)).decode()


def unpack_text(text: str) -> Statistics:
    """Undo `pack_as_text`."""
    return unpack(b64decode(text))
