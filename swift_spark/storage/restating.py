"""What becomes of stored counts when their periods are scanned again. Counts outlive their rows."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from swift_spark.base.arrays import widen
from swift_spark.counts.cells import WHOLE, Slice
from swift_spark.counts.labelled import compare_labels, n_labels, with_labels_of, with_lost_labels
from swift_spark.counts.summary import Summary


class Stretch(NamedTuple):
    """Rows that were counted together: one period, or several in a migrated window.

    With `may_end_early`, it is not known how far into its periods the rows reach.
    """

    start: int
    end: int
    cells: dict[Slice, Summary]
    may_end_early: bool = False

    @property
    def whole(self) -> Summary:
        return self.cells[WHOLE]


class Restated(NamedTuple):
    """The stretches that hold from now on, in order.

    Of those that have lost rows or labels in the source, `kept` has the starts whose stored counts
    stay, and `shrunk` the others.
    """

    stretches: list[Stretch]
    kept: list[int]
    shrunk: list[int]


def restate(
    stored: Sequence[Stretch],
    scanned: Sequence[Stretch],
    forced_from: int | None,
    has_earlier_rows: Callable[[], bool],
) -> Restated:
    """Join the stored and the scanned stretches of one span of time, both in order.

    From the period `forced_from` on, the user has asked for the source's rows, even if they are
    fewer. `has_earlier_rows` asks the source for rows just before the span.
    """
    starts, found = [each.start for each in scanned], {each.start: each for each in scanned}
    kept, shrunk = list[int](), list[int]()
    for position, old in enumerate(stored):
        first = bisect_left(starts, old.start)
        within = scanned[first : bisect_left(starts, old.end)]
        new = Summary.total(old.whole.layout, [each.whole for each in within])
        n_new, n_fewer = _new_rows(old.whole, new), old.whole.n_rows - new.n_rows
        # Retention deletes from the oldest row on, so it can only have cut into the first period.
        was_cut_into = not first and position > 0

        if n_new + n_fewer == 0:  # Every stored row may still be there.
            is_replaced = True
            n_gone, n_corrected = compare_labels(old.whole, new)
            is_forced = forced_from is not None and old.start >= forced_from
            if n_gone and not (is_forced and n_labels(new)):
                is_poorer = n_labels(new) < n_labels(old.whole) and n_corrected <= n_gone
                kept += [old.start] * is_poorer
                found[old.start] = _short_of_labels(within[0], old if is_poorer else within[0])
        elif not within or old.start == forced_from:
            is_replaced = bool(within)
        elif within[0].start > old.start:  # Its first periods are gone.
            is_replaced = False
        elif forced_from is not None and old.start > forced_from and not was_cut_into:
            is_replaced = True
        else:
            is_replaced = n_new > n_fewer or (
                n_new > 0 and not was_cut_into and (first > 0 or has_earlier_rows())
            )

        if is_replaced:
            shrunk += [old.start] * (n_fewer > 0)
            continue
        kept.append(old.start)
        found[old.start] = old = _up_to_new_rows(_short_of_labels(old, old), within)
        for each in within:
            if old.start < each.start < old.end:
                del found[each.start]
    return Restated([found[start] for start in sorted(found)], kept, shrunk)


def _new_rows(old: Summary, new: Summary) -> int:
    """Return how many rows at least were not there before: deleting rows raises no count."""
    gains = np.maximum(widen(new.counts) - widen(old.counts), 0)
    return int(np.add.reduceat(gains, old.layout.starts[:-1]).max())


def _short_of_labels(rows: Stretch, labelled: Stretch) -> Stretch:
    """Return one stretch's rows with another's labels, which are all that they will get."""
    cells = {k: with_labels_of(x, labelled.cells.get(k)) for k, x in rows.cells.items()}
    return rows._replace(cells={where: with_lost_labels(each) for where, each in cells.items()})


def _up_to_new_rows(old: Stretch, within: Sequence[Stretch]) -> Stretch:
    """End a stretch of unknown reach before the first period whose rows it cannot hold."""
    later = (each for each in within if old.may_end_early and each.start > old.start)
    end = next((each.start for each in later if _new_rows(old.whole, each.whole)), None)
    if end is None:
        return old
    cells = {
        where: replace(x, periods=x.periods[x.periods < end]) for where, x in old.cells.items()
    }
    return Stretch(old.start, end, cells)
