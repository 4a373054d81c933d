"""Says why a column's score moved: the few ranges or categories that account for its shift."""

from __future__ import annotations

import html
import math
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from decimal import ROUND_FLOOR, Context
from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import pandas as pd

from swift_spark.base.arrays import Bools, Floats, Ints
from swift_spark.counts.lookup import NULL_BUCKET
from swift_spark.counts.summary import Summary
from swift_spark.types import BucketSet

_MOST_RANGES = 5
_MOST_LABELS = 3
_NOISE = 1e-12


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


@dataclass(frozen=True, repr=False)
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

    def __repr__(self) -> str:
        return f"Explanation({self.sentence!r})"

    def _repr_html_(self) -> str:
        share, effect = "{:.1%}".format, "{:+.3g}".format
        with pd.option_context("display.max_colwidth", None):
            table = self.to_pandas().to_html(index=False, formatters=[str, share, share, effect])
        sentence = html.escape(self.sentence)
        return f'<div class="tex2jax_ignore mathjax_ignore"><p>{sentence}.</p>{table}</div>'


def explain(
    baseline: Summary,
    current: Summary,
    column: int,
    output: int,
    unit: str,
    class_name: str | None,
    levels: Floats | None = None,
) -> Explanation:
    """Explain one column's shift in one output, whose levels (or those given) measure `unit`."""
    layout = current.layout
    buckets, span = layout.columns[column], layout.span(column)
    before, after = baseline.counts[span] / baseline.n_rows, current.counts[span] / current.n_rows
    levels = (layout.ranking.levels if levels is None else levels)[output, span]
    offsets, growth, filled = levels - before @ levels, after - before, before + after
    # Rows that move into a neutral range have no effect there, yet that is where they went. So a
    # move also counts for itself, at the size of a typical offset.
    typical = float(np.abs(offsets) @ filled) / 2 or 1.0
    values = np.array([before, after, growth * offsets, growth * typical])

    if buckets.is_categorical:
        groups = _group_labels(values[2:], filled)
        sums = np.array([values.take(group, axis=1).sum(axis=1) for group in groups])
    else:
        firsts = [NULL_BUCKET, *_range_starts(values[2:])]
        groups = [range(*ends) for ends in pairwise([*firsts, len(levels)])]
        sums = np.add.reduceat(values, firsts, axis=1).T
    parts = [
        Part(describe(buckets, group), tuple(group), was, now, effect)
        for group, (was, now, effect, _) in zip(groups, sums.tolist(), strict=True)
        if was or now
    ]
    parts.sort(key=lambda part: -abs(part.effect))

    shift = math.fsum(part.effect for part in parts)
    if abs(parts[0].effect) > _NOISE * abs(levels).max():
        sentence = _sentence(parts, shift, typical, unit)
    else:
        sentence = f"{buckets.feature_name} did not move in a way that the model can see"
    return Explanation(buckets.feature_name, shift, tuple(parts), sentence, class_name)


def _range_starts(changes: Floats) -> list[int]:
    """Cut the intervals, one cut at a time, where most change would otherwise cancel."""
    running = changes.cumsum(axis=1)

    def best_cut(first: int, last: int) -> tuple[float, int, int, int]:
        inner = running[:, first : last + 1]
        effect, move = np.abs(inner - inner[:, :1]) + np.abs(inner - inner[:, -1:])
        apart = effect + move
        best = int(apart.argmax())
        return apart[best] - apart[0], first, first + best, last

    ranges, shown = [best_cut(0, running.shape[1] - 1)], 0.0
    noise = _NOISE * np.abs(running).max()
    while len(ranges) < _MOST_RANGES and ranges[-1][0] > max(0.1 * shown, noise):
        gain, first, middle, last = ranges.pop()
        ranges = sorted([*ranges, best_cut(first, middle), best_cut(middle, last)])
        shown += gain
    return sorted(first + 1 for _, first, _, _ in ranges)


def _group_labels(changes: Floats, filled: Floats) -> list[Sequence[int]]:
    """Keep apart the categories that changed most, and join the rest by the way that they moved."""
    order = np.argsort(-np.abs(changes).sum(axis=0), kind="stable")
    order = order[(filled[order] > 0) & (order != NULL_BUCKET)]
    named, rest = order[:_MOST_LABELS].tolist(), order[_MOST_LABELS:]
    grew = changes[1, rest] > 0
    groups = [[NULL_BUCKET], *([each] for each in named), rest[grew].tolist(), rest[~grew].tolist()]
    return [group for group in groups if group]


def _sentence(parts: Sequence[Part], shift: float, typical: float, scale: str) -> str:
    """Name where rows went and, if that leaves much unsaid, the part that matters next."""

    def prominence(part: Part) -> tuple[bool, float]:
        growth = part.share_after - part.share_before
        return growth > _NOISE, abs(part.effect) + typical * growth

    lead = max(parts, key=prominence)
    text, unsaid = f"{_movement(lead)} of rows", shift - lead.effect
    rises = sum(part.effect for part in parts if part.effect > 0)
    falls = rises - shift
    much = 0.25 * abs(shift)
    others = [p for p in parts if p is not lead and abs(p.effect) > 0.02 * abs(parts[0].effect)]
    is_all_rest = len(others) == 1 and lead.share_before + others[0].share_before > 0.98
    if not others or (is_all_rest and NULL_BUCKET not in others[0].buckets):
        unsaid = 0  # The other part holds all other rows, so naming it would add nothing.
    elif abs(unsaid) > much:
        second = max(others, key=lambda part: part.effect * unsaid)
        text, unsaid = f"{text} while {_movement(second)}", unsaid - second.effect

    if abs(shift) <= 0.1 * (rises + falls):
        sizes = f"rises of {format_effect(rises)} and falls of {format_effect(falls)}"
        return f"{text}; {sizes} in the {scale} about cancel"
    change = f"{'raising' if shift > 0 else 'lowering'} the {scale} by {format_effect(shift)}"
    if min(rises, falls) > much:
        return f"{text}, on balance {change}"
    return f"{text}, {'with other moves ' * (abs(unsaid) > much)}{change}"


