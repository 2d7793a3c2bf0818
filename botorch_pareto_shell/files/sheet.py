"""Tables to and from files: CSV, TSV, their compressed forms, Excel and Parquet."""

import lzma
import zlib
from collections.abc import Collection, Hashable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from stat import S_ISREG
from typing import IO, Protocol
from zipfile import BadZipFile

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
from pandas.api.types import is_string_dtype

from ..support import limits
from ..tables.reading.cells import (
    FAILED,
    PENDING,
    TEXT,
    as_text,
    check_table,
    name_key,
    split_numbers,
)
from ..tables.reading.names import has_codes, names_labels
from .delimited import Delimited, write_delimited
from .grid import Edits, Extent, cut_table
from .notation import is_ambiguous, standard_numbers, without_percent_signs
from .parquet import Parquet
from .replace import Draft, Stamp, check_writable, replace_files

_COMPRESSED = {".gz", ".bz2", ".xz", ".zip"}
_KINDS = {".xlsx": "excel", ".xlsm": "excel", ".parquet": "parquet", ".pq": "parquet"}
_FOREIGN = {".xls", ".xlsb", ".ods", ".numbers", ".json", ".jsonl", ".html", ".pdf", ".feather"}
_FOREIGN |= {".pkl", ".sdf", ".docx", ".zst"}
# What the libraries raise for a file that is cut short, or is not what its name says.
_DAMAGED = (BadZipFile, EOFError, KeyError, OSError, SyntaxError, pa.ArrowException)
_DAMAGED_ARCHIVE = (lzma.LZMAError, zlib.error)


class _Origin(Protocol):
    def save(self, file: IO[bytes], path: Path, edits: Edits, extent: Extent) -> None:
        """Copy what was read, with these cells changed, to the file that will stand at ``path``."""


@dataclass(frozen=True)
class Sheet:
    """A table, and what it takes to write some of its cells back into a copy of its file."""

    table: pd.DataFrame
    as_written: pd.DataFrame  # before its numbers were rewritten in one notation
    origin: _Origin
    positions: Mapping[str, int]  # of each column, in the file
    next_row: int  # the first row below all filled cells
    stamp: Stamp
    labels: Sequence[Hashable]

    def draft(
        self,
        path: Path,
        edits: Mapping[int, Mapping[Hashable, str]],
        outcomes: Collection[Hashable] = (),
        features: Collection[Hashable] = (),
        copies: Mapping[int, int] | None = None,
    ) -> Draft:
        """The table with these texts, by row and column. Rows from ``next_row`` are new.

        ``copies`` gives, for a new row, the one whose other cells it takes. ``""`` empties a cell.

        In the format that was read, all else in the file stays as it is. In another, the numbers of
        ``outcomes`` and ``features`` get a decimal point, and other cells stay as they are.
        """
        copies = copies or {}
        if _suffix(path) == _suffix(self.stamp.path):
            placed = {
                row: {self.positions[str(name)]: text for name, text in cells.items()}
                for row, cells in edits.items()
            }
            extent = Extent(self.table.index, max(self.positions.values()) + 1, copies)
            return Draft(path, lambda f: self.origin.save(f, path, placed, extent), [self.stamp])
        table = self.table.copy(deep=False)
        for name, cells in self.as_written.items():
            if not is_string_dtype(cells) or _is_among(name, outcomes) or is_ambiguous(cells):
                continue
            if name not in features or cells.str.endswith("%").any():
                table[name] = cells
        rows = table.index.union(list(edits))
        table = table.reindex(rows.map(lambda row: copies.get(row, row)) if copies else rows)
        table.index = rows
        for name, texts in pd.DataFrame.from_dict(edits, orient="index").items():
            texts = texts.dropna()
            table[name] = table[name].mask(table.index.isin(texts.index))
            if (texts != "").any():
                table[name] = table[name].astype(object)
                table.loc[texts.index, name] = texts
        return table_draft(table, path, self.labels, outcomes).unless_changed(self.stamp)


