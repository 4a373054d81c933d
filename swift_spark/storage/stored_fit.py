"""A fit as the JSON values that a monitor file holds."""

from __future__ import annotations

from base64 import b64encode
from dataclasses import replace
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import Base64Bytes, Field, JsonValue, NonNegativeFloat

from swift_spark.alarms.fitted import Fit, Former
from swift_spark.alarms.readings import MEASURES
from swift_spark.alarms.thresholds import (
    Thresholds,
)
from swift_spark.base.arrays import narrow, widen
from swift_spark.base.periods import Calendar, TimeColumn
from swift_spark.base.settings import Strict
from swift_spark.bucketing import build_buckets, build_category_buckets
from swift_spark.counts.cells import WHOLE, Slice
from swift_spark.counts.codec import pack_as_text, unpack
from swift_spark.counts.layout import Layout
from swift_spark.counts.lookup import Label
from swift_spark.counts.peers import Matching, Peers
from swift_spark.counts.statistics import SAMPLE
from swift_spark.counts.summary import Summary
from swift_spark.errors import FormatError
from swift_spark.scan.binding import Vector
from swift_spark.scan.scanning import accumulators_of
from swift_spark.scan.worker.trees import BucketTrees
from swift_spark.signals.feature import Features
from swift_spark.signals.net_shift import NetShift
from swift_spark.signals.profile import Profile
from swift_spark.signals.rates import Rates
from swift_spark.signals.registry import KINDS, Signals
from swift_spark.storage.comparisons import as_text, from_bytes
from swift_spark.storage.series import fit_id
from swift_spark.types import BucketSet

_Count = Annotated[int, Field(ge=0, lt=2**50)]
_Level = Annotated[float, Field(gt=-1e150, lt=1e150)]
_Bound = Annotated[float, Field(allow_inf_nan=True)]


class _Column(Strict):
    name: str
    cuts: list[float] = Field(default_factory=list)
    categories: list[list[Label]] | None = None
    truncates: bool = False
    codes: list[tuple[Label, float]] | None = None
    levels: list[list[_Level]]
    range: tuple[_Bound, _Bound]


_Matching = tuple[bool, bool, Literal[0, 7, 28]]
_Slot = Annotated[int, Field(ge=0, le=366)]


class _Peers(Strict):
    matching: _Matching
    groups: list[Annotated[list[tuple[_Slot, _Slot, _Slot]], Field(min_length=1)]] = Field(
        min_length=1
    )
    statistics: Base64Bytes


class _Backtest(Strict):
    n_periods: _Count
    matching: _Matching
    n_phases: int = Field(ge=1, le=168)
    has_year: bool
    peaks: list[tuple[str | None, Base64Bytes]]


class _Rates(Strict):
    names: list[str] = Field(min_length=1)
    levels: list[list[Annotated[float, Field(gt=0, le=1)]]]


class _Former(Strict):
    id_then: str
    id_now: str | None


class _Slice(Strict):
    key: str | None
    value: str | None
    statistics: dict[str, list[_Count] | list[_Level]]
    peers: _Peers | None = None
    rhythm: list[Annotated[float, Field(gt=0, le=1e6)]] | None = None
    share: float | None = Field(default=None, ge=0, le=1)
    usual: Base64Bytes | None = None


class _Time(Strict):
    column: str
    granularity: str
    time_zone: str
    time_format: str | None


class _Fit(Strict):
    columns: list[_Column] = Field(min_length=1)
    features_col: str | None
    used: list[bool] = Field(min_length=1)
    importance: list[NonNegativeFloat]
    explained: list[NonNegativeFloat]
    output_sd: NonNegativeFloat
    prediction_col: str | None
    signals: list[tuple[str, dict[str, JsonValue] | None]]
    covariation: list[NonNegativeFloat] = Field(min_length=1)
    scale: str
    classes: list[str]
    time: _Time | None
    slice_by: list[str]
    reference: list[_Slice]
    backtest: _Backtest
    notes: list[str]
    trees: Base64Bytes | None
    rates: _Rates | None
    common_rows: list[Annotated[int, Field(ge=0, lt=2**32)]]
    last_period: int | None
    former: _Former | None


def json_number(number: float | None) -> float | str | None:
    """Spell out what JSON has no number for."""
    return number if number is None or np.isfinite(number) else str(number)


