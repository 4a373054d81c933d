"""Where a table of counts or results lives."""

from __future__ import annotations

import posixpath
import re
from typing import Literal, Self

from pydantic import Field, model_validator

from swift_spark.base.settings import Section

_NAME = r"(\w+|`[^`$]+`)"


class PathOrTable(Section):
    """A path, or a table of the catalog."""

    path: str | None = Field(default=None, min_length=1)
    table: str | None = None

    @model_validator(mode="after")
    def _one_place(self) -> Self:
        if (self.path is None) == (self.table is None):
            raise ValueError("give either path or table")
        # The name goes into SQL, so it must be a name and nothing more.
        if self.table is not None and not re.fullmatch(rf"{_NAME}(\.{_NAME})*", self.table):
            raise ValueError(f"{self.table!r} is not a table name such as catalog.schema.table")
        return self

    def __str__(self) -> str:
        return str(self.path or self.table)


class Target(PathOrTable):
    """A place that rows are written to."""

    format: Literal["parquet", "delta", "iceberg"] = "parquet"

    @model_validator(mode="after")
    def _format_fits(self) -> Self:
        if self.table and "format" not in self.model_fields_set:
            raise ValueError("a table needs its format: parquet, delta or iceberg")
        if self.path and self.format == "iceberg":
            raise ValueError("Iceberg needs a table of a catalog, not a path")
        return self

    def seen_from(self, other: Target) -> str:
        """Return a name for this place that stays the same when a folder with both is moved."""
        return posixpath.relpath(f"/{self}", f"/{other}") if self.path and other.path else str(self)
