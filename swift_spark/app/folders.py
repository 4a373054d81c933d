"""Refuses a folder that Spark would read only in part."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import PurePosixPath
from urllib.parse import unquote

from pyspark.sql import SparkSession

from swift_spark.errors import DataError

NESTED = "To read subfolders, set the option recursiveFileLookup to true."
_PLAIN_FILES = ("parquet", "orc", "csv", "json", "avro", "xml", "text")


def refuse_skipped_files(
    spark: SparkSession, path: str, file_format: str, options: Mapping[str, str]
) -> None:
    """Spark enters only subfolders such as ``day=1``, and then skips the files beside them.

    To read the rest unasked would be a guess: a subfolder may as well be an archive.
    """
    if file_format not in _PLAIN_FILES or "recursivefilelookup" in options:
        return

    def listing(**more: str) -> list[PurePosixPath]:
        files = spark.read.load(path, "binaryFile", None, **options, **more).inputFiles()
        return sorted(PurePosixPath(unquote(file)) for file in files)

    every = [file for file in listing(recursivefilelookup="true") if not file.name.startswith("_")]
    if len({file.parent for file in every}) < 2:
        return
    found = set(listing()).intersection(every)
    depth = max(map(_partition_depth, found), default=0)
    read = {file for file in found if _partition_depth(file) == depth}
    endings = {f".{file_format}", *map(_ending, read)}
    skipped = [
        file
        for file in every
        if file not in read
        and _ending(file) in endings
        and file.match(options.get("pathglobfilter", "*"))
    ]
    if skipped:
        raise DataError(
            f"Spark would skip {len(skipped)} of the files in {path}, such as {skipped[0]}. "
            f"{NESTED} That drops partition columns. To leave these files out, set it to false."
        )


def _partition_depth(file: PurePosixPath) -> int:
    return sum("=" in folder for folder in file.parent.parts)


def _ending(file: PurePosixPath) -> str:
    return PurePosixPath(file.name.lower().removesuffix(".gz")).suffix
