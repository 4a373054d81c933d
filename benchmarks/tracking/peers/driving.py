"""Installs a peer, hands it the windows and faults through Parquet files, and caches its answer."""

from __future__ import annotations

import hashlib
import os
import subprocess
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path

import pandas as pd

from benchmarks.harness import python_for_peers
from benchmarks.tracking.faults import Trial
from benchmarks.tracking.sets import WINDOWS, Dataset

ROOT = Path(__file__).parents[3]
OUT = ROOT / "out" / "tracking"
PEERS = {"NannyML": "nannyml==0.13.1", "Evidently": "evidently==0.7.23"}
# Evidently cannot be imported with pandas 3, and NannyML needs statsmodels without saying so.
LIBRARIES = [
    *["numpy==2.2.6", "pandas==2.3.3", "pyarrow==21.0.0"],
    *["scikit-learn==1.7.2", "scipy==1.15.3", "statsmodels==0.14.5"],
]
NO_TELEMETRY = [
    *["NML_DISABLE_USAGE_LOGGING", "NML_DISABLE_USER_ANALYTICS"],
    *["DO_NOT_TRACK", "ITERATIVE_DO_NOT_TRACK", "EVIDENTLY_DISABLE_TELEMETRY"],
]
PERIODS = {"day": "D", "week": "W"}
UNFAULTED = -1  # In place of a trial's number.


def ask(
    peer: str, data: Dataset, window: str, trials: Sequence[Trial], venv: Path | None = None
) -> pd.DataFrame:
    """Return whether the peer finds each feature `drifted`, by `fold`, `trial` and `start`.

    It is null where the peer reaches no verdict. A trial has a row for its own feature alone.
    """
    files = dict(_files(data, trials))
    digest = hashlib.sha256(repr([PEERS[peer], LIBRARIES, window, trials]).encode())
    for table in files.values():
        digest.update(pd.util.hash_pandas_object(table, index=False).to_numpy().tobytes())
    cached = OUT / f"{peer.lower()}-{digest.hexdigest()[:16]}.parquet"
    if not cached.exists():
        OUT.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=OUT) as folder:
            for name, table in files.items():
                Path(folder, name).parent.mkdir(exist_ok=True)
                table.to_parquet(Path(folder, name), index=False)
            run_in(peer, f"{__package__}.worker", peer, PERIODS[window], folder, venv=venv)
            Path(folder, "verdicts.parquet").replace(cached)
    return pd.read_parquet(cached)


def run_in(peer: str, module: str, *arguments: str, venv: Path | None = None) -> None:
    """Run a module in a peer's environment, with its telemetry off."""
    python = (venv or _install(peer)).absolute() / "bin" / "python"
    quiet = os.environ | dict.fromkeys(NO_TELEMETRY, "1")
    command = [python, "-m", module, *arguments]
    subprocess.run(command, cwd=ROOT, env=quiet, check=True, stdout=subprocess.DEVNULL)


def _files(data: Dataset, trials: Sequence[Trial]) -> Iterator[tuple[str, pd.DataFrame]]:
    for number, fold in enumerate(data.folds):
        unfaulted = [
            data.between(monday, monday + WINDOWS["week"]).assign(trial=UNFAULTED, faulty="")
            for monday in fold.mondays
        ]
        faulted = [
            trial.plant(data.between(trial.start, trial.end)).assign(trial=i, faulty=trial.feature)
            for i, trial in enumerate(trials)
            if trial.fold == number
        ]
        yield f"{number}/reference.parquet", data.rows[fold.is_reference]
        yield f"{number}/cases.parquet", pd.concat(unfaulted + faulted)


def _install(peer: str) -> Path:
    venv, packages = OUT / f"venv-{peer.lower()}", [PEERS[peer], *LIBRARIES]
    stamp = venv / "installed.txt"
    if not stamp.exists() or stamp.read_text().split() != packages:
        subprocess.run([python_for_peers(), "-m", "venv", "--clear", venv], check=True)
        subprocess.run([venv / "bin" / "pip", "install", "--quiet", *packages], check=True)
        stamp.write_text("\n".join(packages))
    return venv
