"""What every job works with: its config, its session, its monitor and its tables."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import cached_property
from typing import Any

from pyspark.sql import DataFrame, SparkSession

from swift_spark.app.config import Config, Source
from swift_spark.app.labels import joined
from swift_spark.app.session import get_session
from swift_spark.app.sources import explaining, read_source
from swift_spark.base import files
from swift_spark.base.periods import Calendar
from swift_spark.base.settings import VerdictSettings
from swift_spark.errors import ConfigError
from swift_spark.monitor import SWIFTMonitor
from swift_spark.scan.binding import as_frame
from swift_spark.storage.target import Target

ShowStep = Callable[[str], AbstractContextManager[Any]]


class Workspace:
    """Spark starts on first use, so that a mistake in the config or the monitor shows at once."""

    def __init__(
        self, config: Config, progress: ShowStep = nullcontext, verbose: bool = False
    ) -> None:
        self.config, self.progress, self._verbose = config, progress, verbose
        self.calendar = Calendar(time_zone=config.time.zone if config.time else "UTC")

    @cached_property
    def spark(self) -> SparkSession:
        return get_session(self.config.spark, self.calendar.time_zone, self._verbose)

    def load_monitor(self) -> SWIFTMonitor:
        """Return the saved monitor, under the verdict settings that the config gives."""
        config = self.config
        if files.is_remote(config.monitor):
            _ = self.spark
        monitor = SWIFTMonitor.load(config.monitor)
        performance = monitor.fit_.signals.performance
        for given_name, fitted in (
            (config.prediction_col, monitor.fit_.profile.prediction_col),
            (config.label_col, performance and performance.gauge.column),
        ):
            if given_name not in (None, fitted):
                raise ConfigError(f"The monitor was fitted without {given_name!r}. Fit again.")
        given = config.settings.model_fields_set & {
            *VerdictSettings.model_fields,
            "decision_threshold",
        }
        return monitor.set_params(**config.settings.model_dump(include=given))

    @contextmanager
    def reading(self, source: Source, verb: str) -> Iterator[DataFrame]:
        """Yield a source's rows. Spark is lazy, so its failures can come from the whole block."""
        spark = self.spark
        with self.progress(f"{verb} {source}"):
            with explaining(f"read {source}"):
                rows = read_source(spark, source, self.calendar.time_zone, self.config.slice_by)
            rows = self._with_labels(rows, source)
            with explaining(f"read {source}", source, rows.columns):
                yield rows

    @contextmanager
    def using(self, target: Target, verb: str) -> Iterator[SparkSession]:
        """Yield the session, for work on one of the stored tables."""
        spark = self.spark
        with self.progress(f"{verb} {target}"), explaining(f"use {target}"):
            yield spark

    def _with_labels(self, rows: DataFrame, source: Source) -> DataFrame:
        """A reference that has its own labels keeps them."""
        labels, column = self.config.labels, str(self.config.label_col)
        if labels is None or (source is self.config.reference and as_frame(rows).has(column)):
            return rows
        with explaining(f"read {labels}"):
            found = read_source(self.spark, labels, self.calendar.time_zone)
            return joined(rows, found, labels.key, column)
