"""Finds the labels of CatBoost's categorical features, of which a model keeps only hashes."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from swift_spark.counts.lookup import Label
from swift_spark.errors import ConfigError
from swift_spark.models.readers.catboost_library import Json
from swift_spark.models.reading import Hints

# A table of target statistics files a label under its hash times this number, modulo 2**64.
_KEY_FACTOR = 0x4906BA494954CB65**2
_FREE_SLOT = str(2**64 - 1)


@dataclass(frozen=True)
class Vocabulary:
    """One feature's labels, as far as the model may know them.

    Attributes
    ----------
    texts
        For each label, the text that CatBoost hashes.
    lacking
        The number of further labels that the model is seen to know.
    """

    texts: dict[Label, str]
    lacking: int


def candidates(names: Sequence[str], positions: list[int], hints: Hints) -> dict[int, list[Label]]:
    """Return the labels of the reference and of `categories`, by feature position."""
    given, asked = hints.labels(names), [names[i] for i in positions]
    found = hints.reference.labels(asked) if asked and hints.reference else [[] for _ in asked]
    return {i: [*seen, *given.get(i, ())] for i, seen in zip(positions, found, strict=True)}


def spellings(label: Label) -> list[str]:
    """Return the texts that a value may have been trained as, CatBoost's own first."""
    if (word := str(label).lower()) in ("true", "false"):  # A CSV file holds these as text.
        digit = str(int(word == "true"))
        return [digit, str(label), word] if isinstance(label, bool) else [str(label), digit]
    if isinstance(label, float) and label.is_integer():  # As pandas holds integers beside a null.
        return [str(int(label)), str(label)]
    return [str(label)]


def vocabularies(
    document: Json, names: Sequence[str], labels: Mapping[int, Sequence[Label]]
) -> dict[int, Vocabulary]:
    """Match the labels with the hashes in the model, by feature position."""
    info = document["features_info"]
    hashes = {each["value"]: _key(each["hash"]) for each in info.get("cat_features_hash", ())}
    tabled: dict[int, set[str]] = defaultdict(set)
    for ctr in info.get("ctrs", ()):
        if len(ctr["elements"]) == 1:
            table = document["ctr_data"][ctr["identifier"]]
            keys = table["hash_map"][:: table["hash_stride"]]
            tabled[ctr["elements"][0]["cat_feature_index"]].update(keys)
    found = {}
    for feature in info.get("categorical_features", ()):
        position, keys = feature["flat_feature_index"], tabled[feature["feature_index"]]
        known = (keys - {_FREE_SLOT}) | set(map(_key, feature.get("values", ())))
        # One-hot splits name just a few labels, and combinations hide theirs.
        knows_no_others = bool(keys) and _tables_are_whole(document)
        by_text: dict[str, Label] = {}
        for label in labels[position]:
            texts = [text for text in spellings(label) if hashes[text] in known]
            for text in texts[:1] if texts or knows_no_others else spellings(label)[:1]:
                by_text.setdefault(text, label)
        if not by_text:
            raise ConfigError(
                f"The model knows none of the labels found for {names[position]!r}, such as "
                f"{list(labels[position][:3])}. Hand in the labels as they were in training, "
                "not their codes, or list them in categories."
            )
        lacking = len(known - {hashes[text] for text in by_text})
        found[position] = Vocabulary({label: text for text, label in by_text.items()}, lacking)
    return found


def _tables_are_whole(document: Json) -> bool:
    """Return whether a column's own table lists each label that a combination may hold."""
    options = document["model_info"].get("params", {}).get("cat_feature_params", {})
    is_cut_short = options.get("ctr_leaf_count_limit", 2**63) < 2**63
    return not is_cut_short and options.get("counter_calc_method") != "Full"


def _key(hashed: int) -> str:
    signed = (hashed + 2**31) % 2**32 - 2**31
    return str(signed * _KEY_FACTOR % 2**64)
