"""Runs in a peer's environment: reads each fold's Parquet files, and writes the peer's verdicts."""

from __future__ import annotations

import importlib
import sys
import warnings
from pathlib import Path

import pandas as pd


def main(name: str, period: str, folder: str) -> None:
    warnings.simplefilter("ignore")  # Such as NannyML's about a table of one chunk.
    module, found = importlib.import_module(f"benchmarks.tracking.peers.on_{name.lower()}"), []
    for fold in sorted(Path(folder).iterdir()):
        reference = pd.read_parquet(fold / "reference.parquet")
        peer = module.Peer(reference, period)
        for (trial, faulty), rows in pd.read_parquet(fold / "cases.parquet").groupby(
            ["trial", "faulty"]
        ):
            features = [faulty] if faulty else reference.columns.drop("time")
            verdicts = peer.verdicts(rows[reference.columns], features)
            found += [(int(fold.name), trial, *verdict) for verdict in verdicts]
    table = pd.DataFrame(found, columns=["fold", "trial", "start", "feature", "drifted"])
    table.astype({"drifted": "boolean"}).to_parquet(Path(folder) / "verdicts.parquet")


if __name__ == "__main__":
    main(*sys.argv[1:])
