"""Clocks, sessions and the peers' own environments."""

import json
import os
import statistics
import subprocess
import sys
import time
import warnings
from itertools import chain
from pathlib import Path

FOLDER = Path("out/benchmarks").absolute()
PEERS = {
    "single": ["swift-monitoring==0.2.0", "woodelf-explainer==0.4.8", "pyarrow"],
    "whylogs": [
        "whylogs==1.6.4",
        "pyspark==3.5.*",
        "pandas<2.2",
        "numpy<2",
        "pyarrow<18",
        "setuptools<80",
    ],
}

os.environ.update(SPARK_LOCAL_IP="127.0.0.1", WHYLOGS_NO_ANALYTICS="1", DO_NOT_TRACK="true")
warnings.simplefilter("ignore")


def once(work):
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def side_by_side(works, repeats=3, warm_ups=1):
    """Return each work's median time. They take turns, so that a busy moment hits all alike."""
    rounds = [[once(work) for work in works.values()] for _ in range(warm_ups + repeats)]
    medians = map(statistics.median, zip(*rounds[warm_ups:], strict=True))
    return dict(zip(works, medians, strict=True))


def show(title, header, rows):
    print(f"\n### {title}\n")
    for row in chain([header, ["---"] * len(header)], rows):
        cells = (
            f"{x:.3g}"
            if isinstance(x, float) and x < 1000
            else f"{x:,.0f}"
            if isinstance(x, float)
            else str(x)
            for x in row
        )
        print("|", " | ".join(cells), "|", flush=True)


def session(*, connect=False):
    from pyspark.sql import SparkSession

    os.environ["PYSPARK_PYTHON"] = sys.executable
    settings = {
        "spark.driver.host": "127.0.0.1",
        "spark.driver.memory": "4g",
        "spark.connect.grpc.binding.address": "127.0.0.1",
        "spark.sql.session.timeZone": "UTC",
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
    }
    builder = SparkSession.builder.config(map=settings)
    return (builder.remote if connect else builder.master)("local[2]").getOrCreate()


def discard(frame):
    frame.write.format("noop").mode("overwrite").save()


def python_for_peers():
    """Some peers have no release for a newer Python."""
    finder = Path(__file__).parents[1] / "scripts" / "find-python"
    return subprocess.check_output([finder, "3.11"], text=True).strip()


def peer_python(name):
    folder = FOLDER / f"env-{name}"
    if not (folder / "ready").exists():
        subprocess.run([python_for_peers(), "-m", "venv", folder], check=True)
        subprocess.run([folder / "bin" / "pip", "install", "--quiet", *PEERS[name]], check=True)
        (folder / "ready").touch()
    return folder / "bin" / "python"


def ask_peer(name, function, *arguments):
    """Run a function of `benchmarks.peers` in a peer's environment, and return its timings."""
    command = [peer_python(name), "-m", "benchmarks.peers", function, *map(str, arguments)]
    clean = {k: v for k, v in os.environ.items() if not k.startswith(("SPARK_HOME", "PYSPARK"))}
    done = subprocess.run(command, capture_output=True, text=True, env=clean)
    if done.returncode:
        raise RuntimeError(done.stderr[-3000:])
    return json.loads(done.stdout.splitlines()[-1])
