"""The groups that rows are counted in."""

from typing import NamedTuple


class Slice(NamedTuple):
    """The rows in which a slice column or expression has one value. No key means all rows."""

    key: str | None = None
    value: str | None = None

    def __str__(self) -> str:
        value = "null" if self.value is None else self.value
        return "all rows" if self.key is None else f"{self.key} = {value}"

    @property
    def rank(self) -> tuple[bool, str, bool, str]:
        """A key that sorts the whole table first and null values last."""
        return self.key is not None, self.key or "", self.value is None, self.value or ""


WHOLE = Slice()


class Cell(NamedTuple):
    """One slice in one window or period, named by its start. Rows without a time have none."""

    start: int | None
    slice: Slice = WHOLE
