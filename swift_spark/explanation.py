"""Says why a column's score moved: the few ranges or categories that account for its shift."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from itertools import pairwise

import numpy as np
import pandas as pd

from swift_spark.arrays import Floats
from swift_spark.fitted import Fit
from swift_spark.lookup import NULL_BUCKET
from swift_spark.summary import Summary
from swift_spark.types import BucketSet

_MOST_PARTS = 5
_LABELS_NAMED = 3


@dataclass(frozen=True)
class Part:
    """Neighbouring buckets, or categories, that moved together.

    `effect` is the change of their share times how far their level lies from the baseline's mean
    level: what their growing or shrinking did to the model's mean output.
    """

    description: str
    buckets: tuple[int, ...]
    share_before: float
    share_after: float
    effect: float


@dataclass(frozen=True)
class Explanation:
    """Why a column moved. The effects of `parts`, largest first, add up to `shift`."""

    feature_name: str
    shift: float
    parts: tuple[Part, ...]
    sentence: str
    class_name: str | None = None

    def to_pandas(self) -> pd.DataFrame:
        """Return one row per part."""
        return pd.DataFrame(map(asdict, self.parts)).drop(columns="buckets")

    def __str__(self) -> str:
        return self.sentence


def explain(fit: Fit, baseline: Summary, current: Summary, column: int, output: int) -> Explanation:
    """Explain one monitored column's shift in one model output."""
    buckets, span = fit.layout.columns[column], fit.layout.span(column)
    before, after = (each.counts[span] / each.n_rows for each in (baseline, current))
    levels = fit.layout.ranking.levels[output, span]
    offsets = levels - before @ levels
    effects = (after - before) * offsets
    # Rows that move into a neutral range have no effect there, yet that is where they went.
    moves = (after - before) * (np.abs(offsets) @ (before + after) / 2 or 1.0)

    grouping = _group_labels if buckets.is_categorical else _group_intervals
    groups = [g for g in [[NULL_BUCKET], *grouping(effects, moves)] if (before[g] + after[g]).any()]
    parts = [
        Part(
            _describe(buckets, group, before[group] + after[group]),
            tuple(group),
            *(float(each[group].sum()) for each in (before, after, effects)),
        )
        for group in groups
    ]
    weights = [
        abs(part.effect) + abs(moves[g].sum()) for part, g in zip(parts, groups, strict=True)
    ]
    grown = [i for i, part in enumerate(parts) if part.share_after > part.share_before + 1e-12]

    is_feature = column < fit.n_features
    class_name = fit.classes[output] if fit.classes and is_feature else None
    scale = fit.scale if is_feature else "mean prediction"
    scale += "" if class_name is None else f" of class {class_name}"
    shift = float(effects.sum())
    sentence = f"{buckets.feature_name} did not move in a way that the model can see"
    if grown and np.ptp(levels) > 0:
        sentence = _sentence(parts[max(grown, key=weights.__getitem__)], parts, shift, scale)
    parts.sort(key=lambda part: -abs(part.effect))
    return Explanation(buckets.feature_name, shift, tuple(parts), sentence, class_name)


def _group_intervals(effects: Floats, moves: Floats) -> list[list[int]]:
    """Cut the intervals, one cut at a time, where most movement would otherwise cancel."""
    running = np.zeros((2, len(effects)))
    np.cumsum([effects[1:], moves[1:]], axis=1, out=running[:, 1:])
    edges, shown = [0, len(effects) - 1], 0.0
    for _ in range(_MOST_PARTS - 1):
        gains = np.zeros(len(effects))
        for first, last in pairwise(edges):
            inner, left, right = running[:, first:last], running[:, [first]], running[:, [last]]
            apart = np.abs(inner - left) + np.abs(right - inner) - np.abs(right - left)
            gains[first:last] = apart.sum(axis=0)
        best = int(gains.argmax())
        if gains[best] <= max(0.1 * shown, 1e-12 * np.abs(running).max()):
            break
        edges, shown = sorted([*edges, best]), shown + gains[best]
    return [list(range(first + 1, last + 1)) for first, last in pairwise(edges)]


def _group_labels(effects: Floats, moves: Floats) -> list[list[int]]:
    """Keep the categories that moved most apart, and join the rest by the way that they moved."""
    order = (np.argsort(-(np.abs(effects) + np.abs(moves))[1:], kind="stable") + 1).tolist()
    named, rest = order[: _MOST_PARTS - 1], order[_MOST_PARTS - 1 :]
    joined = ([b for b in rest if moves[b] > 0], [b for b in rest if moves[b] <= 0])
    return [[bucket] for bucket in named] + [group for group in joined if group]


