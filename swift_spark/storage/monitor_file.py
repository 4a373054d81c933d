"""The monitor file: versioned JSON with a checksum. No pickle, no rows, no model."""

from __future__ import annotations

import hashlib
import json
from typing import Annotated, Any

import numpy as np
from pydantic import Field, NonNegativeFloat, PositiveInt

from swift_spark.alarms.fitted import Fit
from swift_spark.alarms.thresholds import Thresholds, Usual
from swift_spark.base import files, limits, outputs
from swift_spark.base.arrays import narrow
from swift_spark.base.periods import Calendar, TimeColumn
from swift_spark.base.settings import Settings, Strict
from swift_spark.bucketing import build_buckets, build_category_buckets
from swift_spark.counts.cells import WHOLE, Slice
from swift_spark.counts.layout import Layout
from swift_spark.counts.lookup import Label
from swift_spark.counts.statistics import BUCKETS, OUTSIDE
from swift_spark.counts.summary import Summary
from swift_spark.errors import ConfigError, DataError, FormatError
from swift_spark.scan.binding import Vector
from swift_spark.signals.profile import Profile
from swift_spark.signals.registry import Signals
from swift_spark.types import BucketSet

FORMAT = "swift-spark-monitor"
FORMAT_VERSION = 1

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


class _Usual(Strict):
    levels: dict[int, list[list[NonNegativeFloat]]]
    ceilings: list[Annotated[int, Field(ge=0, le=100)]]


class _Slice(Strict):
    key: str | None
    value: str | None
    counts: list[_Count]
    n_periods: _Count | None = None
    usual: dict[PositiveInt, _Usual] = Field(default_factory=dict)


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
    prediction_sd: NonNegativeFloat | None
    covariation: list[NonNegativeFloat] = Field(min_length=1)
    scale: str
    classes: list[str]
    time: _Time | None
    slice_by: list[str]
    reference: list[_Slice]
    notes: list[str]


def save(path: files.Location, fit: Fit, settings: Settings) -> None:
    """Write a monitor in one atomic step."""
    values = {**settings.model_dump(), "missing": _json_number(settings.missing)}
    body = _text({"settings": values, "fit": _describe(fit)})
    head = _text({"format": FORMAT, "format_version": FORMAT_VERSION, "sha256": _hash(body)})
    content = f'{head[:-1]},"monitor":{body}}}\n'.encode()
    limits.MONITOR_BYTES.check(len(content), "The monitor")
    outputs.MONITOR.write(path, content)


def load(path: files.Location) -> tuple[Fit, Settings]:
    """Read a monitor, or refuse a file that is not exactly what `save` wrote."""
    content = files.read_bytes(path, limits.MONITOR_BYTES)
    damaged = f"{path} is damaged, edited or not a monitor file"
    remedy = "Restore it, or fit again."
    try:
        document = json.loads(content)
        if document["format"] != FORMAT:
            raise ValueError("another format")
        version, checksum, body = (document[key] for key in ("format_version", "sha256", "monitor"))
        if version > FORMAT_VERSION:
            raise FormatError(f"{path} has format {version}. Upgrade swift-spark to read it.")
        if version != FORMAT_VERSION or _hash(_text(body)) != checksum:
            raise ValueError("its checksum does not match")
        return _rebuild(_Fit.parse(body["fit"])), Settings.parse(body["settings"])
    except FormatError:
        raise
    except (ConfigError, DataError):
        raise FormatError(f"{damaged} (it holds impossible values). {remedy}") from None
    except (ArithmeticError, LookupError, RecursionError, TypeError, ValueError) as error:
        raise FormatError(f"{damaged} ({error}). {remedy}") from None


def fit_id(fit: Fit) -> str:
    """Return a name that only fits with the same content share."""
    return "f" + _hash(_text(_describe(fit)))[:16]


def _text(value: Any) -> str:
    return json.dumps(value, separators=(",", ":"), sort_keys=True, allow_nan=False)


