import pytest

from tests.models import catboost_zoo, pipeline_zoo, spark_zoo
from tests.models import zoo as bare_zoo

CASES = bare_zoo.CASES | catboost_zoo.CASES | pipeline_zoo.CASES
SPARK_CASES = spark_zoo.SPARK_CASES


@pytest.fixture(scope="session")
def zoo(request, tmp_path_factory):
    """Return a function that trains the case of a given name, once."""
    built = {}

    def build(name):
        if name not in built:
            folder = tmp_path_factory.mktemp(name)
            if name in CASES:
                built[name] = CASES[name](folder)
            else:
                built[name] = SPARK_CASES[name](request.getfixturevalue("spark"), folder)
        return built[name]

    return build


@pytest.fixture(
    params=[*CASES, *(pytest.param(name, marks=pytest.mark.classic) for name in SPARK_CASES)]
)
def case(request, zoo):
    return zoo(request.param)
