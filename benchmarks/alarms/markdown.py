"""Prints tables as Markdown."""

import pandas as pd


def print_table(title: str, table: pd.DataFrame) -> None:
    """Print a table with its index. Floats are shares, and are shown as percentages."""

    def cell(value: object) -> str:
        if isinstance(value, float):
            return "" if pd.isna(value) else f"{value:.1%}"
        return str(value)

    flat = table.reset_index()
    print(f"\n### {title}\n")
    for row in [flat.columns, ["---"] * flat.shape[1], *flat.itertuples(index=False)]:
        print("|", " | ".join(map(cell, row)), "|")