def _movement(part: Part) -> str:
    before, after = format_shares(part.share_before, part.share_after)
    if before == after:
        return f"{part.description} stayed at {after}"
    verb = "grew" if part.share_after > part.share_before else "fell"
    return f"{part.description} {verb} from {before} to {after}"


def describe(buckets: BucketSet, group: Sequence[int]) -> str:
    """Name the values of the null bucket, of some categorical buckets, or of a run of intervals."""
    name = buckets.feature_name
    if group[0] == NULL_BUCKET:
        return f"missing {name}"
    if buckets.is_categorical:
        return f"{name} = {name_labels(buckets, group)}"
    lower, upper = lower_edge(buckets, group[0]), lower_edge(buckets, group[-1] + 1)
    above = lower and f"{'at or above' if lower.is_above else 'above'} {lower.text}"
    below = upper and f"{'below' if upper.is_above else 'at or below'} {upper.text}"
    if lower is None or upper is None:
        return f"{name} {above or below or 'with any value'}"
    if lower.text == upper.text and lower.is_above:
        return f"{name} = {lower.text}"
    if all("." in edge.text and not edge.is_above for edge in (lower, upper)):
        return f"{name} between {lower.text} and {upper.text}"  # Midpoints, which no row holds.
    return f"{name} {above} and {below}"


def describe_any(buckets: BucketSet, edges: Ints, has_rows: Bools) -> str:
    """Name the buckets between every other pair of edges, less nulls and labels that no row has."""
    chosen = np.searchsorted(edges, np.arange(buckets.num_buckets), "right") % 2 == 1
    ordinary = np.flatnonzero(chosen[1:] & (has_rows[1:] | (not buckets.is_categorical))) + 1
    groups = [ordinary]
    if not buckets.is_categorical:
        groups = np.split(ordinary, np.flatnonzero(np.diff(ordinary) > 1) + 1)[:_MOST_LABELS]
    groups += [np.array([NULL_BUCKET])] * bool(chosen[NULL_BUCKET] and has_rows[NULL_BUCKET])
    return " or ".join(describe(buckets, each.tolist()) for each in groups if len(each))


def name_labels(buckets: BucketSet, group: Sequence[int]) -> str:
    """Name the first few labels of some categorical buckets, and count the others."""
    sets = [buckets.buckets[index].categories or () for index in group]
    first = [
        label for each in sets[:_MOST_LABELS] for label in sorted(each, key=str)[:_MOST_LABELS]
    ]
    names = list(map(repr, first[:_MOST_LABELS]))
    if more := sum(map(len, sets)) - len(names):
        names.append(f"{more:,} more")
    names += ["an unseen category"] * (not all(sets))
    return " or ".join(filter(None, [", ".join(names[:-1]), names[-1]]))


class Edge(NamedTuple):
    """A cut as people write it, and whether the written number lies in the bucket above it."""

    text: str
    is_above: bool


def lower_edge(buckets: BucketSet, index: int) -> Edge | None:
    """Return the edge between an interval and the one before it, if both exist."""
    if not NULL_BUCKET + 1 < index < buckets.num_buckets:
        return None
    before = buckets.buckets[index - 1]
    return _edge(before.lower, before.upper, buckets.buckets[index].upper)


@lru_cache(maxsize=2**16)
def _edge(previous: float, cut: float, following: float) -> Edge:
    # A cut lies within float32 rounding of the number that the split was made at, or for LightGBM
    # within 1e-35 of zero. Where that number is long, it is rounded down: XGBoost splits at values
    # that rows hold, and those rows lie above the cut.
    least = max(4, len(f"{abs(cut):.0f}") + 1) if abs(cut) < 1e15 else 4
    exact = float(f"{cut:.{max(least, 6)}g}") if abs(cut) > 1e-30 else 0.0
    rounded = (float(Context(n, ROUND_FLOOR).create_decimal(cut)) for n in range(least, 18))
    candidates = [exact] * (abs(exact - cut) <= 1.2e-7 * abs(cut) + 1e-30) + [*rounded]
    shown = next((each for each in candidates if previous <= each < following), cut)
    return Edge(f"{shown:,}".removesuffix(".0"), shown >= cut)


def format_effect(effect: float) -> str:
    """Return the size of an effect to two digits, with whole numbers in full.

    >>> format_effect(-0.4), format_effect(21500.2)
    ('0.40', '21,500')
    """
    size = abs(effect)
    return f"{size:,.0f}" if 9.95 <= size < 1e15 else f"{size:#.2g}"


def format_shares(before: float, after: float) -> tuple[str, str]:
    """Return two shares with the decimals that tell them from each other, from 0 and from 1.

    >>> format_shares(0.08, 0.19), format_shares(0.002, 0.9996)
    (('8%', '19%'), ('0.2%', '99.96%'))
    """

    def written(share: float, least: int) -> str:
        texts = (f"{share:.{decimals}%}" for decimals in range(least, 5))
        return next((text for text in texts if float(text[:-1]) % 100), f"{share:.0%}")

    least = next((n for n in range(4) if f"{before:.{n}%}" != f"{after:.{n}%}"), 0)
    return written(before, least), written(after, least)
