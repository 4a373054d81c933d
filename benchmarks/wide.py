"""Every call on awkward shapes, through one interface: ``pandas``, ``classic`` or ``connect``."""

import sys

import pandas as pd

from benchmarks.data import SHAPES
from benchmarks.harness import FOLDER, discard, once, session, show
from swift_spark import SWIFTMonitor


def timings(shape, spark):
    rows = spark.read.parquet(shape.path) if spark else pd.read_parquet(shape.path)
    monitor, reports = shape.monitor(trees=100), []
    slices = [] if shape.window == "hour" else ["shop"]
    finish = discard if spark else len
    works = {
        "read": lambda: finish(rows if spark else pd.read_parquet(shape.path)),
        "fit": lambda: monitor.fit(rows, "ts", shape.window, slice_by=slices),
        "transform": lambda: finish(monitor.transform(rows)),
        "summarize": lambda: monitor.summarize(rows),
        "test": lambda: monitor.test(rows),
        "track": lambda: reports.append(monitor.track(rows, slice_by=slices)),
    }
    if not spark:  # These touch no rows.
        works["save"] = lambda: monitor.save(FOLDER / "monitor.json")
        works["load"] = lambda: SWIFTMonitor.load(FOLDER / "monitor.json")
        works["report"] = lambda: reports[0].to_html()
    return {name: once(work) for name, work in works.items()}


def main(interface):
    spark = None if interface == "pandas" else session(connect=interface == "connect")
    warm_up = timings(SHAPES[0], spark)
    rows = ((shape.name, *timings(shape, spark).values()) for shape in SHAPES)
    show(f"Seconds through {interface}", ["Shape", *warm_up], rows)


if __name__ == "__main__":
    main(sys.argv[1])
