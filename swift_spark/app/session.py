"""Finds or starts the Spark session of a job."""

from __future__ import annotations

import os
import shutil
import sys
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from pyspark.sql import SparkSession

from swift_spark.errors import SetupError

_LOCAL = {
    "spark.driver.host": "127.0.0.1",
    "spark.driver.bindAddress": "127.0.0.1",
    "spark.driver.memory": "4g",
    "spark.ui.enabled": "false",
}
_NO_JAVA = (
    "Spark needs Java 17 or newer, and none was found. Install it (for example with "
    "'apt install openjdk-17-jre-headless' or 'brew install openjdk@17'), or point JAVA_HOME at it."
)


def get_session(settings: Mapping[str, str | bool], time_zone: str, verbose: bool) -> SparkSession:
    """Return the session that is running, that of spark-submit, or else a quiet local one."""
    if (active := SparkSession.getActiveSession()) is not None:
        return active
    builder = SparkSession.builder.config(map=dict(settings))
    if os.environ.keys() & {"SPARK_REMOTE", "DATABRICKS_RUNTIME_VERSION"}:
        return builder.getOrCreate()
    if "PYSPARK_GATEWAY_PORT" in os.environ:  # Under spark-submit, the JVM is already there.
        spark = builder.getOrCreate()
    else:
        spark = _launch({"spark.app.name": "swift-spark", **settings}, verbose)

    context = spark.sparkContext
    if not context.getConf().contains("spark.sql.session.timeZone"):
        spark.conf.set("spark.sql.session.timeZone", time_zone)  # For times in filters.
    if not verbose and not context.getConf().contains("spark.log.level"):
        # A failed task reaches the user as one message. On a cluster, the log is for its admins.
        context.setLogLevel("OFF" if str(context.master).startswith("local") else "WARN")
    return spark


def require_java() -> None:
    """Refuse with a clear message where Spark could not start."""
    home = os.environ.get("JAVA_HOME")
    if not shutil.which("java", path=str(Path(home, "bin")) if home else None):
        raise SetupError(_NO_JAVA + (f" JAVA_HOME is {home}." if home else ""))


def _launch(settings: dict[str, str | bool], verbose: bool) -> SparkSession:
    require_java()
    settings = {"spark.master": "local[*]", **settings}
    if str(settings["spark.master"]).startswith("local"):
        settings = _LOCAL | settings
        os.environ.setdefault("SPARK_LOCAL_IP", "127.0.0.1")
        os.environ.setdefault("PYSPARK_PYTHON", sys.executable)
    builder = SparkSession.builder.config(map=dict(settings))
    if verbose:
        return builder.getOrCreate()
    with tempfile.TemporaryFile() as log:
        try:
            with _output_to(log):
                return builder.getOrCreate()
        except Exception as error:
            log.seek(0)
            lines = [*log.read().decode(errors="replace").splitlines(), *str(error).splitlines()]
            cause = next((line for line in lines if "Exception" in line or "Error" in line), error)
            raise SetupError(
                f"Spark did not start: {cause}. Check that this Spark supports your Java, and the "
                "config's spark section. --verbose shows Spark's log."
            ) from error


@contextmanager
def _output_to(log: IO[bytes]) -> Iterator[None]:
    """Let a JVM that starts now inherit `log`: it prints warnings that no setting turns off."""
    sys.stdout.flush()
    sys.stderr.flush()
    originals = {descriptor: os.dup(descriptor) for descriptor in (1, 2)}
    try:
        for descriptor in originals:
            os.dup2(log.fileno(), descriptor)
        yield
    finally:
        for descriptor, original in originals.items():
            os.dup2(original, descriptor)
            os.close(original)
