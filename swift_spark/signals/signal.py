"""What every kind of signal provides."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, ClassVar, NamedTuple

import numpy as np

from swift_spark.base.arrays import Bools, Floats
from swift_spark.base.settings import VerdictSettings
from swift_spark.counts.statistics import SAMPLE
from swift_spark.counts.summary import Summary
from swift_spark.scan.worker.accumulators import Accumulator
from swift_spark.scan.worker.sampling import Sampled
from swift_spark.signals.examples import Examples
from swift_spark.signals.profile import Profile
from swift_spark.stats.pairs import Pairs

Learned = Mapping[str, Any]


class Moves(NamedTuple):
    """How far, and which way, as (pairs, model outputs or 1, names)."""

    scores: Floats
    shifts: Floats


class Watched(ABC):
    """One kind of thing that has result rows.

    Attributes
    ----------
    kind, names
        Together, the key of each of its result rows.
    columns
        The columns of the layout that its names stand for, if any.
    classes
        The names of its outputs, if it has several.
    is_for_slices
        False if only the whole table has its rows.
    follows_features
        Whether it moves because features do, so that accepting their drift accepts its own.
    """

    kind: ClassVar[str]
    names: Sequence[str]
    columns: slice = slice(0, 0)
    classes: Sequence[str] = ()
    is_for_slices: ClassVar[bool] = True
    follows_features: ClassVar[bool] = False

    @abstractmethod
    def unit(self, output: int | None = None) -> str:
        """Return what its scores measure, such as "log-odds", for one output or for all."""

    def label(self, index: int) -> str:
        """Return one of its names as displays show it."""
        return self.names[index]

    def headline(self, n_in_alarm: int) -> str:
        """Return what a verdict calls so many of its names."""
        return self.label(0)


class Signal(Watched):
    """A kind that compares two summaries. It judges all its `names` at once, as arrays, for speed.

    Attributes
    ----------
    spread
        The standard deviation on the reference, in which `min_effect` counts.
    accumulators, sampled
        What it needs from a scan beside the bucket counts: of all rows, and of those that the trees
        are run on. Executors run them, so they may use only NumPy, pandas and pyarrow.
    optimism
        How far it moves from the reference just because the model was trained on that.
    is_beyond_noise
        Whether `min_effect` counts on top of its sampling noise.
    """

    spread: float
    accumulators: Sequence[Accumulator] = ()
    sampled: Sequence[Sampled] = ()
    optimism: float = 0.0
    is_beyond_noise: ClassVar[bool] = False

    def __init__(self, profile: Profile, learned: Learned) -> None:
        self.profile = profile

    @property
    def spreads(self) -> Floats:
        """The spread of each name."""
        return np.full(len(self.names), self.spread or 1.0)

    @property
    def statistics(self) -> list[str]:
        """The names of what it needs beside the bucket counts."""
        own = [*(x.name for x in self.accumulators), *(x.name for x in self.sampled)]
        return own + [SAMPLE] * bool(self.sampled)

    @classmethod
    def learn(cls, profile: Profile, examples: Examples) -> Learned | None:
        """Return, as JSON values, what it keeps of the fit's sample. None if it does not apply."""
        return {}

    def relearn(self, learned: Learned, periods: Sequence[Summary]) -> Learned:
        """Return what it keeps once it has seen the reference's periods. Its counts must stay."""
        return learned

    @classmethod
    def notes(cls, profile: Profile, examples: Examples) -> Iterable[str]:
        """Return what the fit should tell of it."""
        return ()

    @abstractmethod
    def measure(self, pairs: Pairs) -> Moves:
        """Return the scores and shifts from each baseline to the rows beside it."""

    @abstractmethod
    def p_values(self, pair: Pairs, moves: Moves, settings: VerdictSettings) -> Floats:
        """Return each name's p-value, for a single pair."""

    @abstractmethod
    def sentence(self, baseline: Summary, current: Summary, move: Move) -> str:
        """Say what moved."""

    def significant(self, p_values: Floats, settings: VerdictSettings) -> Bools:
        """Return which p-values are evidence of drift."""
        return p_values <= settings.alpha

    def noise(self, pairs: Pairs) -> Floats:
        """Return the size of the scores from sampling alone, as (pairs, names)."""
        return self.spread * pairs.per_row

    def psi(self, reference: Summary, before: Summary, after: Summary) -> float | None:
        """Return the PSI of a distribution that is no column of the table, if it has one."""
        return None

    def unit(self, output: int | None = None) -> str:
        if output is None or not self.classes:
            return self.profile.scale
        return f"{self.profile.scale.removeprefix('class ')} of class {self.classes[output]}"


class Move(NamedTuple):
    """One name's shift, in the output that scored highest."""

    position: int
    output: int
    shift: float
