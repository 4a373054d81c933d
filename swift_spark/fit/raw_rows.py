"""Draws reference rows both as buckets and as the numbers that the buckets hide."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress

import numpy as np
import pyarrow as pa

from swift_spark.base.arrays import Floats
from swift_spark.counts.lookup import Intervals, Labels, Lookup, as_numbers
from swift_spark.errors import DataError
from swift_spark.fit.reference import NO_ROWS
from swift_spark.scan.frame import Frame
from swift_spark.scan.worker.coercion import as_array, as_values
from swift_spark.scan.worker.drawing import Drawing, Sample
from swift_spark.scan.worker.inputs import Input

ROWS = 5_000
_NINES = 10.0 ** np.arange(4, 8) - 1
_LIKELY = np.concatenate([np.arange(-1000.0, 1001), _NINES, -_NINES])


def raw_rows(
    frame: Frame,
    features: Sequence[Input],
    prediction: Input | None,
    numeric: Sequence[int],
    seed: int,
) -> tuple[Sample, dict[int, Floats]]:
    """Return a sample, and by position the numbers that the `numeric` features have in it."""
    # Elements of a vector, and a CSV file's own spellings of numbers, come only as buckets.
    if features[0].element is None:
        with suppress(DataError):
            inputs = [*features, *filter(None, [prediction])]
            rows = frame.raw_sample([each.position for each in inputs], ROWS, seed)
            arrays = (as_array(pa.array(column, from_pandas=True)) for _, column in rows.items())
            values = list(map(as_values, arrays, inputs))
            buckets = [x.lookup.locate(values[j], x.name) for j, x in enumerate(features)]
            logged = as_numbers(values[-1], prediction.name) if prediction else np.zeros(0)
            columns = {j: as_numbers(values[j], features[j].name) for j in numeric}
            return Sample(np.stack(buckets), logged), columns

    finer = {j: _finer(features[j].lookup) for j in numeric}
    inputs = [each._replace(lookup=finer.get(j, each.lookup)) for j, each in enumerate(features)]
    if (sample := frame.sample(Drawing(inputs, prediction), ROWS, seed)) is None:
        raise DataError(NO_ROWS)
    rng, columns = np.random.default_rng(seed), {}
    for j, lookup in finer.items():
        # A number drawn inside its bucket is exact where that matters, and never repeats elsewhere.
        edges = np.concatenate([[np.nan, 2 * lookup.cuts[0]], lookup.cuts, 2 * lookup.cuts[-1:]])
        low, high = edges[:-1][sample.buckets[j]], edges[1:][sample.buckets[j]]
        columns[j] = np.minimum(low + (high - low) * rng.random(len(low)), np.nextafter(high, low))
        sample.buckets[j] = features[j].lookup.locate(columns[j], features[j].name)
    return sample, columns


def _finer(lookup: Lookup) -> Intervals:
    """Split the buckets, so that each likely sentinel or label has one of its own."""
    codes, cuts = (list(lookup.buckets), []) if isinstance(lookup, Labels) else ([], lookup.cuts)
    alone = np.union1d(_LIKELY, np.array(codes, dtype=np.float64))
    return Intervals(np.unique(np.concatenate([alone, np.nextafter(alone, np.inf), cuts])))
