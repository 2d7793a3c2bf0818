"""A Parquet dataset, passed over in bounded memory, here or on the workers of a Dask cluster."""

from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import closing
from itertools import accumulate
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd
import pyarrow as pa
import pyarrow.dataset as ds
import pyarrow.parquet as pq

from ..support.progress import report_progress
from . import workers
from .parquet import as_frame

# Rows that are read at a time, and that may pile up before they are sifted again.
_BATCH = 2**16

#: From rows to those worth keeping. A row that is kept among many must be kept among few.
Sieve = Callable[[pd.DataFrame], pd.DataFrame]


class _Partition(NamedTuple):
    """One row group of one file. ``start`` is the position of its first row in the dataset."""

    path: str
    group: int
    keys: dict[str, Any]  # the columns that folders such as solvent=water stand for
    schema: pa.Schema
    start: int

    def batches(self, size: int) -> Iterator[pd.DataFrame]:
        start, stored = self.start, [name for name in self.schema.names if name not in self.keys]
        with pq.ParquetFile(self.path, buffer_size=2**20, pre_buffer=False) as file:
            for batch in file.iter_batches(size, [self.group], stored, use_threads=False):
                table = pa.table(batch)
                for name, value in self.keys.items():
                    table = table.append_column(name, pa.repeat(value, len(batch)))
                frame = as_frame(table.select(self.schema.names).cast(self.schema))
                yield frame.set_axis(pd.RangeIndex(start, start := start + len(batch)))


class Dataset:
    """A Parquet file, or a folder of them. Rows are numbered from 0, in the order of the files."""

    def __init__(self, path: str | PathLike[str]) -> None:
        if not (path := Path(path).resolve()).exists():
            raise ValueError(f"There is no file or folder {path}.")
        try:
            dataset = ds.dataset(path, format="parquet", partitioning="hive")
            files = sorted(dataset.get_fragments(), key=lambda file: file.path)
            schemas = [file.physical_schema for file in files]
            # A column of whole numbers in one file may hold fractions in another.
            schema = pa.unify_schemas([dataset.schema, *schemas], promote_options="permissive")
        except pa.ArrowException as error:
            raise ValueError(f"Expected Parquet files of one table in {path}: {error}") from None
        groups = []
        for file, own in zip(files, schemas, strict=True):
            keys = ds.get_partition_keys(file.partition_expression)
            if lacking := [name for name in schema.names if name not in [*own.names, *keys]]:
                raise ValueError(f"The file {file.path} lacks the column {lacking[0]!r}.")
            keys = {name: value for name, value in keys.items() if name not in own.names}
            groups += [(file.path, g.id, keys, g.num_rows) for g in file.row_groups if g.num_rows]
        if not groups:
            raise ValueError(f"Expected a dataset with at least one row, got none in {path}.")
        # pandas saves an index as a column, or as a range that is compared with the positions.
        self.has_own_index = any(
            isinstance(index, str)
            or (len(files) == 1 and (index["start"], index["step"]) != (0, 1))
            for index in (schemas[0].pandas_metadata or {}).get("index_columns", ())
        )
        *starts, self.n_rows = accumulate((group[-1] for group in groups), initial=0)
        self._partitions = [
            _Partition(*group[:-1], schema, start)
            for group, start in zip(groups, starts, strict=True)
        ]
        self.columns = as_frame(schema.empty_table()).columns

    def head(self, n: int) -> pd.DataFrame:
        """The first ``n`` rows or a few more, or all if there are fewer."""
        parts: list[pd.DataFrame] = []
        for part in (batch for partition in self._partitions for batch in partition.batches(n)):
            parts.append(part)
            if sum(map(len, parts)) >= n:
                break
        return joined(parts)

    def sift(self, sieve: Sieve, task: str, width: int, client: Any = None) -> pd.DataFrame:
        """The rows that pass the sieve, which holds ``width`` numbers for each while it works.

        Partitions are merged in their order, so the result does not depend on who sifted them.
        """
        size, partitions = max(256, min(_BATCH, 2**22 // width)), self._partitions

        def merged(parts: Iterator[pd.DataFrame]) -> pd.DataFrame:
            return _merged(counted(parts), sieve, size)

        def counted(parts: Iterator[pd.DataFrame]) -> Iterator[pd.DataFrame]:
            for partition, part in zip(partitions, parts, strict=True):
                report_progress(task, partition.start, self.n_rows)
                yield part

        if client is None:
            return merged(_sift_partition(partition, sieve, size) for partition in partitions)
        parts = _on_cluster(client, partitions, sieve, size)
        # Closing lets go of the remaining tasks, which the scheduler then cancels.
        with workers.prepared(client, sieve.__module__), closing(parts):
            return merged(parts)


def _on_cluster(
    client: Any, partitions: list[_Partition], sieve: Sieve, size: int
) -> Generator[pd.DataFrame, None, None]:
    # As the result of a task, which the scheduler can run again. Scattered data would be lost with
    # the worker that holds it.
    shared = client.submit(lambda: sieve, pure=False)
    futures = [client.submit(_sift_on_worker, p, shared, size, pure=False) for p in partitions]
    futures.reverse()
    while futures:
        yield futures.pop().result()


def _sift_on_worker(partition: _Partition, sieve: Sieve, size: int) -> pd.DataFrame:
    workers.reuse_memory()
    return _sift_partition(partition, sieve, size)


def _sift_partition(partition: _Partition, sieve: Sieve, size: int) -> pd.DataFrame:
    return _merged(map(sieve, partition.batches(size)), sieve, size)


def _merged(parts: Iterable[pd.DataFrame], sieve: Sieve, size: int) -> pd.DataFrame:
    """Sift sifted parts together, whenever they have piled up."""
    pile: list[pd.DataFrame] = []
    for part in parts:
        pile.append(part)
        if sum(map(len, pile[1:])) >= size:
            pile = [sieve(joined(pile))]
    return pile[0] if len(pile) == 1 else sieve(joined(pile))


def joined(parts: list[pd.DataFrame]) -> pd.DataFrame:
    """The distinct rows of the parts, in order. Categories stay so even if their levels differ."""
    rows = pd.concat(parts)
    rows = rows[~rows.index.duplicated()].sort_index()
    return rows.astype(dict.fromkeys(parts[0].select_dtypes("category"), "category"))
