"""``python -m benchmarks [suite ...]`` prints the tables of docs/performance.md."""

import subprocess
import sys

SUITES = {
    "spark": ["on_spark"],
    "driver": ["on_driver"],
    "whole": ["whole_model"],
    "backtest": ["backtest"],
    "models": ["models", "pipelines", "catboost_fit"],
    "wide": ["wide pandas", "wide classic", "wide connect", "commands"],
    "scale": ["scale"],
    "history": ["history runs", "history refusal"],
}

if __name__ == "__main__":
    if unknown := set(sys.argv[1:]) - set(SUITES):
        sys.exit(f"Unknown suites {sorted(unknown)}. Choose from {list(SUITES)}.")
    for suite in sys.argv[1:] or SUITES:
        for command in SUITES[suite]:  # A process each, so that none warms or crowds another.
            subprocess.run([sys.executable, "-m", *f"benchmarks.{command}".split()], check=True)
