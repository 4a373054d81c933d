"""Stops a run at one of its writes, as a kill would."""

from contextlib import contextmanager, suppress
from itertools import count

import pytest

from swift_spark.storage.tables.folders import FileFolders, SparkFolders


class Killed(BaseException):
    pass


@contextmanager
def cut_off(step):
    """Let only `step` folders be written. Yields a list that is filled if that stops any."""
    was_cut, steps = [], count()

    def until_killed(write):
        def guarded(*arguments):
            if next(steps) >= step:
                was_cut.append(True)
                raise Killed
            write(*arguments)

        return guarded

    with pytest.MonkeyPatch.context() as patch, suppress(Killed):
        for kind in (FileFolders, SparkFolders):
            patch.setattr(kind, "write_aside", until_killed(kind.write_aside))
        yield was_cut