def describe(fit: Fit) -> dict[str, Any]:
    """Return a fit as JSON values."""

    def column(buckets: BucketSet, bounds: list[float]) -> dict[str, Any]:
        found: dict[str, Any] = {
            "name": buckets.feature_name,
            "levels": buckets.levels.tolist(),
            "range": list(map(json_number, bounds)),
        }
        if not buckets.is_categorical:
            return found | {"cuts": buckets.decision_points.tolist()}
        codes = fit.vector.codes.get(buckets.feature_name)
        return found | {
            "categories": [sorted(b.categories or (), key=repr) for b in buckets.buckets[1:-1]],
            "truncates": buckets.truncates,
            "codes": None if codes is None else list(codes.items()),
        }

    def reference(where: Slice) -> dict[str, Any]:
        statistics = {name: x.tolist() for name, x in fit.reference[where].statistics.items()}
        found: dict[str, Any] = {**where._asdict(), "statistics": statistics}
        if peers := fit.peers.get(where):
            packed = b64encode(peers.packed).decode()
            found["peers"] = {
                "matching": peers.matching,
                "groups": peers.groups,
                "statistics": packed,
            }
        if where in fit.shares:
            found["share"] = fit.shares[where]
        if where in fit.rhythms:
            found["rhythm"] = fit.rhythms[where].tolist()
        if usual := fit.thresholds.usual.get(where):
            found["usual"] = as_text(usual)
        return found

    time, trees, rates = fit.time, fit.profile.trees, fit.profile.rates
    return {
        "columns": list(map(column, fit.layout.columns, fit.layout.ranges.tolist())),
        "features_col": fit.vector.column,
        **{
            k: getattr(fit.profile, k).tolist()
            for k in ("used", "importance", "explained", "covariation", "common_rows")
        },
        **{k: getattr(fit.profile, k) for k in ("output_sd", "scale", "classes", "prediction_col")},
        "signals": list(fit.signals.learned.items()),
        "trees": trees and pack_as_text(trees._asdict()),
        "rates": rates and {"names": rates.names, "levels": rates.levels.tolist()},
        "last_period": fit.last_period,
        "former": fit.former and fit.former._asdict(),
        "slice_by": fit.slice_by,
        "notes": fit.notes,
        "backtest": {
            "n_periods": fit.thresholds.n_periods,
            "matching": fit.thresholds.matching,
            "n_phases": fit.thresholds.n_phases,
            "has_year": fit.thresholds.has_year,
            "peaks": [(key, as_text(each)) for key, each in fit.thresholds.peaks.items()],
        },
        "time": time
        and {"column": time.name, **time.calendar._asdict(), "time_format": time.time_format},
        "reference": list(map(reference, fit.reference)),
    }


def rebuild(values: Any) -> Fit:
    """Undo `describe`. Compiled code trusts these arrays, so every shape is checked on the way."""
    stored, time = _Fit.parse(values), None
    if stored.time:
        calendar = Calendar(stored.time.granularity, stored.time.time_zone)
        time = TimeColumn(stored.time.column, calendar, stored.time.time_format).checked()
    learned = dict(stored.signals)
    _require(learned.get(Features.kind) == learned.get(NetShift.kind) == {})
    if unknown := sorted(learned.keys() - {kind.kind for kind in KINDS}):
        raise FormatError(f"The monitor watches {unknown}. Upgrade swift-spark to read it.")
    signals = Signals(_profile(stored, time), learned)
    _require(all(signal.spread >= 0 for signal in signals))

    slices = {Slice(each.key, each.value): each for each in stored.reference}
    _require(WHOLE in slices)
    codes = {c.name: dict(c.codes) for c in stored.columns if c.codes is not None}
    fit = Fit(
        signals,
        Vector(stored.features_col, codes),
        time,
        tuple(stored.slice_by),
        reference={where: _summary(each, signals) for where, each in slices.items()},
        notes=tuple(stored.notes),
        thresholds=_thresholds(stored.backtest, slices, signals),
        peers={where: _peers(x.peers) for where, x in slices.items() if x.peers},
        rhythms={where: np.array(x.rhythm) for where, x in slices.items() if x.rhythm},
        shares={where: x.share for where, x in slices.items() if x.share is not None},
        last_period=stored.last_period,
    )
    n_slots = 168 if time and time.calendar.granularity == "hour" else 7
    _require(all(len(each) == n_slots for each in fit.rhythms.values()))
    if former := stored.former:
        return replace(fit, former=Former(former.id_then, former.id_now or fit_id(fit)))
    return fit


