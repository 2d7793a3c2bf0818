"""A sheet whose columns are separate lists, such as the levels of factors."""

from pathlib import Path

import pandas as pd

from ..tables.reading.cells import as_text, check_table
from .delimited import Delimited
from .notation import standard_numbers
from .parquet import Parquet
from .sheet import file_kind, naming_the_file


def read_lists(
    path: Path, sheet: str | None = None, decimal: str | None = None, encoding: str = "utf-8"
) -> dict[str, list[str]]:
    """The filled cells under each name, with a decimal point in their numbers.

    Its rows mean nothing. So a line may be short, and none is taken for units or for a total.
    """
    kind = file_kind(path)
    with naming_the_file(path, encoding):
        if kind == "parquet":
            table = Parquet.read(path)[1]
        elif kind == "excel":
            from .workbook import Workbook  # openpyxl takes a quarter of a second to load

            book, grid = Workbook.read(path, (), sheet)
            written = _under_header(grid)
            stored = book.is_stored_number.loc[
                written.index, as_text(grid.iloc[0]) != ""
            ].to_numpy()
            table = written.where(stored, standard_numbers(written.mask(stored, ""), (), decimal))
        else:
            origin, grid = Delimited.read(path, (), encoding)
            usual = None if origin.delimiter == ";" else "."
            table = standard_numbers(_under_header(grid), (), decimal, usual)
    texts = {str(name): as_text(cells) for name, cells in table.items()}
    return {name: cells[cells != ""].tolist() for name, cells in texts.items()}


def _under_header(grid: pd.DataFrame) -> pd.DataFrame:
    """The columns that have a name, which the first row gives."""
    names, body = as_text(grid.iloc[0]), grid.iloc[1:]
    for position in names.index[names == ""]:
        if (as_text(body[position]) != "").any():
            raise ValueError(f"Column {position + 1} has no name in row {grid.index[0]}.")
    return check_table(body.loc[:, names != ""].set_axis(names[names != ""].tolist(), axis=1))
