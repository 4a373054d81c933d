import numpy as np
import pandas as pd
import pytest

from swift_spark.signals.prediction import bucket_predictions


@pytest.mark.parametrize(
    "values", [np.linspace(0, 1, 5000), np.r_[np.zeros(4995), np.ones(5)], np.array([3.0, 4.0])]
)
def test_prediction_levels_are_the_means_of_quantile_buckets(values):
    buckets = bucket_predictions(np.append(values, np.nan), "p")
    means = pd.Series(values).groupby(buckets.lookup.locate(values, "p")).mean()
    assert len(means) == buckets.num_buckets - 9 == min(256, len(set(values)))
    assert buckets.levels[0][[0, *means.index]].tolist() == pytest.approx([values.mean(), *means])
