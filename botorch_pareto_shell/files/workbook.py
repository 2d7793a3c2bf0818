"""Excel workbooks: reading a sheet, changing a few of its cells, and writing a new one."""

import math
import re
import warnings
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing, suppress
from copy import deepcopy
from dataclasses import dataclass
from datetime import datetime
from io import BytesIO
from pathlib import Path
from typing import IO, Any
from zipfile import ZipFile

import openpyxl
import pandas as pd
from lxml import etree
from openpyxl.cell import WriteOnlyCell
from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE
from openpyxl.packaging.relationship import get_dependents, get_rels_path
from openpyxl.styles import Font
from openpyxl.utils import coordinate_to_tuple, get_column_letter, range_boundaries

from ..support.errors import listed, unknown_name
from ..support.progress import report_progress
from ..tables.reading.cells import TEXT, name_key
from .grid import HEAD, Edits, Extent, HeaderCheck, find_header, head_of

_MAX_ROWS, _MAX_COLUMNS = 1_048_575, 16_384
# A formula with no stored result. One whose result is the empty text has the type "str".
_UNCALCULATED = re.compile(rb'<c(?![^>]*t="str")[^>]*><f[^>]*>[^<]*</f>(<v ?/>|<v></v>)?</c>')
_MERGED = re.compile(rb"""mergeCell ref=["']([A-Z]+\d+:[A-Z]+\d+)""")


class _Stored(str):
    """The digits of a cell that holds a number."""


@dataclass(frozen=True)
class Workbook:
    """A workbook, and the part of its archive that holds the table's sheet."""

    path: Path
    part: str
    is_stored_number: pd.DataFrame  # as opposed to text, which has a notation
    tables: Mapping[str, Any]  # the XML of each Excel Table on the sheet, by its part

    @classmethod
    def read(
        cls,
        path: Path,
        wanted: Iterable[object],
        sheet: str | None,
        check: HeaderCheck | None = None,
    ) -> tuple["Workbook", pd.DataFrame]:
        """The file, and the sheet's cells as text from the header on, labelled by their row."""
        with warnings.catch_warnings():
            # They are about styles and extensions that a save through openpyxl would lose.
            warnings.filterwarnings("ignore", module="openpyxl")
            with closing(openpyxl.load_workbook(path, read_only=True, data_only=True)) as book:
                chosen = _choose(book, list(wanted), sheet)
                head = head_of(rest := _rows(chosen))
                if check and _is_filled(head):
                    check(head[find_header(head, wanted)[0]])
                rows, part = [*head, *rest], chosen._worksheet_path
            with ZipFile(path) as archive:
                xml, tables = archive.read(part), _tables(archive, part)
            if is_stale := _UNCALCULATED.search(xml):
                with closing(openpyxl.load_workbook(path, read_only=True)) as book:
                    rows = [
                        [value or formula for value, formula in zip(*pair, strict=True)]
                        for pair in zip(rows, _rows(book[chosen.title]), strict=True)
                    ]
        if is_stale:
            warnings.warn(
                f"{path.name} has formulas without a stored result, which are read as their text. "
                "Open it in a spreadsheet program and save it.",
                stacklevel=2,
            )
        start, _ = find_header(head_of(rows), wanted)
        width = max(map(len, rows))
        rows = [row + [""] * (width - len(row)) for row in rows]
        for span in _MERGED.findall(xml):
            left, top, _, bottom = range_boundaries(span.decode())
            for row in rows[top:bottom] if top > start + 1 and left <= width else ():
                row[left - 1] = row[left - 1] or rows[top - 1][left - 1]
        index = pd.RangeIndex(start + 1, len(rows) + 1)
        marks = pd.DataFrame([[isinstance(c, _Stored) for c in row] for row in rows[start:]], index)
        grid = pd.DataFrame(rows[start:], index, dtype=TEXT)
        return cls(path, part, marks, tables), grid

    @property
    def totals(self) -> list[int]:
        """The numbers of the Tables' total rows, whatever their label."""
        return [
            range_boundaries(table.get("ref"))[3]
            for table in self.tables.values()
            if _has_total(table) and self._holds_header(table)
        ]

    def save(self, file: IO[bytes], path: Path, edits: Edits, extent: Extent) -> None:
        """The sheet's XML is changed in place. A save through openpyxl would drop the stored result
        of every formula, which the next round has to read, and charts and images too.
        """
        with ZipFile(self.path) as source, ZipFile(file, "w") as copy:
            changed = {self.part: _edited(_parsed(source.read(self.part)), edits, extent)}
            for part, table in self.tables.items():
                # A Table's total must be its last row, so such a one cannot take in rows below.
                if self._holds_header(table) and not _has_total(table):
                    left, _, right, _ = range_boundaries(table.get("ref"))
                    rows = [row for row, cells in edits.items() if left <= min(cells) + 1 <= right]
                    changed[part] = grown = deepcopy(table)
                    for element in (grown, *grown.findall("{*}autoFilter")):
                        _extend(element, max(rows, default=0))
            for entry in source.infolist():
                root = changed.get(entry.filename)
                copy.writestr(entry, source.read(entry) if root is None else _serialized(root))

    def _holds_header(self, table: Any) -> bool:
        return bool(range_boundaries(table.get("ref"))[1] == self.is_stored_number.index[0])


