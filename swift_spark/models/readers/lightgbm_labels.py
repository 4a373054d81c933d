"""Finds the feature that owns each label list of a LightGBM model.

The file has one list per pandas category column, in column order but without names. Such a column
may be split as a number, and a feature that is split by category may have no list.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence

from swift_spark.counts.lookup import Label
from swift_spark.errors import ModelError
from swift_spark.models.reading import Hints, wrong_labels


def assign_labels(
    lists: list[list[Label]],
    names: list[str],
    infos: list[str],
    seen: dict[int, set[int]],
    hints: Hints,
) -> dict[int, Sequence[Label]]:
    """Return labels by feature position, if the model and the reference allow just one reading.

    `infos` holds each feature's range in training, and `seen` the codes of categorical features.
    """
    given, holds_labels = hints.labels(names), hints.holds_labels(names)
    lists = list(lists)
    for i, labels in given.items():
        if max(seen.get(i, ()), default=-1) >= len(labels):
            raise wrong_labels(names[i], sorted(seen[i]))
        if list(labels) in lists:
            lists.remove(list(labels))
    free = [i for i in range(len(names)) if i not in given]

    def can_own(i: int, labels: list[Label]) -> bool:
        if i in seen:
            return max(seen[i], default=-1) < len(labels)
        ends = [] if infos[i] == "none" else map(float, infos[i][1:-1].split(":"))
        return all(end.is_integer() and 0 <= end < len(labels) for end in ends)

    # A CSV file holds every column as text. The fit checks that the owner's text is these labels.
    split_by_label = sorted(set(holds_labels) & (seen.keys() - given.keys()))
    as_usual = len(split_by_label) == len(lists) and all(map(_is_text, lists))
    if as_usual and all(map(can_own, split_by_label, lists)):
        return dict(zip(split_by_label, lists, strict=True)) | given

    def owners(needs_backing: Callable[[list[Label]], bool], step: int) -> list[int]:
        """Give each list the first feature that fits, from the left or from the right."""
        left = iter(free[::step])
        found = []
        for labels in lists[::step]:
            backed = (i for i in left if i in holds_labels) if needs_backing(labels) else left
            found.append(next((i for i in backed if can_own(i, labels)), -1))
        return found[::step]

    # A pandas reference shows every category column, a Spark one those of text, a vector none.
    for needs_backing in (lambda _: True, _is_text, lambda _: False):
        if -1 not in (earliest := owners(needs_backing, 1)):
            break
    found = {}
    for labels, first, last in zip(lists, earliest, owners(needs_backing, -1), strict=True):
        if first == last != -1:
            found[first] = labels
        # Labels that equal their codes read the same whoever owns them.
        elif labels != list(range(len(labels))):
            rivals = [names[i] for i in free if can_own(i, labels)]
            raise ModelError(
                f"The model holds category labels that start {labels[:5]} and does not say which "
                f"feature owns them (they fit {rivals[:10]}). Set categories to a mapping from "
                "that feature to all its labels, in the same order."
            )
    return found | given


def _is_text(labels: list[Label]) -> bool:
    return any(isinstance(label, str) for label in labels)
