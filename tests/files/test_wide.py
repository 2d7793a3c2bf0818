import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from botorch_pareto_shell import read_table, write_table
from botorch_pareto_shell.files import grid, notation, stacks
from botorch_pareto_shell.files.sheet import read_sheet
from botorch_pareto_shell.support import limits
from botorch_pareto_shell.tables.reading.cells import TEXT

CELLS = ["", "7", "0.5", "1.234", "0,5", "1,234", "1.234.567", "1 234", "1.234,5", "a.b", "pending"]


def standard(table, **options):
    try:
        return notation.standard_numbers(table, [], **options).to_dict("list")
    except ValueError as error:
        return str(error)


@given(
    st.lists(st.lists(st.sampled_from(CELLS), min_size=2, max_size=2), min_size=1, max_size=4),
    st.sampled_from([None, ".", ","]),
    st.sampled_from([None, "."]),
)
def test_passing_over_plain_columns_changes_no_number(columns, decimal, usual):
    table = pd.DataFrame({f"x{i}": cells for i, cells in enumerate(columns)}, dtype=TEXT)
    quick = standard(table, decimal=decimal, usual=usual)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(notation, "_ODD", "")  # Every column is then looked at on its own.
        assert quick == standard(table, decimal=decimal, usual=usual)


@pytest.mark.parametrize("height", [0, 3, 9])
def test_stacked_columns_are_searched_as_each_on_its_own(height, monkeypatch):
    monkeypatch.setattr(stacks, "_STACK_CELLS", 7)
    cells = [*CELLS, None] * 2
    columns = [
        pd.Series(cells[i : i + height], dtype=[TEXT, object][i % 2]) for i in range(len(CELLS))
    ]
    expected = [any("," in cell for cell in column.dropna()) for column in columns]
    assert stacks.having(columns, height, ",").tolist() == expected


@pytest.mark.parametrize("name", ["t.csv", "t.parquet", "t.xlsx"])
def test_too_many_features_are_refused_from_the_header(tmp_path, monkeypatch, name):
    write_table(pd.DataFrame([range(5)] * 3, columns=[*"abcd", "Y"]), path := tmp_path / name)
    monkeypatch.setattr(limits, "FEATURES", limits.FEATURES._replace(most=3))
    with pytest.raises(ValueError, match=r"at most 3 features.*got 4"):
        read_sheet(path, unused=["y", "other"])
    assert read_sheet(path, unused=["y", "a"]).table.shape == read_table(path).shape == (3, 5)


def test_the_header_of_a_wide_table_is_found_below_a_title(tmp_path, monkeypatch):
    monkeypatch.setattr(grid, "_HEAD_LENGTH", 30)
    lines = ["Screen", "", "first;second;third", *["0,5;1,5;2,5"] * 20]
    (path := tmp_path / "t.csv").write_text("\n".join(lines))
    assert read_table(path).iloc[-1].to_dict() == {"first": "0.5", "second": "1.5", "third": "2.5"}
