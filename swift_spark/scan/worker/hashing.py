"""Tells rows apart by their buckets alone, so that equal rows get the same lot in any partition."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from swift_spark.base.arrays import Floats, Ints, Numbers

HASH_BINS = 256
# A row is common if the fit saw it so many times. That bounds how many can be.
_LEAST_COMMON, _MOST_COMMON = 10, 10_000


def hashes_of(buckets: Sequence[Ints] | Ints) -> Ints:
    """Return 32 bits for each row, given the buckets of each feature."""
    factors = _mixed(np.arange(1, len(buckets) + 1, dtype=np.uint32)) | np.uint32(1)
    total, term = np.ones((2, len(buckets[0])), np.uint32)
    for column, factor in zip(buckets, factors, strict=True):
        total += np.multiply(column, factor, out=term, dtype=np.uint32)
    return _mixed(total)


def common_hashes(buckets: Ints) -> Ints:
    """Return the hashes of the rows that a sample has many of."""
    hashes, times = np.unique(hashes_of(buckets), return_counts=True)
    return hashes[times >= max(_LEAST_COMMON, buckets.shape[1] / _MOST_COMMON)].astype(np.int64)


def bins_and_tiers(hashes: Ints) -> tuple[Ints, Ints]:
    """Return a bin from each hash's last 8 bits, and a tier from the zeros that it begins with."""
    n_zeros = 24 - np.frexp((hashes >> np.uint32(8)).astype(np.float32))[1]
    return (hashes % HASH_BINS).astype(np.int16), (n_zeros // 2).astype(np.int8)


def crowding(hashes: Numbers) -> Floats:
    """Estimate how many rows equal a typical row, itself included, from the rows per hash bin."""
    return np.asarray(np.maximum(hashes.var(axis=-1) / np.maximum(hashes.mean(axis=-1), 1e-9), 1))


def _mixed(words: Ints) -> Ints:
    """MurmurHash3's last step, after which each bit depends on all."""
    for shift, factor in ((16, 0x85EBCA6B), (13, 0xC2B2AE35), (16, 1)):
        words = (words ^ (words >> np.uint32(shift))) * np.uint32(factor)
    return words
