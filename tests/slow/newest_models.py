"""The suite of families on the newest releases of scikit-learn and XGBoost. On older ones it fails.

It stands apart from tests/models, whose fixtures need Spark and every other model library.
"""

import pytest

from swift_spark import SWIFTMonitor
from tests.models import test_families as families
from tests.models import test_misreadings as misreadings
from tests.models.zoo import CASES, NEWEST_SKLEARN, NEWEST_XGBOOST

NEWEST = NEWEST_SKLEARN | NEWEST_XGBOOST
OTHERS = {name: build for name, build in CASES.items() if name.startswith("sklearn")}


@pytest.fixture(scope="module", params=OTHERS | NEWEST)
def case(request, tmp_path_factory):
    return (OTHERS | NEWEST)[request.param](tmp_path_factory.mktemp(request.param))


test_raw_output = families.test_the_forest_gives_the_librarys_raw_output
test_leaves = families.test_both_ends_of_every_bucket_reach_the_same_leaves
test_shap_values = families.test_shap_values_are_the_librarys_own_or_else_shapleys
test_no_refusal = misreadings.test_no_family_is_refused_on_a_part_of_its_rows


def test_a_monitor_sees_a_shift(case):
    monitor = SWIFTMonitor(case.model, n_synthetic=5, **case.settings).fit(case.rows)
    assert max(monitor.score(case.rows[case.rows["x"] > 0.5]).values()) > 0.001
