"""Runs a plan over a frame, and gathers its totals into summaries."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from swift_spark.base.arrays import Ints, Numbers, narrow
from swift_spark.counts.cells import WHOLE, Cell, Slice
from swift_spark.counts.layout import Layout
from swift_spark.counts.lookup import Intervals
from swift_spark.counts.statistics import Statistics
from swift_spark.counts.summary import NO_PERIODS, Summary
from swift_spark.scan.frame import Frame
from swift_spark.scan.tiers import Parts, Tiers
from swift_spark.scan.worker import partials
from swift_spark.scan.worker.accumulators import (
    Accumulator,
    BucketCounts,
    Checksum,
    OutsideCounts,
    RowCounts,
)
from swift_spark.scan.worker.census import Census
from swift_spark.scan.worker.inputs import Input
from swift_spark.scan.worker.plan import ScanPlan
from swift_spark.scan.worker.times import NO_TIME, Clock


class Scan(NamedTuple):
    """The summary of every cell that has rows. The layout has any extremes as its ranges."""

    layout: Layout
    cells: dict[Cell, Summary]

    def total(self, of: Slice = WHOLE) -> Summary:
        """Return a slice's summary over all times."""
        parts = [summary for cell, summary in self.cells.items() if cell.slice == of]
        return Summary.total(self.layout, parts)


def accumulators_of(layout: Layout) -> list[Accumulator]:
    """Return the accumulators that every summary needs."""
    return [BucketCounts(layout.starts), OutsideCounts(layout.ranges)]


def scan(frame: Frame, plan: ScanPlan, layout: Layout) -> Scan:
    """Count a frame in one pass or, if its equal rows misled a worker's sample, in another."""
    totals = _run(frame, plan)
    found: dict[Cell, Parts] = defaultdict(dict)
    while totals:
        (start, key, value, statistic, part), array = totals.popitem()
        if statistic == partials.EXTREMES:
            # Adding zero drops a -0.
            layout = Layout(layout.columns, array.reshape(-1, 2) * [1, -1] + 0.0, layout.calendar)
        else:
            found[_cell(plan.slice_keys, start, key, value)][statistic, part] = array

    sampled: dict[Cell, Statistics] = defaultdict(dict)
    if plan.sampler:
        samples = {cell: Tiers(plan.sampler.sampling, parts) for cell, parts in found.items()}
        if lacking := [each.first for each in samples.values() if not each.is_complete]:
            return scan(frame, plan.up_to_tier(min(lacking)), layout)
        while samples:
            cell, tiers = samples.popitem()
            sampled[cell] = tiers.statistics(is_whole=cell.slice == WHOLE)

    joiners = {each.name: _Joiner(number, each) for number, each in enumerate(plan.accumulators)}
    cells = {}
    while found:
        cell, parts = found.popitem()
        if cell.slice != WHOLE or not plan.slice_keys:
            statistics = {name: joiner.join(parts) for name, joiner in joiners.items()}
            cells[cell] = Summary(layout, statistics, parts.get((partials.PERIODS, 0), NO_PERIODS))
    cells |= _whole_table(cells, plan.slice_keys, layout)
    return Scan(
        layout, {k: replace(x, statistics={**x.statistics, **sampled[k]}) for k, x in cells.items()}
    )


def survey(frame: Frame, clock: Clock, slice_keys: Sequence[str]) -> dict[Cell, tuple[int, Ints]]:
    """Return each cell's number of rows and its periods, in a pass that reads no feature.

    With slices it leaves out the whole table.
    """
    totals = _run(frame, ScanPlan([], [RowCounts()], clock, slice_keys))
    return {
        _cell(slice_keys, *address[:3]): (int(n_rows[0]), totals[*address[:3], partials.PERIODS, 0])
        for address, n_rows in totals.items()
        if address[3] != partials.PERIODS
    }


def checksums(frame: Frame, position: int, clock: Clock) -> dict[int, int]:
    """Return the sum of a column of hashes in each window that has rows."""
    hashes = Input(frame.columns[position], position, None, Intervals(np.zeros(0)))
    totals = _run(frame, ScanPlan([hashes], [Checksum()], clock))
    return {address[0]: int(total[0]) for address, total in totals.items() if address[0] != NO_TIME}


def _run(frame: Frame, plan: ScanPlan) -> partials.Totals:
    totals = partials.Totals()
    for batch in Census(plan).watch(frame.count(plan)):
        totals.add(batch)
    return totals


def _cell(slice_keys: Sequence[str], start: int, key: int, value: str | None) -> Cell:
    where = WHOLE if key == partials.NO_SLICE else Slice(slice_keys[key], value)
    return Cell(None if start == NO_TIME else start, where)


class _Joiner:
    """Puts an accumulator's totals together from their parts. One that did not travel is zero."""

    def __init__(self, number: int, accumulator: Accumulator) -> None:
        zeros = narrow(np.zeros(accumulator.size, accumulator.dtype))
        firsts = range(0, accumulator.size, partials.PART_SIZE)
        self._zeros = {(number, i): zeros[at:][: partials.PART_SIZE] for i, at in enumerate(firsts)}

    def join(self, parts: Parts) -> Numbers:
        arrays = [parts.get(address, zeros) for address, zeros in self._zeros.items()]
        return narrow(np.concatenate(arrays) if len(arrays) > 1 else arrays[0])


def _whole_table(
    cells: dict[Cell, Summary], keys: Sequence[str], layout: Layout
) -> dict[Cell, Summary]:
    by_start = defaultdict(list)
    for cell, summary in cells.items():
        if keys and cell.slice.key == keys[0]:
            by_start[cell.start].append(summary)
    return {Cell(start): Summary.total(layout, each) for start, each in by_start.items()}
