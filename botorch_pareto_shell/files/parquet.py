"""Parquet files: reading the columns with their types, and changing a few cells."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import IO

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from ..support import limits
from ..tables.reading.cells import TEXT
from ..tables.reading.names import unnamed
from .grid import Edits, Extent, HeaderCheck


def as_frame(stored: pa.Table) -> pd.DataFrame:
    """The columns as they are stored, whatever pandas noted of an index."""
    # Whole numbers with gaps would otherwise become fractions, which round long identifiers.
    whole = {
        column.type: pd.Int64Dtype()
        for column in stored.columns
        if pa.types.is_signed_integer(column.type) and column.null_count
    }
    texts = dict.fromkeys([pa.string(), pa.large_string()], TEXT)  # as pandas 3 has it anyway
    table = stored.to_pandas(ignore_metadata=True, types_mapper=(whole | texts).get)
    table.columns = [
        unnamed(position) if name.startswith("__index_level_") else name
        for position, name in enumerate(table.columns)
    ]
    return table


@dataclass(frozen=True)
class Parquet:
    path: Path

    @classmethod
    def read(cls, path: Path, check: HeaderCheck | None = None) -> tuple["Parquet", pd.DataFrame]:
        """The file, and its rows numbered from 1. A stored index is a column like any other."""
        with pq.ParquetFile(path) as file:
            limits.ROWS.check(file.metadata.num_rows)
            limits.VALUES.check(file.metadata.num_rows * file.metadata.num_columns)
            if check:
                check(file.schema_arrow.names)
            stored = file.read()
        return cls(path), as_frame(stored).set_axis(pd.RangeIndex(1, len(stored) + 1))

    def save(self, file: IO[bytes], path: Path, edits: Edits, extent: Extent) -> None:
        """A column has one type, so one that gains a word becomes text, with every digit kept."""
        table = pq.ParquetFile(self.path).read()
        added = max(max(edits, default=0) - len(table), 0)
        sources = np.arange(len(table) + added)
        sources[[row - 1 for row in extent.copies]] = [row - 1 for row in extent.copies.values()]
        described, columns = table.schema.pandas_metadata, []
        for position, (name, column) in enumerate(zip(table.schema.names, table, strict=True)):
            column = pa.chunked_array([*column.chunks, pa.nulls(added, column.type)])
            if extent.copies:
                column = column.take(sources)
            texts = {row: cells[position] for row, cells in edits.items() if position in cells}
            if texts and not any(texts.values()):
                is_emptied = np.isin(np.arange(len(column)) + 1, list(texts))
                column = column.take(pa.array(np.arange(len(column)), mask=is_emptied))
            elif texts:
                cells = column.cast(pa.string()).to_numpy()
                cells[[row - 1 for row in texts]] = list(texts.values())
                column = pa.array(cells, pa.string())
                for entry in described["columns"] if described else ():
                    if entry["field_name"] == name:
                        entry.update(pandas_type="unicode", numpy_type="object", metadata=None)
            columns.append(column)
        metadata = {**(table.schema.metadata or {})}
        if described:
            metadata[b"pandas"] = json.dumps(described)
        pq.write_table(pa.table(columns, table.schema.names, metadata=metadata), file)
