"""Times the fit and the estimates of both sides on resampled rows, one process after the other."""

from __future__ import annotations

import json
import subprocess
import sys
import tempfile
from pathlib import Path

import pandas as pd

from benchmarks.alarms.markdown import print_table
from benchmarks.performance.clock import SECONDS, write
from benchmarks.performance.sets import ON_NANNYML, WEEK, Split, in_time
from benchmarks.tracking.peers.driving import ROOT, run_in

TIMED = {"census": "CBPE", "hotel": "DLE"}
N_WEEKS = 10


def write_inputs(folder: str, data: Split, n_rows: int) -> None:
    """Write the model, `n_rows` for the reference, and as many for the windows."""
    later = data.unlabelled
    later = later[later["time"] < later["time"].min().normalize() + N_WEEKS * WEEK]
    drawn = (rows.sample(n_rows, replace=True, random_state=0) for rows in (data.reference, later))
    write(folder, *(rows.sort_index() for rows in drawn))
    data.model.save_model(Path(folder, "model.txt"))


def seconds(name: str, n_rows: int) -> pd.DataFrame:
    with tempfile.TemporaryDirectory() as folder:
        write_inputs(folder, in_time(name), n_rows)
        command = [sys.executable, "-m", "benchmarks.performance.on_ours", folder]
        subprocess.run(command, cwd=ROOT, check=True)
        ours = json.loads(Path(folder, SECONDS).read_text())
        run_in("NannyML", ON_NANNYML, "time", folder)
        return pd.DataFrame(
            {"ours": ours, "NannyML": json.loads(Path(folder, SECONDS).read_text())}
        )


def print_times(names: list[str], n_rows: int) -> None:
    found = {f"{x} ({TIMED[x]})": seconds(x, n_rows) for x in names if x in TIMED}
    if found:
        table = pd.concat(found, names=["set", "step"])
        table["its time / ours"] = table["NannyML"] / table["ours"]
        title = f"Seconds, for a reference of {n_rows:,} rows and as many in {N_WEEKS} weeks"
        print_table(title, table.map("{:.2f}".format))
