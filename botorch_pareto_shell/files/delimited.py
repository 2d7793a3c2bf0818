"""CSV and its kin, compressed or not: reading the cells, and changing a few of them."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import IO

import pandas as pd
from pandas.io.common import get_handle

from .. import limits
from ..progress import report_progress
from ..tables.cells import TEXT
from .grid import HEAD, find_header

_BOM = "\ufeff"
_CHUNK_CELLS = 500_000
# Under the wrong delimiter, a wide table's whole line is one field.
csv.field_size_limit(max(csv.field_size_limit(), 2**26))


@dataclass(frozen=True)
class Delimited:
    """A text file and its dialect."""

    path: Path
    encoding: str
    delimiter: str

    @classmethod
    def read(
        cls, path: Path, wanted: Iterable[object], encoding: str
    ) -> tuple["Delimited", pd.DataFrame]:
        """The file, and its cells from the header on, labelled by their row in a spreadsheet."""
        with _opened(path, "r", encoding) as stream:
            lines = [line.removeprefix(_BOM) for line in islice(stream, HEAD)]
        heads = {mark: _records(lines, mark) for mark in "\t;,|"}
        headers = {mark: find_header(head, wanted) for mark, head in heads.items()}
        # Of equally regular ones the first wins, as decimal commas can be as regular as semicolons.
        delimiter = max(heads, key=lambda mark: (headers[mark][1], _regularity(heads[mark])))
        head, (start, _) = heads[delimiter], headers[delimiter]
        chunks, count = [], -1
        with _opened(path, "r", encoding) as stream:
            for chunk in pd.read_csv(
                stream,
                sep=delimiter,
                header=None,
                skiprows=start,
                dtype=TEXT,
                na_filter=False,
                skip_blank_lines=False,
                skipinitialspace=True,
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

    def save(self, target: Path, edits: Mapping[int, Mapping[int, str]], width: int) -> None:
        """Copy the file with these cells, by row and position, changed. Rows may be new."""
        with (
            _opened(self.path, "r", self.encoding) as source,
            _opened(target, "w", self.encoding) as copy,
        ):
            ending, row, record, blank = "\n", 0, "\n", self.delimiter * (width - 1)
            for row, record in enumerate(self._raw_records(source), 1):
                body = record.rstrip("\r\n")
                ending = record[len(body) :] or ending
                if row in edits:
                    record = self._edited(body or blank, edits[row]) + record[len(body) :]
                copy.write(record)
            added = range(row + 1, max(edits, default=0) + 1)
            if added and not record.endswith(("\r", "\n")):
                copy.write(ending)
            for number in added:
                copy.write(self._edited(blank, edits.get(number, {})) + ending)

    def _raw_records(self, source: IO[str]) -> Iterator[str]:
        """Each row as it is written. A quoted cell may run over several lines."""
        lines: list[str] = []

        def remembered() -> Iterator[str]:
            for line in source:
                lines.append(line)
                yield line.removeprefix(_BOM)

        for _ in csv.reader(remembered(), delimiter=self.delimiter, skipinitialspace=True):
            yield "".join(lines)
            lines.clear()

    def _edited(self, record: str, cells: Mapping[int, str]) -> str:
        mark = re.escape(self.delimiter)
        fields = re.findall(rf'((?: *"(?:[^"]|"")*")?[^{mark}]*){mark}', record + self.delimiter)
        fields += [""] * (max(cells, default=0) + 1 - len(fields))
        for position, text in cells.items():
            old = fields[position]
            if old.endswith('"') or re.search(f'["\r\n{mark}]', text):
                fields[position] = '"' + text.replace('"', '""') + '"'
            else:
                fields[position] = " " * old.startswith(" ") + text
        return self.delimiter.join(fields)


@contextmanager
def _opened(path: Path, mode: str, encoding: str) -> Iterator[IO[str]]:
    with get_handle(path, mode, encoding=encoding, compression="infer") as handles:
        yield handles.handle


def _refuse_swallowed_rows(chunk: pd.DataFrame, delimiter: str, first_row: int) -> None:
    """Two stray quotes make one cell of all the rows between them."""
    for _, column in chunk.items():
        for row, cell in column[column.str.contains("\n", regex=False, na=False)].items():
            if cell.count(delimiter) >= max(2, chunk.shape[1] - 1):
                raise ValueError(
                    f"a quote in row {row + first_row} is closed only on a later line, with "
                    "what looks like whole rows between. Remove it, or close it in its own cell."
                )


def _records(lines: list[str], delimiter: str) -> list[list[str]]:
    return list(csv.reader(lines, delimiter=delimiter, skipinitialspace=True))


def _regularity(records: list[list[str]]) -> int:
    """The most rows that have the same number of cells, from two."""
    return max(Counter(len(row) for row in records if len(row) > 1).values(), default=0)
