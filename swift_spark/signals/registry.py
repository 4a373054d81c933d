"""Every kind of signal, and the signals of one fit."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import TypeVar

import numpy as np

from swift_spark.base.names import Name
from swift_spark.base.words import listed
from swift_spark.counts.summary import Summary
from swift_spark.errors import ConfigError, UnknownKeyError, did_you_mean
from swift_spark.scan.frame import Frame
from swift_spark.scan.worker.inputs import Input
from swift_spark.scan.worker.plan import ScanPlan
from swift_spark.scan.worker.sampling import Sampler, Sampling
from swift_spark.signals.bucketed import Bucketed
from swift_spark.signals.examples import Examples
from swift_spark.signals.feature import Features
from swift_spark.signals.joint import Joint
from swift_spark.signals.net_shift import NetShift
from swift_spark.signals.output import Output
from swift_spark.signals.performance.signal import Performance
from swift_spark.signals.prediction import Prediction
from swift_spark.signals.profile import Profile
from swift_spark.signals.signal import Learned, Signal, Watched
from swift_spark.signals.skew import Skew
from swift_spark.signals.volume import Volume
from swift_spark.stats.pairs import Pairs

# In the order of their result rows.
KINDS: list[type[Signal]] = [Features, Prediction, NetShift, Output, Joint, Skew, Performance]

Kind = TypeVar("Kind", bound=Signal)


class Signals:
    """A fit's signals, with the names of all of them in one sequence, which the volume ends.

    Attributes
    ----------
    learned
        What each kind that the fit knew has kept. None where it does not apply.
    keys, owners
        For each name: its kind and name, and its signal with its position there.
    columns
        For each name, the column of the layout that it stands for, or -1.
    n_compared, spreads
        The number of names before the volume, and the spread of each.
    accumulators, sampling
        What they need from a scan beside the bucket counts.
    """

    def __init__(self, profile: Profile, learned: Mapping[str, Learned | None]) -> None:
        self.profile, self.learned = profile, learned
        by_name = {kind.kind: kind for kind in KINDS}
        self._all = [by_name[k](profile, kept) for k, kept in learned.items() if kept is not None]
        self.watched: list[Watched] = [*self._all, Volume()]
        self.owners = [(each, i) for each in self.watched for i in range(len(each.names))]
        self.compared = [(each, i) for each in self._all for i in range(len(each.names))]
        self.n_compared = len(self.compared)
        self.spreads = np.concatenate([each.spreads for each in self._all])
        self.optimisms = np.array([each.optimism for each, _ in self.compared]) / self.spreads
        self.is_beyond_noise = np.array([each.is_beyond_noise for each, _ in self.compared])
        self.keys = [(each.kind, each.names[i]) for each, i in self.owners]
        ends = np.cumsum([len(each.names) for each in self.watched]).tolist()
        self._spans = {
            x.kind: slice(end - len(x.names), end)
            for x, end in zip(self.watched, ends, strict=True)
        }
        self.positions = {key: position for position, key in enumerate(self.keys)}
        self.columns = np.array(
            [x.columns.start + i if x.columns.stop else -1 for x, i in self.owners]
        )
        self.accumulators = [accumulator for each in self._all for accumulator in each.accumulators]
        sampled = [statistic for each in self._all for statistic in each.sampled]
        self.sampling = (
            Sampling(profile.require_trees(), sampled, profile.common_rows) if sampled else None
        )
        self._needs = {each.kind: {*each.statistics} for each in self._all}
        self.performance = next((x for x in self._all if isinstance(x, Performance)), None)
        self.is_for_slices = np.array([each.is_for_slices for each, _ in self.owners])

    @classmethod
    def learn(cls, profile: Profile, examples: Examples) -> Signals:
        """Return the signals of every kind that applies."""
        return cls(profile, {kind.kind: kind.learn(profile, examples) for kind in KINDS})

    def relearned(self, periods: Sequence[Summary]) -> Signals:
        """Return these signals, once they have seen the reference's periods in order."""
        found = {x.kind: x.relearn(self.learned[x.kind] or {}, periods) for x in self._all}
        return Signals(self.profile, {**self.learned, **found})

    def added_to(self, plan: ScanPlan, frame: Frame) -> ScanPlan:
        """Return a plan that also gathers what the signals need, with any labels of the frame."""
        if self.performance and frame.has((gauge := self.performance.gauge).column):
            labels = Input(gauge.column, frame.position(gauge.column), None, gauge.lookup)
            plan = plan._replace(inputs=[*plan.inputs, labels], labelling=gauge.labelling)
        accumulators = [*plan.accumulators, *self.accumulators]
        sampler = None if self.sampling is None else Sampler(self.sampling)
        return plan._replace(accumulators=accumulators, sampler=sampler)

    def __iter__(self) -> Iterator[Signal]:
        return iter(self._all)

    def of(self, kind: type[Kind]) -> Kind:
        """Return the signal of a kind that every fit has."""
        return next(each for each in self._all if isinstance(each, kind))

    def require_performance(self) -> Performance:
        """Return the signal of the model's metrics, for a user who asks for them."""
        if self.performance is None:
            raise ConfigError("Performance needs labels. Fit the monitor with label_col.")
        return self.performance

    def span(self, kind: type[Watched]) -> slice:
        """Return where the names of a kind stand."""
        return self._spans.get(kind.kind, slice(0, 0))

    def find(self, name: Name) -> int:
        """Return the position of a name. Where two kinds share it, that is the earlier one's."""
        name, names = str(name), [each for _, each in self.keys]
        if name not in names:
            raise UnknownKeyError(f"{name!r} is not monitored{did_you_mean(name, names)}.")
        return names.index(name)

    def bucketed(self, name: str) -> tuple[Bucketed, int]:
        """Return the signal of a column of the table, and the column's position there."""
        signal, index = self.owners[self.find(name)]
        if not isinstance(signal, Bucketed):
            raise UnknownKeyError(f"{name!r} has no buckets. Name a feature.")
        return signal, index

    def notes(self) -> list[str]:
        """Name the kinds of signal that are newer than this fit."""
        lacking = [repr(kind.kind) for kind in KINDS if kind.kind not in self.learned]
        if not lacking:
            return []
        named = f"signal{'s' * (len(lacking) > 1)} {listed(lacking, 9)}"
        return [f"This monitor is older than the {named}. Fit it again to watch all."]

    def counted_in(self, pairs: Pairs) -> list[Signal]:
        """Return the signals whose statistics both sides have."""
        known = pairs.before.keys() & pairs.after.keys()
        return [each for each in self._all if known >= self._needs[each.kind]]
