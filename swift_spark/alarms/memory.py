"""All that a slice's next verdict must know of its past. Each window's rows hold it, as JSON."""

from __future__ import annotations

import json
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from swift_spark.alarms.readings import OUTCOME, RATE, SCORE
from swift_spark.alarms.traffic import Traffic


class Alarm(NamedTuple):
    """An open alarm of one measure on one name: against the baseline, or as a break.

    Attributes
    ----------
    size
        The highest value that it has shown, which a recovery must rule out.
    anchor
        The healthy windows that it is measured against. With none, that is the reference.
    """

    position: int
    measure: int
    since: int = 0
    size: float = 0.0
    anchor: tuple[int, ...] = ()
    is_break: bool = False

    @property
    def reason(self) -> str:
        if self.is_break:
            return "break"
        return "drift" if self.measure in (SCORE, RATE, OUTCOME) else "integrity"

    @property
    def told_against(self) -> tuple[int, ...]:
        """The windows that its sentence compares with."""
        return self.anchor[:1] if self.is_break else self.anchor


class Accepted(NamedTuple):
    """The windows that stand in for one name's reference, by an entry of `accept`."""

    entry: int
    since: int
    windows: tuple[int, ...]


class Pace(NamedTuple):
    """Where no backtest tells: each name's mean squared moves between windows, beyond noise."""

    n_steps: int = 0
    squares: Sequence[Sequence[float]] = ()


class Memory(NamedTuple):
    """One slice between two windows.

    Attributes
    ----------
    judged, last_rows
        The last windows that had enough rows, and the last that had any.
    alarms
        The open alarms. Of one name's, the first is the one that its row tells of.
    changed
        For names that have lately broken or recovered, when. Earlier windows are no guide to them.
    entries
        The entries of `accept` that have found an alarm.
    """

    judged: tuple[int, ...] = ()
    last_rows: int | None = None
    alarms: tuple[Alarm, ...] = ()
    changed: Mapping[int, int] = {}
    accepted: Mapping[int, Accepted] = {}
    entries: tuple[int, ...] = ()
    pace: Pace = Pace()
    traffic: Traffic = Traffic()

    def windows(self) -> set[int]:
        """Return every window whose counts the next verdict may need."""
        held = [*(x.anchor for x in self.alarms), *(x.windows for x in self.accepted.values())]
        return set(self.judged).union(*held)

    def holders(self) -> dict[int, Alarm]:
        """Return the alarm that each name's row tells of."""
        return {alarm.position: alarm for alarm in reversed(self.alarms)}

    def to_json(self) -> str:
        values = {k: x for k, x in self._asdict().items() if x != self._field_defaults[k]}
        return json.dumps(values, separators=(",", ":"))

    @classmethod
    def from_json(cls, text: str) -> Memory:
        found = cls(**json.loads(text))
        return found._replace(
            judged=tuple(found.judged),
            alarms=tuple(Alarm(*x[:4], tuple(x[4]), x[5]) for x in found.alarms),
            changed={int(k): x for k, x in found.changed.items()},
            accepted={int(k): Accepted(*x[:2], tuple(x[2])) for k, x in found.accepted.items()},
            entries=tuple(found.entries),
            pace=Pace(*found.pace),
            traffic=Traffic._make(tuple(x) if isinstance(x, list) else x for x in found.traffic),
        )
