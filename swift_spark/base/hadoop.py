"""One file on a Hadoop file system. Spark has no public call that reads or writes a single file."""

from __future__ import annotations

from contextlib import closing, suppress
from typing import Any

from swift_spark.errors import StorageError


class HadoopFile:
    """A path on the file systems of the running session.

    Only HDFS can rename over a file in one step. Elsewhere a write sets the old file aside first,
    and reads find it there for as long as no new file has taken its place.
    """

    def __init__(self, uri: str) -> None:
        from pyspark.errors import PySparkException
        from pyspark.sql import SparkSession

        try:
            spark: Any = SparkSession.active()
            self._gateway = spark.sparkContext._gateway
        except PySparkException:
            raise StorageError(
                f"The path {uri} needs a running classic Spark session. Start one first. Over "
                "Spark Connect, use a path that this process can open, such as one in /Volumes."
            ) from None
        self._apache = self._gateway.jvm.org.apache
        self._path = self._apache.hadoop.fs.Path(uri)
        # Unlike the context's settings, these include what `spark.conf.set` has set.
        self._system = self._path.getFileSystem(spark._jsparkSession.sessionState().newHadoopConf())

    def location(self) -> str:
        """Return the whole URI or, for a file on the driver's disk, its plain path."""
        qualified = self._system.makeQualified(self._path)
        is_local = qualified.toUri().getScheme() == "file"
        return qualified.toUri().getPath() if is_local else qualified.toString()

    def delete(self) -> None:
        if not self._system.delete(self._path, False) and self._system.exists(self._path):
            raise OSError("the file system refused")
        self._discard(self._aside())

    def exists(self) -> bool:
        return self._system.exists(self._current())

    def is_folder(self) -> bool:
        return self._system.getFileStatus(self._current()).isDirectory()

    def size(self) -> int:
        return self._system.getFileStatus(self._current()).getLen()

    def names(self) -> list[str]:
        return [entry.getPath().getName() for entry in self._system.listStatus(self._path)]

    def read(self, size: int | None = None) -> bytes:
        """Return the content, or at most its first `size` bytes."""
        io = self._apache.commons.io
        with closing(self._system.open(self._current())) as stream:
            part = stream if size is None else io.input.BoundedInputStream(stream, size)
            return bytes(io.IOUtils.toByteArray(part))

    def replace(self, draft_name: str, content: bytes) -> None:
        """Write a draft beside the file, and put it in the file's place."""
        if self.exists() and self.is_folder():
            raise IsADirectoryError("Is a directory")
        draft = self._beside(draft_name)
        try:
            with closing(self._system.create(draft)) as stream:
                stream.write(content)
            if self._system.getClass().getSimpleName() == "DistributedFileSystem":
                self._rename_over(draft)
            else:
                self._swap_in(draft)
        finally:
            self._discard(draft)

    def _rename_over(self, draft: Any) -> None:
        option = getattr(self._apache.hadoop.fs, "Options$Rename")
        options = self._gateway.new_array(option, 1)
        options[0] = option.OVERWRITE
        self._system.rename(draft, self._path, options)

    def _swap_in(self, draft: Any) -> None:
        aside = self._aside()
        try:
            if self._system.exists(self._path):
                self._discard(aside)
                self._rename(self._path, aside)
            self._rename(draft, self._path)
        except BaseException:
            with suppress(Exception):  # If it cannot go back, it is read where it is.
                if not self._system.exists(self._path):
                    self._rename(aside, self._path)
            raise
        self._discard(aside)

    def _rename(self, source: Any, target: Any) -> None:
        if not self._system.rename(source, target):
            raise OSError(f"the file system refused to rename {source.getName()}")

    def _discard(self, path: Any) -> None:
        with suppress(Exception):  # A stray hidden file must not hide how the write went.
            self._system.delete(path, False)

    def _current(self) -> Any:
        is_aside = not self._system.exists(self._path) and self._system.exists(self._aside())
        return self._aside() if is_aside else self._path

    def _aside(self) -> Any:
        return self._beside(f".swift-spark-{self._path.getName()}.old")

    def _beside(self, name: str) -> Any:
        # Joined as text, since Hadoop would read a name with a colon as a URI of its own.
        return self._apache.hadoop.fs.Path(f"{self._path.toString().rpartition('/')[0]}/{name}")
