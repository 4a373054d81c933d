"""The statistics that rest on labels, which can come and go apart from their rows."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from swift_spark.base.arrays import Ints, narrow, widen
from swift_spark.counts.statistics import LABELS, N_LABELLED, OUTCOMES
from swift_spark.counts.summary import Summary


def compare_labels(old: Summary, new: Summary) -> tuple[int, int]:
    """Return how many of the counted labels at least are gone, and how many were corrected."""
    names = [x for x in old.statistics if x.startswith(OUTCOMES) and x in new.statistics]
    if not names:
        return 0, 0
    gains: Ints = (widen(new.statistics[names[0]]) - widen(old.statistics[names[0]])).reshape(2, -1)
    n_gone = int(-gains.sum(axis=0).clip(max=0).sum())
    return n_gone, int(-gains.clip(max=0).sum()) - n_gone


def n_labels(summary: Summary) -> int:
    return int(summary.statistics[LABELS][N_LABELLED])


def with_labels_of(rows: Summary, labelled: Summary | None) -> Summary:
    """Return some rows with the labels that were counted for them earlier, if any."""
    kept = {
        name: labelled.statistics[name] if labelled else np.zeros_like(own)
        for name, own in rows.statistics.items()
        if name.startswith(LABELS)
    }
    return replace(rows, statistics={**rows.statistics, **kept})


def with_lost_labels(summary: Summary) -> Summary:
    """Note the rows that have no label, and can now never get one."""
    if LABELS not in summary.statistics:
        return summary
    labels = narrow(np.array([n_labels(summary), summary.n_rows - n_labels(summary)]))
    return replace(summary, statistics={**summary.statistics, LABELS: labels})
