"""What a stored history costs: one more window on a short and on a long one, and a refusal."""

import json
import resource
import sys
import tempfile
from itertools import count
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.data import SHAPES, Shape
from benchmarks.harness import once, session, show, side_by_side
from swift_spark.app.config import load_config
from swift_spark.app.jobs import Job
from swift_spark.errors import LimitError

SHAPE, ROWS_A_DAY, RUNS = SHAPES[0], 200, 7
NARROW = Shape("five features", 2_000, ("double",) * 4 + (20,), files=1)
FIRST = pd.Timestamp("2021-01-01")


def rows_at(times, shape=SHAPE, **columns):
    drawn = shape.part(0, 10_000).to_pandas()[shape.features]
    return drawn.iloc[np.arange(len(times)) % len(drawn)].assign(ts=times, **columns)


def next_run(folder, n_stored, *, moves_start=False, **more):
    """Store a history of days, and return a function that adds one more at each call."""
    days = pd.to_timedelta(np.arange(1000 + RUNS + 1).repeat(ROWS_A_DAY), "D")
    folder.mkdir()
    rows_at(FIRST + days).to_parquet(
        folder / "input.parquet", coerce_timestamps="us", row_group_size=10_000
    )
    SHAPE.monitor(trees=100).fit(rows_at(FIRST + days[: 90 * ROWS_A_DAY]), "ts").save(
        folder / "m.json"
    )
    today = count(n_stored)

    def run():
        day = next(today)
        start = FIRST + pd.Timedelta(days=(day - 20) * (moves_start and day > n_stored))
        config = {
            "name": "history",
            "monitor": f"{folder}/m.json",
            "time": {"column": "ts"},
            "input": {"path": f"{folder}/input.parquet"},
            "tracking": {"start": str(start), "counts": {"path": f"{folder}/counts"}},
            "results": {"path": f"{folder}/results"},
            **{key: f"{folder}/{name}" for key, name in more.items()},
        }
        (folder / "config.yaml").write_text(json.dumps(config))
        repr(Job(load_config(folder / "config.yaml")).run(as_of=FIRST + pd.Timedelta(days=day)))

    run()
    return run


def one_more_window():
    session()
    cases = {
        "A scheduled run": {},
        "The same, as tracking.start moves on": {"moves_start": True},
        "The same, with the page of the whole history": {"report": "report.html"},
    }
    found = []
    for name, options in cases.items():
        with tempfile.TemporaryDirectory() as folder:
            runs = {n: next_run(Path(folder, str(n)), n, **options) for n in (30, 1000)}
            short, long = side_by_side(runs, repeats=RUNS - 2, warm_ups=2).values()
        found.append((name, short, long, long / short))
    show("One more day, in seconds", ["Work", "On 30 stored", "On 1,000 stored", "Ratio"], found)


def refusal():
    """Print the seconds, and the process's peak in MB with the table and the fit in it."""
    hour, shop = np.divmod(np.arange(600_000), 1000)
    rows = rows_at(FIRST + pd.to_timedelta(hour, "h"), NARROW, shop=shop)
    monitor = NARROW.monitor(trees=100).fit(rows[:10_000])

    def refused():
        try:
            monitor.track(rows, "ts", "hour", ["shop"])
        except LimitError:
            return
        sys.exit("It was not refused.")

    found = once(refused), resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    show("Refusing 600 windows x 1,000 slices", ["Seconds", "Peak MB"], [found])


if __name__ == "__main__":
    {"runs": one_more_window, "refusal": refusal}[sys.argv[1]]()
