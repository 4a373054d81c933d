"""Real commands in processes of their own."""

import os
import signal
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import pyspark

ROOT = Path(__file__).parents[2]
SPARK_HOME = Path(pyspark.__file__).parent
RELEASE = "2cab8d5"  # Version 0.1.0, which wrote format 1.
LOOPBACK = {"spark.driver.host": "127.0.0.1", "spark.ui.enabled": "false"}


def environment(**changes):
    """That of a user who has activated this Python's virtual environment."""
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    kept = {key: value for key, value in os.environ.items() if not key.startswith("PYSPARK_")}
    return kept | {"PATH": path} | changes


def run(*command, cwd=None, code=0, **changes):
    done = subprocess.run(
        list(map(str, command)),
        cwd=cwd,
        env=environment(**changes),
        capture_output=True,
        text=True,
        timeout=1500,
    )
    assert done.returncode == code, done.stdout[-3000:] + done.stderr[-3000:]
    return done


def released(folder):
    """Unpack the released version into a folder."""
    folder.mkdir(exist_ok=True)
    run("git", "archive", "--output", folder / "release.tar", RELEASE, cwd=ROOT)
    run("tar", "xf", "release.tar", cwd=folder)
    return folder


def submit(job, *arguments, master="local[2]", settings=()):
    """Return the spark-submit command for one of the jobs."""
    options = [f"--conf={key}={value}" for key, value in (LOOPBACK | dict(settings)).items()]
    return ["spark-submit", "--master", master, *options, ROOT / "jobs" / f"{job}.py", *arguments]


@contextmanager
def started(*command, log, **changes):
    """Run a command in the background, and end it and its children afterwards."""
    with open(log, "w") as file:
        process = subprocess.Popen(
            list(map(str, command)),
            env=environment(**changes),
            stdout=file,
            stderr=file,
            start_new_session=True,
        )
    try:
        yield process
    finally:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()


def wait_for(condition, seconds=300):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.01)
    return found
