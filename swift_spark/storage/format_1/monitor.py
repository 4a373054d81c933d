"""Upgrades a monitor in memory. The file stays as it is."""

from __future__ import annotations

from typing import Any

import numpy as np

from swift_spark.alarms.readings import MEASURES, SCORE
from swift_spark.alarms.thresholds import POOLED, last
from swift_spark.base.arrays import Floats
from swift_spark.counts.peers import Matching
from swift_spark.counts.statistics import BUCKETS, OUTSIDE
from swift_spark.storage.comparisons import as_text


def upgraded(fit: dict[str, Any], checksum: str) -> dict[str, Any]:
    """Return a stored fit in format 2, given the checksum of its text.

    Its thresholds carry over as they are. It has no peers, no peaks and no newer signal.
    """
    fit, n_columns = dict(fit), len(fit["columns"])
    sd = fit.pop("prediction_sd")
    prediction = None if sd is None else {"sd": sd, "optimism": 0.0}
    spreads = np.array(
        [fit["output_sd"]] * len(fit["used"]) + [sd] * (sd is not None) + [fit["output_sd"]]
    )
    n_periods = fit["reference"][0].get("n_periods") or 0
    return fit | {
        "backtest": {
            "n_periods": n_periods,
            "matching": Matching(),
            "n_phases": 1,
            "has_year": False,
            "peaks": [],
        },
        "prediction_col": None if sd is None else fit["columns"][-1]["name"],
        "signals": [["feature", {}], ["prediction", prediction], ["model", {}]],
        "reference": [
            _slice(each, n_columns, np.where(spreads, spreads, 1)) for each in fit["reference"]
        ],
        "trees": None,
        "rates": None,
        "common_rows": [],
        "last_period": None,
        "former": {"id_then": f"f{checksum[:16]}", "id_now": None},
    }


def _slice(stored: dict[str, Any], n_columns: int, spreads: Floats) -> dict[str, Any]:
    counts, usual = stored["counts"], {}
    for length, known in dict(stored.get("usual", {})).items():
        usual[int(length)] = {
            last(int(n)) if int(n) else POOLED: _centres(np.array(levels) / spreads)
            for n, levels in dict(known["levels"]).items()
        }
    return {
        "key": stored["key"],
        "value": stored["value"],
        "statistics": {BUCKETS: counts[:-n_columns], OUTSIDE: counts[-n_columns:]},
        "usual": as_text(usual) if usual else None,
    }


def _centres(by_order: Floats) -> Floats:
    found = np.zeros((2, len(MEASURES) + 1, by_order.shape[1]))
    found[0] = 1  # Format 1 did not learn the usual shares, so only a gross rise counts.
    found[0, [SCORE, -1]] = by_order
    return found
