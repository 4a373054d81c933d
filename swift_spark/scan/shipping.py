"""Gets code and tables to executors that lack this package, and errors and rows back."""

from __future__ import annotations

import pickle
import re
import sys
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import Any

import pyarrow as pa
from pyspark import cloudpickle
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F
from pyspark.sql.pandas.types import from_arrow_schema

from swift_spark import errors
from swift_spark.scan.worker.folds import Fold, State, as_bytes, from_bytes
from swift_spark.scan.worker.packing import Packing

Batches = Iterable[pa.RecordBatch]

_BY_VALUE = threading.Lock()  # The registration is process-wide.
_BYTES_A_ROW = 4 * 2**20
_MERGERS = 32


def is_connect(spark: SparkSession) -> bool:
    """Whether a session is Spark Connect's, which has no JVM on this side."""
    return type(spark).__module__.startswith("pyspark.sql.connect")


def by_value(task: Callable[..., Any]) -> bytes:
    """Pickle a task with the code that it uses."""
    package = sys.modules["swift_spark"]
    with _BY_VALUE:
        cloudpickle.register_pickle_by_value(package)
        try:
            return bytes(cloudpickle.dumps(task))
        finally:
            cloudpickle.unregister_pickle_by_value(package)


def ship(spark: SparkSession, task: Callable[..., Any]) -> Callable[[], Callable[..., Any]]:
    """Return a function that gives `task` back on any executor.

    It travels as a broadcast variable, or in the closure where Spark Connect has none.
    """
    payload = by_value(task)
    if is_connect(spark):
        return lambda: pickle.loads(payload)
    broadcast = spark.sparkContext.broadcast(payload)
    return lambda: pickle.loads(broadcast.value)


def map_batches(frame: DataFrame, task: Callable[..., Any], schema: Any) -> DataFrame:
    """Run `task` over the Arrow batches of each partition."""
    fetch = ship(frame.sparkSession, task)
    return frame.mapInArrow(lambda batches: fetch()(batches), schema)


@contextmanager
def executor_errors() -> Iterator[None]:
    """Raise on the driver the error that an executor raised, without Spark's wrapping."""
    try:
        yield
    except errors.SwiftError:
        raise
    except Exception as error:
        text = str(error)
        if found := re.search(r"swift_spark\.errors\.(\w+Error): (.*)", text):
            raise getattr(errors, found[1])(found[2]) from None
        if "spark.driver.maxResultSize" in text:
            raise errors.LimitError(
                "The counts or the fit sample are larger than spark.driver.maxResultSize. Use "
                "fewer windows or slices, or a smaller max_fit_rows, or raise that setting."
            ) from None
        raise


def to_spark(spark: SparkSession, table: pa.Table) -> DataFrame:
    """Return an Arrow table as a DataFrame, whatever the session's Arrow and zone settings."""

    def unpack(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        for batch in batches:
            yield from unpacked(batch.column(0).to_pylist())

    rows_at_once = max(len(table) * _BYTES_A_ROW // max(table.nbytes, 1), 1)
    streams = [(_stream(batch),) for batch in table.combine_chunks().to_batches(rows_at_once)]
    packed = spark.createDataFrame(streams, "stream binary").coalesce(len(streams) // 16 + 1)
    return map_batches(packed, unpack, from_arrow_schema(table.schema))


def from_spark(frame: DataFrame, schema: pa.Schema) -> pa.Table:
    """Collect a DataFrame as an Arrow table of this schema: the reverse of `to_spark`."""
    tables = (pa.Table.from_batches([x]) for x in unpacked(collect(frame.select(*schema.names))))
    return pa.concat_tables([schema.empty_table(), *(table.cast(schema) for table in tables)])


def collect(frame: DataFrame, task: Callable[[Batches], Batches] = iter) -> list[bytes]:
    """Return the batches that `task` makes of each partition, compressed."""

    def pack(batches: Batches) -> Iterator[pa.RecordBatch]:
        for batch in task(batches):
            yield pa.record_batch([pa.array([_stream(batch)])], names=["stream"])

    with executor_errors():
        return [bytes(row[0]) for row in map_batches(frame, pack, "stream binary").collect()]


def folded(frame: DataFrame, packed: Packing, fold: Fold) -> State:
    """Fold each partition, and merge the states on the cluster, so that the driver gets one."""

    def merged(states: Iterable[State]) -> Iterator[pa.RecordBatch]:
        if state := fold.merge(states):
            yield pa.record_batch([pa.array([as_bytes(state)])], names=["state"])

    def read(batches: Batches) -> Iterator[pa.RecordBatch]:
        return merged(map(fold.read, packed.batches(filter(len, batches))))

    def merge(batches: Batches) -> Iterator[pa.RecordBatch]:
        streams = (each.as_py() for batch in batches for each in batch.column(0))
        return merged(map(from_bytes, streams))

    states = map_batches(frame, read, "state binary")
    # In two rounds, since one task would take long over the states of thousands of partitions.
    spread = states.repartition(F.pmod(F.crc32("state"), F.lit(_MERGERS)))
    last = map_batches(spread, merge, "state binary").repartition(1)
    with executor_errors():
        found = map_batches(last, merge, "state binary").collect()
    return from_bytes(bytes(found[0][0])) if found else []


def unpacked(streams: Iterable[bytes]) -> Iterator[pa.RecordBatch]:
    """Yield the batches of compressed streams."""
    for stream in streams:
        yield from pa.ipc.open_stream(stream)


def _stream(batch: pa.RecordBatch) -> bytes:
    sink, options = pa.BufferOutputStream(), pa.ipc.IpcWriteOptions(compression="zstd")
    with pa.ipc.new_stream(sink, batch.schema, options=options) as writer:
        writer.write_batch(batch)
    return bytes(sink.getvalue())
