"""The columns of a result that stand beside its verdicts: the PSI, and the model's metrics."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from swift_spark.alarms.fitted import Fit
from swift_spark.alarms.outcome import Outcome
from swift_spark.alarms.readings import OUTCOME
from swift_spark.base.arrays import Floats, Numbers
from swift_spark.counts.cells import WHOLE
from swift_spark.counts.summary import Summary
from swift_spark.signals.performance.signal import Performance


def psi(fit: Fit, outcomes: Sequence[Outcome], first_table: Summary | None) -> Floats:
    """Return shape (outcomes, names), against the slice's whole reference or a test's own."""
    found = np.full((len(outcomes), len(fit.signals.keys)), np.nan)
    for row, each in zip(found, outcomes, strict=True):
        before = first_table or fit.reference.get(each.cell.slice, fit.reference[WHOLE])
        if each.counted.n_rows:
            named = fit.signals.columns >= 0
            row[named] = fit.bins.psi(before.counts, each.counted.counts)[
                fit.signals.columns[named]
            ]
            for signal in fit.signals:
                if (own := signal.psi(fit.reference[WHOLE], before, each.counted)) is not None:
                    row[fit.signals.span(type(signal))] = own
    return found


def metrics(fit: Fit, outcomes: Sequence[Outcome]) -> dict[str, Numbers]:
    """Return the columns of the rows of kind "performance", each as (outcomes, names)."""
    figures, span = fit.figures, fit.signals.span(Performance)
    at = [i for i, each in enumerate(outcomes) if figures and figures.has(each.counted)]
    if not at or figures is None:
        return {}
    cells = [outcomes[i].counted for i in at]
    lengths = [len(fit.in_own_periods(each).periods) for each in cells]
    found, shape = {}, (len(outcomes), len(fit.signals.keys))
    for name, values in figures.of(cells, [outcomes[i].cell.slice for i in at], lengths).items():
        found[name] = np.full(shape, None if values.dtype == object else np.nan)
        found[name][at, span] = values
    found["cause"] = np.full(shape, None)
    for i, outcome in enumerate(outcomes):
        for position, alarm in outcome.after.holders().items():
            if span.start <= position < span.stop:
                found["cause"][i, position] = "outcome" if alarm.measure == OUTCOME else "inputs"
    return found
