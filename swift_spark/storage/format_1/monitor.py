"""Upgrades a monitor in memory. The file stays as it is."""

from __future__ import annotations

from typing import Any

from swift_spark.counts.statistics import BUCKETS, OUTSIDE


def upgraded(fit: dict[str, Any], checksum: str) -> dict[str, Any]:
    """Return a stored fit in format 2, given the checksum of its text.

    Its thresholds carry over as they are. It has no counts by period, and no newer signal.
    """
    fit, n_columns = dict(fit), len(fit["columns"])
    sd = fit.pop("prediction_sd")
    prediction = None if sd is None else {"sd": sd}
    return fit | {
        "prediction_col": None if sd is None else fit["columns"][-1]["name"],
        "signals": [["feature", {}], ["prediction", prediction], ["model", {}]],
        "reference": [_slice(each, n_columns) for each in fit["reference"]],
        "former": {"id_then": f"f{checksum[:16]}", "id_now": None},
    }


def _slice(stored: dict[str, Any], n_columns: int) -> dict[str, Any]:
    found = dict(stored)
    counts, by_length = found.pop("counts"), found.pop("usual", {})
    return found | {
        "statistics": {BUCKETS: counts[:-n_columns], OUTSIDE: counts[-n_columns:]},
        "usual": {length: _usual(each) for length, each in dict(by_length).items()},
    }


def _usual(stored: dict[str, Any]) -> dict[str, Any]:
    scores = dict(stored["levels"])
    against = {"against_reference": scores.pop("0"), "against_earlier": scores}
    return against | {"ceilings": stored["ceilings"]}
