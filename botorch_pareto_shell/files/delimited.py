"""CSV and its kin, compressed or not: reading the cells, and changing a few of them."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO

import numpy as np
import pandas as pd
from pandas.io.common import get_handle, infer_compression

from ..support import limits
from ..support.errors import listed
from ..support.progress import report_progress
from ..tables.reading.cells import FAILED, PENDING, TEXT, as_text
from .grid import Edits, Extent, HeaderCheck, find_header, head_of
from .stacks import having

_BOM = "\ufeff"
_CHUNK_CELLS = 500_000
# A cell is quoted only if it starts with a quote. The csv module would need its limit on a cell's
# size lifted for the whole process, and does not give a row as it is written.
_QUOTED = r' *"(?:[^"]++|"")*+"'


@dataclass(frozen=True)
class Delimited:
    """A text file and its dialect."""

    path: Path
    encoding: str
    delimiter: str

    @classmethod
    def read(
        cls, path: Path, wanted: Iterable[object], encoding: str, check: HeaderCheck | None = None
    ) -> tuple["Delimited", pd.DataFrame]:
        """The file, and its cells from the header on, labelled by their row in a spreadsheet."""
        with _opened(path, encoding) as stream:
            lines = head_of(stream)
        heads = {mark: [_cells(row, mark) for row, _ in _records(lines, mark)] for mark in "\t;,|"}
        headers = {mark: find_header(head, wanted) for mark, head in heads.items()}
        # Of equally regular ones the first wins, as decimal commas can be as regular as semicolons.
        delimiter = max(heads, key=lambda mark: (headers[mark][1], _regularity(heads[mark])))
        head, (start, _) = heads[delimiter], headers[delimiter]
        if check:
            check(head[start])
        chunks, count = [], -1
        with _opened(path, encoding) as stream:
            for chunk in pd.read_csv(
                stream,
                sep=delimiter,
                header=None,
                skiprows=start,
                dtype=TEXT,
                na_filter=False,
                skip_blank_lines=False,
                skipinitialspace=True,
                low_memory=False,
                chunksize=max(_CHUNK_CELLS // len(head[start]), 1000),
            ):
                chunks.append(chunk)
                _refuse_swallowed_rows(chunk, delimiter, start + 1)
                limits.ROWS.check(count := count + len(chunk))
                limits.VALUES.check(count * chunk.shape[1])
                report_progress(f"Reading {path.name}: {count:,} rows")
        grid = pd.concat(chunks)
        grid.index = pd.RangeIndex(start + 1, start + 1 + len(grid))
        return cls(path, encoding, delimiter), grid

    def refuse_short_lines(self, table: pd.DataFrame, positions: Mapping[str, int]) -> None:
        """A line that lacks a cell in its middle would have the later ones in the wrong columns.

        Empty cells may be left off the ends of lines, if that is the file's habit.
        """
        with _opened(self.path, self.encoding) as stream:
            counts = np.fromiter((n for _, n in _records(stream, self.delimiter)), int)
        counts, width = counts[table.index - 1], max(positions.values()) + 1
        if not (short := (counts < width) & (counts > 1)).any():
            return
        is_filled = {at: np.array(as_text(table[name]) != "") for name, at in positions.items()}
        is_habit = short.sum() > (~is_filled[width - 1] & (counts >= width)).sum()
        last_used = max(position for position, rows in is_filled.items() if rows.any())
        for name, position in positions.items():
            if not (ends := short & (counts == position + 1)).any():
                continue
            # The habit does not explain a few lines that end where most go on.
            n_longer = (is_filled[position] & (counts > position + 1)).sum()
            if is_habit and ends.sum() >= max(2, n_longer / 3):
                short &= ~ends
            last = as_text(table[name]).str.lower().to_numpy()
            is_whole = np.isin(last, [PENDING, FAILED]) | (last != "") & (position == last_used)
            short &= ~(ends & is_whole)
        if short.any():
            raise ValueError(
                f"Expected {width} cells, as in the header, but got {counts[short][0]} in row "
                f"{listed(table.index[short & (counts == counts[short][0])])}. "
                f"Add a {self.delimiter!r} for each cell that is empty."
            )

    def save(self, file: IO[bytes], path: Path, edits: Edits, extent: Extent) -> None:
        with (
            _opened(self.path, self.encoding) as source,
            _opened(path, self.encoding, file) as copy,
        ):
            ending, row, record, blank = "\n", 0, "\n", self.delimiter * (extent.width - 1)
            copied = dict.fromkeys(extent.copies.values(), blank)
            for row, (record, _) in enumerate(_records(source, self.delimiter), 1):
                body = record.rstrip("\r\n")
                ending = record[len(body) :] or ending
                if row in copied:
                    copied[row] = body
                if row in edits:
                    start = copied[extent.copies[row]] if row in extent.copies else body or blank
                    record = self._edited(start, edits[row]) + record[len(body) :]
                copy.write(record)
            added = range(row + 1, max(edits, default=0) + 1)
            if added and not record.endswith(("\r", "\n")):
                copy.write(ending)
            for number in added:
                start = copied[extent.copies[number]] if number in extent.copies else blank
                copy.write(self._edited(start, edits.get(number, {})) + ending)

    def _edited(self, record: str, cells: Mapping[int, str]) -> str:
        mark, fields = re.escape(self.delimiter), _fields(record, self.delimiter)
        fields += [""] * (max(cells, default=0) + 1 - len(fields))
        for position, text in cells.items():
            old = fields[position]
            if old.endswith('"') or re.search(f'["\r\n{mark}]', text):
                fields[position] = '"' + text.replace('"', '""') + '"'
            else:
                fields[position] = " " * old.startswith(" ") + text
        return self.delimiter.join(fields)


def write_delimited(table: pd.DataFrame, file: IO[bytes], path: Path, delimiter: str = ",") -> None:
    """Write a new table to the file that will stand at ``path``."""
    with _opened(path, "utf-8", file) as stream:
        table.to_csv(stream, sep=delimiter, index=False)


@contextmanager
def _opened(path: Path, encoding: str, draft: IO[bytes] | None = None) -> Iterator[IO[str]]:
    """The text of a file to read, or of its draft to write. Archives name what they hold."""
    method = infer_compression(path, "infer")
    names = {"gzip": {"filename": path.name}, "zip": {"archive_name": path.stem}} if draft else {}
    packing = {"method": method, **names.get(method, {})}
    with get_handle(
        draft or path, "w" if draft else "r", encoding=encoding, compression=packing
    ) as io:
        yield io.handle


def _refuse_swallowed_rows(chunk: pd.DataFrame, delimiter: str, first_row: int) -> None:
    """Two stray quotes make one cell of all the rows between them."""
    has_breaks = having((column for _, column in chunk.items()), len(chunk), "\n")
    for _, column in chunk.loc[:, has_breaks].items():
        for row, cell in column[column.str.contains("\n", regex=False, na=False)].items():
            if cell.count(delimiter) >= max(2, chunk.shape[1] - 1):
                raise ValueError(
                    f"a quote in row {row + first_row} is closed only on a later line, with "
                    "what looks like whole rows between. Remove it, or close it in its own cell."
                )


def _records(lines: Iterable[str], delimiter: str) -> Iterator[tuple[str, int]]:
    """Each row as it is written, and how many cells it has. A quoted cell may span lines."""
    start = re.escape(delimiter)
    closed, unclosed = re.compile(start + _QUOTED), re.compile(start + ' *"')
    record = ""
    for line in lines:
        if not record and '"' not in line:
            yield line, line.count(delimiter) + 1
            continue
        record += line
        if '"' in line:
            bare = closed.sub(delimiter + "x", delimiter + record.removeprefix(_BOM))
            if '"' not in bare or not unclosed.search(bare):
                yield record, bare.count(delimiter)
                record = ""
    if record:
        yield record, 1


def _fields(record: str, delimiter: str) -> list[str]:
    """The cells of a row as they are written, with their spaces and quotes."""
    mark = re.escape(delimiter)
    return re.findall(f"((?:{_QUOTED})?[^{mark}]*){mark}", record + delimiter)


def _cells(record: str, delimiter: str) -> list[str]:
    """The cells of a row, near enough to find the header among them."""
    return [field.strip().strip('"') for field in _fields(record.removeprefix(_BOM), delimiter)]


def _regularity(records: list[list[str]]) -> int:
    """The most rows that have the same number of cells, from two."""
    return max(Counter(len(row) for row in records if len(row) > 1).values(), default=0)
