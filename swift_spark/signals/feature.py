"""The model's features, each scored in SHAP space."""

from __future__ import annotations

import numpy as np

from swift_spark.base.arrays import Bools, Floats
from swift_spark.base.settings import VerdictSettings
from swift_spark.signals.bucketed import Bucketed
from swift_spark.signals.profile import Profile
from swift_spark.signals.signal import Learned
from swift_spark.stats.significance import correct


class Features(Bucketed):
    kind = "feature"

    def __init__(self, profile: Profile, learned: Learned) -> None:
        super().__init__(profile, learned)
        self.columns, self.spread = profile.feature_columns, profile.output_sd
        self.names, self.classes = profile.layout.names[self.columns], profile.classes

    def significant(self, p_values: Floats, settings: VerdictSettings) -> Bools:
        """A feature that no tree uses cannot drift, so it costs the others no power."""
        found, used = np.zeros(len(p_values), bool), self.profile.used
        found[used] = correct(p_values[used], settings)
        return found

    def headline(self, n_in_alarm: int) -> str:
        return f"{n_in_alarm:,} of {len(self.names):,} feature{'s' * (len(self.names) != 1)}"

    def aggregates(self, scores: Floats) -> dict[str, Floats]:
        """Sum up each row of scores."""
        weights = self.profile.importance
        return {
            "swift_max": scores.max(axis=1),
            "swift_mean": scores.mean(axis=1),
            "swift_weighted": (scores * weights).sum(axis=1) / (weights.sum() or 1),
        }
