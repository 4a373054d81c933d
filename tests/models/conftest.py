import pytest

from tests.models.spark_zoo import SPARK_CASES
from tests.models.zoo import CASES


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
