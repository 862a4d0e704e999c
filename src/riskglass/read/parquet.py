"""Parquet files, read and written a batch of rows at a time."""

import io
from collections.abc import Callable, Collection, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path

import pandas as pd
import pyarrow as pa
from pyarrow.parquet import ParquetFile, ParquetWriter

from riskglass.core.errors import InputError
from riskglass.read import batches, limits
from riskglass.read.batches import Batches
from riskglass.read.cells import RawTable
from riskglass.read.files import File
from riskglass.read.frames import from_frame, names_of

# Read so much of each column at a time, and not a whole group of rows, which may be the file.
_BUFFER = 65_536


def open_parquet(file: File, *, streamed: bool) -> Batches:
    """The cells of a Parquet file. A line is the row's position, from 1."""
    table = _Table(file, streamed=streamed)
    return Batches(file.name, table.names, table.read, table.numeric)


class _Table:
    def __init__(self, file: File, *, streamed: bool) -> None:
        self._file = file
        # Parquet is read out of order, which a gzipped file allows only once it is unpacked.
        self._unpacked = file.content() if file.gzipped else None
        with self._opened() as parquet:
            meta, schema = parquet.metadata, parquet.schema_arrow
            self._rows, columns = meta.num_rows, meta.num_columns
            limits.check_shape(file.name, rows=self._rows, columns=columns, streamed=streamed)
            size = sum(meta.row_group(at).total_byte_size for at in range(meta.num_row_groups))
            limits.check_bytes(file.name, size, streamed=streamed)
            self._find_columns(schema)
        # Long texts count as several cells.
        cells = max(columns, size // (8 * self._rows + 1), 1)
        self._step = min(max(batches.BATCH_CELLS // cells, 1), batches.BATCH_ROWS)

    def _find_columns(self, schema: pa.Schema) -> None:
        frame = schema.empty_table().to_pandas(types_mapper=_same_in_every_batch)
        self._index = (schema.pandas_metadata or {}).get("index_columns", [])
        # A named index, often the patient's ID, is one of the file's columns.
        levels = self._counter().names if self._counter().name is not None else frame.index.names
        self._levels = [name for name in levels if name is not None and name not in frame.columns]
        self._no_rows = self._with_index(frame, start=0)
        self.names = names_of(self._no_rows, source=self._file.name)
        kinds = zip(self.names, self._no_rows.dtypes, strict=True)
        self.numeric = {name for name, dtype in kinds if dtype.kind in "fiu"}
        fields = (field for field in schema.names if field not in self._index)
        self._fields = dict(zip(self.names[len(self._levels) :], fields, strict=True))

    def read(self, wanted: Collection[str]) -> Iterator[RawTable]:
        start = 0
        for frame in self._frames(wanted):
            frame = frame[[name for name in frame.columns if name in wanted]]
            raw = from_frame(frame, source=self._file.name, first_line=start + 1)
            yield replace(raw, form={"format": "Parquet"})
            start += len(frame)

    def _frames(self, wanted: Collection[str]) -> Iterator[pd.DataFrame]:
        if not self._rows:
            yield self._no_rows.set_axis(self.names, axis="columns")
            return
        # Some column has to be read, for the number of rows.
        names = [name for name in self._fields if name in wanted] or list(self._fields)[:1]
        fields = [*map(self._fields.get, names), *(f for f in self._index if isinstance(f, str))]
        start, headings = 0, [*self.names[: len(self._levels)], *names]
        with self._opened() as parquet:
            for batch in parquet.iter_batches(self._step, columns=fields, use_threads=False):
                # The name "a.b" also brings the part b of a column a.
                own = batch.select(fields)
                frame = own.to_pandas(types_mapper=_same_in_every_batch, use_threads=False)
                yield self._with_index(frame, start=start).set_axis(headings, axis="columns")
                start += len(frame)

    def _counter(self) -> pd.RangeIndex:
        """An index that counts in steps is stored as its ends alone."""
        for index in self._index:
            if isinstance(index, dict):
                counter = pd.RangeIndex(index["start"], index["stop"], index["step"])
                return counter.rename(index["name"] if len(counter) == self._rows else None)
        return pd.RangeIndex(0)

    def _with_index(self, frame: pd.DataFrame, *, start: int) -> pd.DataFrame:
        if (counter := self._counter()).name is not None:
            frame = frame.set_axis(counter[start : start + len(frame)])
        return frame.reset_index(self._levels) if self._levels else frame

    @contextmanager
    def _opened(self) -> Iterator[ParquetFile]:
        unpacked = self._unpacked
        with self._file.opened() if unpacked is None else io.BytesIO(unpacked) as stream:
            try:
                yield ParquetFile(
                    stream,
                    pre_buffer=False,
                    buffer_size=_BUFFER,
                    page_checksum_verification=True,
                    coerce_int96_timestamp_unit="us",  # Nanoseconds overflow after the year 2262.
                )
            except InputError:
                raise
            # Damage to the notes that pandas keeps in the file shows as Python's own errors.
            except (pa.ArrowException, OSError, ValueError, KeyError, TypeError) as error:
                raise self._file.unreadable("Parquet", error) from error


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
