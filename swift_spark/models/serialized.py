"""Opens files that hold Python objects: those of skops, and with the user's trust, pickles."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from io import BytesIO
from typing import Any
from zipfile import ZipFile

from swift_spark.errors import ModelError, SetupError, SwiftError
from swift_spark.models.reading import first_line, require

OPT_IN = "If you trust whoever wrote it, set trust_model=True (in a config, under settings)"
_LIBRARIES = (
    "sklearn", "xgboost", "lightgbm", "catboost", "imblearn", "category_encoders", "feature_engine"
)  # fmt: skip
# skops itself trusts NumPy's and SciPy's arrays, scalars and ufuncs. A file may call whatever it
# names, so a library's other functions, some of which read files or unpickle, stay out.
_HARMLESS = re.compile(
    r"""builtins\.(object|frozenset|range|bytes|bytearray|slice) | collections\.OrderedDict
    | functools\.partial | numpy\.(dtype|clip|round|around|nan_to_num) | numpy\.dtypes\.\w+DType
    | pandas\.(core\.[\w.]+\.)?[A-Z]\w+Dtype | (xgboost\.core|lightgbm\.basic)\.Booster
    | xgboost\.callback\.(EarlyStopping|EvaluationMonitor)
    | catboost\.core\.CatBoost(|Classifier|Regressor|Ranker)
    | sklearn\.(tree\._tree\.Tree | utils\.validation\.check_array | utils\._bunch\.Bunch
        | compose\._column_transformer\.(make_column_selector|_RemainderColsList))""",
    re.VERBOSE,
)
# Modules in which all that is defined only computes: losses, scores, folds and parts of estimators.
_COMPUTING = re.compile(
    r"""sklearn\.(_loss\.\w+ | calibration | ensemble\._gb_losses | model_selection\._split
    | ensemble\._hist_gradient_boosting\.(binning|predictor) | neighbors\._(kd|ball)_tree
    | metrics\._(classification|dist_metrics|ranking|regression|scorer) | utils\._metadata_requests
    | feature_selection\._(mutual_info|univariate_selection))""",
    re.VERBOSE,
)
# Before release 0.12, skops lets these reach any attribute past its own audit.
_UNAUDITED = {"MethodNode": "a bound method", "OperatorFuncNode": "a function of operator"}


def is_skops(content: bytes) -> bool:
    """Whether this is what `skops.io.dump` writes."""
    return content.startswith(b"PK\x03\x04") and b"schema.json" in content


def is_pickle(path: str, content: bytes) -> bool:
    """Whether this is what `pickle` or `joblib` writes, perhaps compressed."""
    by_name = re.search(r"\.(pkl|pickle|joblib)(\.\w+)?$", path)
    return bool(by_name or re.match(rb"\x80[\x02-\x05]", content))


def load_pickle(path: str, content: bytes, is_trusted: bool) -> Any:
    """Return the object in a pickle or joblib file."""
    if not is_trusted:
        raise ModelError(
            f"{path} is a pickle, and loading one can run any code. {OPT_IN}. Or else save the "
            "model with skops, or log it to MLflow and give its URI."
        )
    with loading(path):
        return import_module("joblib").load(BytesIO(content))


def load_skops(path: str, content: bytes, is_trusted: bool) -> Any:
    """Return the object in a skops file, which without trust may name only harmless types."""
    require("skops")
    with loading(path):
        skops = import_module("skops.io")
        named = skops.get_untrusted_types(data=content)
        if not is_trusted and (foreign := _foreign(named, content)):
            raise ModelError(
                f"{path} holds {foreign}, which could run any code, being no known part of a "
                f"model library. {OPT_IN}."
            )
        return skops.loads(content, trusted=named)


@contextmanager
def loading(source: str) -> Iterator[None]:
    """Turn whatever goes wrong while stored objects are rebuilt into an error with its cause."""
    try:
        yield
    except SwiftError:
        raise
    except ImportError as error:
        raise SetupError(
            f"{source} needs {error.name or 'a package'}, which cannot be imported ({error}). "
            "Install it here, in the release that saved the model."
        ) from error
    except Exception as error:
        raise ModelError(
            f"{source} was found, but cannot be loaded ({first_line(error, 600)}). Check that it "
            "is whole, and that the libraries and code which saved it are installed here."
        ) from error


def _foreign(named: list[str], content: bytes) -> list[str]:
    loaders: set[str] = set()
    schema = ZipFile(BytesIO(content)).read("schema.json")
    json.loads(schema, object_hook=lambda node: loaders.add(str(node.get("__loader__"))))
    unaudited = [what for loader, what in _UNAUDITED.items() if loader in loaders]
    return [name for name in named if not _is_harmless(name)] + unaudited


def _is_harmless(name: str) -> bool:
    from sklearn.base import BaseEstimator

    if _HARMLESS.fullmatch(name):
        return True
    module, _, member = name.rpartition(".")
    if module.partition(".")[0] not in _LIBRARIES or re.search(r"test|__main__|setup", module):
        return False
    require(module.partition(".")[0])
    try:
        found = getattr(import_module(module), member)
    except (ImportError, AttributeError):
        return False
    # A module also holds whatever it imports, such as functions of `os`.
    if getattr(found, "__module__", None) != module:
        return False
    is_estimator = isinstance(found, type) and issubclass(found, BaseEstimator)
    return is_estimator or bool(_COMPUTING.fullmatch(module))
