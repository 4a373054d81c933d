"""What becomes of stored counts when their periods are scanned again. Counts outlive their rows."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from swift_spark.counts.cells import WHOLE, Slice
from swift_spark.counts.summary import Summary


class Stretch(NamedTuple):
    """Rows that were counted together: one period, or several in a migrated window."""

    start: int
    end: int
    cells: dict[Slice, Summary]

    @property
    def whole(self) -> Summary:
        return self.cells[WHOLE]


class Restated(NamedTuple):
    """The stretches that hold from now on, in order.

    Of those that have fewer rows in the source, `kept` has the starts whose stored counts stay, and
    `shrunk` the others.
    """

    stretches: list[Stretch]
    kept: list[int]
    shrunk: list[int]


def restate(
    stored: Sequence[Stretch], scanned: Sequence[Stretch], forced_from: int | None
) -> Restated:
    """Join the stored and the scanned stretches of one span of time, both in order.

    From `forced_from` on, the user has asked for the source's rows, even if they are fewer.
    """
    starts, found = [each.start for each in scanned], {each.start: each for each in scanned}
    kept, shrunk = list[int](), list[int]()
    for position, old in enumerate(stored):
        first = bisect_left(starts, old.start)
        within = scanned[first : bisect_left(starts, old.end)]
        new = Summary.total(old.whole.layout, [each.whole for each in within])
        is_forced = forced_from is not None and old.start >= forced_from
        # Retention deletes from the oldest row on, so it can only have cut into the first period.
        if _replaces(old.whole, new, is_forced, is_first=not first, follows_loss=position > 0):
            shrunk += [old.start] * (new.n_rows < old.whole.n_rows)
            continue
        kept.append(old.start)
        for each in within:
            del found[each.start]
        found[old.start] = old
    return Restated([found[start] for start in sorted(found)], kept, shrunk)


def _replaces(
    old: Summary, new: Summary, is_forced: bool, *, is_first: bool, follows_loss: bool
) -> bool:
    gains = np.maximum(new.counts.astype(np.int64) - old.counts.astype(np.int64), 0)
    # At least so many rows were not there before. Deleting rows raises no bucket's count.
    n_new = int(np.add.reduceat(gains, old.layout.starts[:-1]).max())
    n_fewer = old.n_rows - new.n_rows
    if n_new + n_fewer == 0:  # Every stored row may still be there.
        return True
    if not new.n_rows or not np.isin(old.periods, new.periods).all():
        return False
    if is_forced and not (is_first and follows_loss):
        return True
    return n_new > (n_fewer if is_first else 0)
