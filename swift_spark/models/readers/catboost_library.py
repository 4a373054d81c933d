"""Questions that the CatBoost library answers about a model."""

from __future__ import annotations

import json
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pandas as pd

from swift_spark.base.arrays import Bools, Floats, Ints
from swift_spark.base.threads import spans
from swift_spark.models.reading import parsing, require

Json = dict[str, Any]
UNSEEN_CODE = -1
_PROBE_ROWS = 5_000
_UNSEEN_TEXT = "\x1fa label that no model knows"


@dataclass(frozen=True)
class Library:
    """A loaded model that takes rows of numbers and codes.

    Attributes
    ----------
    texts
        By the position of each categorical feature, the text that each code stands for.
    """

    model: Any
    texts: Mapping[int, Sequence[str]]

    @parsing("CatBoost model")
    def predict(self, rows: Floats) -> Floats:
        """Return the raw output, with shape (rows, outputs)."""
        return self.serve(self._pool(rows))

    def serve(self, table: Any) -> Floats:
        """Return the raw output for anything that the model takes."""
        # A ranker's own method takes no prediction type.
        raw = require("catboost").CatBoost.predict(self.model, table, "RawFormulaVal")
        return raw.reshape(len(raw), -1)

    @parsing("CatBoost model")
    def explain(self, rows: Floats) -> Floats:
        """Return SHAP values, with shape (rows, outputs, features)."""
        model, (scale, _) = self.model, self.model.get_scale_and_bias()
        if scale != 1:  # CatBoost explains no scaled model.
            model = model.copy()
            model.set_scale_and_bias(1, [])
        values = model.get_feature_importance(self._pool(rows), type="ShapValues")
        return scale * values.reshape(len(rows), -1, rows.shape[1] + 1)[:, :, :-1]

    def export(self) -> Json:
        """Return the model's JSON document, which also lists the hash of every text."""
        pool = self._pool(self._every_code()) if self.texts else None
        with _scratch_file() as path:
            self.model.save_model(str(path), format="json", pool=pool)
            return json.loads(path.read_bytes())

    def loading(self, document: Json) -> Library:
        """Return the library with the model that this document describes."""
        with _scratch_file() as path:
            path.write_text(json.dumps(document))
            model = require("catboost").CatBoost().load_model(str(path), format="json")
        return Library(model, self.texts)

    def goes_right(self, trees: Ints, levels: Ints) -> Bools:
        """Return each code's side at these levels of symmetric trees, with shape (splits, codes).

        The last code is the unseen one.
        """
        rows = self._every_code()
        pools = (self._pool(rows[some]) for some in spans(len(rows), _PROBE_ROWS))
        leaves = map(self.model.calc_leaf_indexes, pools)
        return np.concatenate([(each[:, trees] >> levels & 1) == 1 for each in leaves]).T

    def _every_code(self) -> Floats:
        most = max(map(len, self.texts.values()))
        rows = np.zeros((most + 1, len(self.model.feature_names_)))
        for position, texts in self.texts.items():
            rows[:, position] = UNSEEN_CODE
            rows[: len(texts), position] = np.arange(len(texts))
        return rows

    def _pool(self, rows: Floats) -> Any:
        frame = pd.DataFrame(rows.astype(np.float32))
        for position, texts in self.texts.items():
            codes = rows[:, position]
            codes = np.where((codes >= 0) & (codes < len(texts)), codes, len(texts)).astype(int)
            labels = pd.Index([*texts, _UNSEEN_TEXT], dtype=object)
            frame[position] = pd.Categorical.from_codes(codes, labels)
        return require("catboost").Pool(
            frame, cat_features=list(self.texts), feature_names=self.model.feature_names_
        )


@contextmanager
def _scratch_file() -> Iterator[Path]:
    with TemporaryDirectory() as folder:
        yield Path(folder, "model.json")
