"""Parquet files, read and written a batch of rows at a time."""

import io
from collections.abc import Callable, Collection, Iterator
from contextlib import ExitStack, contextmanager, nullcontext
from dataclasses import replace
from pathlib import Path

import pandas as pd
import pyarrow as pa
from pyarrow.parquet import ParquetFile, ParquetWriter

from riskglass.read import batches, limits
from riskglass.read.batches import Batches
from riskglass.read.cells import RawTable
from riskglass.read.files import File
from riskglass.read.frames import from_frame, names_of

# Read so much of each column at a time, and not a whole group of rows, which may be the file.
_BUFFER = 65_536


def open_parquet(file: File, *, streamed: bool) -> Batches:
    """The cells of a Parquet file. A line is the row's position, from 1."""
    # Parquet is read out of order, which a gzipped file allows only once it is unpacked.
    unpacked = file.content() if file.gzipped else None

    @contextmanager
    def opened() -> Iterator[ParquetFile]:
        with file.opened() if unpacked is None else nullcontext(io.BytesIO(unpacked)) as stream:
            try:
                yield ParquetFile(stream, pre_buffer=False, buffer_size=_BUFFER)
            except (pa.ArrowException, OSError) as error:
                raise file.unreadable("Parquet", error) from error

    with opened() as parquet:
        meta = parquet.metadata
        rows, columns = meta.num_rows, meta.num_columns
        limits.check_shape(file.name, rows=rows, columns=columns, streamed=streamed)
        size = sum(meta.row_group(at).total_byte_size for at in range(meta.num_row_groups))
        limits.check_bytes(file.name, size, streamed=streamed)
        no_rows = _frame(parquet.schema_arrow.empty_table(), start=0, total=rows)
    names = names_of(no_rows, source=file.name)
    step = max(batches.BATCH_CELLS // max(columns, size // max(8 * rows, 1), 1), 1)

    def read(wanted: Collection[str]) -> Iterator[RawTable]:
        places, start = [at for at, name in enumerate(names) if name in wanted], 0
        with opened() as parquet:
            for batch in parquet.iter_batches(step, use_threads=False) if rows else [None]:
                frame = no_rows if batch is None else _frame(batch, start=start, total=rows)
                frame = frame.set_axis(names, axis="columns").iloc[:, places]
                raw = from_frame(frame, source=file.name, first_line=start + 1)
                yield replace(raw, form={"format": "Parquet"})
                start += len(frame)

    return Batches(file.name, names, read)


def _frame(rows: pa.RecordBatch | pa.Table, *, start: int, total: int) -> pd.DataFrame:
    frame = rows.to_pandas(types_mapper=_same_in_every_batch, use_threads=False)
    for index in (rows.schema.pandas_metadata or {}).get("index_columns", ()):
        # An index that counts in steps is stored as its ends alone.
        if isinstance(index, dict):
            whole = pd.RangeIndex(index["start"], index["stop"], index["step"], name=index["name"])
            frame.index = whole[start:][: len(frame)] if len(whole) == total else range(len(frame))
    # A named index, often the patient's ID, is one of the file's columns.
    named = [name for name in frame.index.names if name is not None and name not in frame.columns]
    return frame.reset_index(named) if named else frame


def _same_in_every_batch(kind: pa.DataType) -> pd.ArrowDtype | None:
    """pandas would choose these columns' types by whether a batch has a missing value."""
    varies = pa.types.is_integer(kind) or pa.types.is_boolean(kind) or pa.types.is_date(kind)
    return pd.ArrowDtype(kind) if varies else None


@contextmanager
def parquet_writer(path: Path) -> Iterator[Callable[[pd.DataFrame], None]]:
    """Write a table, without its index, that comes a batch of rows at a time."""
    with ExitStack() as stack:
        writer = None

        def write(frame: pd.DataFrame) -> None:
            nonlocal writer
            table = pa.Table.from_pandas(frame, preserve_index=False, nthreads=1)
            writer = writer or stack.enter_context(ParquetWriter(path, table.schema))
            writer.write_table(table)

        yield write
