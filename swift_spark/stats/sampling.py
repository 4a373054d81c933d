"""Draws the counts that a random subset of rows would have, at a cost that ignores their number.

NumPy's multivariate hypergeometric sampler is several times slower, and refuses a billion rows.
"""

import math

import numpy as np

from swift_spark.base.arrays import Ints
from swift_spark.base.compiling import compiled

_GUIDE_STEPS = 8


@compiled(nogil=True, inline="always")
def uniform(state: Ints) -> float:
    """Return a number in [0, 1) by the SplitMix64 generator, whose state is one uint64."""
    state[0] += np.uint64(0x9E3779B97F4A7C15)
    bits = state[0]
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return np.int64((bits ^ (bits >> np.uint64(31))) >> np.uint64(11)) * 2.0**-53


@compiled(nogil=True, error_model="numpy")
def binomial(n: int, p: float, state: Ints) -> int:
    """Draw from the binomial law, for p up to a half."""
    odds = p / (1 - p)
    if n * p < 10:  # Few successes: walk up the distribution function.
        k, mass, left = 0, math.exp(n * math.log1p(-p)), uniform(state)
        while left > mass and k < n and mass > 0:
            left -= mass
            mass *= odds * (n - k) / (k + 1)
            k += 1
        return k

    # Hörmann's transformed rejection with squeeze (BTRS).
    spread = math.sqrt(n * p * (1 - p))
    b = 1.15 + 2.53 * spread
    a = -0.0873 + 0.0248 * b + 0.01 * p
    while True:
        u, v = uniform(state) - 0.5, uniform(state)
        edge = 0.5 - abs(u)
        x = np.floor((2 * a / edge + b) * u + n * p + 0.5)
        if not 0 <= x <= n:
            continue
        if edge >= 0.07 and v <= 0.92 - 4.2 / b:
            return int(x)
        mode = np.floor((n + 1) * p)
        height = math.lgamma(mode + 1) - math.lgamma(x + 1) + (x - mode) * math.log(odds)
        height += math.lgamma(n - mode + 1) - math.lgamma(n - x + 1)
        if math.log(v * (2.83 + 5.1 / b) * spread / (a / edge**2 + b)) <= height:
            return int(x)


@compiled(nogil=True)
def index_rows(pooled: Ints) -> tuple[Ints, Ints]:
    """Return each bucket's first row number, and a guide from a share of the rows to a bucket."""
    firsts = np.zeros(len(pooled) + 1, np.int64)
    for bucket in range(len(pooled)):
        firsts[bucket + 1] = firsts[bucket] + pooled[bucket]
    guide = np.zeros(_GUIDE_STEPS * len(pooled), np.int64)
    bucket = 0
    for step in range(len(guide)):
        while firsts[bucket + 1] <= int(step / len(guide) * firsts[-1]) - 1:
            bucket += 1
        guide[step] = bucket
    return firsts, guide


@compiled(nogil=True, error_model="numpy")
def draw(
    pooled: Ints, firsts: Ints, guide: Ints, size: int, state: Ints, drawn: Ints, spare: Ints
) -> None:
    """Fill `drawn` with the counts of a uniform subset of `size` rows, at most half of them all.

    Each round gives every undrawn row the same chance, and is thrown away if it overshoots. No
    step favours a row, so the subset is uniform. The last few rows are picked one by one.
    """
    total, needed = firsts[-1], size
    drawn[:] = 0
    while needed > 12 * len(pooled):
        chance = (needed - 2 * math.sqrt(needed)) / (total - size + needed)
        taken = 0
        for bucket in range(len(pooled)):
            spare[bucket] = binomial(pooled[bucket] - drawn[bucket], chance, state)
            taken += spare[bucket]
        if taken <= needed:
            for bucket in range(len(pooled)):
                drawn[bucket] += spare[bucket]
            needed -= taken
    while needed:
        share = uniform(state)
        row, bucket = int(share * total), guide[int(share * len(guide))]
        while firsts[bucket + 1] <= row:
            bucket += 1
        is_new = row - firsts[bucket] >= drawn[bucket]  # A bucket's first rows stand for the drawn.
        drawn[bucket] += is_new
        needed -= is_new
