"""The ways to name a baseline."""

import re

from swift_spark.errors import ConfigError


def parse_baseline(baseline: str | int) -> int:
    """Return the number of earlier windows that a baseline pools, which is 0 for the reference.

    >>> [parse_baseline(each) for each in ("reference", "previous", 4, "last 4")]
    [0, 1, 4, 4]
    """
    text = str(baseline).strip().lower()
    if text in ("reference", "previous"):
        return 0 if text == "reference" else 1
    if found := re.fullmatch(r"(?:last[ _:-]?)?([1-9]\d{0,5})", text):
        return int(found[1])
    raise ConfigError(
        f"baseline must be 'reference', 'previous' or a number of windows, not {baseline!r}."
    )
