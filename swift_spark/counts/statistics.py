"""The named arrays that a scan leaves of some rows. Executors use this module too."""

from collections.abc import Mapping
from typing import Any

from numpy.typing import NDArray

Statistics = Mapping[str, NDArray[Any]]

# Every scan gathers these two. A signal may ask for more.
BUCKETS = "buckets"  # The rows in each bucket of each column.
OUTSIDE = "outside"  # For each column, the rows outside its range in the reference.
