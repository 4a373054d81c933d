"""The settings of a monitor, validated alike for the API, the config file and a stored monitor."""

from __future__ import annotations

import re
import reprlib
import typing
from collections.abc import Mapping
from typing import Any, Literal, NamedTuple, Self

from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    NonNegativeFloat,
    ValidationError,
    field_validator,
    model_validator,
)

from swift_spark.base.periods import Calendar
from swift_spark.errors import ConfigError, did_you_mean

MIN_EFFECT = 0.05


class Strict(BaseModel):
    """A group of settings in which an unknown key is an error."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, defer_build=True)

    @classmethod
    def parse(cls, values: Any, where: str = "the settings") -> Self:
        """Validate `values`, and report every mistake at once."""
        try:
            return cls.model_validate(values)
        except ValidationError as error:
            mistakes = dict.fromkeys(cls._describe(each) for each in error.errors())
            listed = "".join(f"\n  - {mistake}" for mistake in list(mistakes)[:20])
            raise ConfigError(f"Mend {where}:{listed}") from None

    @classmethod
    def _describe(cls, error: Mapping[str, Any]) -> str:
        # Pydantic adds the member of a union, such as "literal['a']", to the path.
        steps = (str(step) for step in error["loc"])
        key = ".".join(x for x in steps if "[" not in x and not x.startswith("constrained-"))
        if error["type"] == "extra_forbidden":
            group: Any = cls
            for step in (step for step in error["loc"][:-1] if isinstance(step, str)):
                kind = group.model_fields[step].annotation
                group = next(k for k in (kind, *typing.get_args(kind)) if hasattr(k, "parse"))
            known = list(group.model_fields)
            hint = did_you_mean(str(error["loc"][-1]), known) or f" (known: {', '.join(known)})"
            return f"unknown key {key!r}{hint}"
        if error["type"] == "missing":
            return f"{key} is required"
        if error["type"] == "value_error":
            return f"{key}: {error['ctx']['error']}".removeprefix(": ")
        problem = "should hold keys and values" if error["type"] == "model_type" else error["msg"]
        return (
            f"{key} {problem.removeprefix('Input ')}, but is {reprlib.repr(error['input'])}".strip()
        )


class Section(Strict):
    """Settings as people type them: a key with no value is absent, and a choice has any case."""

    model_config = ConfigDict(coerce_numbers_to_str=True)

    @model_validator(mode="before")
    @classmethod
    def _as_typed(cls, values: Any) -> Any:
        if not isinstance(values, dict):
            return values

        def tidy(key: str, value: Any) -> Any:
            kind = cls.model_fields[key].annotation if key in cls.model_fields else None
            is_choice = Literal in map(typing.get_origin, (kind, *typing.get_args(kind)))
            return value.lower() if is_choice and isinstance(value, str) else value

        known = cls.model_fields
        return {k: tidy(k, v) for k, v in values.items() if v is not None or k not in known}


class VerdictSettings(Section):
    """What turns counts into verdicts. These can change at any time after the fit."""

    order: int = Field(default=1, ge=1, le=2)
    alpha: float = Field(default=0.05, gt=0, lt=1)
    correction: Literal["benjamini-hochberg", "bonferroni"] = "benjamini-hochberg"
    n_permutations: int = Field(default=1000, ge=1, le=10**7)
    min_effect: NonNegativeFloat | dict[str, NonNegativeFloat] = MIN_EFFECT
    false_alarm_rate: float = Field(default=0.02, gt=0, lt=1)
    min_rows: int = Field(default=30, ge=1)
    random_state: int = Field(default=42, ge=0, lt=2**63)


class Settings(VerdictSettings):
    """Every parameter of `SWIFTMonitor` but the model."""

    n_synthetic: int = Field(default=100, ge=1)
    max_fit_rows: int = Field(default=100_000, ge=1)
    features_col: str | None = None
    feature_names: list[str] | None = None
    categories: dict[str, list[str | int | float | bool]] | None = None
    missing: float | None = Field(default=None, allow_inf_nan=True)
    decision_threshold: float = Field(default=0.5, gt=0, lt=1)
    trust_model: bool = False


class Acceptance(Section):
    """A drift that a team has decided to live with: of one signal or "all", up to a date."""

    signal: str
    slice: dict[str, Any] | None = Field(default=None, min_length=1, max_length=1)
    date: str
    reason: str = Field(min_length=1)

    @field_validator("date", mode="before")
    @classmethod
    def _as_text(cls, value: Any) -> str:
        Calendar().instant(value)
        return str(value)


class Accepting(Section):
    """The list `accept`. One entry may stand alone."""

    accept: list[Acceptance] = Field(default_factory=list)

    @field_validator("accept", mode="before")
    @classmethod
    def _as_list(cls, value: Any) -> Any:
        return [value] if isinstance(value, Mapping) else value


class BaselineChoice(NamedTuple):
    """The setting `baseline`: the last `n_windows` that had enough rows, or else the reference."""

    n_windows: int | None = None

    @classmethod
    def parse(cls, baseline: str | int) -> BaselineChoice:
        """Read the setting as users write it.

        >>> [BaselineChoice.parse(x).n_windows for x in ("reference", "previous", 4, "last 4")]
        [None, 1, 4, 4]
        """
        text = str(baseline).strip().lower()
        if text in ("reference", "previous"):
            return cls(None if text == "reference" else 1)
        if found := re.fullmatch(r"(?:last[ _:-]?)?([1-9]\d{0,5})", text):
            return cls(int(found[1]))
        raise ConfigError(
            f"baseline must be 'reference', 'previous' or a number of windows, not {baseline!r}."
        )
