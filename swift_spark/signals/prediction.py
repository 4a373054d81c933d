"""A column of logged predictions, which shows what single features cannot."""

from __future__ import annotations

import numpy as np

from swift_spark.base.arrays import Floats
from swift_spark.errors import DataError
from swift_spark.signals.bucketed import Bucketed
from swift_spark.signals.examples import Examples
from swift_spark.signals.profile import Profile
from swift_spark.signals.scores import in_order, optimism, score_buckets
from swift_spark.signals.signal import Learned
from swift_spark.types import BucketSet

_QUANTILES = 256


class Prediction(Bucketed):
    kind = "prediction"
    follows_features = True

    def __init__(self, profile: Profile, learned: Learned) -> None:
        super().__init__(profile, learned)
        column = profile.layout.position(str(profile.prediction_col))
        self.columns, self.spread = slice(column, column + 1), float(learned["sd"])
        self.names, self.optimism = profile.layout.names[self.columns], float(learned["optimism"])

    @classmethod
    def learn(cls, profile: Profile, examples: Examples) -> Learned | None:
        if profile.prediction_col is None:
            return None
        logged = in_order(examples.sample.predictions)
        sd = float(logged.std())
        # Matching scores to predictions by rank needs no exact link.
        link = examples.link[0]
        known = np.sort(link.score(examples.outputs) * link.sign)
        seen, unseen = (
            logged[
                np.searchsorted(known, link.score(x) * link.sign).clip(max=len(known) - 1)
                * len(logged)
                // len(known)
            ]
            for x in examples.seen_and_unseen
        )
        return {"sd": sd, "optimism": optimism(seen[None], unseen[None], sd)}

    def unit(self, output: int | None = None) -> str:
        return "mean prediction"

    def headline(self, n_in_alarm: int) -> str:
        return "prediction"


def bucket_predictions(values: Floats, column: str) -> BucketSet:
    """Return the buckets of a prediction column, given its values in the fit's sample."""
    values = in_order(values)
    if not len(values) or values[0] == values[-1]:
        raise DataError(
            f"The prediction column {column!r} is null or constant throughout the reference, so "
            "it gives no scale to measure drift on. Fill it in, or leave prediction_col unset."
        )
    return score_buckets(values, column, _QUANTILES)
