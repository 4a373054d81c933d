"""The copy of a monitor that goes where more people can read it."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from swift_spark.alarms.fitted import Fit
from swift_spark.signals.registry import Signals

_NOTE = "This copy has no trees and no counts per period. Use the monitor's own file for verdicts."


def redacted(fit: Fit) -> Fit:
    """Return a fit without its trees, the signals that rest on them, and its counts per period."""
    gone = {each.kind for each in fit.signals if each.statistics}
    learned = {kind: None if kind in gone else x for kind, x in fit.signals.learned.items()}
    names = {name for each in fit.signals for name in each.statistics}
    is_kept = np.array([each.kind not in gone for each, _ in fit.signals.compared])
    usual = {
        where: {n: {k: x[..., is_kept] for k, x in by_kind.items()} for n, by_kind in own.items()}
        for where, own in fit.thresholds.usual.items()
    }
    reference = {
        where: replace(
            each, statistics={k: x for k, x in each.statistics.items() if k not in names}
        )
        for where, each in fit.reference.items()
    }
    return replace(
        fit,
        signals=Signals(
            replace(fit.profile, trees=None, common_rows=fit.profile.common_rows[:0]), learned
        ),
        reference=reference,
        notes=(*fit.notes, _NOTE),
        thresholds=replace(fit.thresholds, usual=usual),
        peers={},
    )
