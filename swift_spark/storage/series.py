"""The stored form of rows, and the ids of the *series* that they belong to."""

from __future__ import annotations

from typing import Any, NamedTuple

import pyarrow as pa

from swift_spark.alarms import table as rows
from swift_spark.alarms.fitted import Fit
from swift_spark.alarms.policy import Policy
from swift_spark.base.names import hashed
from swift_spark.base.periods import Calendar, TimeColumn
from swift_spark.base.settings import VerdictSettings
from swift_spark.counts.summary import Summary

FORMAT_VERSION = 2

_OWNER = pa.schema({"monitor_name": pa.string(), "fit_id": pa.string()})
_KEYS = pa.schema(
    {"format_version": pa.int32(), "series_id": pa.string(), "window_date": pa.date32()}
)
_CELL = [
    rows.SCHEMA.field(name)
    for name in ("window_start", "window_end", "is_open", "slice_key", "slice_value", "n_rows")
]
_COUNTED = pa.schema({"counts": pa.binary(), "periods": pa.binary(), "progress": pa.string()})

# A format only ever adds columns, so that series of several formats can share a table.
COUNTS = pa.schema([*_OWNER, *_CELL, *_COUNTED, *_KEYS])
RESULTS = pa.schema([*_OWNER, *rows.SCHEMA, ("evaluation_id", pa.string()), *_KEYS])


class Counting(NamedTuple):
    """How a config counts: its name, time column, sorted slice keys, added columns and filter."""

    name: str
    column: TimeColumn
    slice_by: list[str]
    added: dict[str, str]
    where: str | None


class Series(NamedTuple):
    """Whose rows these are. The id is letters and digits, so it is safe in paths and in SQL."""

    monitor_name: str
    fit_id: str | None
    id: str

    @classmethod
    def of(cls, monitor_name: str, fit_id: str | None, *meaning: Any) -> Series:
        return cls(monitor_name, fit_id, "s" + hashed(monitor_name, fit_id, *meaning))

    def judged_by(self, fit_id: str, calendar: Calendar) -> Series:
        """Return the series of results that a fit makes of these counts, in some windows."""
        return Series.of(self.monitor_name, fit_id, self.id, calendar)

    def stamp(self, schema: pa.Schema, table: pa.Table, **same: Any) -> pa.Table:
        """Return rows in their stored form, with the series' own columns and any in `same`."""
        same |= {"monitor_name": self.monitor_name, "fit_id": self.fit_id}
        same |= {"format_version": FORMAT_VERSION, "series_id": self.id}
        for name, value in same.items():
            column = pa.repeat(pa.scalar(value, schema.field(name).type), len(table))
            table = table.append_column(name, column)
        return rows.conformed(table, schema)


def summary_id(summary: Summary) -> str:
    """Return a name for a summary's content, whatever types hold it."""
    arrays = [summary.statistics[name] for name in sorted(summary.statistics)]
    return hashed(*(each.astype("<f8").tobytes() for each in (*arrays, summary.periods)))


def fit_id(fit: Fit) -> str:
    """Return a name for a fit's buckets, levels and reference, but not its thresholds or notes."""
    reference = [(*where, summary_id(summary)) for where, summary in fit.reference.items()]
    return "f" + hashed(fit.layout.fingerprint, dict(fit.signals.learned), reference)[:16]


def evaluation_id(policy: Policy, *more: Any) -> str:
    """Return a name for all that turns a fit's counts into verdicts: rule, settings, thresholds."""
    settings = policy.settings.model_dump(include=set(VerdictSettings.model_fields))
    found = policy.fit.thresholds
    thresholds = b"".join(
        by_kind[kind].tobytes()
        for by_length in (*found.usual.values(), *found.peaks.values())
        for _, by_kind in sorted(by_length.items())
        for kind in sorted(by_kind)
    )
    over_time = [len(policy.fit.peers), [each.tolist() for each in policy.fit.rhythms.values()]]
    over_time.append([*policy.fit.shares.values()])
    accept = [each.model_dump(mode="json") for each in policy.accept]
    return hashed(Policy.VERSION, settings, policy.choice, thresholds, over_time, accept, *more)
