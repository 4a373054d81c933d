"""What a year of days in 50 slices adds to a fit's time and to its file."""

import numpy as np
import pandas as pd

from benchmarks.data import Shape
from benchmarks.harness import FOLDER, once, show, side_by_side
from swift_spark.counts.cells import WHOLE

YEAR = Shape("a year", 3_650_000, files=1, days=365)
N_SLICES = 50


def measure(name, rows):
    plain, timed = YEAR.monitor(), YEAR.monitor()
    seconds = side_by_side(
        {
            "plain": lambda: plain.fit(rows, slice_by=["shop"]),
            "timed": lambda: timed.fit(rows, "ts", slice_by=["shop"]),
        }
    )
    path = FOLDER / "year.json"
    timed.save(path)
    fit = timed.fit_
    first = fit.layout.span(0)
    cells = [each.statistics["buckets"][:, first].sum(axis=1).min() for each in fit.peers.values()]
    fewest = min([*cells, *(each.n_rows for each in fit.reference.values())])
    assert fit.thresholds.usual[WHOLE]
    return [
        *[name, timed.backtest_.peers, *seconds.values(), seconds["timed"] - seconds["plain"]],
        *[path.stat().st_size / 1e6, once(lambda: timed.load(path)), f"{fewest:,}"],
    ]


def main():
    rows = pd.read_parquet(YEAR.path)
    rows["shop"] = np.random.default_rng(0).integers(N_SLICES, size=len(rows))
    cycles = np.sin(2 * np.pi * rows.ts.dt.dayofyear / 365) + (rows.ts.dt.weekday > 4)
    cyclic = rows.assign(**{name: rows[name] + cycles for name in YEAR.features[:10]})
    header = ["Reference", "Peers", "fit without times", "With", "Added"]
    show(
        "A year of days in 50 slices",
        [*header, "File, MB", "load", "Smallest cell"],
        (measure(*each) for each in {"Steady": rows, "With cycles": cyclic}.items()),
    )


if __name__ == "__main__":
    main()
