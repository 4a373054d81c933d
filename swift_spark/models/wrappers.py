"""Takes scikit-learn's pipelines and meta-estimators apart, down to the models that hold trees."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, NamedTuple

from swift_spark.models.estimators import NOT_FITTED, family, refusal

# The attribute under which a wrapper keeps the one model whose raw output it passes on.
_INNER = {
    "sklearn.BaseSearchCV": "best_estimator_",
    "sklearn.FrozenEstimator": "estimator",
    "sklearn.FixedThresholdClassifier": "estimator_",
    "sklearn.TunedThresholdClassifierCV": "estimator_",
    "sklearn.TransformedTargetRegressor": "regressor_",
}


class Step(NamedTuple):
    """A transformer, with its name, and its pipeline as Python code and its position there."""

    name: str
    transformer: Any
    pipeline: str
    position: int


class Member(NamedTuple):
    """A model that holds trees, the steps before it, and how the wrappers qualify its scale."""

    estimator: Any
    steps: tuple[Step, ...] = ()
    scale: str = "{}"


def members_of(model: Any, path: str = "model") -> Iterator[Member]:
    """Yield the models whose raw outputs `model` rests on: one, unless it is an ensemble."""
    classes = family(model)
    if "sklearn.Pipeline" in classes:
        steps = steps_of(model.steps[:-1], path)
        for each in members_of(model.steps[-1][1], f"{path}[-1]"):
            yield each._replace(steps=(*steps, *each.steps))
    elif "sklearn.CalibratedClassifierCV" in classes:
        for i, fold in enumerate(_fitted(model, "calibrated_classifiers_")):
            for each in members_of(
                fold.estimator, f"{path}.calibrated_classifiers_[{i}].estimator"
            ):
                yield each._replace(scale=f"uncalibrated {each.scale}")
    elif key := next((key for kind, key in _INNER.items() if kind in classes), None):
        # Around a model that is already fitted, a fixed threshold needs no fit of its own.
        if "sklearn.FixedThresholdClassifier" in classes and not hasattr(model, key):
            key = "estimator"
        for each in members_of(_fitted(model, key), f"{path}.{key}"):
            yield each._replace(scale=each.scale + _of_target(model))
    else:
        yield Member(model)


def steps_of(named: list[tuple[str, Any]], pipeline: str) -> list[Step]:
    """Return the steps that act on served rows, which imbalanced-learn's samplers do not."""
    return [
        Step(name, each, pipeline, position)
        for position, (name, each) in enumerate(named)
        if each is not None and not isinstance(each, str) and not hasattr(each, "fit_resample")
    ]


def _fitted(model: Any, key: str) -> Any:
    if key not in vars(model):
        is_kept = getattr(model, "refit", True)
        raise refusal(
            model, NOT_FITTED if is_kept else "it kept no model, so fit it with refit=True"
        )
    return getattr(model, key)


def _of_target(model: Any) -> str:
    if "sklearn.TransformedTargetRegressor" not in family(model):
        return ""
    if model.func is None and model.transformer is None:
        return ""
    name = getattr(model.func, "__name__", "")
    return f" of {name}(target)" if name.isidentifier() else " of the transformed target"
