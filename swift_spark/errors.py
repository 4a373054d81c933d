"""Errors that a user can mend. Each message names the cause and the remedy."""

from collections.abc import Iterable
from difflib import get_close_matches
from functools import cache
from importlib import import_module
from typing import TYPE_CHECKING


class SwiftError(Exception):
    """Base of every error that a user can mend."""


class ConfigError(SwiftError, ValueError):
    """A setting is unknown, missing or out of range."""


class ModelError(SwiftError, ValueError):
    """The model is damaged, ambiguous or of a kind that cannot be monitored."""


class SchemaError(SwiftError, ValueError):
    """A table lacks a column, or holds it under an unusable type."""


class MissingColumnError(SchemaError):
    """A table has no column of a name that the model or a setting uses."""


class DataError(SwiftError, ValueError):
    """A table holds a value that cannot be read, or no rows at all."""


class LimitError(SwiftError, ValueError):
    """The job is past one of the stated limits."""


class FormatError(SwiftError, ValueError):
    """A stored monitor or table is damaged or in a newer format."""


class UnknownKeyError(SwiftError, KeyError):
    """No feature, bucket, window or slice goes by this key."""

    def __str__(self) -> str:
        return str(self.args[0])  # KeyError would print the message in quotes.


class StorageError(SwiftError, OSError):
    """A file or table cannot be read or written."""


class ConflictError(StorageError):
    """Another run is writing to the same history."""


class SetupError(SwiftError, RuntimeError):
    """The machine lacks something that the job needs, such as Java or an optional package."""


if TYPE_CHECKING:

    class NotFittedError(SwiftError, ValueError, AttributeError): ...

else:

    @cache
    def __getattr__(name: str) -> type[SwiftError]:
        # Made on first use, since executors and the command line do without scikit-learn.
        if name != "NotFittedError":
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        bases = SwiftError, import_module("sklearn.exceptions").NotFittedError
        return type(name, bases, {"__doc__": "The monitor or its buckets are used before the fit."})


def did_you_mean(word: str, known: Iterable[str]) -> str:
    """Return a hint to append to a message, or nothing when no known word is close.

    >>> did_you_mean("Alpah", ["alpha", "order"])
    " (did you mean 'alpha'?)"
    """
    spellings = {name.casefold(): name for name in known}
    close = get_close_matches(word.casefold(), spellings, n=1)
    return f" (did you mean {spellings[close[0]]!r}?)" if close else ""
