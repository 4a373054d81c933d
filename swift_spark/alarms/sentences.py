"""The sentence of each row that is in alarm or accepted."""

from __future__ import annotations

import numpy as np

from swift_spark.alarms.comparison import Comparison
from swift_spark.alarms.outcome import ALARMS, Outcome, Status
from swift_spark.alarms.policy import Policy
from swift_spark.alarms.readings import MOVES, NULLS, OUTCOME, RATE, SCORE
from swift_spark.alarms.state import BULK
from swift_spark.alarms.volume import Count
from swift_spark.base.arrays import Numbers
from swift_spark.base.words import counted
from swift_spark.counts.summary import Summary
from swift_spark.signals.explanation import describe, format_effect, format_shares
from swift_spark.signals.feature import Features
from swift_spark.signals.registry import Signals
from swift_spark.signals.signal import Move
from swift_spark.stats.pairs import Pairs


def sentences(policy: Policy, outcome: Outcome, statuses: Numbers) -> Numbers:
    """Explain each alarm by the comparison that holds it, and any other drift by its own."""
    signals, comparison = policy.fit.signals, outcome.comparison
    found = np.full(len(statuses), None)
    if comparison:
        fired = comparison.fired
        causes = {
            i: (comparison, x if (x := int(fired[:, i].argmax())) in (RATE, OUTCOME) else SCORE)
            for i in np.flatnonzero(fired.any(axis=0)).tolist()
        }
        causes |= {
            i: (outcome.told[x.told_against], x.measure) for i, x in outcome.after.holders().items()
        }
        features, performance = signals.span(Features), signals.performance
        sizes = {i: x.size for i, x in outcome.after.holders().items()}
        for position, (cause, measure) in causes.items():
            if not cause.is_counted[position]:
                continue
            pair = cause.baselines[position].summary, outcome.judged
            if performance and measure == OUTCOME:
                index, is_alone = signals.compared[position][1], min(causes) >= features.stop
                found[position] = performance.outcome_sentence(
                    *pair, index, sizes.get(position, 0), is_alone=is_alone
                )
                continue
            found[position] = _sentence(signals, cause, outcome.judged, position, measure)
            if performance and position < features.stop:
                found[position] += performance.about_part(*pair, position)
    if statuses[-1] in ALARMS:
        found[-1] = _of_volume(outcome.volume)
    entries = {k: x.entry for k, x in outcome.after.accepted.items()}
    for position, entry in {**entries, -1: outcome.after.traffic.accepted}.items():
        if entry is not None and statuses[position] == Status.ACCEPTED:
            found[position] = (
                f"accepted on {policy.accept[entry].date}: {policy.accept[entry].reason}"
            )
    return found


def _sentence(
    signals: Signals, cause: Comparison, current: Summary, position: int, measure: int
) -> str:
    (signal, index), baseline = signals.compared[position], cause.baselines[position].summary
    effects = cause.effects[:, position]
    if measure == RATE:
        return signals.of(Features).rate_sentence(baseline, current, index)
    if measure in MOVES or effects[measure] >= BULK * effects[SCORE]:
        move = Move(index, cause.output[position], cause.shift[position])
        return signal.sentence(baseline, current, move)
    # The usual sentence would tell of the larger move that the broken values hide behind.
    column, layout = signals.columns[position], current.layout
    shares = Pairs.of(baseline, current, 1).oddities()[:2, 0, measure - NULLS, column]
    before, after = format_shares(*shares)
    name, pile = signal.label(index), int(current.counts[layout.span(column)].argmax())
    what = (
        f"missing {name}",
        f"{name} with an unseen category",
        f"{name} outside the reference's range",
        f"the largest bucket, now {describe(layout.columns[column], [pile])},",
    )[measure - NULLS]
    effect = format_effect(effects[measure] * cause.spreads[position])
    return f"{what} grew from {before} to {after} of rows, moving the {signal.unit()} by {effect}"


def _of_volume(count: Count | None) -> str:
    if count is None:
        return "the number of rows is not back to normal"
    expected = f"about {float(f'{count.expected:.2g}'):,.0f} were expected"
    if count.is_silent and count.n_rows:
        return f"the rows stopped after {count.n_rows:,}, where {expected} by now"
    return f"{counted(count.n_rows, 'row') if count.n_rows else 'no rows'} came, where {expected}"
