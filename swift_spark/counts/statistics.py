"""The named arrays that a scan leaves of some rows. Executors use this module too."""

from collections.abc import Mapping
from typing import Any

from numpy.typing import NDArray

Statistics = Mapping[str, NDArray[Any]]

# Every scan gathers these two. A signal may ask for more.
BUCKETS = "buckets"  # The rows in each bucket of each column.
OUTSIDE = "outside"  # For each column, the rows outside its range in the reference.

# Where the trees ran on a sample, its counts are scaled up to all rows, so that they add like the
# others. These three sums tell what they are worth: the rows that were run, the rows that those
# stand for, and the variance of a count for each unit of ``share * (1 - share)``.
SAMPLE = "sample"
N_RUN, N_SCALED, VARIANCE = range(3)

# With a label column: the rows that have a label, and those that left the source without one.
# All that rests on labels has a name that begins so. The outcomes have a half for each of two.
LABELS, OUTCOMES = "labels", "labels by outcome"
N_LABELLED, N_LOST = range(2)


def draws_per_row(statistics: Statistics) -> NDArray[Any]:
    """Return the independent draws that a scaled row is worth, as a column: at most 1."""
    sums = statistics[SAMPLE]
    return sums[..., [N_SCALED]] / sums[..., [VARIANCE]]
