"""Tables to and from files: CSV, TSV, their compressed forms, Excel and Parquet."""

import csv
import lzma
import os
import shutil
import tempfile
import zlib
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol
from zipfile import BadZipFile

import numpy as np
import pandas as pd
import pyarrow as pa

from ..tables.cells import FAILED, PENDING, TEXT, as_text, check_table, split_numbers
from ..tables.names import has_codes, names_labels
from .delimited import Delimited
from .grid import cut_table
from .notation import standard_numbers, without_percent_signs
from .parquet import Parquet

_COMPRESSED = {".gz", ".bz2", ".xz", ".zip"}
_KINDS = {".xlsx": "excel", ".xlsm": "excel", ".parquet": "parquet", ".pq": "parquet"}
_FOREIGN = {".xls", ".xlsb", ".ods", ".numbers", ".json", ".jsonl", ".html", ".pdf", ".feather"}
_FOREIGN |= {".pkl", ".sdf", ".docx", ".zst"}
# What the libraries raise for a file that is cut short, or is not what its name says.
_DAMAGED = (BadZipFile, EOFError, KeyError, OSError, SyntaxError, csv.Error, pa.ArrowException)
_DAMAGED_ARCHIVE = (lzma.LZMAError, zlib.error)


class _Origin(Protocol):
    def save(self, target: Path, edits: Mapping[int, Mapping[int, str]], width: int) -> None: ...


@dataclass(frozen=True)
class Sheet:
    """A table, and what it takes to write some of its cells back into a copy of its file."""

    table: pd.DataFrame
    path: Path
    origin: _Origin
    positions: Mapping[str, int]  # of each column, in the file
    next_row: int  # the first row below all filled cells
    stamp: tuple[int, int]
    labels: Sequence[Hashable]

    def save(self, path: str | Path, edits: Mapping[int, Mapping[Hashable, str]]) -> None:
        """Write the table with these texts, by row and column. Rows from ``next_row`` are new.

        In the format that was read, all else in the file stays as it is.
        """
        path = Path(path)
        if _suffix(path) != _suffix(self.path):
            table = self.table.reindex(self.table.index.union(list(edits)))
            for name, texts in pd.DataFrame.from_dict(edits, orient="index").items():
                table[name] = table[name].astype(object)
                table.loc[texts.dropna().index, name] = texts.dropna()
            write_table(table, path, labels=self.labels)
            return
        placed = {
            row: {self.positions[str(name)]: text for name, text in cells.items()}
            for row, cells in edits.items()
        }
        with replacing(path) as draft:
            if _stamp(self.path) != self.stamp:
                raise ValueError(f"{self.path} has changed since it was read. Run this again.")
            self.origin.save(draft, placed, max(self.positions.values()) + 1)


def read_sheet(
    path: str | Path,
    *,
    wanted: Iterable[object] = (),
    labels: Sequence[Hashable] = (),
    sheet: str | None = None,
    decimal: str | None = None,
    encoding: str = "utf-8",
) -> Sheet:
    """``read_table``, with the means to save changes. ``wanted`` names help to find the header."""
    path, wanted = Path(path), list(wanted)
    kind, stamp = _kind(path), _stamp(path)
    if decimal not in (None, ".", ","):
        raise ValueError(f"Expected '.' or ',' as the decimal mark, got {decimal!r}.")
    if not path.is_file():
        raise ValueError(f"Expected a file, but {path} is a folder, a pipe or a device.")
    origin: _Origin
    with _reading(path, encoding):
        if kind == "parquet":
            origin, grid = Parquet.read(path)
            positions = {name: i for i, name in enumerate(check_table(grid).columns)}
            table = standard_numbers(grid, labels, decimal or ".")
        elif kind == "excel":
            from .workbook import Workbook  # openpyxl takes a quarter of a second to load

            origin, grid = Workbook.read(path, wanted, sheet)
            table, positions = cut_table(grid)
            stored = origin.is_stored_number.loc[table.index, list(positions.values())].to_numpy()
            table = table.where(stored, standard_numbers(table.mask(stored, ""), labels, decimal))
        else:
            origin, grid = Delimited.read(path, wanted, encoding)
            table, positions = cut_table(grid)
            usual = None if origin.delimiter == ";" else "."
            table = standard_numbers(without_percent_signs(table, labels), labels, decimal, usual)
    last = next((row for row in grid.index[::-1] if (as_text(grid.loc[row]) != "").any()), 0)
    return Sheet(table, path, origin, positions, int(last) + 1, stamp, labels)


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
    path = Path(path)
    if _suffix(path) == ".xlsm":
        raise ValueError(f"A new workbook has no macros: name it .xlsx, not {path.name}.")
    with replacing(path) as draft:
        if (kind := _kind(path)) == "excel":
            from .workbook import write_workbook

            write_workbook(_typed(table, labels, mixed=True), draft)
        elif kind == "parquet":
            _typed(table, labels, mixed=False).rename(columns=str).to_parquet(draft, index=False)
        else:
            table.to_csv(draft, sep="\t" if _suffix(path) in (".tsv", ".tab") else ",", index=False)