def read_sheet(
    path: str | Path,
    *,
    wanted: Iterable[Hashable] = (),
    labels: Sequence[Hashable] = (),
    sheet: str | None = None,
    decimal: str | None = None,
    encoding: str = "utf-8",
    unused: Collection[Hashable] | None = None,
) -> Sheet:
    """``read_table``, with the means to save changes. ``wanted`` names help to find the header.

    If all columns but the ``unused`` are to be features, too many are refused from the header.
    """

    def refuse_wide(names: Sequence[str]) -> None:
        others = {"", *map(name_key, unused or ())}
        limits.FEATURES.check(sum(name_key(name) not in others for name in names))

    path, wanted, check = Path(path), list(wanted), None if unused is None else refuse_wide
    kind, stamp = file_kind(path), Stamp.of(path)
    if decimal not in (None, ".", ","):
        raise ValueError(f"Expected '.' or ',' as the decimal mark, got {decimal!r}.")
    if not S_ISREG(path.stat().st_mode):
        raise ValueError(f"Expected a file, but {path} is a folder, a pipe or a device.")
    origin: _Origin
    standard = partial(standard_numbers, labels=labels, outcomes=wanted)
    with naming_the_file(path, encoding):
        if kind == "parquet":
            origin, grid = Parquet.read(path, check)
            positions = {name: i for i, name in enumerate(check_table(grid).columns)}
            written = grid
            table = standard(without_percent_signs(grid, labels), decimal=decimal or ".")
        elif kind == "excel":
            from .workbook import Workbook  # openpyxl takes a quarter of a second to load

            origin, grid = Workbook.read(path, wanted, sheet, check)
            written, positions = cut_table(grid, origin.totals)
            stored = origin.is_stored_number.loc[written.index, list(positions.values())].to_numpy()
            texts = without_percent_signs(written, labels).mask(stored, "")
            table = written.where(stored, standard(texts, decimal=decimal))
        else:
            origin, grid = Delimited.read(path, wanted, encoding, check)
            written, positions = cut_table(grid)
            origin.refuse_short_lines(written, positions)
            usual = None if origin.delimiter == ";" else "."
            table = standard(without_percent_signs(written, labels), decimal=decimal, usual=usual)
    last = next((row for row in grid.index[::-1] if (as_text(grid.loc[row]) != "").any()), 0)
    return Sheet(table, written, origin, positions, int(last) + 1, stamp, labels)


def read_table(
    path: str | Path,
    *,
    labels: Sequence[Hashable] = (),
    sheet: str | None = None,
    decimal: str | None = None,
    encoding: str = "utf-8",
) -> pd.DataFrame:
    """Read a table as people save it. Each row is labelled by its number in a spreadsheet.

    Cells of text files and workbooks stay text, so ``007`` comes out as it went in. Numbers are
    rewritten with a decimal point and without thousands separators.

    Args:
        path: Its ending gives the format.
        labels: Columns that are never rewritten, besides those with a name such as ``id``.
        sheet: The sheet of a workbook. By default the first that is not empty.
        decimal: ``"."`` or ``","``, for a file whose numbers do not show which it uses.
        encoding: That of a text file. A byte-order mark is skipped.
    """
    return read_sheet(path, labels=labels, sheet=sheet, decimal=decimal, encoding=encoding).table


def write_table(table: pd.DataFrame, path: str | Path, *, labels: Sequence[Hashable] = ()) -> None:
    """Write a table without its index, in the format that the path's ending names.

    In the columns ``labels``, text such as ``1.10`` does not become a number.
    """
    replace_files(table_draft(table, Path(path), labels, table.columns))


def table_draft(
    table: pd.DataFrame, path: Path, labels: Sequence[Hashable], quantities: Collection[Hashable]
) -> Draft:
    """A new file. Outside ``quantities``, text becomes a number only if that is written alike."""
    if _suffix(path) == ".xlsm":
        raise ValueError(f"A new workbook has no macros: name it .xlsx, not {path.name}.")
    kind = file_kind(path)

    def write(file: IO[bytes]) -> None:
        if kind == "text":
            write_delimited(table, file, path, "\t" if _suffix(path) in (".tsv", ".tab") else ",")
            return
        typed = _typed(table, labels, quantities, mixed=kind == "excel")
        if kind == "excel":
            from .workbook import write_workbook

            write_workbook(typed, file)
        else:
            stored = pa.Table.from_pandas(typed.rename(columns=str), preserve_index=False)
            pq.write_table(stored, file)

    return Draft(path, write, [Stamp.of(path)])


