"""The YAML file that describes a monitor's jobs."""

from __future__ import annotations

from collections.abc import Callable
from itertools import combinations, product
from pathlib import PurePosixPath
from typing import Any, Self, TypeVar

from pydantic import Field, field_validator, model_validator
from ruamel.yaml import YAML
from ruamel.yaml.constructor import SafeConstructor
from ruamel.yaml.error import YAMLError

from swift_spark.base import files, limits
from swift_spark.base.periods import Calendar, Granularity, TimeColumn
from swift_spark.base.places import Place
from swift_spark.base.settings import Accepting, BaselineChoice, Section, Settings
from swift_spark.errors import ConfigError
from swift_spark.storage.target import PathOrTable, Target

Value = TypeVar("Value")

_FORMATS = {".parquet": "parquet", ".csv": "csv", ".tsv": "csv", ".orc": "orc"}
_FORMATS |= dict.fromkeys([".json", ".jsonl"], "json")


def _one_or_many(value: Any) -> Any:
    return [value] if isinstance(value, str) else value


class Source(PathOrTable):
    """Rows to read: a catalog table, or a path in any format that Spark knows."""

    format: str | None = None
    options: dict[str, str | bool] = Field(default_factory=dict)
    columns: dict[str, str] = Field(default_factory=dict)
    filter: str | None = None

    @model_validator(mode="after")
    def _format_is_known(self) -> Self:
        if self.path and not self.file_format:
            # A Delta folder would read as Parquet, deleted rows and all.
            raise ValueError("give the format of this path, such as parquet, delta or csv")
        return self

    @property
    def file_format(self) -> str | None:
        """The format as given, or else as the path's ending names it."""
        ending = PurePosixPath((self.path or "").lower().removesuffix(".gz")).suffix
        return self.format.lower() if self.format else _FORMATS.get(ending)


class LabelSource(Source):
    """Labels that are kept apart, and the columns that they share with their rows."""

    key: list[str] = Field(min_length=1)

    _keys = field_validator("key", mode="before")(_one_or_many)


class Time(Section):
    """The time column, and the periods that the fit calibrates on."""

    column: str
    granularity: Granularity = "day"
    zone: str = "UTC"
    format: str | None = None

    @model_validator(mode="after")
    def _usable(self) -> Self:
        TimeColumn(self.column, Calendar(self.granularity, self.zone), self.format).checked()
        return self


class Tracking(Section):
    """Turns `run` from one test into a stored history of windows."""

    window: Granularity | None = None
    baseline: str = "reference"
    look_back: int = Field(default=2, ge=0)
    label_horizon: int = Field(default=90, ge=0, le=2000)
    start: str | None = None
    counts: Target

    @model_validator(mode="after")
    def _usable(self) -> Self:
        BaselineChoice.parse(self.baseline)
        if self.start:
            Calendar().instant(self.start)
        return self


class MLflow(Section):
    """Where model URIs are looked up, and the experiment that runs are logged to."""

    tracking_uri: str | None = None
    experiment: str | None = None


class Config(Accepting):
    """Everything that `fit`, `run` and `report` need."""

    name: str = Field(min_length=1)
    model: str | None = None
    monitor: str = Field(min_length=1)
    settings: Settings = Field(default_factory=Settings)
    time: Time | None = None
    slice_by: list[str] = Field(default_factory=list)
    prediction_col: str | None = None
    label_col: str | None = None
    labels: LabelSource | None = None
    reference: Source | None = None
    input: Source | None = None
    tracking: Tracking | None = None
    results: Target | None = None
    report: str | None = None
    mlflow: MLflow | None = None
    spark: dict[str, str | bool] = Field(default_factory=dict)

    _file: files.Location | None = None

    _slices = field_validator("slice_by", mode="before")(_one_or_many)

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.tracking and not (self.time and self.results):
            raise ValueError("tracking needs the sections time and results")
        if self.labels and not self.label_col:
            raise ValueError("labels needs label_col, the name of the column that holds them")
        if self.accept and not self.tracking:
            raise ValueError("accept needs the section tracking, whose windows it accepts")
        if self.slice_by and not self.time:
            raise ValueError("slice_by needs the section time, since slices are part of tracking")
        if overlap := self._overlap(self.report):
            raise ValueError(f"the {overlap}")
        return self

    def check_places(self, report: files.Location | None) -> None:
        """Refuse if an output overlaps another, an input or the config file, with this report."""
        if overlap := self._overlap(report):
            raise ConfigError(f"The {overlap}.")

    def _overlap(self, report: files.Location | None) -> str | None:
        counts = self.tracking.counts if self.tracking else None
        written = _places(
            Place.file, monitor=self.monitor, report=report, results=self.results, counts=counts
        )
        read = _places(
            Place.tree,
            config=self._file,
            model=self.model,
            reference=self.reference,
            input=self.input,
            labels=self.labels,
        )
        places = written | read
        for one, output in [*combinations(written, 2), *product(read, written)]:
            if places[one].overlaps(places[output]):
                return f"{one} and the {output} overlap; give each output a place of its own"
        return None


def _places(
    of_path: Callable[[files.Location], Place], **given: PathOrTable | files.Location | None
) -> dict[str, Place]:
    """Return the places that are given, under the words that a message names them by."""

    def place(where: PathOrTable | files.Location) -> Place:
        if not isinstance(where, PathOrTable):
            return of_path(where)
        if where.table:
            return Place.table(where.table)
        return Place.glob(str(where)) if isinstance(where, Source) else Place.tree(str(where))

    return {f"{key} {where}": place(where) for key, where in given.items() if where}


def required(value: Value | None, key: str) -> Value:
    """Return a part of the config that only some commands need."""
    if value is None:
        raise ConfigError(f"This command needs {key} in the config.")
    return value


class _TimesAsText(SafeConstructor):
    """Leaves dates as they were typed, to be read in the monitor's time zone."""


_TimesAsText.add_constructor("tag:yaml.org,2002:timestamp", SafeConstructor.construct_scalar)


def load_config(path: files.Location) -> Config:
    """Read and validate a config file."""
    yaml = YAML(typ="safe", pure=True)
    yaml.Constructor = _TimesAsText
    content = files.read_bytes(path, limits.CONFIG_BYTES)
    try:
        values = yaml.load(content)
    except (YAMLError, RecursionError, TypeError, ValueError) as error:
        raise ConfigError(
            f"{path} is not valid YAML in UTF-8: {_describe(error, content)}"
        ) from None
    config = Config.parse(values or {}, str(path))
    config._file = path
    config.check_places(config.report)
    return config


def _describe(error: Exception, content: bytes) -> str:
    if (mark := getattr(error, "problem_mark", None)) is None:
        return str(error).splitlines()[0]
    hint = " Indent with spaces, not tabs." if b"\t" in content else ""
    return f"line {mark.line + 1}: {getattr(error, 'problem', '')}.{hint}"
