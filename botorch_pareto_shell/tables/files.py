"""Tables to and from files."""

import os
import tempfile
from pathlib import Path

import pandas as pd


def read_table(path: Path) -> pd.DataFrame:
    """Read a CSV file as text, so that cells such as ``007`` come out as they went in.

    Rows are labelled by their number in a spreadsheet, where the header is row 1.
    """
    try:
        cells = pd.read_csv(path, header=None, dtype=str, na_filter=False, skip_blank_lines=False)
    except (UnicodeError, pd.errors.ParserError, pd.errors.EmptyDataError) as error:
        raise ValueError(f"Cannot read {path} as UTF-8 CSV: {str(error).strip()}") from error
    cells = cells.set_axis(cells.index + 1).loc[lambda rows: (rows != "").any(axis=1)]
    return cells.iloc[1:].set_axis(cells.iloc[0].str.strip().tolist(), axis=1)


def write_table(table: pd.DataFrame, path: Path) -> None:
    """Write a CSV file in one step: a failure leaves the old file as it was."""
    with tempfile.TemporaryDirectory(dir=path.parent) as folder:
        table.to_csv(draft := Path(folder, path.name), index=False)
        os.replace(draft, path)
