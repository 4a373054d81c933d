"""Whole processes: the import, and each command by itself and under spark-submit."""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from benchmarks.data import SHAPES
from benchmarks.harness import once, show


def seconds(*command):
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    options = {"check": True, "capture_output": True, "env": os.environ | {"PATH": path}}
    return once(lambda: subprocess.run(command, **options))


def jobs(shape, launcher):
    with tempfile.TemporaryDirectory() as folder:
        source, config = {"path": shape.path, "format": "parquet"}, Path(folder, "config.yaml")
        values = {
            "name": shape.name,
            "model": shape.model(trees=100),
            "monitor": f"{folder}/monitor.json",
            "settings": {"categories": shape.categories},
            "time": {"column": "ts"},
            "slice_by": ["shop"],
            "reference": source,
            "input": source,
            "tracking": {"counts": {"path": f"{folder}/counts"}},
            "results": {"path": f"{folder}/results"},
        }
        config.write_text(json.dumps(values))
        run, report = ["run", "--as-of=2024-01-31"], ["report", f"--output={folder}/report.html"]
        return [
            seconds(*launcher(job), *rest, f"--config={config}")
            for job, *rest in (["fit"], run, run, report)
        ]


def main():
    start = "from benchmarks.harness import session; session().range(1).count()"
    with tempfile.TemporaryDirectory() as folder:
        alone = {
            "import swift_spark": seconds("python", "-c", "import swift_spark"),
            "from swift_spark import SWIFTMonitor": seconds(
                "python", "-c", "from swift_spark import SWIFTMonitor"
            ),
            "swift-spark --help": seconds("swift-spark", "--help"),
            "swift-spark demo": seconds("swift-spark", "demo", "--folder", folder),
            "Spark starts and counts one row": seconds("python", "-c", start),
        }
    show("Processes", ["Process", "Seconds"], alone.items())

    submit = [
        "spark-submit",
        "--master=local[2]",
        "--conf=spark.driver.host=127.0.0.1",
        "--conf=spark.ui.enabled=false",
    ]
    launchers = {
        "swift-spark": lambda job: ["swift-spark", job],
        "spark-submit": lambda job: [*submit, f"jobs/{job}.py"],
    }
    rows = [
        (name, shape.name, *jobs(shape, launcher))
        for shape, (name, launcher) in zip((SHAPES[0], SHAPES[-1]), launchers.items(), strict=True)
    ]
    show("Commands, in seconds", ["Through", "Shape", "fit", "first run", "rerun", "report"], rows)


if __name__ == "__main__":
    main()
