"""What a reader is told, and what it hands back."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from swift_spark.arrays import Floats
from swift_spark.errors import ConfigError, ModelError, SwiftError, did_you_mean
from swift_spark.lookup import Label
from swift_spark.models.forest import Forest
from swift_spark.names import loosely


@dataclass(frozen=True)
class Hints:
    """What a model may not record, as the user's settings and the reference table give it.

    Attributes
    ----------
    categories
        For each categorical feature, its labels in the order of their codes.
    missing
        The value that stood for "missing" in training.
    label_columns
        The reference's columns of text or of pandas categories.
    """

    feature_names: Sequence[str] | None = None
    categories: Mapping[str, Sequence[Label]] = field(default_factory=dict)
    missing: float | None = None
    label_columns: Collection[str] = ()

    def names(self, recorded: Sequence[str] | None, count: int) -> list[str]:
        """Return the feature names: the user's, else the model's, else ``Column_0`` and so on."""
        if self.feature_names is not None and len(self.feature_names) != count:
            raise ConfigError(
                f"feature_names lists {len(self.feature_names)} names, but the model has {count} "
                "features. List them all, in the order of training."
            )
        return list(self.feature_names or recorded or (f"Column_{i}" for i in range(count)))

    def labels(self, names: Sequence[str]) -> dict[int, Sequence[Label]]:
        """Return the `categories` setting by feature position."""
        positions = {loosely(name): i for i, name in enumerate(names)}
        found = {}
        for name, labels in self.categories.items():
            position = names.index(name) if name in names else positions.get(loosely(name))
            if position is None:
                raise ConfigError(
                    f"categories names {name!r}{did_you_mean(name, names)}, "
                    "which is not a feature of the model."
                )
            found[position] = labels
        return found


@dataclass(frozen=True)
class Reading:
    """A `Forest`, with the library's own answers to prove it against.

    Both functions take a float64 matrix (rows, features) of the numbers that the trees compare,
    so category codes in place of labels.

    Attributes
    ----------
    predict
        Gives the library's raw output, with shape (rows, outputs).
    explain
        Gives SHAP values with shape (rows, outputs, features). None where no trustworthy
        implementation exists.
    tolerance
        The rounding that the library's arithmetic allows, relative to the size of its output.
    takes_missing
        Whether `predict` accepts NaN.
    """

    forest: Forest
    predict: Callable[[Floats], Floats]
    explain: Callable[[Floats], Floats] | None
    tolerance: float = 1e-9
    takes_missing: bool = True


def codes_of(labels: Sequence[Label]) -> dict[Label, float]:
    """Return the codes of labels that are listed in the order of their codes."""
    return {label: float(code) for code, label in enumerate(labels)}


def above(thresholds: Floats) -> Floats:
    """Return the cuts of splits that send ``x <= threshold`` left, compared as float64."""
    with np.errstate(over="ignore"):
        cuts = np.nextafter(thresholds, np.inf)
    return np.where(cuts == np.inf, np.nan, cuts)


def shap_values(model: Any, rows: Floats, outputs: int) -> Floats:
    """Return the last `outputs` classes of `shap.TreeExplainer`, as (rows, outputs, features)."""
    import shap

    values = shap.TreeExplainer(model).shap_values(rows, check_additivity=False)
    # Before version 0.45, shap gave a list with one array per class.
    stacked = np.stack(values, axis=-1) if isinstance(values, list) else np.asarray(values)
    return stacked.reshape(*rows.shape, -1).swapaxes(1, 2)[:, -outputs:]


@contextmanager
def parsing(what: str) -> Iterator[None]:
    """Turn whatever goes wrong while a model file is taken apart into one clear error."""
    try:
        yield
    except SwiftError:
        raise
    except (
        ArithmeticError,
        AttributeError,
        LookupError,
        RecursionError,
        TypeError,
        ValueError,
    ) as e:
        raise ModelError(f"The {what} is damaged ({e!r:.200}). Export it again.") from e