def write_workbook(table: pd.DataFrame, file: IO[bytes]) -> None:
    """Write one sheet, in which text such as ``=1+1`` or ``#N/A`` stays text."""
    if len(table) > _MAX_ROWS or table.shape[1] > _MAX_COLUMNS:
        raise ValueError(
            f"An Excel sheet holds {_MAX_ROWS:,} rows by {_MAX_COLUMNS:,} columns, got "
            f"{len(table):,} by {table.shape[1]:,}. Write CSV or Parquet."
        )
    book = openpyxl.Workbook(write_only=True)
    sheet = book.create_sheet("Sheet1")
    sheet.freeze_panes = "A2"
    # openpyxl states a sheet's size if it has this method. Without the size it reads a sheet twice.
    corner = f"{get_column_letter(max(1, table.shape[1]))}{len(table) + 1}"
    sheet.calculate_dimension = lambda: f"A1:{corner}"
    for number, name in enumerate(table.columns, 1):
        sheet.column_dimensions[get_column_letter(number)].width = max(12, len(str(name)) + 3)

    def cell(value: Any, font: Font | None = None) -> Any:
        if value is None or value == "":
            return None
        is_date = isinstance(value, datetime) and value.tzinfo is None
        # Excel keeps 15 digits, which a longer whole number must not be cut to.
        most = 1e15 if isinstance(value, int) else math.inf
        if is_date or (isinstance(value, int | float) and abs(value) < most):
            return value
        text = WriteOnlyCell(sheet, ILLEGAL_CHARACTERS_RE.sub("\ufffd", str(value)))
        text.data_type, text.number_format = "s", "@"
        if font:
            text.font = font
        return text

    try:
        sheet.append([cell(str(name), Font(bold=True)) for name in table.columns])
        for row in table.astype(object).where(table.notna(), None).itertuples(index=False):
            sheet.append([cell(value) for value in row])
        # openpyxl leaves its archive open if a write fails, to fail again when it is collected.
        book.save(whole := BytesIO())
    except etree.SerialisationError as error:
        with suppress(etree.SerialisationError):
            sheet._writer.close()
        raise OSError(f"there is no room in the folder for temporary files ({error})") from error
    file.write(whole.getbuffer())


def _choose(book: Any, wanted: list[object], name: str | None) -> Any:
    """The named sheet, or else the first visible one whose header has the most wanted names."""
    if name is not None:
        for sheet in book.worksheets:
            if name_key(sheet.title) == name_key(name):
                return sheet
        raise unknown_name("sheet", name, book.sheetnames)
    scores = {}
    for sheet in book.worksheets:
        head = head_of(_rows(sheet))
        if sheet.sheet_state == "visible" and _is_filled(head):
            scores[sheet.title] = find_header(head, wanted)[1]
    best = [title for title, score in scores.items() if score == max(scores.values())]
    if len(best) > 1:
        warnings.warn(
            f"Reading the sheet {best[0]!r}. Give --sheet for {listed(map(repr, best[1:]))}.",
            stacklevel=2,
        )
    return book[best[0]] if best else book.worksheets[0]


def _is_filled(rows: list[list[str]]) -> bool:
    return any(cell.strip() for row in rows for cell in row)


def _rows(sheet: Any) -> Iterator[list[str]]:
    sheet.reset_dimensions()  # Some programs state a size that cuts the table short.
    for number, row in enumerate(sheet.iter_rows()):
        if number % 1000 == 999:
            report_progress(f"Reading the sheet {sheet.title}: {number + 1:,} rows")
        yield [_text(cell) for cell in row]


def _text(cell: Any) -> str:
    value = cell.value
    if isinstance(value, float):
        return _Stored(value)
    if isinstance(value, bool):
        return str(value).upper()
    if isinstance(value, int) and set(cell.number_format) == {"0"}:
        return str(value).zfill(len(cell.number_format))  # 7 that is shown as 007
    if isinstance(value, datetime):
        return str(value).removesuffix(" 00:00:00")
    if isinstance(value, int):
        return _Stored(value)
    return "" if value is None else str(value)


