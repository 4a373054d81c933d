"""Finds out whether an encoder reads each column as labels or numbers, and into which inputs."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from swift_spark.base.arrays import Bools, Floats, Ints
from swift_spark.models.encoders.columns import Column, Values, as_objects
from swift_spark.models.encoders.probing import Answer, Obstacle, Prober, Question, differs

_STRANGERS = ["\N{OBJECT REPLACEMENT CHARACTER}" + x for x in ("", "a", "another one", "9", "z.z")]
# Where functions break down, where people put sentinels, and each order of magnitude.
_LANDMARKS = np.array(
    [0, 2, 5, *(10.0 ** np.r_[-30, -12, -6:13, 15, 20, 30]), *(10 ** np.r_[1:8] - 1)]
)
_QUANTILES, _FREQUENT, _MOST_SEEN = 24, 8, 100
# A label with this share of the rows is worth its name, though the encoder reads it as unseen.
_COMMON = 0.05
_HALVINGS = 40


@dataclass
class Finding:
    """What some values of one column do.

    Attributes
    ----------
    values, answers
        Its labels, or numbers from all over its range, with their answers in the same order.
    unseen, null
        The answers to a label that the encoder does not know and to null, unless it rejects them.
    other_null
        The answer to the other one of None and NaN.
    taken
        Labels that the encoder takes, whether it tells them apart or not.
    """

    has_labels: bool
    values: list[Any] = field(default_factory=list)
    answers: list[Answer] = field(default_factory=list)
    stranger: Any = None
    unseen: Answer | None = None
    null: Answer | None = None
    other_null: Answer | None = None
    taken: list[Any] = field(default_factory=list)

    @property
    def inputs(self) -> Ints:
        """The inputs that the column feeds."""
        answers = (*self.answers, self.unseen, self.null, self.other_null)
        return np.unique(np.concatenate([np.zeros(0, int), *(x.inputs for x in answers if x)]))

    def add(self, values: Sequence[Any] | Values, answer: Answer) -> None:
        self.values.extend(values)
        self.answers.append(answer)

    def numbers(self, prober: Prober, inputs: Ints) -> Floats:
        """Return the numbers of `values`."""
        found = (prober.numbers(each, inputs) for each in self.answers)
        return np.concatenate([np.zeros((0, len(inputs))), *found])


def survey(prober: Prober, is_used: Bools) -> list[Finding]:
    """Return a finding for each column, given the inputs that some tree splits on."""
    questions = {
        (at, key): (at, as_objects(values))
        for at, column in enumerate(prober.columns)
        for key, values in _label_questions(column)
        if len(values)
    }
    asked: dict[int, dict[int | str, tuple[Values, Answer | None]]] = defaultdict(dict)
    for (at, key), answer in zip(questions, prober.alone([*questions.values()]), strict=True):
        asked[at][key] = questions[at, key][1], answer
    findings = [_as_labels(prober, x, asked[at], is_used) for at, x in enumerate(prober.columns)]

    numeric = [at for at, each in enumerate(findings) if not each.has_labels]
    for at in numeric:
        prober.columns[at] = prober.columns[at].continuous()
    _ask_numbers(prober, findings, [(at, _grid(prober.columns[at])) for at in numeric])
    # Apart, since a narrow column's null changes the type in which its neighbours are computed.
    for is_narrow in (False, True):
        some = [at for at, each in enumerate(prober.columns) if each.is_narrow == is_narrow]
        _ask_nulls(prober, {at: findings[at] for at in some})

    # A narrow bin may lie between two numbers of the grid.
    for _ in range(_HALVINGS):
        if set(np.flatnonzero(is_used)) <= {i for each in findings for i in each.inputs}:
            break
        _ask_numbers(
            prober, findings, [(at, _between_bins(prober, findings[at])) for at in numeric]
        )
    return findings


def _ask_nulls(prober: Prober, findings: dict[int, Finding]) -> None:
    """Spell each null label as training did: as the one of None and NaN that the encoder knows."""
    nans = [
        (at, np.full(1, np.nan, object if x.has_labels else float)) for at, x in findings.items()
    ]
    for finding, answer in zip(findings.values(), prober.alone(nans), strict=True):
        finding.null = answer
    nones = [(at, as_objects([None])) for at, each in findings.items() if each.has_labels]
    for (at, _), answer in zip(nones, prober.alone(nones), strict=True):
        finding, column = findings[at], prober.columns[at]
        finding.other_null = answer
        is_unknown = not finding.null or prober.agree(finding.null, finding.unseen)
        if answer and (is_unknown or column.knows_none):
            finding.null, finding.other_null = answer, finding.null
            prober.columns[at] = replace(column, null=None)


def _label_questions(column: Column) -> Iterator[tuple[int | str, Sequence[Any]]]:
    """Yield the groups of labels by number, and by name the values that should all be unseen."""
    if column.dtype == bool:
        yield 0, [False, True]
        return
    if column.is_number and column.known_shares.sum() < 0.5:
        return
    known = {label for group in column.known for label in group}
    yield from enumerate(column.known)
    yield "seen", [x for x in column.shares.index if x not in known][:_MOST_SEEN]
    if column.is_text:
        yield "strangers", _STRANGERS
        some = column.known_shares.index[:_FREQUENT]
        yield "spellings", sorted({x for y in some for x in (y.swapcase(), f"{y} ")} - known)
    elif column.is_number:
        step, bounds = (0.5, np.finfo) if column.dtype.kind == "f" else (1, np.iinfo)
        taken = {*known, *column.shares.index}
        above = {*(x + step for x in column.known_shares.index[:_QUANTILES]), max(taken) + 2}
        lowest, highest = bounds(column.dtype).min, bounds(column.dtype).max
        yield "strangers", sorted(x for x in above - taken if x <= highest)
        yield "below", [x for x in [min(taken) - 1] if x >= lowest]


def _as_labels(
    prober: Prober,
    column: Column,
    asked: dict[int | str, tuple[Values, Answer | None]],
    is_used: Bools,
) -> Finding:
    """Return a column's labels or, if it is read as numbers, an empty finding."""
    answered = {key: (values, answer) for key, (values, answer) in asked.items() if answer}
    everything = Finding(True, answers=[answer for _, answer in answered.values()])
    inputs = everything.inputs
    groups = [each for key, each in answered.items() if isinstance(key, int)]
    others = [prober.numbers(x, inputs) for key, (_, x) in answered.items() if isinstance(key, str)]
    unseen = (
        prober.numbers(answered["strangers"][1], inputs)[:1] if "strangers" in answered else None
    )
    is_open = np.zeros(len(inputs), bool)
    for numbers in others:
        is_open |= True if unseen is None else differs(numbers, unseen).any(axis=0)
    if column.is_number and (is_open.any() or not len(inputs)):
        return Finding(False)
    if is_used[inputs[is_open]].any():
        raise Obstacle(
            f"reads {column.name!r} neither as a number nor as one of a fixed set of labels"
        )

    told_apart = {
        label
        for values, answer in groups
        for label, numbers in zip(values, prober.numbers(answer, inputs), strict=True)
        if unseen is None or differs(numbers, unseen[0]).any()
    }
    # A dropped or infrequent level may be read as unseen, but it stands with the other labels.
    likeliest = max(
        (set(x) for x, _ in groups), key=lambda x: _overlap(x, told_apart), default=set()
    )
    wanted = told_apart | likeliest if told_apart else set(column.shares.index)
    if not wanted.isdisjoint(column.shares.index):
        wanted |= set(column.shares.index[column.shares >= _COMMON])
    found = Finding(True, taken=[x for values, _ in answered.values() for x in values])
    for values, answer in groups + [answered[key] for key in answered.keys() & {"seen"}]:
        rows = [*{label: i for i, label in enumerate(values) if label in wanted}.values()]
        found.add(values[rows], Answer(answer.inputs, answer.numbers[rows]))
        wanted.difference_update(values)
    if unseen is not None:
        found.stranger, found.unseen = answered["strangers"][0][0], Answer(inputs, unseen)
    return found