def without_formulas(table: pd.DataFrame, path: Path) -> pd.DataFrame:
    """For a text file, put an apostrophe before what a spreadsheet would take for a formula."""
    if _kind(path) != "text":
        return table

    def defused(cells: pd.Series) -> pd.Series:
        if pd.api.types.is_numeric_dtype(cells):
            return cells
        text = as_text(cells)
        active = text.str.match(r"[=@]|[-+].") & np.isnan(split_numbers(cells)[0])
        return cells.astype(object).mask(active, "'" + text)

    columns = [defused(column) for _, column in table.items()]
    return pd.concat(columns, axis=1).set_axis(defused(table.columns.to_series()).tolist(), axis=1)


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A draft to write, which then takes the file's place in one step, or not at all."""
    check_writable(path)
    target = path.resolve()
    with tempfile.TemporaryDirectory(dir=target.parent, prefix=".draft-") as folder:
        yield (draft := Path(folder, path.name))
        with draft.open("r+b") as written:
            os.fsync(written.fileno())
        if target.exists():
            shutil.copymode(target, draft)
        os.replace(draft, target)


def check_writable(path: Path) -> None:
    """Refuse a path that cannot be written, before any work goes into it."""
    if path.exists() and not path.is_file():
        raise ValueError(f"Cannot write {path}: it is a folder, a pipe or a device.")
    if not (folder := path.resolve().parent).is_dir():
        raise ValueError(f"Cannot write {path}: there is no folder {path.parent}.")
    if not os.access(folder, os.W_OK) or (path.exists() and not os.access(path, os.W_OK)):
        raise ValueError(f"Cannot write {path}: it is read-only.")


def check_table_path(path: Path) -> None:
    """Refuse a path that a table cannot be written to."""
    _kind(path)
    check_writable(path)


def _suffix(path: Path) -> str:
    suffixes = [suffix.lower() for suffix in path.suffixes if suffix.lower() not in _COMPRESSED]
    return suffixes[-1] if suffixes else ""


def _kind(path: Path) -> str:
    suffix, last = _suffix(path), path.suffix.lower()
    if suffix in _FOREIGN or (suffix in _KINDS and last != suffix):
        raise ValueError(
            f"Expected a .csv, .tsv, .csv.gz, .xlsx or .parquet file, got {path.name}."
        )
    return _KINDS.get(suffix, "text")


def _stamp(path: Path) -> tuple[int, int]:
    return (status := path.stat()).st_mtime_ns, status.st_size


@contextmanager
def _reading(path: Path, encoding: str) -> Iterator[None]:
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


def _typed(table: pd.DataFrame, labels: Sequence[Hashable], mixed: bool) -> pd.DataFrame:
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
        if has_words or has_codes(column) or (names_labels(name, labels) and not is_whole):
            if column.dtype == object and pd.api.types.infer_dtype(column).startswith("mixed"):
                result[name] = column.astype(TEXT)
        elif is_status.any():
            result[name] = np.where(is_status, text.to_numpy(object), numbers.astype(object))
        else:
            result[name] = numbers.astype(int) if is_whole and is_number.all() else numbers
    return result
