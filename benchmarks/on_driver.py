"""Work on the driver, beside swift-monitoring, woodelf-explainer and plain NumPy draws."""

import os
import subprocess
import sys
import tempfile

import numpy as np
import pandas as pd

from benchmarks.data import MAIN
from benchmarks.harness import FOLDER, ask_peer, once, show, side_by_side
from swift_spark import SWIFTMonitor
from swift_spark.alarms.evaluation import evaluate
from swift_spark.base.periods import Calendar
from swift_spark.counts.cells import WHOLE, Cell
from swift_spark.counts.history import History
from swift_spark.counts.summary import Summary

CELLS, ROWS_A_CELL, CELLS_DRAWN = 1_000, 6_000, 5
FEWER_ROWS = 10_000


def cold_fit():
    """Time the first fit of a process, in which Numba has nothing cached."""
    code = (
        "import numba; from benchmarks.data import MAIN; from benchmarks.harness import once\n"
        "rows, monitor = MAIN.part(0, 100_000).to_pandas(), MAIN.monitor()\n"
        "print(once(lambda: monitor.fit(rows)))"
    )
    with tempfile.TemporaryDirectory() as cache:
        environment = os.environ | {"NUMBA_CACHE_DIR": cache}
        return float(subprocess.check_output([sys.executable, "-c", code], env=environment))


def cells(monitor, tilt):
    """Draw each cell's counts from the reference's shares, tilted towards high levels."""
    layout, reference = monitor.fit_.layout, monitor.fit_.reference[WHOLE]
    rng, counts = np.random.default_rng(0), np.zeros((CELLS, layout.n_buckets), np.int64)
    for j, column in enumerate(layout.columns):
        weights = reference.counts[layout.span(j)].astype(float)
        levels = column.levels[0]
        weights *= np.exp(tilt * (levels > np.average(levels, weights=weights)))
        counts[:, layout.span(j)] = rng.multinomial(ROWS_A_CELL, weights / weights.sum(), CELLS)
    return {Cell(3600 * i): Summary.of_counts(layout, row) for i, row in enumerate(counts)}


def testing_cells(monitor, tilt):
    found, layout = cells(monitor, tilt), monitor.fit_.layout
    hours, windows = Calendar("hour"), [cell.start for cell in found]
    history = History(hours, hours, (), windows, frozenset(), found)
    reference, rng = monitor.fit_.reference[WHOLE].counts, np.random.default_rng(0)

    def plain_draws():  # The draws alone, without their distances.
        for summary in list(found.values())[:CELLS_DRAWN]:
            for j in range(len(layout.columns)):
                pooled = (reference + summary.counts)[layout.span(j)]
                rng.multivariate_hypergeometric(pooled, ROWS_A_CELL, 1000)

    return once(lambda: evaluate(monitor.policy(), history)), once(
        plain_draws
    ) * CELLS / CELLS_DRAWN


def against_woodelf(leaves, codes):
    """woodelf refuses categorical splits, so both get a model that splits codes as numbers."""
    model, rows = MAIN.model(leaves, numeric=True), pd.read_parquet(codes)[:100_000]
    (ours,) = side_by_side({"fit": lambda: SWIFTMonitor(model).fit(rows)}, repeats=1).values()
    theirs = ask_peer("single", "woodelf", model, codes)
    return f"fit, {leaves} leaves, numeric", ours, "woodelf, SHAP values alone", theirs


def main():
    rows = MAIN.part(0, 1_000_000).to_pandas()[MAIN.features]
    codes, reference = FOLDER / "codes.parquet", rows[:100_000]
    small, large = MAIN.monitor(), MAIN.monitor(127)
    MAIN.as_codes(rows).to_parquet(codes)
    ours = side_by_side(
        {
            "fit": lambda: small.fit(reference),
            "fit 127": lambda: large.fit(reference),
            "test": lambda: small.test(rows[100_000:200_000]),
            "score": lambda: small.score(rows),
            "transform": lambda: small.transform(rows),
        }
    )
    woodelf = [against_woodelf(leaves, codes) for leaves in (31, 127)]
    swift = ask_peer("single", "swift_all", MAIN.model(), codes)
    swift_127 = (
        ask_peer("single", "swift_fit", MAIN.model(127), codes, FEWER_ROWS) * 100_000 / FEWER_ROWS
    )
    calm, drifting = (testing_cells(small, tilt) for tilt in (0, 1))

    peer, draws = "swift-monitoring", "1,000 NumPy draws per feature and cell (scaled)"
    pairs = [
        ("fit, 31 leaves", ours["fit"], peer, swift["fit"]),
        ("The same, Numba's cache cold", cold_fit(), peer, swift["fit"]),
        ("fit, 127 leaves", ours["fit 127"], f"{peer} (scaled)", swift_127),
        *woodelf,
        ("test, 100,000 rows", ours["test"], f"{peer} (scaled)", swift["test"]),
        ("score, 1M rows", ours["score"], peer, swift["score"]),
        ("transform, 1M rows", ours["transform"], peer, swift["transform"]),
        ("Judging 1,000 cells, no drift", calm[0], draws, calm[1]),
        ("Judging 1,000 cells, drift everywhere", drifting[0], draws, drifting[1]),
    ]
    header = ["Work", "Seconds", "Against", "Seconds", "Theirs / ours"]
    show("On the driver", header, [(*pair, pair[3] / pair[1]) for pair in pairs])


if __name__ == "__main__":
    main()
