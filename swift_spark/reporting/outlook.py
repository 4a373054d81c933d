"""What a fit's backtest lets one expect, before any window is tracked."""

from __future__ import annotations

import numpy as np
import pandas as pd

from swift_spark.alarms.baselines import Baseline
from swift_spark.alarms.policy import Occasion, Policy
from swift_spark.alarms.readings import SCORE, Readings, read, score
from swift_spark.alarms.thresholds import LEAST_STRETCHES, PEERS
from swift_spark.base.periods import GRANULARITIES, Calendar
from swift_spark.base.words import counted, number, printable
from swift_spark.counts.cells import WHOLE
from swift_spark.signals.feature import Features
from swift_spark.stats.pairs import Pairs

_WHOLE = "whole reference"


class Outlook:
    """The findings of the backtest, for each length of window that the reference can speak for.

    Attributes
    ----------
    peers
        What a window is compared with, such as "same weekday".
    windows
        By length of window: the number that fit into the reference, the share of them that passed
        a threshold when each was judged by the others, and the expected rate of false alarms.
    smallest_drift
        By feature and length of window: the least score that is drift in the whole table, in a
        window as large as the reference's.
    notes
        Any outage or trend in the reference, and the fit's other notes.
    """

    def __init__(self, policy: Policy) -> None:
        fit, thresholds = policy.fit, policy.fit.thresholds
        self._policy, self.notes = policy, fit.notes
        self.peers = str(thresholds.matching) if any(thresholds.matching) else _WHOLE
        rates, smallest = {}, {}
        for unit, length in self._lengths().items():
            known = thresholds.length_for(length) or 0
            seen = float((policy.peaks(known) > policy.multiple(known)[:2]).any(axis=0).mean())
            expected = max(seen, policy.settings.false_alarm_rate)
            rates[unit] = thresholds.n_periods // length, seen, expected
            smallest[unit] = self._thresholds(length)
        columns = ["n_windows", "backtest_rate", "expected_rate"]
        self.windows = pd.DataFrame.from_dict(rates, orient="index", columns=columns)
        self.smallest_drift = pd.DataFrame(smallest, index=fit.signals.of(Features).names)

    def lines(self) -> list[str]:
        """Return the findings on the whole monitor, as sentences."""
        if self.windows.empty:
            return [
                "No backtest: thresholds allow for sampling noise, but not for ordinary variation."
            ]
        peers = f"{self.peers} in the reference" if self.peers != _WHOLE else _WHOLE
        found = [f"Backtest: windows are compared with the {peers}."]
        for unit, n_windows, seen, expected in self.windows.itertuples():
            doubt = ""
            if n_windows * self._policy.settings.false_alarm_rate < 1:
                doubt = f", but so few cannot show a rate under {1 / n_windows:.0%}"
            found.append(
                f"By {unit}, expect a false alarm in about {expected:.1%} of windows. "
                f"The reference's {counted(n_windows, unit)} had one in {seen:.1%}{doubt}."
            )
        return found

    def __repr__(self) -> str:
        lines = self.lines()
        if not self.windows.empty:
            named = self.smallest_drift.rename(index=printable)
            lines.append("The smallest drift that each feature would catch:")
            lines.append(named.to_string(float_format=number, max_rows=40))
        return "\n".join([*lines, *(f"Note: {printable(note)}" for note in self.notes)])

    def _lengths(self) -> dict[str, int]:
        """Return the periods with rows in each kind of window, where that was backtested."""
        fit = self._policy.fit
        if fit.time is None or not fit.thresholds.peaks:
            return {}
        own = fit.time.calendar
        units = GRANULARITIES[GRANULARITIES.index(own.granularity) :]
        lengths = {unit: round(Calendar(unit).seconds / own.seconds) for unit in units}
        return {k: n for k, n in lengths.items() if n * LEAST_STRETCHES <= fit.thresholds.n_periods}

    def _thresholds(self, length: int) -> np.ndarray:
        policy, fit = self._policy, self._policy.fit
        reference = fit.reference[WHOLE]
        pair = Pairs.of(reference, reference, 1)
        found = read(fit.signals, pair, score(fit.signals, pair).scores)
        as_for_a_window = np.sqrt((fit.thresholds.n_periods / length + 1) / 2)
        typical = Readings(*(each[0] * as_for_a_window for each in found))
        peers = Baseline(reference, "", PEERS)
        _, limits, _ = policy.limits(peers, typical, Occasion(length=length))
        thresholds = np.maximum(limits[SCORE], policy.floors) * fit.signals.spreads
        return thresholds[fit.signals.span(Features)]
