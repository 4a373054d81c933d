"""What a reader is told, and what it hands back."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from importlib import import_module
from types import ModuleType
from typing import Any

import numpy as np

from swift_spark.base import limits
from swift_spark.base.arrays import Bools, Floats
from swift_spark.base.names import loosely
from swift_spark.counts.lookup import Label
from swift_spark.errors import ConfigError, ModelError, SetupError, SwiftError, did_you_mean
from swift_spark.models.forest import Forest
from swift_spark.models.reference import Reference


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
        The reference's columns of text or of categories.
    numbered_columns
        Lists of the reference's columns that an unnamed model may have been trained on, the most
        likely first. scikit-learn records no names for a frame whose columns are numbered.
    reference
        The table itself, for models that do not record their labels or the types of their columns.
    trust_model
        Whether the user allows a model file to run code as it is loaded.
    """

    feature_names: Sequence[str] | None = None
    categories: Mapping[str, Sequence[Label]] = field(default_factory=dict)
    missing: float | None = None
    label_columns: Collection[str] = ()
    numbered_columns: Sequence[Sequence[str]] = ()
    reference: Reference | None = None
    trust_model: bool = False
    features_col: str | None = None

    def names(self, recorded: Sequence[str] | None, count: int) -> list[str]:
        """Return the feature names: the user's, the model's, numbers, or ``Column_0`` and on."""
        limits.FEATURES.check(count, "The model")
        if self.feature_names is not None and len(self.feature_names) != count:
            raise ConfigError(
                f"feature_names lists {len(self.feature_names)} names, but the model has {count} "
                "features. List them all, in the order of training."
            )
        if recorded and len(recorded) != count:
            raise ValueError("the feature names do not match the number of features")
        unnamed = [f"Column_{i}" for i in range(count)]
        if not recorded or list(recorded) == unnamed:
            recorded = next((x for x in self.numbered_columns if len(x) == count), unnamed)
        return list(map(str, self.feature_names or recorded))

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
            if len(set(labels)) < len(labels):
                raise ConfigError(f"The categories of {name!r} repeat a label. List each once.")
            found[position] = labels
        return found

    def holds_labels(self, names: Sequence[str]) -> set[int]:
        """Return the positions of the features that the reference holds as labels."""
        columns = set(map(loosely, self.label_columns))
        return {i for i, name in enumerate(names) if loosely(name) in columns}

    def refuse_vector(self) -> None:
        """Stop if `features_col` is set for a pipeline, which takes raw columns."""
        if self.features_col is not None:
            raise ConfigError(
                f"features_col is {self.features_col!r}, but a pipeline is monitored on its raw "
                "columns. Leave it unset, or hand in the pipeline's last step alone."
            )

    def refuse_missing(self, library: str) -> None:
        """Stop if `missing` is set for a library that has no such sentinel."""
        if self.missing is not None and not np.isnan(self.missing):
            raise ConfigError(
                f"missing={self.missing} applies to XGBoost only: {library} has no such setting. "
                "Leave it unset, and turn the value into null if the serving code does so."
            )


@dataclass(frozen=True)
class Rival:
    """Another way in which training may have taken the reference's values.

    Attributes
    ----------
    claim, remedy
        What this way is, to follow "if", and the settings that adopt or reject it.
    numbers
        By feature position, what the trees would then compare in the rows at hand.
    is_mimicked
        Whether drift or weights may well be the cause, so that cover alone can only warn.
    """

    claim: str
    remedy: str
    numbers: Mapping[int, Floats]
    is_mimicked: bool = False


@dataclass(frozen=True)
class Doubt:
    """What neither the model nor a setting records, so that a reader had to assume it.

    Attributes
    ----------
    features
        The positions of the features that the assumption bears on. Their columns hold numbers.
    rivals
        Takes some rows of those features by position, and their positions, the most suspect first.
    is_of_codes
        Whether the assumption is that the columns hold codes, which the model lists as training
        saw them. Otherwise it is that they hold no sentinel.
    is_faint
        Whether the trees speak for the assumption, so that only a gross misfit is worth a look.
    """

    features: Sequence[int]
    rivals: Callable[[Mapping[int, Floats], Sequence[int]], Iterable[Rival]]
    is_of_codes: bool = False
    is_faint: bool = False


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
    takes_missing, takes_unseen
        Whether `predict` accepts null, and a label without a code: for all features or for each.
    absent
        What the library reads where a sparse matrix has no entry.
    notes
        What the user should know about this reading.
    doubt
        What the fit should check against the reference. It holds only for this forest's features.
    serve
        Like `predict`, for a frame or a sparse matrix as a pipeline hands it on. None where
        `predict` takes those too.
    """

    forest: Forest
    predict: Callable[[Floats], Floats]
    explain: Callable[[Floats], Floats] | None
    tolerance: float = 1e-9
    takes_missing: bool | Bools = True
    takes_unseen: bool | Bools = True
    absent: float = 0.0
    notes: tuple[str, ...] = ()
    doubt: Doubt | None = None
    serve: Callable[[Any], Floats] | None = None


def codes_of(labels: Sequence[Label]) -> dict[Label, float]:
    """Return the codes of labels that are listed in the order of their codes."""
    return {label: float(code) for code, label in enumerate(labels)}


def class_names(classes: Sequence[Any] | None, outputs: int) -> tuple[str, ...]:
    """Return the names of a multiclass model's outputs, and none for a single output."""
    return tuple(map(str, range(outputs) if classes is None else classes)) if outputs > 1 else ()


def wrong_labels(name: str, known: Collection[Label]) -> ConfigError:
    """Return the error for a `categories` entry that the model contradicts."""
    return ConfigError(
        f"The categories of {name!r} do not fit the model, which knows {len(known)} of them, "
        f"ending {list(known)[-3:]}. List every label in the order of training, or leave the "
        "feature out where the model records its labels."
    )


def require(package: str) -> ModuleType:
    """Import an optional package, whose extra goes by the same name."""
    try:
        return import_module(package)
    except ImportError as error:
        raise SetupError(
            f"This model needs {package}, which cannot be imported ({error}). "
            f"Install it with: pip install {package}"
        ) from error


@contextmanager
def parsing(what: str) -> Iterator[None]:
    """Turn whatever goes wrong while a model is taken apart or loaded into one clear error."""
    try:
        with np.errstate(all="ignore"):
            yield
    except SwiftError:
        raise
    except Exception as error:
        raise ModelError(
            f"The {what} is damaged, or comes from a newer library than the one installed "
            f"({first_line(error)}). Export it again, or upgrade the library."
        ) from error


def first_line(error: Exception, most: int = 200) -> str:
    """Return an error without the stack trace that native code and the JVM append."""
    text = str(getattr(error, "java_exception", error)).strip().partition("\n")[0]
    return f"{type(error).__name__}: {text[:most]}"
