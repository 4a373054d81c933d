"""Applies `accept`: the last windows of an alarm become that signal's reference."""

from __future__ import annotations

from collections.abc import Mapping
from datetime import date
from typing import NamedTuple

from swift_spark.alarms.memory import Accepted, Memory
from swift_spark.alarms.past import OWN_WINDOWS
from swift_spark.alarms.policy import Policy
from swift_spark.alarms.readings import NULLS, OUTCOME
from swift_spark.base.names import loosely
from swift_spark.base.periods import Calendar
from swift_spark.base.settings import Acceptance
from swift_spark.counts.cells import WHOLE, Slice
from swift_spark.errors import ConfigError, did_you_mean
from swift_spark.scan.worker.slices import spell
from swift_spark.signals.feature import Features
from swift_spark.signals.joint import Joint


class Entry(NamedTuple):
    """One acceptance: its place in the list, what it names, and when its date begins and ends."""

    number: int
    names: frozenset[int]
    where: Slice | None
    start: int
    end: int
    is_specific: bool


class Acceptances:
    """The entries of a policy, in windows of one length."""

    def __init__(self, policy: Policy, calendar: Calendar) -> None:
        self._signals, self._calendar = policy.fit.signals, calendar
        self._entries = [_entry(policy, calendar, *each) for each in enumerate(policy.accept)]

    def may_apply(self, window: int) -> bool:
        """Whether any entry's date is near enough to a window."""
        return any(self._is_due(x, window) or self._holds(x, window) for x in self._entries)

    def apply(self, window: int, memories: Mapping[Slice, Memory]) -> dict[Slice, Memory]:
        """Return each slice's memory after a window, less the alarms that are accepted."""
        found = dict(memories)
        for entry in self._entries:
            is_used = any(entry.number in each.entries for each in found.values())
            is_last_resort = self._holds(entry, window) and not is_used
            if self._is_due(entry, window) or is_last_resort:
                for where, names in self._scope(entry, found).items():
                    found[where] = self._accepting(entry.number, names, found[where], window)
        return found

    def _is_due(self, entry: Entry, window: int) -> bool:
        """Whether a window is the last closed one at some time on the date, or at its end."""
        end = self._calendar.end(window)
        return end <= entry.end and self._calendar.end(end) > entry.start

    def _holds(self, entry: Entry, window: int) -> bool:
        """Whether a window goes on past the date. A bare "all" must not take its later faults."""
        return (
            entry.is_specific and window <= entry.start and self._calendar.end(window) > entry.end
        )

    def _scope(self, entry: Entry, memories: Mapping[Slice, Memory]) -> dict[Slice, frozenset[int]]:
        """With a slice go the table's alarms that no other slice of its key shares."""
        if entry.where is None:
            return dict.fromkeys(memories, entry.names)
        if entry.where not in memories:
            return {}
        others = (x for k, x in memories.items() if k.key == entry.where.key and k != entry.where)
        own = self._in_alarm(memories[entry.where]) | {*memories[entry.where].accepted}
        if memories[entry.where].traffic.since is not None:  # Its rows change the table's mix.
            own |= entry.names
        return {
            entry.where: entry.names,
            WHOLE: entry.names & own.difference(*map(self._in_alarm, others)),
        }

    def _in_alarm(self, memory: Memory) -> set[int]:
        volume = [self._signals.n_compared] * (memory.traffic.since is not None)
        return {*memory.holders(), *volume}

    def _accepting(self, number: int, names: frozenset[int], memory: Memory, window: int) -> Memory:
        traffic = memory.traffic
        if self._signals.n_compared in names and traffic.since is not None:
            traffic = traffic.accepting(number)
        since = {k: x.since for k, x in memory.accepted.items() if x.entry == number}
        holders = memory.holders()
        since |= {k: x.since for k, x in holders.items() if k in names}
        left = {k: x.since for k, x in holders.items() if k not in since}
        n_features = self._signals.span(Features).stop
        if since and min(since) < n_features <= min(left, default=n_features):
            # The model's output moves with its features, but they explain no gap and no outcome.
            lost = {x.position for x in memory.alarms if x.measure in (NULLS, OUTCOME)}
            owners = self._signals.owners
            since |= {
                k: x for k, x in left.items() if owners[k][0].follows_features and k not in lost
            }
        joint, features = self._signals.span(Joint), [k for k in since if k < n_features]
        if features and joint.stop and joint.start not in left:
            # Against the reference, the accepted drift would go on hiding a broken join.
            since[joint.start] = max(max(since[k], memory.changed.get(k, 0)) for k in features)
        accepted = dict(memory.accepted)
        for name, first in since.items():
            # A change that begins within a window is whole only from its last jump on.
            whole = max(first, memory.changed.get(name, first))
            windows = tuple(each for each in memory.judged if each >= whole)[-OWN_WINDOWS:]
            accepted[name] = Accepted(number, first, windows or (window,))
        is_used = bool(since) or traffic is not memory.traffic
        return memory._replace(
            alarms=tuple(each for each in memory.alarms if each.position not in since),
            accepted=accepted,
            entries=tuple(sorted({*memory.entries, *[number] * is_used})),
            traffic=traffic,
        )


def _entry(policy: Policy, calendar: Calendar, number: int, given: Acceptance) -> Entry:
    keys = policy.fit.signals.keys
    by_name = {i for i, (_, name) in enumerate(keys) if name == given.signal}
    names = by_name or {
        i for i, (kind, _) in enumerate(keys) if given.signal.lower() in (kind, "all")
    }
    if not names:
        known = [*(name for _, name in keys), "volume", "all"]
        raise ConfigError(
            f"Mend accept: {given.signal!r} is not monitored{did_you_mean(given.signal, known)}. "
            "Name a feature, the prediction column, another signal such as net_shift, or all."
        )
    where = None
    for key, value in (given.slice or {}).items():
        spelled = (
            key
            if key in policy.slice_by
            else {loosely(k): k for k in policy.slice_by}.get(loosely(key))
        )
        if spelled is None:
            raise ConfigError(
                f"Mend accept: its slice {key!r} is not one of {list(policy.slice_by)}."
            )
        where = Slice(spelled, spell(value))
    start = end = calendar.instant(given.date)
    if _is_day(given.date):
        end = calendar._replace(granularity="day").end(start)
    return Entry(number, frozenset(names), where, start, end, len(names) < len(keys) or bool(where))


def _is_day(text: str) -> bool:
    try:
        date.fromisoformat(text)
    except ValueError:
        return False
    return True
