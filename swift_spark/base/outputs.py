"""Keeps an output from replacing anything but an earlier output of its own kind."""

from __future__ import annotations

import json
import os
from collections.abc import Callable
from typing import NamedTuple

from swift_spark.base import files
from swift_spark.errors import StorageError

_HEAD_BYTES = 2**16


class Output(NamedTuple):
    """A kind of file that we write, known by how its text begins once white space is removed."""

    name: str
    recognizes: Callable[[str], bool]

    def check(self, path: files.Location) -> None:
        """Refuse unless the path is free, or holds an empty file or one of this kind."""
        head = files.peek_target(path, _HEAD_BYTES)
        if head is None or os.fspath(path).endswith("/"):
            raise StorageError(
                f"Cannot write the {self.name} to {path}: that is a folder or a device. "
                "Give the path of a file."
            )
        if head and not self.recognizes(_squeezed(head)):
            raise StorageError(
                f"Cannot write the {self.name} to {path}: the file there is not a {self.name} of "
                "swift_spark, and would be lost. Give another path, or remove that file first."
            )

    def write(self, path: files.Location, content: bytes) -> None:
        """Check the path, and write so that a failure leaves the old file whole."""
        self.check(path)
        files.write_bytes(path, content)


def _squeezed(head: bytes) -> str:
    """Undo what editors and formatters do: another encoding, a BOM, indents and line ends."""
    return "".join(head.decode(json.detect_encoding(head), "replace").split())


def _is_monitor(text: str) -> bool:
    opening = '{"format":"swift-spark-monitor"'
    return bool(text) and opening.startswith(text[: len(opening)])  # It may be cut off anywhere.


def _is_report(text: str) -> bool:
    opening = '<!doctypehtml><htmllang="en"><head><metacharset="utf-8">'
    generator = '<metaname="generator"content="swift_spark">'
    # The first pages named no generator.
    heading = '</head><body><mainclass="swift"><pclass="kicker">Modeldriftreport</p>'
    return text.startswith(opening + generator) or (text.startswith(opening) and heading in text)


MONITOR = Output("monitor", _is_monitor)
REPORT = Output("report", _is_report)
