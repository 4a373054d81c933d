"""The one place that decides when an alarm opens and ends. Everything else reads its answer."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from swift_spark.alarms.comparison import Comparison
from swift_spark.alarms.evidence import Evidence
from swift_spark.alarms.memory import Alarm, Memory
from swift_spark.alarms.readings import MOVES, NOISE_MEAN, NOISE_SD, SCORE

# An alarm ends halfway back from its threshold, so that one near it does not flap.
AGREEMENT = 0.5
# A window that is this many times nearer to a healthy state than to another has returned to it.
_NEAR = 4
# A name keeps the windows before its first breaks and its latest, so many in all.
_MOST_BREAKS = 3
# Broken values are named as the reason where they account for this part of the score.
BULK = 0.75


def step(memory: Memory, window: int, evidence: Evidence, *, may_drift: bool) -> Memory:
    """Follow a slice's alarms through a window that has a baseline.

    Without `may_drift`, only broken values or a break open an alarm.
    """
    changed = {k: x for k, x in memory.changed.items() if x > min(memory.judged, default=x)}
    turn = _Turn(window, evidence, changed, may_drift)
    before: dict[int, list[Alarm]] = defaultdict(list)
    for alarm in memory.alarms:
        before[alarm.position].append(alarm)
    names = sorted({*before, *turn.stirred()})
    alarms = tuple(alarm for name in names for alarm in turn.alarms(name, before[name]))
    return memory._replace(alarms=alarms, changed=turn.changed, pace=evidence.pace_after())


def alarms_of(comparison: Comparison) -> tuple[Alarm, ...]:
    """Return the alarms of a test, which has no past."""
    found = (Alarm(name, measure) for name, measure in np.argwhere(comparison.fired.T).tolist())
    return tuple(sorted(found, key=lambda each: (each.position, _rank(each, comparison))))


class _Turn:
    """One slice's window, as each name meets it. It notes in `changed` who breaks or recovers."""

    def __init__(
        self, window: int, evidence: Evidence, changed: dict[int, int], may_drift: bool
    ) -> None:
        self.window, self.evidence, self.changed = window, evidence, changed
        self.comparison = evidence.against(evidence.past.earlier)
        self.fired = self.comparison.fired
        self.fired[MOVES] &= may_drift
        self.jump = evidence.jump(changed) or self.comparison
        self.sudden = self.jump.excess if evidence.past.recent else np.zeros(self.fired.shape)

    def stirred(self) -> list[int]:
        """Return the names on which an alarm may open."""
        return np.flatnonzero(
            self.fired.any(axis=0) | (self.sudden[MOVES] > 1).any(axis=0)
        ).tolist()

    def alarms(self, name: int, before: Sequence[Alarm]) -> list[Alarm]:
        """Return a name's open alarms after the window, with the one to tell of first."""
        past, recent = self.evidence.past, self.evidence.past.recent_since(self.changed.get(name))
        kept, ended = self._sort_out(before)
        if ended:
            self.changed[name] = self.window
        has_returned = any(each.anchor for each in ended)

        move = MOVES[self.sudden[MOVES, name].argmax()]
        is_break = (
            self.sudden[move, name] > 1
            and not has_returned
            and not self._is_healthy(name, move, self.jump)
            and self.evidence.tested(recent[:1]).is_significant[name]
        )
        # A moving baseline that reaches back past a change is not a healthy one.
        is_asked = not past.earlier or self.changed.get(name, past.earlier[0]) <= past.earlier[0]
        asked = {each.measure for each in kept if not each.is_break}
        fired = [
            x for x in np.flatnonzero(self.fired[:, name] & is_asked).tolist() if x not in asked
        ]

        is_news = (
            not before
            # A fault that begins within a window shows its full size only in the next.
            or (is_break and (before[0].since,) != past.previous)
            or (
                not has_returned
                and any(x not in MOVES and self.sudden[x, name] > AGREEMENT for x in fired)
            )
        )
        since = self.window if is_news else min(each.since for each in kept or before)
        kept += [
            Alarm(name, x, since, _size(self.comparison, x, name), past.earlier) for x in fired
        ]
        # Any alarm that came quickly keeps the windows before it, so that a return is known.
        if is_break or (fired and is_news and self.sudden[move, name] > AGREEMENT):
            breaks = sorted((each for each in kept if each.is_break), key=lambda x: max(x.anchor))
            kept = [each for each in kept if each not in breaks[_MOST_BREAKS - 1 :]]
            kept.append(Alarm(name, move, since, _size(self.jump, move, name), recent, True))
            self.changed[name] = self.window
        return sorted(kept, key=lambda x: (-x.since, _rank(x, self.evidence.holding(x))))

    def _sort_out(self, alarms: Sequence[Alarm]) -> tuple[list[Alarm], list[Alarm]]:
        """Return those of a name's alarms that stay open, and those that have ended."""
        kept, ended = list[Alarm](), list[Alarm]()
        for alarm in sorted(alarms, key=lambda each: max(each.anchor, default=-np.inf)):
            # A clear return to an earlier healthy state also ends what began after it.
            at = alarm.measure, alarm.position
            left = (self.evidence.holding(each).values[at] for each in ended if each.anchor)
            held = None if _NEAR * min(left, default=np.inf) < alarm.size else self._held(alarm)
            (kept if held else ended).append(held or alarm)
        return kept, ended

    def _held(self, alarm: Alarm) -> Alarm | None:
        """Return an alarm as it stays open. None if the window is evidence that it has ended."""
        found, name = self.evidence.holding(alarm), alarm.position
        agrees = found.excess[MOVES if alarm.is_break else [alarm.measure], name].max() <= AGREEMENT
        # Few rows agree with anything, so they must also rule out that the fault goes on.
        at_most = found.values[alarm.measure, name] + 2 * found.noise[alarm.measure, name]
        if (agrees and at_most < alarm.size) or (alarm.anchor and self._is_outlived(alarm, found)):
            return None
        return alarm._replace(size=max(alarm.size, _size(found, alarm.measure, name)))

    def _is_outlived(self, alarm: Alarm, found: Comparison) -> bool:
        """Whether the reference overrules an anchor, which may be long past, or was itself odd."""
        home, at = self.evidence.home(), (alarm.measure, alarm.position)
        is_sure = home is not None and home.values[at] + 2 * home.noise[at] < alarm.size
        return is_sure and self._is_healthy(alarm.position, alarm.measure, found)

    def _is_healthy(self, name: int, measure: int, moved: Comparison) -> bool:
        """Whether the reference vouches for a window that has moved: by season, or by nearness."""
        if (home := self.evidence.home()) is None:
            return False
        excess, at = np.fmax.reduce(home.excess[:, name]), (measure, name)
        beyond_noise = home.values[at] - home.noise[at] * NOISE_MEAN / NOISE_SD
        is_near = excess <= 1 and _NEAR * beyond_noise < moved.values[at]
        return bool(is_near or (excess <= AGREEMENT and home.baselines[name].knows_season))


def _size(found: Comparison, measure: int, name: int) -> float:
    return round(float(np.nan_to_num(found.values[measure, name])), 4)


def _rank(alarm: Alarm, found: Comparison) -> tuple[bool, bool, int]:
    """Of alarms that opened together, broken values that explain the move say most."""
    effects = found.effects[:, alarm.position]
    explains = alarm.measure not in MOVES and effects[alarm.measure] >= BULK * effects[SCORE]
    return alarm.is_break, not explains, alarm.measure
