"""Names the step that cannot be followed, and the way around it."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import sklearn
from scipy import sparse

from swift_spark.errors import ModelError
from swift_spark.models.encoders.outputs import as_table
from swift_spark.models.encoders.probing import Obstacle, differs
from swift_spark.models.encoders.steps import Encoded, leniently
from swift_spark.models.reading import Reading
from swift_spark.models.wrappers import Member, Step

_SOME_ROWS = 200


def refusal(
    member: Member, table: Encoded, obstacle: Obstacle, read: Callable[[Member, Encoded], Reading]
) -> ModelError:
    """Blame the first step after which the rest can be read, which makes for sound advice."""
    found: Any = None
    for n_done, step in enumerate(member.steps, 1):
        done, rest = replace(table, steps=member.steps[:n_done]), member.steps[n_done:]
        with suppress(Exception):  # The rest has an obstacle too, or rejects the sample.
            found, culprit = done.usual_output, step
            if rest:
                is_array = not hasattr(found, "columns")
                after = Encoded(rest, done, done.rows(done.columns), None if is_array else {})
                read(member._replace(steps=rest), after)
            break
    else:
        return ModelError(f"The model {obstacle}. Check that the reference is what it reads.")

    name = f"{culprit.name!r} ({type(culprit.transformer).__name__})"
    with suppress(Exception), leniently():
        rows = replace(table, steps=member.steps[: n_done - 1]).run_sample(_SOME_ROWS)
        name = next(_mixers(culprit.name, culprit.transformer, rows), name)
    return ModelError(
        f"The step {name} {obstacle}, so the trees' splits cannot be followed back to the raw "
        f"columns. {_advice(member, done.steps, found)}"
    )


def _advice(member: Member, done: Sequence[Step], output: Any) -> str:
    code = "table"
    for step in {each.pipeline: each for each in done}.values():
        code = f"{step.pipeline}[:{step.position + 1}].transform({code})"
    setting = ""
    if sparse.issparse(output):
        code += ".toarray()"
        is_xgboost = type(member.estimator).__module__.startswith("xgboost")
        setting = " with missing=0" * (is_xgboost and len(done) == len(member.steps))
    code = code if hasattr(output, "columns") else f"pandas.DataFrame({code})"
    return (
        f"Monitor `{done[-1].pipeline}[{done[-1].position + 1}:]`{setting} on `{code}`, both for "
        "the reference and for later tables. The features are then that step's outputs."
    )


def _mixers(name: str, step: Any, rows: Any) -> Iterator[str]:
    """Yield the innermost steps in which one output follows several inputs."""
    if step is None or isinstance(step, str):
        return
    if hasattr(step, "steps"):
        for inner, each in step.steps:
            yield from _mixers(inner, each, rows)
            rows = each.transform(rows) if hasattr(each, "transform") else rows
    elif hasattr(step, "transformer_list"):
        for inner, each in step.transformer_list:
            yield from _mixers(inner, each, rows)
    elif hasattr(step, "transformers_"):
        for inner, each, columns in step.transformers_:
            if np.size(columns) > 1 or isinstance(columns, slice):
                yield from _mixers(inner, each, sklearn.utils._safe_indexing(rows, columns, axis=1))
    elif _mixes(step, rows):
        yield f"{name!r} ({type(step).__name__})"


def _mixes(step: Any, rows: Any) -> bool:
    table = as_table(rows)

    def output(changed: pd.DataFrame) -> Any:
        return as_table(step.transform(changed if hasattr(rows, "columns") else changed.to_numpy()))

    before, n_causes = output(table.copy()).to_numpy(), np.zeros(1, int)
    for name in table:
        changed = table.copy()
        changed[name] = table[name].array[::-1]
        n_causes = n_causes + differs(output(changed).to_numpy(), before).any(axis=0)
    return bool(np.max(n_causes) > 1)
