"""Shuffles a strong column, as a broken join does: ``python -m benchmarks.joins [--peer]``."""

from __future__ import annotations

import argparse
import tempfile
import time
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from benchmarks.alarms.markdown import print_table
from benchmarks.joins.sets import GROUPS, SETS, WINDOW_ROWS, Split, split
from benchmarks.tracking.peers.driving import run_in
from swift_spark import SWIFTMonitor

SHUFFLED, SOUND, SHIFTED = "shuffled", "sound", "shifted"
STRICT_AUC = 0.55  # The peer alarms from 0.65 on by default.
SHIFTS = (0.1, -0.3, 1.0)  # In standard deviations.


def windows(
    data: Split, strongest: list[str], rng: np.random.Generator
) -> Iterator[tuple[str, str, pd.DataFrame]]:
    """Yield, for each column, the kinds of window with their rows."""
    for column in strongest:
        rows = data.later.sample(WINDOW_ROWS, random_state=rng, ignore_index=True)
        values = rows[column]
        yield SOUND, column, rows
        yield (
            SHUFFLED,
            column,
            rows.assign(**{column: values.sample(frac=1, random_state=rng).array}),
        )
        for shift in SHIFTS if values.dtype == float else ():
            yield SHIFTED, column, rows.assign(**{column: values + shift * values.std()})


def trials(name: str, seed: int, with_peer: bool = False) -> Iterator[dict[str, Any]]:
    rng = np.random.default_rng([seed, *name.encode()])
    data = split(name, rng)
    for reference in ("reference", "training"):
        monitor = SWIFTMonitor(data.model).fit(getattr(data, reference))
        strongest = monitor.features_.nlargest(5, "mean_abs_shap")["feature_name"].tolist()
        cases, found = list(windows(data, strongest, rng)), []
        monitor.test(cases[0][2])
        for kind, column, rows in cases:
            start = time.perf_counter()
            result = monitor.test(rows)
            seconds, joint = time.perf_counter() - start, result.joint
            found.append(
                {"set": name, "reference": reference, "kind": kind, "column": column}
                | {"joint": joint.is_drifted, "any": result.has_drift, "seconds": seconds}
                | {"named": joint.is_drifted and column in joint.features[:2]}
                | {"score": joint.swift_score / monitor.fit_.profile.output_sd, "p": joint.p_value}
            )
        if with_peer and reference == "reference":
            asked = [i for i, case in enumerate(cases) if case[0] != SHIFTED]
            for i, verdict in zip(
                asked, _ask(data.reference, [cases[i][2] for i in asked]), strict=True
            ):
                found[i] |= verdict
        yield from found


def _ask(reference: pd.DataFrame, some: list[pd.DataFrame]) -> list[dict[str, Any]]:
    with tempfile.TemporaryDirectory() as folder:
        reference.reset_index(drop=True).to_parquet(Path(folder, "reference.parquet"))
        numbered = pd.concat(rows.assign(window=i) for i, rows in enumerate(some))
        numbered.to_parquet(Path(folder, "windows.parquet"))
        run_in("NannyML", "benchmarks.joins.on_nannyml", folder)
        return pd.read_json(Path(folder, "verdicts.json")).to_dict("records")


def shares(found: pd.DataFrame) -> pd.Series:
    by_kind = dict(iter(found.groupby("kind")))
    shuffled, sound = by_kind[SHUFFLED], by_kind[SOUND]
    figures = {
        "shuffles": str(len(shuffled)),
        "joint": shuffled["joint"].mean(),
        "any alarm": shuffled["any"].mean(),
        "named": shuffled["named"].mean(),
        "sound: any alarm": sound["any"].mean(),
        "shifted: joint": by_kind.get(SHIFTED, sound[:0])["joint"].mean(),
    }
    if "peer" in found and len(both := found.dropna(subset="peer")):
        peer = both["peer"].astype(float).groupby(both["kind"]).mean()
        strict = (both["auc"] > STRICT_AUC).groupby(both["kind"]).mean()
        ratio = both["peer seconds"].sum() / both["seconds"].sum()
        figures |= {
            "NannyML": peer[SHUFFLED],
            "NannyML: sound": peer[SOUND],
            f"at AUC {STRICT_AUC}": strict[SHUFFLED],
            f"at AUC {STRICT_AUC}: sound": strict[SOUND],
            "ours, same windows": both.loc[both["kind"] == SHUFFLED, "joint"].mean(),
            "its time / ours": f"{ratio:.0f}",
        }
    return pd.Series(figures)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sets", nargs="+", choices=SETS, default=list(SETS))
    parser.add_argument("--seeds", nargs="+", type=int, default=[1, 2, 3])
    parser.add_argument("--peer", action="store_true", help="also run NannyML, on the first seed")
    parser.add_argument("--csv", help="also write every trial to this file")
    options = parser.parse_args()
    warnings.simplefilter("ignore")  # The fit's notes on training rows.
    found = pd.DataFrame(
        each
        for name in options.sets
        for seed in options.seeds
        for each in trials(name, seed, options.peer and seed == options.seeds[0])
    )
    if options.csv:
        found.to_csv(options.csv, index=False)
    groups = {title: [x.__name__ for x in group] for title, group in GROUPS.items()}
    groups = {name: [name] for name in options.sets} | groups | {"All": options.sets}
    for reference, some in found.groupby("reference"):
        parts = {title: some[some["set"].isin(names)] for title, names in groups.items()}
        table = pd.DataFrame({title: shares(part) for title, part in parts.items() if len(part)}).T
        print_table(f"Fitted on the {reference} rows", table)


if __name__ == "__main__":
    main()