def without_formulas(table: pd.DataFrame, path: Path) -> pd.DataFrame:
    """For a text file, put an apostrophe before what a spreadsheet would take for a formula."""
    if file_kind(path) != "text":
        return table

    def defused(cells: pd.Series) -> pd.Series:
        if pd.api.types.is_numeric_dtype(cells):
            return cells
        text = as_text(cells)
        active = text.str.match(r"[=@]|[-+].") & np.isnan(split_numbers(cells)[0])
        return cells.astype(object).mask(active, "'" + text)

    columns = [defused(column) for _, column in table.items()]
    return pd.concat(columns, axis=1).set_axis(defused(table.columns.to_series()).tolist(), axis=1)


def check_table_path(path: Path) -> None:
    """Refuse a path that a table cannot be written to."""
    file_kind(path)
    check_writable(path)


def _is_among(name: Hashable, names: Collection[Hashable]) -> bool:
    return name in names or name_key(name) in map(name_key, names)


def _suffix(path: Path) -> str:
    suffixes = [suffix.lower() for suffix in path.suffixes if suffix.lower() not in _COMPRESSED]
    return suffixes[-1] if suffixes else ""


def file_kind(path: Path) -> str:
    suffix, last = _suffix(path), path.suffix.lower()
    if suffix in _FOREIGN or (suffix in _KINDS and last != suffix):
        raise ValueError(
            f"Expected a .csv, .tsv, .csv.gz, .xlsx or .parquet file, got {path.name}."
        )
    return _KINDS.get(suffix, "text")


@contextmanager
def naming_the_file(path: Path, encoding: str) -> Iterator[None]:
    """Have every fault name the file."""
    try:
        yield
    except UnicodeError as error:
        raise ValueError(
            f"{path} is not {encoding} text. Save it as 'CSV UTF-8', or name its encoding, such "
            "as --encoding cp1252 or --encoding utf-16."
        ) from error
    except pd.errors.ParserError as error:
        cause = str(error).strip().removeprefix("Error tokenizing data. C error: ")
        raise ValueError(
            f"{path}: {cause}. Look there for a stray separator, decimal comma or quote."
        ) from error
    except (*_DAMAGED, *_DAMAGED_ARCHIVE) as error:
        raise ValueError(f"Cannot read {path}: {error}.") from error
    except (ValueError, LookupError) as error:
        raise ValueError(f"{path}: {error}") from error


def _typed(
    table: pd.DataFrame, labels: Sequence[Hashable], quantities: Collection[Hashable], mixed: bool
) -> pd.DataFrame:
    """Columns of quantities as numbers, not text. With ``mixed``, beside pending and failed."""
    result = table.copy(deep=False)
    for name, column in table.items():
        if column.dtype not in (object, TEXT):
            continue
        numbers, words = split_numbers(column)
        text, is_number = as_text(column), ~np.isnan(numbers)
        is_whole = text[is_number].str.fullmatch(r"-?\d+").all()
        is_status = (words == PENDING) | (words == FAILED) if mixed else np.zeros_like(is_number)
        has_words = ((text != "").to_numpy() & ~is_number & ~is_status).any()
        is_label = has_words or has_codes(column) or (names_labels(name, labels) and not is_whole)
        if not is_label and not _is_among(name, quantities):
            is_label = not _spelt_plainly(text[is_number], numbers[is_number])
        if is_label:
            if column.dtype == object and pd.api.types.infer_dtype(column).startswith("mixed"):
                result[name] = column.astype(TEXT)
        elif is_status.any():
            result[name] = np.where(is_status, text.to_numpy(object), numbers.astype(object))
        else:
            result[name] = numbers.astype(int) if is_whole and is_number.all() else numbers
    return result


def _spelt_plainly(texts: pd.Series, numbers: np.ndarray) -> bool:
    """Whether the numbers would be shown as these texts, which ``1.10`` and ``2E2`` would not."""
    # Arrow is quick, and differs from Python in how it writes 3.0 and 1e-05.
    odd = texts.to_numpy() != np.array(pa.array(numbers).cast(pa.string()))
    return all(map(str.__eq__, texts[odd].tolist(), map(repr, numbers[odd].tolist())))
