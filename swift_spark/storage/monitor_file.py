"""The monitor file: versioned JSON with a checksum. No pickle and no rows."""

from __future__ import annotations

import hashlib
import json
from contextlib import suppress
from dataclasses import replace
from typing import Any

from swift_spark.alarms.fitted import Fit
from swift_spark.base import files, limits, outputs
from swift_spark.base.settings import Settings
from swift_spark.errors import ConfigError, DataError, FormatError, SwiftError
from swift_spark.storage.format_1.monitor import upgraded
from swift_spark.storage.stored_fit import describe, json_number, rebuild

FORMAT = "swift-spark-monitor"
FORMAT_VERSION = 2


def save(path: files.Location, fit: Fit, settings: Settings) -> None:
    """Write a monitor in one atomic step."""
    with suppress(SwiftError):
        # A new fit that counts as the old one did must still find a history of format 1.
        replaced, _ = load(path)
        if replaced.former and replaced.layout.meaning == fit.layout.meaning:
            fit = replace(fit, former=fit.former or replaced.former)
    outputs.MONITOR.write(path, encode(fit, settings))


def encode(fit: Fit, settings: Settings) -> bytes:
    """Return the content of a monitor file."""
    # Trust is for the user to give, and for one model. A file must not hand it on.
    values = settings.model_dump(exclude={"trust_model"})
    values["missing"] = json_number(settings.missing)
    body = _text({"settings": values, "fit": describe(fit)})
    head = _text({"format": FORMAT, "format_version": FORMAT_VERSION, "sha256": _hash(body)})
    content = f'{head[:-1]},"monitor":{body}}}\n'.encode()
    limits.MONITOR_BYTES.check(len(content), "The monitor")
    return content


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
        if version < 1 or _hash(_text(body)) != checksum:
            raise ValueError("its checksum does not match")
        fit = body["fit"] if version > 1 else upgraded(body["fit"], _hash(_text(body["fit"])))
        return rebuild(fit), Settings.parse(body["settings"] | {"trust_model": False})
    except FormatError:
        raise
    except (ConfigError, DataError):
        raise FormatError(f"{damaged} (it holds impossible values). {remedy}") from None
    except (ArithmeticError, LookupError, RecursionError, TypeError, ValueError) as error:
        raise FormatError(f"{damaged} ({error}). {remedy}") from None


def _text(value: Any) -> str:
    return json.dumps(value, separators=(",", ":"), sort_keys=True, allow_nan=False)


def _hash(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()
