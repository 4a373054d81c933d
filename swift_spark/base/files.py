"""Reads and writes whole files: on the driver's disk, or at any URI that Spark can reach."""

from __future__ import annotations

import os
import re
import stat
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from swift_spark.base.hadoop import HadoopFile
from swift_spark.base.limits import Limit
from swift_spark.errors import StorageError

Location = str | os.PathLike[str]


def is_remote(path: Location) -> bool:
    """Whether the path names one of Hadoop's file systems rather than the driver's disk."""
    return bool(re.match(r"(?!file:)[a-z][a-z0-9+.-]+:/", os.fspath(path), re.IGNORECASE))


def local_path(path: Location) -> Path:
    """Return a location that is not remote as a path. As in Spark, ``%20`` stays as it is.

    >>> local_path("file:///lake/a.json").as_posix()
    '/lake/a.json'
    """
    plain = re.sub(r"^file:(//(localhost(?=/))?)?", "", os.fspath(path), flags=re.IGNORECASE)
    return Path(os.path.expanduser(plain))


def read_bytes(path: Location, limit: Limit | None = None) -> bytes:
    """Return the content of a file, unless it is larger than the limit."""
    with _reporting("read", path):
        if not is_remote(path):
            with local_path(path).open("rb") as file:
                if limit:
                    limit.check(os.fstat(file.fileno()).st_size, f"The file {path}")
                return file.read()
        remote = HadoopFile(os.fspath(path))
        if limit:
            limit.check(remote.size(), f"The file {path}")
        return remote.read()


def list_folder(path: Location) -> list[str] | None:
    """Return the sorted names in a folder, or None if the path is a file."""
    with _reporting("read", path):
        if not is_remote(path):
            return None if local_path(path).is_file() else sorted(os.listdir(local_path(path)))
        remote = HadoopFile(os.fspath(path))
        return sorted(remote.names()) if remote.is_folder() else None


def names_in(path: Location) -> list[str]:
    """Return the names in a folder: none if it does not exist, and one empty name for a file."""
    with _reporting("read", path):
        exists = (
            HadoopFile(os.fspath(path)).exists() if is_remote(path) else local_path(path).exists()
        )
    names = list_folder(path) if exists else []
    return [""] if names is None else names


def delete(path: Location) -> None:
    """Remove a file, if it is there, with the checksum that Hadoop keeps beside a local one."""
    with _reporting("delete", path):
        if is_remote(path):
            HadoopFile(os.fspath(path)).delete()
            return
        file = local_path(path)
        for each in (file, file.with_name(f".{file.name}.crc")):
            each.unlink(missing_ok=True)


def peek_target(path: Location, size: int) -> bytes | None:
    """Return the first bytes that a write would replace, or None for a folder or a device."""
    with _reporting("write", path):
        if is_remote(path):
            remote = HadoopFile(os.fspath(path))
            if not remote.exists():
                return b""
            return None if remote.is_folder() else remote.read(size)
        target = _target(path)
        try:
            if not stat.S_ISREG(target.stat().st_mode):
                return None
        except FileNotFoundError:
            return b""
        with target.open("rb") as file:
            return file.read(size)


def write_bytes(path: Location, content: bytes) -> None:
    """Write beside the target and rename, so that a failure leaves the old file whole.

    This replaces any file. For a path that a user names, see `outputs`.
    """
    draft_name = f".swift-spark-{uuid.uuid4().hex}.tmp"
    with _reporting("write", path):
        if is_remote(path):
            HadoopFile(os.fspath(path)).replace(draft_name, content)
            return
        target = _target(path)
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


def _target(path: Location) -> Path:
    """A write goes through links, and leaves them in place."""
    return Path(os.path.realpath(local_path(path)))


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