def _hash(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()


def _json_number(number: float | None) -> float | str | None:
    return number if number is None or np.isfinite(number) else str(number)


def _describe(fit: Fit) -> dict[str, Any]:
    def column(buckets: BucketSet, bounds: list[float]) -> dict[str, Any]:
        found: dict[str, Any] = {
            "name": buckets.feature_name,
            "levels": buckets.levels.tolist(),
            "range": list(map(_json_number, bounds)),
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
        found = {
            **where._asdict(),
            "counts": np.concatenate([*fit.reference[where].statistics.values()]).tolist(),
        }
        if (calibration := fit.thresholds.get(where)) is None:
            return found
        usual = {
            str(length): {
                "levels": {
                    str(n): x.tolist()
                    for n, x in ({0: each.against_reference} | each.against_earlier).items()
                },
                "ceilings": each.ceilings.tolist(),
            }
            for length, each in calibration.by_length.items()
        }
        return found | {"n_periods": calibration.n_periods, "usual": usual}

    time = fit.time
    return {
        "columns": list(map(column, fit.layout.columns, fit.layout.ranges.tolist())),
        "features_col": fit.vector.column,
        **{
            k: getattr(fit.profile, k).tolist()
            for k in ("used", "importance", "explained", "covariation")
        },
        **{k: getattr(fit.profile, k) for k in ("output_sd", "scale", "classes")},
        "prediction_sd": (fit.signals.learned["prediction"] or {}).get("sd"),
        "slice_by": fit.slice_by,
        "notes": fit.notes,
        "time": time
        and {"column": time.name, **time.calendar._asdict(), "time_format": time.time_format},
        "reference": list(map(reference, fit.reference)),
    }


def _rebuild(stored: _Fit) -> Fit:
    """Compiled code trusts these arrays, so every shape is checked on the way."""
    n_features, outputs, n_columns = len(stored.used), len(stored.covariation), len(stored.columns)
    _require(n_columns == n_features + (stored.prediction_sd is not None))
    _require(len(stored.importance) == len(stored.explained) == n_features)
    _require(len(stored.classes) == (outputs if outputs > 1 else 0))
    _require(len({column.name for column in stored.columns}) == n_columns)
    layout = Layout(
        [_buckets(c, outputs if j < n_features else 1) for j, c in enumerate(stored.columns)],
        np.array([column.range for column in stored.columns]),
    )

    reference, calibrations = {}, {}
    for each in stored.reference:
        where, counts = Slice(each.key, each.value), np.array(each.counts, dtype=np.int64)
        _require(len(counts) == layout.n_buckets + n_columns)
        totals = np.add.reduceat(counts, layout.starts)[:-1]
        _require(totals.min() == totals.max() > 0)
        reference[where] = Summary(
            layout,
            {
                BUCKETS: narrow(counts[: layout.n_buckets]),
                OUTSIDE: narrow(counts[layout.n_buckets :]),
            },
        )
        if each.n_periods is not None:
            usual = {length: _usual(found, layout) for length, found in each.usual.items()}
            calibrations[where] = Thresholds(each.n_periods, usual)
    _require(WHOLE in reference)

    time = None
    if stored.time:
        calendar = Calendar(stored.time.granularity, stored.time.time_zone)
        time = TimeColumn(stored.time.column, calendar, stored.time.time_format).checked()
    codes = {c.name: dict(c.codes) for c in stored.columns if c.codes is not None}
    profile = Profile(
        layout=layout,
        used=np.array(stored.used),
        importance=np.array(stored.importance),
        explained=np.array(stored.explained),
        output_sd=stored.output_sd,
        covariation=np.array(stored.covariation),
        scale=stored.scale,
        classes=tuple(stored.classes),
        prediction_col=None if stored.prediction_sd is None else layout.names[-1],
    )
    prediction = None if stored.prediction_sd is None else {"sd": stored.prediction_sd}
    signals = Signals(profile, {"feature": {}, "prediction": prediction, "model": {}})
    vector, slice_by = Vector(stored.features_col, codes), tuple(stored.slice_by)
    return Fit(signals, vector, time, slice_by, reference, calibrations, tuple(stored.notes))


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


def _usual(stored: _Usual, layout: Layout) -> Usual:
    levels = {history: np.array(each) for history, each in stored.levels.items()}
    _require({0, 1} <= set(levels) and min(levels) >= 0)
    _require(all(each.shape == (2, len(layout.columns) + 1) for each in levels.values()))
    _require(len(stored.ceilings) == layout.n_buckets)
    return Usual(levels.pop(0), levels, np.array(stored.ceilings, dtype=np.uint8))


def _require(holds: bool | np.bool_) -> None:
    if not holds:
        raise ValueError("its parts do not fit together")
