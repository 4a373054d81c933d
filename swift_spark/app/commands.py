"""What each command does and prints. Each returns whether the job must fail for drift."""

from __future__ import annotations

import sys
import time
from argparse import Namespace
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from rich.console import Console
from rich.table import Table
from rich.text import Text

from swift_spark.app.config import Config, load_config
from swift_spark.base import files
from swift_spark.base.words import counted, number, printable, shorten

if TYPE_CHECKING:
    from swift_spark.app.explain_job import Account
    from swift_spark.app.jobs import Job
    from swift_spark.monitor import SWIFTMonitor

_FEATURES_SHOWN = 15
_COLUMNS_SHOWN = 40


def fit(arguments: Namespace) -> bool:
    job = _job(arguments.config, arguments.verbose)
    _show_fit(job.fit())
    _say(f"Saved the monitor to {job.config.monitor}.")
    return False


def run(arguments: Namespace) -> bool:
    job = _job(arguments.config, arguments.verbose)
    from swift_spark.app.jobs import PublishError

    try:
        findings = job.run(
            arguments.start, arguments.end, arguments.as_of, scan=not arguments.no_scan
        )
    except PublishError as error:
        Console().print(error.findings)
        if not (arguments.fail_on_drift and error.findings.needs_action):
            raise
        print(f"error: {error}", file=sys.stderr)  # Its exit code must not hide that of the drift.
        return True
    Console().print(findings)
    for what, place in (("Results", job.config.results), ("Report", job.config.report)):
        if place:
            _say(f"{what}: {place}")
    return bool(arguments.fail_on_drift) and findings.needs_action


def report(arguments: Namespace) -> bool:
    job = _job(arguments.config, arguments.verbose)
    job.report(arguments.output)
    _say(f"Report: {arguments.output or job.config.report}")
    return False


def explain(arguments: Namespace) -> bool:
    config = _config(arguments.config, arguments.verbose)
    from swift_spark.app.explain_job import ExplainJob

    job = ExplainJob(config, _progress, arguments.verbose)
    _show_account(job.explain(arguments.feature, arguments.window), arguments.feature)
    return False


def demo(arguments: Namespace) -> bool:
    from swift_spark.app.session import require_java

    require_java()
    with _progress("Making up loans and training a model"):
        from swift_spark.app import demo_data

        config = demo_data.prepare(Path(arguments.folder))
    job = _job(config, arguments.verbose)
    job.fit()
    findings = job.run(as_of=demo_data.END)
    _say(f"\n{demo_data.STORY}\n")
    Console().print(findings)
    _say(f"\nReport: {job.config.report}\nConfig: {config}")
    return False


def _config(path: files.Location, verbose: bool) -> Config:
    if files.is_remote(path):
        from swift_spark.app.session import get_session

        get_session({}, "UTC", verbose)
    return load_config(path)


def _job(path: files.Location, verbose: bool) -> Job:
    config = _config(path, verbose)
    from swift_spark.app.jobs import Job  # After the config, so that a mistake shows at once.

    return Job(config, _progress, verbose)


def _say(text: str) -> None:
    Console(soft_wrap=True).print(Text(text))


@contextmanager
def _progress(step: str) -> Iterator[None]:
    console, started = Console(stderr=True, soft_wrap=True), time.monotonic()
    if not console.is_terminal:
        console.print(Text(f"{step} ..."))
        yield
        return
    with console.status(Text(step)):
        yield
    console.print(Text(f"{step}: {time.monotonic() - started:.1f} s", style="dim"))


def _show_fit(monitor: SWIFTMonitor) -> None:
    features, outlook = monitor.features_, monitor.backtest_
    smallest = outlook.smallest_drift.iloc[:, :2]
    table = Table("feature", "buckets", "mean\n|SHAP|", "variance\nexplained", box=None)
    for unit in smallest:
        table.add_column(f"smallest\ndrift\nby {unit}")
    for column in table.columns[1:]:
        column.justify = "right"
    for row in features.nlargest(_FEATURES_SHOWN, "mean_abs_shap").itertuples():
        explained = f"{row.explained_variance:.0%}" if row.is_used else "unused"
        name, drifts = Text(repr(row.feature_name)[1:-1]), map(number, smallest.iloc[row.Index])
        table.add_row(name, str(row.num_buckets), f"{row.mean_abs_shap:.3f}", explained, *drifts)
    Console().print(table)
    if len(features) > _FEATURES_SHOWN:
        _say(f" and {len(features) - _FEATURES_SHOWN:,} more features")
    for line in [*outlook.lines(), *(f"Note: {printable(note)}" for note in monitor.notes_)]:
        _say(line)


def _show_account(account: Account, feature: str) -> None:
    """Predicates stand on lines of their own, unbroken, so that they can be copied."""
    _say(f"{printable(account.sentence)}.\n{account.scope}.\n")
    if account.segments.empty:
        _say("No segment accounts for it: the move is small, or not tied to one or two columns.")
    else:
        _say(f"{'Share':>6}  {'Effect':>10}  Segment")
    for segment, share, effect in account.segments.itertuples(index=False):
        _say(f"{share:>6.1%}  {number(effect, '+'):>10}  {printable(segment)}")
    if not account.n_behind:
        _say("\nNo range or category grew by more than noise.")
        return
    among = ", among the window's rows" * account.is_of_window
    _say(f"\nWhat grew holds {counted(account.n_behind, 'row')}{among}:")
    _say(f"{printable(account.predicate)}\n")
    # A line for each column, since most tables are wider than a terminal.
    by_column = account.examples.T.sort_index(key=lambda names: names != feature, kind="stable")
    table = Table(box=None, show_header=False, pad_edge=False)
    for _ in range(by_column.shape[1] + 1):
        table.add_column(overflow="fold")
    for line in by_column.head(_COLUMNS_SHOWN).itertuples():
        table.add_row(*(Text(shorten(cell, 30)) for cell in line))
    Console().print(table)
    if len(by_column) > _COLUMNS_SHOWN:
        _say(f"and {counted(len(by_column) - _COLUMNS_SHOWN, 'more column')}")