def _tables(archive: ZipFile, part: str) -> dict[str, Any]:
    links = get_rels_path(part)
    related = get_dependents(archive, links) if links in archive.namelist() else []
    parts = [link.target for link in related if link.Type.endswith("/table")]
    return {name: _parsed(archive.read(name)) for name in parts}


def _has_total(table: Any) -> bool:
    return bool(table.get("totalsRowCount", "0") != "0")


def _parsed(xml: bytes) -> Any:
    return etree.fromstring(xml, etree.XMLParser(resolve_entities=False, huge_tree=True))


def _serialized(root: Any) -> Any:
    return etree.tostring(root, xml_declaration=True, encoding="UTF-8", standalone=True)


def _edited(root: Any, edits: Edits, extent: Extent) -> Any:
    space = f"{{{etree.QName(root).namespace}}}"
    data = root.find(f"{space}sheetData")
    rows = _numbered(data, int)
    styles = _column_styles(root, [rows[n] for n in extent.rows[:HEAD] if n in rows], extent.width)
    for number, texts in sorted(edits.items()):
        row = _child(data, rows, number, f"{space}row", str(number))
        row.attrib.pop("spans", None)
        cells = _numbered(row, _column_number)
        if number in extent.copies:
            for column, source in _cells_of(root, rows, extent.copies[number]).items():
                address = f"{get_column_letter(column)}{number}"
                cell = _child(row, cells, column, f"{space}c", address)
                cell.attrib.update({name: source.get(name) for name in "st" if source.get(name)})
                # The result of a formula, which would otherwise read the cells of the old row.
                cell[:] = [deepcopy(part) for part in source if part.tag != f"{space}f"]
        written = False
        for position, text in texts.items():
            address = f"{get_column_letter(position + 1)}{number}"
            is_new = position + 1 not in cells
            cell = _child(row, cells, position + 1, f"{space}c", address)
            if is_new and (style := styles.get(position + 1, row.get("s"))):
                cell.set("s", style)
            # A formula stays. One pending cell is enough to make its row pending.
            if not text:
                cell[:] = []
                cell.attrib.pop("t", None)
            elif cell.find(f"{space}f") is None:
                cell[:], written = [], True
                cell.set("t", "inlineStr")
                etree.SubElement(etree.SubElement(cell, f"{space}is"), f"{space}t").text = text
        if not written:
            raise ValueError(
                f"Row {number} cannot be marked, as each of its outcome cells holds a formula. "
                "Keep the results in a file of their own, with --results."
            )
    for size in root.findall(f"{space}dimension"):
        _extend(size, max(edits, default=0))
    return root


def _cells_of(root: Any, rows: dict[int, Any], number: int) -> dict[int, Any]:
    """By each column's number, the cell that holds a row's value: for merged ones, the first."""
    cells = _numbered(rows[number], _column_number)
    for merged in root.iterfind("{*}mergeCells/{*}mergeCell"):
        left, top, _, bottom = range_boundaries(merged.get("ref"))
        if top < number <= bottom and left in (first := _numbered(rows[top], _column_number)):
            cells[left] = first[left]
    return cells


def _column_styles(root: Any, rows: list[Any], width: int) -> dict[int, str]:
    """By each column's number, the style set for all of it, or else that of most of its cells."""
    seen = Counter(
        (number, cell.get("s", "0"))
        for row in rows
        for number, cell in _numbered(row, _column_number).items()
    )
    styles = dict(pair for pair, _ in reversed(seen.most_common()))
    for column in root.iterfind("{*}cols/{*}col[@style]"):
        numbers = range(int(column.get("min")), min(int(column.get("max")), width) + 1)
        styles |= dict.fromkeys(numbers if column.get("style") != "0" else (), column.get("style"))
    return {number: style for number, style in styles.items() if style != "0"}


def _extend(element: Any, row: int) -> None:
    """Have the range of a sheet, a Table or a filter reach down to this row."""
    span = re.sub(r"\d+$", lambda last: str(max(int(last[0]), row)), element.get("ref"))
    element.set("ref", span)


def _column_number(address: str) -> int:
    return int(coordinate_to_tuple(address)[1])


def _numbered(parent: Any, number_of: Any) -> dict[int, Any]:
    """Rows or cells by their number. One without an address follows the one before it."""
    children, number = {}, 0
    for child in parent:
        number = number_of(child.get("r")) if child.get("r") else number + 1
        children[number] = child
    return children


def _child(parent: Any, children: dict[int, Any], number: int, tag: str, address: str) -> Any:
    """The row or cell of this number, put in its place if it is not there."""
    if number not in children:
        children[number] = parent.makeelement(tag, r=address)
        parent.insert(sum(other < number for other in children), children[number])
    return children[number]
