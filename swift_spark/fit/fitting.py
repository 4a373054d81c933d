"""The fit: from a model and reference rows to a `Fit`, as a rule in three passes over the rows."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from swift_spark.alarms.fitted import Fit
from swift_spark.base.arrays import Ints
from swift_spark.base.names import loosely
from swift_spark.base.periods import TimeColumn
from swift_spark.base.settings import Settings
from swift_spark.bucketing import build_buckets
from swift_spark.counts.cells import WHOLE, Slice
from swift_spark.counts.layout import Layout
from swift_spark.counts.lookup import NULL_BUCKET
from swift_spark.counts.summary import Summary
from swift_spark.errors import ConfigError, DataError
from swift_spark.fit.bucket_trees import bucket_trees
from swift_spark.fit.calibration import calibrated
from swift_spark.fit.cover import seems_trained_on
from swift_spark.fit.misreading import check_reading
from swift_spark.fit.normalization import affordable_rows, normalize
from swift_spark.fit.performance.learning import BySlice, Learner
from swift_spark.fit.performance.task import Task
from swift_spark.fit.proof import prove
from swift_spark.fit.reference import NO_ROWS, ReferenceTable
from swift_spark.fit.shapley import explainer_of, raw_outputs
from swift_spark.models.dispatch import read_model
from swift_spark.models.forest import Forest
from swift_spark.models.reading import Hints
from swift_spark.scan.binding import Vector, bind_inputs
from swift_spark.scan.frame import Frame
from swift_spark.scan.scanning import Scan, accumulators_of, scan
from swift_spark.scan.worker.drawing import Drawing
from swift_spark.scan.worker.hashing import common_hashes
from swift_spark.scan.worker.plan import ScanPlan
from swift_spark.scan.worker.times import Clock
from swift_spark.signals.examples import Examples
from swift_spark.signals.output import is_optimistic
from swift_spark.signals.performance.signal import Performance
from swift_spark.signals.prediction import bucket_predictions
from swift_spark.signals.profile import Profile
from swift_spark.signals.registry import KINDS, Signals
from swift_spark.types import BucketSet

_MOST_NODES_RUN = 3_000_000


def fit(
    model: Any,
    settings: Settings,
    frame: Frame,
    time: TimeColumn | None,
    slice_by: tuple[str, ...],
    prediction_col: str | None,
    label_col: str | None = None,
) -> Fit:
    """Fit levels on a sample of the reference, and count all of its rows."""
    hints = Hints(
        settings.feature_names,
        settings.categories or {},
        settings.missing,
        frame.label_columns(),
        ()
        if frame.has(settings.features_col)
        else _numbered(frame, (time and time.name, prediction_col, label_col), slice_by),
        ReferenceTable(frame, settings.random_state),
        settings.trust_model,
        settings.features_col,
    )
    reading = read_model(model, hints)
    features_col = settings.features_col or reading.forest.features_col
    forest = _named_after_vector(reading.forest, frame, features_col)
    taken = dict.fromkeys(map(loosely, forest.feature_names), "one of the model's features")
    for key, name in (("prediction_col", prediction_col), ("label_col", label_col)):
        if name is not None and taken.setdefault(loosely(name), key) != key:
            raise ConfigError(f"{key} {name!r} is {taken[loosely(name)]}.")
    codes = {f.name: f.codes for f in forest.features if f.codes is not None and not f.truncates}
    vector = Vector(features_col, codes if features_col else {})

    explainer = explainer_of(replace(reading, forest=forest))
    partitions = explainer.forest.partitions
    features = [partition.buckets for partition in partitions]
    logged = [] if prediction_col is None else [build_buckets([], prediction_col)]
    inputs = bind_inputs(frame, features, vector, logged)
    frame.check_groups(time, slice_by)

    size = min(settings.max_fit_rows, affordable_rows(explainer))
    sampled = inputs[: len(features)], inputs[-1] if logged else None
    clock = Clock(time, time.calendar.granularity, None) if time else None
    task = None if label_col is None else Task(forest, frame, label_col)
    drawing = Drawing(*sampled, task.input, clock) if task else Drawing(*sampled)
    sample = frame.sample(drawing, size, settings.random_state)
    if sample is None:
        raise DataError(NO_ROWS)
    _check_labels(features, sample.buckets)
    prove(reading, explainer, sample.buckets, settings.random_state)
    doubts = check_reading(
        reading, explainer.forest, sample, frame, *sampled, settings.random_state
    )
    found = normalize(
        explainer, forest, sample.buckets, settings.n_synthetic, settings.random_state
    )
    obstacle = _why_trees_cannot_run(forest)

    logged = [bucket_predictions(sample.predictions, each.feature_name) for each in logged]
    profile = Profile(
        layout=Layout([*found.bucket_sets, *logged], None, time.calendar if time else None),
        used=np.array([len(partition.trees) > 0 for partition in partitions]),
        importance=found.importance,
        explained=found.explained,
        output_sd=found.output_sd,
        covariation=found.covariation,
        scale=forest.scale,
        classes=forest.classes,
        prediction_col=prediction_col,
        trees=None if obstacle else bucket_trees(explainer.forest),
        rates=found.rates,
        common_rows=common_hashes(sample.buckets),
    )
    examples = Examples(profile, sample, partial(raw_outputs, explainer))
    if learner := task and Learner(task, examples, settings.decision_threshold):
        examples.performance = learner.learned
    signals = Signals.learn(profile, examples)
    plan = ScanPlan(
        bind_inputs(frame, features, vector, logged),
        accumulators_of(profile.layout),
        clock,
        slice_by,
        finds_extremes=True,
    )
    counted = scan(frame, signals.added_to(plan, frame), profile.layout)
    if not counted.cells:
        raise DataError(NO_ROWS)
    learned, by_slice = dict(signals.learned), _by_slice(counted, settings.min_rows)
    notes = [*reading.notes, *doubts, *found.notes]
    if learner:
        is_rosy = is_optimistic(examples) or seems_trained_on(
            explainer.forest, forest.trees, sample.buckets
        )
        by_slice = learner.finish(by_slice, is_rosy=is_rosy)
        learned[Performance.kind] = learner.learned
        notes += learner.notes
    signals = Signals(replace(profile, layout=counted.layout), learned)
    reference = {k: Summary.total(counted.layout, list(x.values())) for k, x in by_slice.items()}

    if obstacle:
        notes.append(f"This monitor lacks the signals output, joint and skew: {obstacle}.")
    notes += [note for kind in KINDS for note in kind.notes(profile, examples)]
    if size < min(settings.max_fit_rows, reference[WHOLE].n_rows):
        notes.insert(0, f"The model is large, so its levels come from a sample of {size:,} rows.")
    fitted = Fit(signals, vector, time, slice_by, reference, tuple(notes))
    return calibrated(fitted, by_slice, settings.min_rows)


def _why_trees_cannot_run(forest: Forest) -> str | None:
    if forest.is_outline:
        return "the model combines columns, which only its library can do"
    if sum(len(tree.feature) for tree in forest.trees) > _MOST_NODES_RUN:
        return f"the model has over {_MOST_NODES_RUN:,} nodes, too many for each worker to hold"
    return None


def _numbered(
    frame: Frame, taken: tuple[str | None, ...], slice_by: tuple[str, ...]
) -> list[list[str]]:
    """Return the numbered columns that may be features: without the slices, and with them."""
    if frame.has("Column_0"):
        return []
    free = [name for name in frame.columns if name.isdecimal() and name not in taken]
    return [[name for name in free if name not in slice_by], free]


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


def _by_slice(counted: Scan, least_rows: int) -> BySlice:
    """Return the counts by period, less slices so small that their counts would give rows away."""
    found: dict[Slice, dict[int | None, Summary]] = defaultdict(dict)
    for cell, summary in counted.cells.items():
        found[cell.slice][cell.start] = summary
    return {
        where: found[where]
        for where in sorted(found, key=lambda each: each.rank)
        if where == WHOLE or sum(each.n_rows for each in found[where].values()) >= least_rows
    }
