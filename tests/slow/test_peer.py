"""The single-machine package swift-monitoring, as an oracle for numeric models."""

import numpy as np
import pandas as pd
import pytest
import swift

from swift_spark import SWIFTMonitor
from tests import support


@pytest.mark.parametrize("order", [1, 2])
@pytest.mark.parametrize("objective", ["regression", "binary"])
def test_scores_equal_those_of_swift_monitoring(on_spark, order, objective):
    rng = np.random.default_rng(0)
    before, after = (
        pd.DataFrame(rng.normal(size=(n, 4)), columns=list("abcd")) for n in (6000, 2311)
    )
    before["c"], after["c"] = before.c.mask(before.d > 1), after.c.mask(after.d > 0.5)
    after["a"] = 1.3 * after.a + 0.3
    target = before.a * before.b + before.a + before.c.fillna(1) + rng.normal(size=6000) > 0
    model = support.train(before, target, objective=objective)

    ours = SWIFTMonitor(model, order=order).fit(on_spark(before))
    counts = [ours.summarize(rows).counts for rows in (before, after)]
    assert not counts[1][counts[0] == 0].any()  # Only empty buckets get their levels otherwise.
    expected = swift.SWIFTMonitor(model, order=order).fit(before).score(after)
    assert expected["a"] > 0.01
    assert ours.score(on_spark(after)) == pytest.approx(expected, abs=1e-9, rel=0)
