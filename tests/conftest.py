"""One small Spark session for all tests: classic, or Connect with ``--connect``."""

import os
import sys
from types import SimpleNamespace

import pytest

os.environ.update(
    PYSPARK_PYTHON=sys.executable,
    SPARK_LOCAL_IP="127.0.0.1",
    MLFLOW_DISABLE_TELEMETRY="true",
    DO_NOT_TRACK="true",
    MPLBACKEND="agg",
    OMP_NUM_THREADS="1",  # Spinning OpenMP threads crawl when Spark shares the cores.
)


def pytest_addoption(parser):
    parser.addoption("--connect", action="store_true", help="run Spark tests over Spark Connect")


def pytest_configure(config):
    config.addinivalue_line(
        "markers", "classic: left out by --connect, which cannot run it or adds nothing to it"
    )
    config.addinivalue_line(
        "markers", "study: a long test of our own logic, which CI runs on one stack"
    )


def pytest_collection_modifyitems(config, items):
    if config.getoption("--connect"):
        items[:] = [
            item
            for item in items
            if "spark" in getattr(item, "fixturenames", ())
            and not item.get_closest_marker("classic")
        ]


@pytest.fixture(scope="session")
def spark(request, tmp_path_factory):
    from pyspark.sql import SparkSession

    settings = {
        "spark.driver.host": "127.0.0.1",
        "spark.driver.bindAddress": "127.0.0.1",
        "spark.driver.memory": "2g",
        # Tests are short-lived.
        "spark.driver.extraJavaOptions": "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC",
        "spark.sql.session.timeZone": "UTC",
        "spark.sql.shuffle.partitions": "2",
        "spark.sql.warehouse.dir": str(tmp_path_factory.mktemp("lake") / "a warehouse"),
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
    }
    builder = SparkSession.builder
    if request.config.getoption("--connect"):
        settings["spark.connect.grpc.binding.address"] = "127.0.0.1"
        builder = builder.remote("local[2]")
    else:
        builder = builder.master("local[2]")
    session = builder.config(map=settings).getOrCreate()
    yield session
    session.stop()


@pytest.fixture(scope="session")
def flights():
    """The worked example: all rows, the model, and the rows that it was trained on."""
    from examples import flights

    rows = flights.load()
    return SimpleNamespace(rows=rows, model=flights.train(rows), reference=rows[rows.month <= 3])


@pytest.fixture
def on_spark(spark, tmp_path_factory):
    """Turns a pandas frame into a Spark one through Parquet, as users' tables come."""
    from tests.support import write_parquet

    def convert(rows):
        return spark.read.parquet(write_parquet(rows, tmp_path_factory.mktemp("t") / "t.parquet"))

    return convert


@pytest.fixture
def lake(spark, tmp_path):
    from tests.app.lake import Lake

    return Lake(tmp_path / "my lake")