def _describe(buckets: BucketSet, group: Sequence[int], shares: Floats) -> str:
    name = buckets.feature_name
    if group[0] == NULL_BUCKET:
        return f"missing {name}"
    filled = [buckets.buckets[index] for index, share in zip(group, shares, strict=True) if share]
    if buckets.is_categorical:
        labels = [x for bucket in filled for x in sorted(map(repr, bucket.categories or ()))]
        listed = labels[:_LABELS_NAMED]
        listed += [f"{len(labels) - _LABELS_NAMED} more"] * (len(labels) > _LABELS_NAMED)
        listed += ["an unseen category"] * any(not bucket.categories for bucket in filled)
        return f"{name} = {', '.join(listed[:-1])}{' or ' * (len(listed) > 1)}{listed[-1]}"
    lower, upper = buckets.buckets[group[0]].lower, buckets.buckets[group[-1]].upper
    if lower == -np.inf:
        return f"{name} with any value" if upper == np.inf else f"{name} {_below(upper)}"
    if upper == np.inf:
        return f"{name} {'above' if _excludes(lower) else 'at or above'} {format_cut(lower)}"
    digits = next((n for n in range(4, 17) if format_cut(lower, n) != format_cut(upper, n)), None)
    if digits is None or (_excludes(upper) and not _excludes(lower) and upper - lower < 1e-30):
        return f"{name} = {format_cut(lower)}"
    return f"{name} between {format_cut(lower, digits)} and {format_cut(upper, digits)}"


def _below(cut: float) -> str:
    return f"{'at or below' if _excludes(cut) else 'below'} {format_cut(cut)}"


def _excludes(cut: float) -> bool:
    """Whether the number that is shown for a cut lies below it."""
    return float(format_cut(cut).replace(",", "")) < cut


def format_cut(cut: float, digits: int = 4) -> str:
    """Return a bucket's edge as people write it, with whole numbers in full.

    >>> format_cut(21500.000000000004), format_cut(0.123456), format_cut(1e-35)
    ('21,500', '0.1235', '0')
    """
    if abs(cut) < 1e-30:  # LightGBM's edges around zero.
        return "0"
    whole_digits = len(f"{abs(cut):.0f}")
    return f"{cut:,.{max(digits, whole_digits + 1) if whole_digits < 15 else digits}g}"


def _sentence(lead: Part, parts: Sequence[Part], shift: float, scale: str) -> str:
    shares = (lead.share_before, lead.share_after)
    decimals = next((n for n in range(4) if len({f"{x:.{n}%}" for x in shares}) == 2), 4)
    text = (
        f"{lead.description} grew from {shares[0]:.{decimals}%} to {shares[1]:.{decimals}%} of rows"
    )
    gross = sum(abs(part.effect) for part in parts)

    def change(effect: float) -> str:
        return f"{'raising' if effect > 0 else 'lowering'} the {scale} by {format_effect(effect)}"

    if abs(shift) <= 0.1 * gross:
        largest = max(parts, key=lambda part: abs(part.effect))
        own = f", {change(lead.effect)}" if abs(lead.effect) > 0.2 * abs(largest.effect) else ""
        return f"{text}{own}, but opposite effects leave the mean {scale.removeprefix('mean ')} about the same"
    if format_effect(lead.effect) == format_effect(shift) and lead.effect * shift > 0:
        return f"{text}, {change(shift)}"
    if abs(lead.effect) < 0.2 * abs(shift):
        return f"{text}, with the rest of the move {change(shift)}"
    direction = "rises" if shift > 0 else "falls"
    return f"{text}, {change(lead.effect)}; in all it {direction} by {format_effect(shift)}"


def format_effect(effect: float) -> str:
    size = abs(effect)
    return f"{size:,.0f}" if size >= 10 else np.format_float_positional(size, 2, False, False, "-")


def format_shares(before: float, after: float) -> tuple[str, str]:
    """Return two shares with the decimals that tell them from each other, from 0 and from 1.

    >>> format_shares(0.08, 0.19), format_shares(0.002, 0.9996)
    (('8%', '19%'), ('0.2%', '99.96%'))
    """

    def written(share: float, least: int) -> str:
        texts = (f"{share:.{decimals}%}" for decimals in range(least, 5))
        return next((t for t in texts if float(t[:-1]) % 100), f"{share:.0%}")

    least = next((n for n in range(4) if f"{before:.{n}%}" != f"{after:.{n}%}"), 0)
    return written(before, least), written(after, least)
