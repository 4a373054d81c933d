"""The fit: from a model and reference rows to a `Fit`, in at most three passes over the rows."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import replace
from typing import Any

import numpy as np

from swift_spark.alarms.backtest import LEAST_PERIODS, Calibration, calibrate
from swift_spark.alarms.fitted import Fit
from swift_spark.base.arrays import Ints
from swift_spark.base.names import loosely
from swift_spark.base.periods import TimeColumn
from swift_spark.base.settings import Settings
from swift_spark.base.threads import in_threads
from swift_spark.bucketing import build_buckets
from swift_spark.counts.lookup import NULL_BUCKET
from swift_spark.counts.summary import WHOLE, Slice, Summary
from swift_spark.errors import ConfigError, DataError
from swift_spark.fit.extraction import extract
from swift_spark.fit.normalization import affordable_rows, bucket_predictions, normalize
from swift_spark.fit.proof import prove
from swift_spark.fit.shapley import Explainer
from swift_spark.models.dispatch import read_model
from swift_spark.models.forest import Forest
from swift_spark.models.reading import Hints
from swift_spark.scan.frame import Frame
from swift_spark.scan.scanning import Scan, Vector, bind_inputs, scan
from swift_spark.scan.worker.times import Clock
from swift_spark.types import BucketSet

_NO_ROWS = "The reference has no rows. Check its path and any filter."


def fit(
    model: Any,
    settings: Settings,
    frame: Frame,
    time: TimeColumn | None,
    slice_by: tuple[str, ...],
    prediction_col: str | None,
) -> Fit:
    """Fit levels on a sample of the reference, and count all of its rows."""
    hints = Hints(
        settings.feature_names, settings.categories or {}, settings.missing, frame.label_columns()
    )
    reading = read_model(model, hints)
    features_col = settings.features_col or reading.forest.features_col
    forest = _named_after_vector(reading.forest, frame, features_col)
    if prediction_col is not None and loosely(prediction_col) in map(loosely, forest.feature_names):
        raise ConfigError(f"prediction_col {prediction_col!r} is one of the model's features.")
    codes = {f.name: f.codes for f in forest.features if f.codes is not None and not f.truncates}
    vector = Vector(features_col, codes if features_col else {})

    explainer = Explainer(extract(forest))
    partitions = explainer.forest.partitions
    n_features = len(partitions)
    columns = [partition.buckets for partition in partitions]
    columns += [] if prediction_col is None else [build_buckets([], prediction_col)]
    inputs = bind_inputs(frame, columns, n_features, vector)
    frame.check_groups(time, slice_by)

    size = min(settings.max_fit_rows, affordable_rows(explainer))
    logged = None if prediction_col is None else inputs[-1]
    sample = frame.sample(inputs[:n_features], logged, size, settings.random_state)
    if sample is None:
        raise DataError(_NO_ROWS)
    _check_labels(columns[:n_features], sample.buckets)
    prove(reading, explainer, sample.buckets, settings.random_state)
    levels = normalize(explainer, sample.buckets, settings.n_synthetic, settings.random_state)

    columns, prediction_sd = list(levels.bucket_sets), None
    if prediction_col is not None:
        buckets, prediction_sd = bucket_predictions(sample.predictions, prediction_col)
        columns.append(buckets)
        inputs[-1] = inputs[-1]._replace(lookup=buckets.lookup)
    clock = Clock(time, time.calendar.granularity, None) if time else None
    counted = scan(frame, inputs, columns, clock, slice_by)
    if not counted.cells:
        raise DataError(_NO_ROWS)
    reference, calibrations = _digest(counted, time, n_features)

    notes = list(levels.notes)
    if size < min(settings.max_fit_rows, reference[WHOLE].n_rows):
        notes.insert(0, f"The model is large, so its levels come from a sample of {size:,} rows.")
    if time and (n_periods := calibrations[WHOLE].n_periods) < LEAST_PERIODS:
        notes.append(
            f"The reference has rows in {n_periods} {time.calendar.granularity}(s), and usual "
            f"levels need {LEAST_PERIODS}, so only min_effect sets the thresholds."
        )
    return Fit(
        layout=counted.layout,
        vector=vector,
        used=np.array([len(partition.trees) > 0 for partition in partitions]),
        importance=levels.importance,
        explained=levels.explained,
        output_sd=levels.output_sd,
        prediction_sd=prediction_sd,
        covariation=levels.covariation,
        scale=forest.scale,
        classes=forest.classes,
        time=time,
        slice_by=slice_by,
        reference=reference,
        calibrations=calibrations,
        notes=tuple(notes),
    )


def _check_labels(features: list[BucketSet], sample: Ints) -> None:
    """Refuse a reference column in which the model knows no label: it is not what it reads."""
    for feature, buckets in zip(features, sample, strict=True):
        if feature.is_categorical and not feature.truncates:
            present = buckets[buckets != NULL_BUCKET]
            if len(present) and (present == feature.num_buckets - 1).all():
                known = sorted(map(str, feature.buckets[1].categories or ()))[:3]
                raise DataError(
                    f"The reference's {feature.feature_name!r} holds none of the model's labels, "
                    f"such as {known}. Hand in labels, not their codes, or set categories."
                )


def _named_after_vector(forest: Forest, frame: Frame, features_col: str | None) -> Forest:
    """Give features that the model left unnamed the names that their vector column records."""
    unnamed = forest.feature_names == Hints().names(None, len(forest.features))
    if not unnamed or not frame.has(features_col):
        return forest
    names = frame.vector_names(frame.position(str(features_col))) or []
    if len(set(names)) != len(forest.features):
        return forest
    features = (replace(f, name=name) for f, name in zip(forest.features, names, strict=True))
    return replace(forest, features=tuple(features))


def _digest(
    counted: Scan, time: TimeColumn | None, n_features: int
) -> tuple[dict[Slice, Summary], dict[Slice, Calibration]]:
    """Boil each slice's counts per period down to pooled counts and usual levels."""
    found: dict[Slice, dict[int | None, Summary]] = defaultdict(dict)
    for cell, summary in counted.cells.items():
        found[cell.slice][cell.window] = summary
    slices = sorted(found, key=lambda each: each.rank)
    pooled = {each: Summary.total(counted.layout, list(found[each].values())) for each in slices}
    if time is None:
        return pooled, {}

    def calibrated(each: Slice) -> Calibration:
        periods = [found[each][w] for w in sorted(w for w in found[each] if w is not None)]
        return calibrate(periods, time.calendar.granularity, n_features)

    return pooled, dict(zip(slices, in_threads(calibrated, slices), strict=True))