def _profile(stored: _Fit, time: TimeColumn | None) -> Profile:
    n_features, outputs, n_columns = len(stored.used), len(stored.covariation), len(stored.columns)
    _require(
        [c.name for c in stored.columns[n_features:]] == [*filter(None, [stored.prediction_col])]
    )
    _require(len(stored.importance) == len(stored.explained) == n_features <= n_columns)
    _require(len(stored.classes) == (outputs if outputs > 1 else 0))
    _require(len({column.name for column in stored.columns}) == n_columns)
    layout = Layout(
        [_buckets(c, outputs if j < n_features else 1) for j, c in enumerate(stored.columns)],
        np.array([column.range for column in stored.columns]),
        time.calendar if time else None,
    )
    starts, trees, rates = layout.starts[: n_features + 1], None, None
    if stored.trees is not None:
        trees = BucketTrees(
            **{k: widen(x).ravel() for k, x in unpack(stored.trees).items()}
        ).checked()
        _require(np.array_equal(trees.starts, starts) and len(trees.base) == outputs)
    if stored.rates:
        rates = Rates(tuple(stored.rates.names), np.array(stored.rates.levels))
        _require(rates.levels.shape == (len(rates.names), starts[-1]))
    return Profile(
        layout=layout,
        used=np.array(stored.used),
        importance=np.array(stored.importance),
        explained=np.array(stored.explained),
        output_sd=stored.output_sd,
        covariation=np.array(stored.covariation),
        scale=stored.scale,
        classes=tuple(stored.classes),
        prediction_col=stored.prediction_col,
        trees=trees,
        rates=rates,
        common_rows=np.array(stored.common_rows, np.int64),
    )


def _summary(stored: _Slice, signals: Signals) -> Summary:
    layout, statistics = signals.profile.layout, {}
    shapes = {x.name: (x.size, x.dtype) for x in (*accumulators_of(layout), *signals.accumulators)}
    if sampling := signals.sampling:
        shapes |= {x.name: (x.size, np.int64) for x in sampling.of(is_whole=stored.key is None)}
        shapes[SAMPLE] = 3, np.float64
    for name, (size, dtype) in shapes.items():
        statistics[name] = narrow(np.array(stored.statistics[name], dtype))
        _require(statistics[name].shape == (size,))
    summary = Summary(layout, statistics).checked()
    _require(summary.n_rows > 0 and (statistics.get(SAMPLE, np.ones(1)) > 0).all())
    return summary


def _buckets(column: _Column, outputs: int) -> BucketSet:
    if column.categories is None:
        buckets = build_buckets(column.cuts, column.name)
        _require(buckets.decision_points.tolist() == column.cuts)
    else:
        buckets = build_category_buckets(column.categories, column.name, truncates=column.truncates)
        labels = {label for group in column.categories for label in group}
        _require(column.codes is None or labels == {label for label, _ in column.codes})
    levels = np.array(column.levels)
    _require(levels.shape == (outputs, buckets.num_buckets))
    return buckets.with_levels(levels)


def _peers(stored: _Peers) -> Peers:
    return Peers(Matching(*stored.matching), stored.groups, stored.statistics)


def _thresholds(stored: _Backtest, slices: dict[Slice, _Slice], signals: Signals) -> Thresholds:
    usual = {where: from_bytes(each.usual) for where, each in slices.items() if each.usual}
    peaks = {key: from_bytes(each) for key, each in stored.peaks}
    shape = 2, len(MEASURES) + 1, signals.n_compared
    for by_length in usual.values():
        for length, by_kind in by_length.items():
            _require({each.shape for each in by_kind.values()} == {shape})
            _require(not peaks or length in peaks[None])
    return Thresholds(
        stored.n_periods, usual, peaks, Matching(*stored.matching), stored.n_phases, stored.has_year
    )


def _require(holds: bool | np.bool_) -> None:
    if not holds:
        raise ValueError("its parts do not fit together")