def _overlap(some: set[Any], other: set[Any]) -> float:
    return len(some & other) / len(some | other)


def _grid(column: Column) -> Floats:
    seen = column.shares.index.to_numpy(float)
    seen = seen[np.isfinite(seen)]
    quantiles = np.quantile(seen, np.linspace(0, 1, _QUANTILES)) if len(seen) else seen
    special = np.array([*column.constants, *(x for group in column.known for x in group)], float)
    # Two numbers that are singled out alike must not pass for the ends of one range.
    beside = special + np.maximum(np.abs(special), 1) * 1e-6, special + 1
    ordinary = _LANDMARKS, -_LANDMARKS, seen[:_FREQUENT], quantiles
    return np.unique(np.concatenate([*ordinary, special, *beside])) + 0.0


def _ask_numbers(prober: Prober, findings: list[Finding], questions: list[Question]) -> None:
    """Add the answers to sorted numbers, less those outside the encoder's domain."""
    while questions := [each for each in questions if len(each[1])]:
        failed = []
        for (at, values), answer in zip(questions, prober.alone(questions), strict=True):
            if answer:
                findings[at].add(values, answer)
            elif len(values) > 1:
                failed.append((at, values))
        # Between two numbers that are both rejected, only the usual one is worth another try.
        ends = [any(prober.alone([(at, x[:1]), (at, x[-1:])])) for at, x in failed]
        questions = [
            (at, half)
            for (at, values), is_taken in zip(failed, ends, strict=True)
            if is_taken or values[0] <= prober.columns[at].usual <= values[-1]
            for half in np.array_split(values, 2)
        ]


def _between_bins(prober: Prober, finding: Finding) -> Floats:
    """Return the middle of each two neighbours among the numbers that change different inputs."""
    inputs, order = finding.inputs, np.argsort(finding.values)
    changes = differs(finding.numbers(prober, inputs), prober.usual[inputs])[order]
    values = np.array(finding.values)[order]
    middles = (values[1:] / 2 + values[:-1] / 2)[(changes[1:] != changes[:-1]).any(axis=1)]
    return np.setdiff1d(middles, values)
