"""Every size limit of the product. Past one, the job is refused before it can exhaust a machine."""

from typing import NamedTuple

from swift_spark.errors import LimitError


class Limit(NamedTuple):
    """The most that is allowed of something, and what to do about having more."""

    most: int
    unit: str
    remedy: str

    def check(self, found: int, subject: str) -> None:
        """Refuse when `subject` has more than the limit allows."""
        if found > self.most:
            raise LimitError(
                f"{subject} has more than {self.most:,} {self.unit}, which is the limit. "
                f"{self.remedy}"
            )


_SMALLER_MODEL = "Monitor a smaller model."
_FEWER_CELLS = "Use longer windows, fewer slices, or a later start."

FEATURES = Limit(5_000, "features", _SMALLER_MODEL)
CLASSES = Limit(100, "classes", _SMALLER_MODEL)
TREES = Limit(100_000, "trees", _SMALLER_MODEL)
NODES = Limit(30_000_000, "tree nodes", "Limit the depth of the trees.")
DEPTH = Limit(500, "levels", "Limit the depth of the trees.")
CATEGORIES = Limit(200_000, "categories", "Group the rare categories before training.")
BUCKETS = Limit(5_000_000, "buckets", "Limit the depth of the trees.")
CATEGORY_ROUTES = Limit(1_000_000_000, "pairs of a category and a split", _SMALLER_MODEL)

SLICE_COLUMNS = Limit(20, "slice columns", "Spread them over several monitors.")
SLICE_VALUES = Limit(1_000, "distinct values", "Slice by something coarser.")
WINDOWS = Limit(50_000, "windows", "Look for stray dates, or use longer windows or a later start.")
CELLS = Limit(500_000, "pairs of a window and a slice", _FEWER_CELLS)
COUNTS = Limit(1_000_000_000, "counts (windows x slices x buckets)", _FEWER_CELLS)
RESULT_ROWS = Limit(10_000_000, "result rows (windows x slices x features)", _FEWER_CELLS)

SEGMENT_COLUMNS = Limit(500, "candidate columns", "Name the likely ones in by.")

CONFIG_BYTES = Limit(2**20, "bytes", "Check that it is the YAML file that you meant.")
MODEL_BYTES = Limit(2**30, "bytes", _SMALLER_MODEL)
MONITOR_BYTES = Limit(2**30, "bytes", "Fit with fewer slices.")
