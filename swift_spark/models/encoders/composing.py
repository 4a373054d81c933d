"""Joins an encoder and the models behind it into one reading over raw columns."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import islice

import numpy as np

from swift_spark.base.arrays import Floats, Ints
from swift_spark.base.words import listed
from swift_spark.models.encoders.bisection import TooManyCuts, find_cuts
from swift_spark.models.encoders.columns import Column, Values, as_objects, usual_rows
from swift_spark.models.encoders.probing import Answer, Encode, Obstacle, Prober, differs
from swift_spark.models.encoders.restating import Encoding, Splits
from swift_spark.models.encoders.survey import Finding, survey
from swift_spark.models.ensembles import mean_of
from swift_spark.models.forest import LEAF, Feature, Tree
from swift_spark.models.reading import Reading

# A function may turn a few times, as a square or a spline does. A sine never stops.
_CROSSINGS = 8
_MIXED_ROWS = 1_000
_LARGEST = float(np.finfo(np.float32).max)


def compose(
    members: Sequence[Reading],
    columns: Sequence[Column],
    encode: Encode,
    serve: Encode | None = None,
) -> Reading:
    """Return the mean of some models, as a reading of those columns that feed them.

    `encode` gives the inputs of all members side by side. If it only imitates the real encoder,
    `serve` runs that one for the proof.
    """
    starts = np.cumsum([0, *(len(each.forest.features) for each in members)])
    splits = Splits([x for each in members for x in each.forest.features], _trees(members, starts))
    prober = Prober(encode, columns)
    surveyed = survey(prober, splits.is_used)
    findings = _feeding(prober, surveyed, splits)
    encodings = _encodings(prober, findings, splits)
    _check(prober, surveyed, encodings, splits)

    def inputs_of(rows: Floats) -> Floats:
        given = {
            at: _decoded(findings[at], each.feature, codes)
            for (at, each), codes in zip(encodings.items(), rows.T, strict=True)
            if len(each.inputs)
        }
        numbers = (serve or encode)(usual_rows(prober.columns, given, len(rows)))
        return numbers.clip(-_LARGEST, _LARGEST)

    def restated(member: Reading, start: int) -> Reading:
        own = np.arange(start, start + len(member.forest.features))
        feeds = np.array([np.isin(own, each.inputs) for each in encodings.values()])
        forest = replace(
            member.forest,
            features=tuple(each.feature for each in encodings.values()),
            trees=tuple(islice(trees, len(member.forest.trees))),
            features_col=None,
        )
        # To the library, a column that feeds several inputs is several players.
        explain = member.explain if forest.is_outline or feeds.sum(axis=1).max() <= 1 else None
        return Reading(
            forest,
            lambda rows: member.predict(inputs_of(rows)[:, own]),
            (lambda rows: explain(inputs_of(rows)[:, own]) @ feeds.T) if explain else None,
            member.tolerance,
            np.array([_takes_null(prober.columns[at], x) for at, x in findings.items()]),
            np.array([each.unseen is not None for each in findings.values()]),
            notes=(*member.notes, *_about_none(prober, findings)),
        )

    trees = iter(splits.restated([*encodings.values()]))
    return mean_of(list(map(restated, members, starts)))


def _trees(members: Sequence[Reading], starts: Ints) -> list[Tree]:
    return [
        replace(tree, feature=np.where(tree.feature == LEAF, LEAF, tree.feature + start))
        for member, start in zip(members, starts, strict=False)
        for tree in member.forest.trees
    ]


def _feeding(prober: Prober, findings: list[Finding], splits: Splits) -> dict[int, Finding]:
    """Return the findings of the features, once each input that is used has just one of them."""
    columns, feeds = prober.columns, np.zeros((len(findings), len(prober.usual)), bool)
    for row, finding, column in zip(feeds, findings, columns, strict=True):
        row[finding.inputs] = column.dtype.kind != "M"
        if column.dtype.kind == "M" and splits.is_used[finding.inputs].any():
            raise Obstacle(f"reads {column.name!r}, which holds times")
    for position in np.flatnonzero(splits.is_used & (feeds.sum(axis=0) != 1)):
        if owners := [repr(columns[at].name) for at in np.flatnonzero(feeds[:, position])]:
            raise Obstacle(f"mixes the columns {listed(owners)}")
        raise Obstacle(
            "has an output that no single column was found to change (it may read several, or "
            "times, or labels that the reference lacks and that categories could name)"
        )
    return {at: each for at, each in enumerate(findings) if feeds[at].any()}


def _about_none(prober: Prober, findings: Mapping[int, Finding]) -> Iterator[str]:
    for at, each in findings.items():
        column = prober.columns[at]
        ours, other = ("None", "nan") if column.null is None else ("nan", "None")
        if (
            other in column.nulls
            and each.other_null
            and not prober.agree(each.null, each.other_null)
        ):
            yield (
                f"The reference spells a null {column.name!r} as {other}, but the pipeline knows "
                f"it as {ours} and tells the two apart. All are read as {ours}: check that serving "
                "hands them in so."
            )


def _encodings(
    prober: Prober, findings: Mapping[int, Finding], splits: Splits
) -> dict[int, Encoding]:
    inputs = {at: each.inputs[splits.is_used[each.inputs]] for at, each in findings.items()}
    grids = {at: np.unique(each.values) for at, each in findings.items() if not each.has_labels}

    # A bin that no tree reads still shows that one which they do read may lie between two numbers.
    bins = {at: _two_valued(prober, findings[at]) for at in grids}
    watched = {at: np.append(inputs[at], bins[at]) for at in grids}

    def mark(given: Mapping[int, Floats]) -> dict[int, Ints]:
        return {
            at: splits.marks(inputs[at], x[:, : len(inputs[at])])
            + (x[:, len(inputs[at]) :] == prober.usual[bins[at]]) @ (1 + bins[at]) ** 2
            for at, x in prober.together(given, watched).items()
        }

    most = {
        at: _CROSSINGS * sum(len(splits.edges[i]) + 2 for i in watched[at]) + 2 * len(x)
        for at, x in grids.items()
    }
    try:
        cuts = find_cuts(grids, mark, most)
    except TooManyCuts as error:
        name = prober.columns[error.args[0]].name
        raise Obstacle(f"reads {name!r} through a function that keeps rising and falling") from None
    ranges = prober.together({at: np.append(grids[at][0], x) for at, x in cuts.items()}, inputs)

    def encoding(at: int, finding: Finding) -> Encoding:
        def row(answer: Answer | None) -> Floats:
            """What the encoder rejects never reaches the trees, so any route will do."""
            missing = np.full((1, len(inputs[at])), np.nan)
            return prober.numbers(answer, inputs[at]) if answer else missing

        name, null = prober.columns[at].name, row(finding.null)
        if not finding.has_labels:
            return Encoding(Feature(name), cuts[at], inputs[at], np.vstack([ranges[at], null]))
        numbers = np.vstack([finding.numbers(prober, inputs[at]), row(finding.unseen)])
        # In the order of their numbers, the labels that a split sends left are mostly neighbours.
        order = np.lexsort([[*map(str, finding.values), ""], *numbers.T[::-1]])
        *codes, unseen = np.argsort(order).astype(float).tolist()
        labels = sorted(zip(finding.values, codes, strict=True), key=lambda each: each[1])
        feature = Feature(name, dict(labels), unseen_code=unseen)
        between = np.arange(1.0, len(order))
        return Encoding(feature, between, inputs[at], np.vstack([numbers[order], null]))

    return {at: encoding(at, each) for at, each in findings.items()}


def _two_valued(prober: Prober, finding: Finding) -> Ints:
    numbers = np.sort(finding.numbers(prober, finding.inputs), axis=0)
    return finding.inputs[differs(numbers[1:], numbers[:-1]).sum(axis=0) == 1]


def _check(
    prober: Prober,
    findings: Sequence[Finding],
    encodings: Mapping[int, Encoding],
    splits: Splits,
) -> None:
    """Stop unless values do beside any others what they do alone."""
    rng, drawn = np.random.default_rng(0), {}
    for at, (feature, cuts, _, _) in encodings.items():
        column, finding = prober.columns[at], findings[at]
        if feature.codes is None:
            seen = column.shares.index.to_numpy(float).clip(
                min(finding.values), max(finding.values)
            )
            pool = np.concatenate([seen, cuts, [column.usual] * (not len(seen))])
        else:
            pool = np.array(
                [*feature.codes.values(), *[feature.unseen_code] * bool(finding.unseen)]
            )
        drawn[at] = rng.choice(pool, _MIXED_ROWS)
        drawn[at][rng.random(_MIXED_ROWS) < 0.1 * _takes_null(column, finding)] = np.nan
    given = {at: _decoded(findings[at], encodings[at].feature, x) for at, x in drawn.items()}
    # A column that changes nothing alone may still fill another's nulls.
    for at, each in enumerate(findings):
        if at not in given and (taken := each.taken or each.values):
            given[at] = rng.choice(as_objects(taken) if each.has_labels else taken, _MIXED_ROWS)
    watched = {at: encodings[at].inputs if at in encodings else np.zeros(0, int) for at in given}
    found = prober.together(given, watched)
    for at, (feature, cuts, inputs, numbers) in encodings.items():
        rows = np.where(np.isnan(drawn[at]), -1, np.searchsorted(cuts, drawn[at], side="right"))
        if (splits.marks(inputs, numbers)[rows] != splits.marks(inputs, found[at])).any():
            raise Obstacle(f"reads {feature.name!r} in a way that depends on other columns or rows")


def _takes_null(column: Column, finding: Finding) -> bool:
    return finding.null is not None and not column.is_narrow


def _decoded(finding: Finding, feature: Feature, codes: Floats) -> Values:
    """Return the raw values that some numbers or codes stand for."""
    if feature.codes is None:
        return codes
    labels = {code: label for label, code in feature.codes.items()}
    labels[feature.unseen_code] = finding.stranger
    return as_objects([labels.get(code, np.nan) for code in codes.tolist()])
