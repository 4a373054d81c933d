"""Reads and writes whole files: on the driver's disk, or at any URI that Spark can reach."""

from __future__ import annotations

import os
import re
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from swift_spark.base.limits import Limit
from swift_spark.errors import StorageError

Location = str | os.PathLike[str]


def is_remote(path: Location) -> bool:
    """Whether the path names one of Hadoop's file systems rather than the driver's disk."""
    return bool(re.match(r"(?!file:)[a-z][a-z0-9+.-]+:/", os.fspath(path), re.IGNORECASE))


def read_bytes(path: Location, limit: Limit) -> bytes:
    """Return the content of a file, unless it is larger than the limit."""
    with _reporting("read", path):
        if not is_remote(path):
            with _local(path).open("rb") as file:
                limit.check(os.fstat(file.fileno()).st_size, f"The file {path}")
                return file.read()
        hadoop = _Hadoop(path)
        limit.check(hadoop.system.getFileStatus(hadoop.path).getLen(), f"The file {path}")
        stream = hadoop.system.open(hadoop.path)
        try:
            return bytes(hadoop.jvm.org.apache.commons.io.IOUtils.toByteArray(stream))
        finally:
            stream.close()


def list_folder(path: Location) -> list[str] | None:
    """Return the sorted names in a folder, or None if the path is a file."""
    with _reporting("read", path):
        if not is_remote(path):
            return sorted(os.listdir(_local(path))) if not _local(path).is_file() else None
        hadoop = _Hadoop(path)
        if not hadoop.system.getFileStatus(hadoop.path).isDirectory():
            return None
        return sorted(entry.getPath().getName() for entry in hadoop.system.listStatus(hadoop.path))


def write_bytes(path: Location, content: bytes) -> None:
    """Write beside the target and rename, so that a failure leaves the old file whole."""
    draft_name = f".swift-spark-{uuid.uuid4().hex}.tmp"
    with _reporting("write", path):
        if is_remote(path):
            _Hadoop(path).replace(draft_name, content)
            return
        target = _local(path).resolve()
        target.parent.mkdir(parents=True, exist_ok=True)
        draft = target.with_name(draft_name)
        try:
            with draft.open("wb") as file:
                file.write(content)
                file.flush()
                os.fsync(file.fileno())
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)


def _local(path: Location) -> Path:
    return Path(re.sub(r"^file:(//)?", "", os.fspath(path))).expanduser()


@contextmanager
def _reporting(verb: str, path: Location) -> Iterator[None]:
    try:
        yield
    except StorageError:
        raise
    except Exception as error:
        if isinstance(error, OSError):
            cause = error.strerror or str(error)
        elif type(error).__module__.startswith(("py4j", "pyspark")):
            cause = str(getattr(error, "java_exception", error)).splitlines()[0]
        else:
            raise
        raise StorageError(
            f"Cannot {verb} {path}: {cause}. Check the path and its rights."
        ) from error


class _Hadoop:
    """A path on a Hadoop file system. Spark has no public call that writes a single file."""

    def __init__(self, path: Location) -> None:
        from pyspark.errors import PySparkException
        from pyspark.sql import SparkSession

        try:
            context: Any = SparkSession.active().sparkContext
        except PySparkException:
            raise StorageError(
                f"The path {path} needs a running classic Spark session. Start one first. Over "
                "Spark Connect, use a path that this process can open, such as one in /Volumes."
            ) from None
        self.jvm = context._jvm
        self.package = self.jvm.org.apache.hadoop.fs
        self.path = self.package.Path(os.fspath(path))
        self.settings = context._jsc.hadoopConfiguration()
        self.system = self.path.getFileSystem(self.settings)
        self.gateway = context._gateway

    def replace(self, draft_name: str, content: bytes) -> None:
        draft = self.package.Path(self.path.getParent(), draft_name)
        try:
            stream = self.system.create(draft)
            try:
                stream.write(content)
            finally:
                stream.close()
            if not self.system.exists(self.path) and self.system.rename(draft, self.path):
                return
            # Only FileContext can rename over an existing file in one step.
            rename = getattr(self.package, "Options$Rename")
            overwrite = self.gateway.new_array(rename, 1)
            overwrite[0] = rename.OVERWRITE
            context = self.package.FileContext.getFileContext(self.path.toUri(), self.settings)
            context.rename(draft, self.path, overwrite)
        finally:
            self.system.delete(draft, False)
