"""NannyML's domain classifier at its defaults. It runs in its own environment."""

import json
import sys
import time
import warnings
from pathlib import Path

import nannyml
import pandas as pd


def main(folder: str) -> None:
    warnings.simplefilter("ignore")
    reference = pd.read_parquet(Path(folder, "reference.parquet"))
    windows = [
        rows[reference.columns]
        for _, rows in pd.read_parquet(Path(folder, "windows.parquet")).groupby("window")
    ]
    peer = nannyml.DomainClassifierCalculator(list(reference), chunk_size=len(windows[0]))
    peer.fit(reference)  # It trains on each chunk, and so is warm afterwards.
    found = []
    for rows in windows:
        start = time.perf_counter()
        result = peer.calculate(rows.reset_index(drop=True))
        seconds = time.perf_counter() - start
        last = result.filter(period="analysis").to_df()["domain_classifier_auroc"].iloc[-1]
        found.append({"peer": bool(last["alert"]), "auc": last["value"], "peer seconds": seconds})
    Path(folder, "verdicts.json").write_text(json.dumps(found))


if __name__ == "__main__":
    main(sys.argv[1])
