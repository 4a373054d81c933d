"""Tells whether two paths or table names lead to the same place, however they are spelled."""

from __future__ import annotations

import os
import posixpath
import re
from fnmatch import fnmatchcase
from itertools import product
from typing import NamedTuple

from swift_spark.base import files


class _Route(NamedTuple):
    scheme: str
    host: str
    steps: tuple[str, ...]


class Place(NamedTuple):
    """A file, a folder, all that a glob matches, or a table.

    >>> Place.glob("hdfs://lake/in/*").overlaps(Place.file("hdfs://lake/out/../in/page.html"))
    True
    >>> Place.table("Risk.`Loans`").overlaps(Place.table("risk.loans"))
    True
    """

    routes: frozenset[_Route]
    is_file: bool = False
    is_glob: bool = False

    @classmethod
    def file(cls, path: files.Location) -> Place:
        return cls(_routes(os.fspath(path)), is_file=True)

    @classmethod
    def tree(cls, path: files.Location) -> Place:
        """A path and all that lies below it."""
        return cls(_routes(os.fspath(path)))

    @classmethod
    def glob(cls, pattern: str) -> Place:
        """All that Spark reads for this path, which may hold Hadoop's wildcards."""
        return cls(frozenset().union(*map(_routes, _alternatives(pattern))), is_glob=True)

    @classmethod
    def table(cls, name: str) -> Place:
        parts = [part.strip("`") for part in re.findall(r"`[^`]*`|[^.]+", name)]
        if len(parts) == 2 and "/" in parts[1]:  # Such as delta.`/lake/loans`.
            return cls.tree(parts[1])
        full = ["spark_catalog", "default"][: max(3 - len(parts), 0)] + parts
        return cls(frozenset([_Route("", "", (".".join(full).casefold(),))]))

    def overlaps(self, output: Place) -> bool:
        """Whether the output is this place, lies in it, or holds it."""
        return any(
            self._meets(ours.steps, theirs.steps, output.is_file)
            for ours, theirs in product(self.routes, output.routes)
            # A URI with no host means the default one, which could be any.
            if ours.scheme == theirs.scheme and len({ours.host, theirs.host} - {""}) < 2
        )

    def _meets(self, ours: tuple[str, ...], theirs: tuple[str, ...], is_file: bool) -> bool:
        pairs = list(zip(ours, theirs, strict=False))
        if all(step == name for step, name in pairs):
            return True
        if not self.is_glob or (is_file and len(theirs) < len(ours)):
            return False  # A glob passes over a file where it looks for a folder.
        return all(step == name or fnmatchcase(name, _as_fnmatch(step)) for step, name in pairs)


def _routes(path: str) -> frozenset[_Route]:
    if files.is_remote(path):
        scheme, host, rest = re.split(r":(?://([^/]*))?", path, maxsplit=1)
        return frozenset([_Route(scheme.lower(), (host or "").lower(), _steps(rest))])
    # Spark drops ".." before it follows links, and the disk does so afterwards. A link that leads
    # out of a folder is still read with that folder, so the path also counts as it is written.
    local = files.local_path(path)
    written = os.path.abspath(local)
    spellings = written, os.path.realpath(written), os.path.realpath(local)
    return frozenset(_Route("file", "", _steps(each)) for each in spellings)


def _steps(path: str) -> tuple[str, ...]:
    return tuple(filter(None, posixpath.normpath(f"/{path}").split("/")))


def _alternatives(pattern: str) -> set[str]:
    """Spell out each ``{a,b}``, since it can span folders."""
    if not (group := re.search(r"(?<!\\)\{([^{}]*)\}", pattern)):
        return {pattern}
    before, after = pattern[: group.start()], pattern[group.end() :]
    return {each for word in group[1].split(",") for each in _alternatives(before + word + after)}


def _as_fnmatch(step: str) -> str:
    """Hadoop negates a set with ``^``, and escapes with a backslash."""
    return re.sub(r"\\(.)|\[\^", lambda found: f"[{found[1]}]" if found[1] else "[!", step)
