"""The command line: ``swift-spark demo | fit | run | report | explain``."""

from __future__ import annotations

import argparse
import sys
import warnings
from collections.abc import Sequence

from swift_spark.errors import SwiftError

# 1 is left to Python, for a fault of ours.
EXIT_MISTAKE, EXIT_DRIFT, EXIT_INTERRUPTED = 2, 3, 130


def main(argv: Sequence[str] | None = None) -> None:
    """Run one command. Success returns, since Databricks can take any exit for a failure."""
    arguments = _parser().parse_args(argv)
    from swift_spark.app import commands  # After parsing, so that --help answers at once.

    try:
        with warnings.catch_warnings():
            if not arguments.verbose:  # The commands print our own notes themselves.
                warnings.simplefilter("ignore")
            needs_action = getattr(commands, arguments.command)(arguments)
    except SwiftError as error:
        if arguments.verbose:
            raise
        print(f"error: {error}", file=sys.stderr)
        sys.exit(EXIT_MISTAKE)
    except KeyboardInterrupt:
        sys.exit(EXIT_INTERRUPTED)
    if needs_action:
        sys.exit(EXIT_DRIFT)


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="swift-spark",
        description="Finds the features of a tree model that drifted in ways that move its output.",
    )
    commands = parser.add_subparsers(dest="command", required=True)

    def command(name: str, summary: str) -> argparse.ArgumentParser:
        each = commands.add_parser(name, help=summary, description=summary)
        if name != "demo":
            each.add_argument(
                "--config", required=True, metavar="FILE.yaml", help="the job's config"
            )
        each.add_argument("--verbose", action="store_true", help="show Spark's log and tracebacks")
        return each

    demo = command("demo", "plant drift in made-up loans, and find it on local Spark")
    demo.add_argument("--folder", default="out/demo", help="where to write (default: %(default)s)")
    command("fit", "fit a monitor on the reference, and save it")
    run = command("run", "test the input, or bring its stored history up to date")
    run.add_argument(
        "--fail-on-drift",
        action="store_true",
        help=f"exit with {EXIT_DRIFT} on drift, or when the data is missing",
    )
    run.add_argument(
        "--as-of", metavar="TIME", help="report windows up to this time (default: now)"
    )
    run.add_argument("--start", metavar="TIME", help="backfill: count again from this time")
    run.add_argument("--end", metavar="TIME", help="backfill: count again up to this time")
    run.add_argument("--no-scan", action="store_true", help="judge the stored counts alone")
    report = command("report", "write one HTML page of the results")
    report.add_argument("--output", metavar="FILE.html", help="in place of the config's report")
    explain = command("explain", "find the segments and rows behind one feature's drift")
    explain.add_argument("--feature", required=True, metavar="NAME", help="the feature to explain")
    explain.add_argument(
        "--window", metavar="TIME", help="any time in the window (default: the latest closed one)"
    )
    return parser
