import csv
import gzip
import io
import os
import re
import zipfile

import openpyxl
import pandas as pd
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st
from openpyxl.worksheet.table import Table
from pandas.testing import assert_frame_equal

from botorch_pareto_shell import read_table, write_table
from botorch_pareto_shell.files.delimited import _records
from botorch_pareto_shell.files.replace import replace_files
from botorch_pareto_shell.files.sheet import read_sheet
from tests.lab import OUTCOMES, blanked, reactions, texts

TABLE = blanked(reactions(20), 8)
CLEAN = TABLE.to_csv(index=False)
GERMAN = re.sub(r"(\d)\.(\d)", r"\1,\2", TABLE.to_csv(index=False, sep=";"))
HEADER, BODY = CLEAN.split("\n", 1)
FORMS = {
    "semicolons and decimal commas": GERMAN,
    "tabs": TABLE.to_csv(index=False, sep="\t"),
    "quoted decimal commas": re.sub(r"(\d+)\.(\d+)", r'"\1,\2"', CLEAN),
    "a byte-order mark and CRLF": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "old Mac line ends": CLEAN.replace("\n", "\r"),
    "titles": '\ufeffScreen 4, May\n"Two\nlines"\n\nBy:,A. N.,,,,\n' + CLEAN,
    "a title above semicolons": "sep=;\nScreen 4, May, 2024\n" + GERMAN,
    "empty rows": CLEAN.replace("\n003", "\n\n,,,,,\n  \n003") + "\n\n",
    "spaces": re.sub(r",(?!4-)", ", ", CLEAN),
    "a separator at each end": CLEAN.replace("\n", ",\n"),
    "short rows": CLEAN.replace(",,\n", "\n"),
    "thousands": re.sub(r",(\d)(\d{3}\.\d)\n", r',"\1,\2"\n', CLEAN),
}
EXTRAS = {
    "units": f"{HEADER}\n,K,mol/L,,%,EUR\n{BODY}",
    "total": CLEAN + "Total,17000,9.1,,500,9000\n",
    "a remark": CLEAN + "Source: lab book 7\n",
    "the header again": CLEAN.replace("\n010", f"\n{HEADER}\n010"),
}


def saved(folder, text, name="table.csv"):
    (path := folder / name).write_bytes(text.encode() if isinstance(text, str) else text)
    return path


def save(sheet, path, edits):
    replace_files(sheet.draft(path, edits, OUTCOMES, ["temp", "conc"]))


def cells(table):
    return [table.columns.tolist(), *table.fillna("").to_numpy().tolist()]


EXPECTED = list(csv.reader(CLEAN.splitlines()))


@pytest.mark.parametrize("form", FORMS)
def test_a_table_reads_the_same_however_it_was_saved(tmp_path, form):
    assert cells(read_table(saved(tmp_path, FORMS[form]))) == EXPECTED


@pytest.mark.parametrize("extra", EXTRAS)
def test_a_row_that_is_no_candidate_is_skipped_and_named(tmp_path, extra):
    with pytest.warns(UserWarning, match=rf"Not read as data: row \d+ \({extra}\)"):
        assert cells(read_table(saved(tmp_path, EXTRAS[extra]))) == EXPECTED


def test_rows_have_the_numbers_that_a_spreadsheet_shows(tmp_path):
    path = saved(tmp_path, 'Title\n\na,b,c\n1,"x\ny",2\n\n3,z,4\n')
    assert read_table(path).index.tolist() == [4, 6]


def test_a_header_with_an_unnamed_index_is_still_the_header(tmp_path):
    table = read_table(saved(tmp_path, ",x,y\n0,1,2\n1,3,\n"))
    assert table.columns.tolist() == ["Unnamed: 0", "x", "y"]


def test_the_outcomes_names_find_a_header_under_rows_as_wide(tmp_path):
    path = saved(tmp_path, "Project,Dyes\nsmiles,Score\nCCO,1\nCCN,\n")
    assert read_sheet(path, wanted=["score"]).table.smiles.tolist() == ["CCO", "CCN"]


@pytest.mark.parametrize(
    ("text", "options", "expected"),
    [
        ("a;b\n1.320;0,5\n913;1\n", {}, ["1320", "913"]),
        ("a;b\n1 234,5;x\n-0,5;y\n", {}, ["1234.5", "-0.5"]),
        ("a;b\n1,234;0.5\n12;1\n", {}, ["1234", "12"]),
        ("a;b\n1,234;x\n12;y\n", {"decimal": ","}, ["1.234", "12"]),
        ("a,b\n1.234,x\n12,y\n", {}, ["1.234", "12"]),
        ("a;b\n45,5%;x\n3 %;y\n", {}, ["45.5", "3"]),
        ("a,b\n45%,x\n0.3,y\n", {}, ["45%", "0.3"]),
        ("id;b\n1.001;0,5\n1.002;1\n", {}, ["1.001", "1.002"]),
    ],
)
def test_the_decimal_mark_follows_from_the_files_other_numbers(tmp_path, text, options, expected):
    assert read_table(saved(tmp_path, text), **options).iloc[:, 0].tolist() == expected


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("t.csv", "a;b\n12;x\n1.234;y\n", "'a', row 3: .*'1.234'.*--decimal"),
        ("t.csv", 'a,b\n0.5,x\n"1,234",y\n', "'a', row 3: .*'1,234'.*--decimal"),
        ("t.csv", "a,b,y\n1,2,\n1,5,2,\n3,4,\n", "3 fields in line 3, saw 4.*decimal comma"),
        ("t.csv", "a,b,a\n1,2,3\n", "repeat in row 1: 'a'"),
        ("t.csv", "", "t.csv: .*empty"),
        ("t.csv", CLEAN.encode("cp1252"), "not utf-8 text.*--encoding"),
        ("t.csv.gz", gzip.compress(CLEAN.encode())[:90], "Cannot read .*t.csv.gz"),
        ("t.xlsx", CLEAN, "Cannot read .*t.xlsx"),
        ("t.parquet", CLEAN, "Cannot read .*t.parquet"),
        ("t.xls", CLEAN, "Expected a .csv.*got t.xls"),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 30 else "",
)
def test_a_file_that_cannot_be_read_surely_is_refused_with_the_cause(
    tmp_path, name, content, message
):
    with pytest.raises(ValueError, match=message):
        read_table(saved(tmp_path, content, name))


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_a_named_encoding_is_read_and_kept(tmp_path, encoding):
    path = saved(tmp_path, CLEAN.encode(encoding))
    sheet = read_sheet(path, encoding=encoding)
    save(sheet, path, {})
    assert (cells(sheet.table), path.read_bytes()) == (EXPECTED, CLEAN.encode(encoding))


@pytest.mark.parametrize("name", ["t.tsv", "T.CSV.GZ", "t.csv.zip", "t.xlsx", "t.parquet"])
def test_each_format_keeps_identifiers_and_numbers_through_a_save(tmp_path, name):
    write_table(read_table(saved(tmp_path, CLEAN)), path := tmp_path / name)
    sheet = read_sheet(path)
    last = sheet.table.index[-1]
    save(sheet, path, {last: {"cost": "pending"}, sheet.next_row: {"id": "020", "cost": "failed"}})
    table = read_table(path)
    assert table.id.tolist() == [*TABLE.id, "020"]
    assert table.conc[:20].astype(float).tolist() == TABLE.conc.tolist()
    assert table.cost[:8].astype(float).tolist() == TABLE.cost[:8].tolist()
    assert table.cost[-2:].tolist() == ["pending", "failed"]


@pytest.mark.parametrize("form", FORMS)
def test_a_save_changes_no_byte_but_those_of_the_cell(tmp_path, form):
    sheet = read_sheet(path := saved(tmp_path, FORMS[form]))
    save(sheet, path, {sheet.table.index[15]: {"cost": "pending"}})
    after = path.read_bytes().decode()
    assert after.replace(",,pending" if form == "short rows" else "pending", "") == FORMS[form]
    assert read_table(path).cost.tolist().index("pending") == 15


@given(st.lists(st.text('ab ,;"\n\r', max_size=5), min_size=6, max_size=6), st.integers(0, 5))
def test_a_save_agrees_with_the_csv_module(tmp_path_factory, words, at):
    rows = [["k", "u", "v", "w"], ["1", *words[:3]], ["2", *words[3:]]]
    with (path := tmp_path_factory.mktemp("csv") / "t.csv").open("w", newline="") as file:
        csv.writer(file).writerows(rows)
    save(read_sheet(path, wanted=["k"]), path, {2 + at // 3: {"uvw"[at % 3]: 'x,"'}})
    rows[1 + at // 3][1 + at % 3] = 'x,"'
    with path.open(newline="") as file:
        assert list(csv.reader(file)) == rows


@pytest.fixture
def workbook(tmp_path):
    """Notes, and a table under a title, with formulas whose results are stored as Excel does."""
    book = openpyxl.Workbook()
    book.active.append(["Read", "me", "=1+2"])
    sheet = book.create_sheet("Data")
    rows = [[7, 1.234, "=B4*2", 5.5], [8, "0,5", "=B5*2"], [9, 3, "=B6*2", '=IF(B6>9,1,"")']]
    for row in [["Screen 4"], [], ["id", "x", "double", "y"], *rows]:
        sheet.append(row)
    for cell in sheet["A"][3:]:
        cell.number_format = "000"
    book.save(plain := tmp_path / "plain.xlsx")
    with zipfile.ZipFile(plain) as source, zipfile.ZipFile(tmp_path / "t.xlsx", "w") as copy:
        for name in source.namelist():
            data = re.sub(rb"(B(\d)\*2</f>)<v ?(/>|></v>)", rb"\1<v>\2</v>", source.read(name))
            copy.writestr(name, data.replace(b'<c r="D6"', b'<c r="D6" t="str"'))
    return tmp_path / "t.xlsx"


def test_a_workbook_is_read_as_it_is_shown(workbook):
    table = read_sheet(workbook, wanted=["y"]).table
    rows = [["007", "1.234", "4", "5.5"], ["008", "0.5", "5", ""], ["009", "3", "6", ""]]
    assert (table.index.tolist(), cells(table)[1:]) == ([4, 5, 6], rows)
    assert_frame_equal(read_table(workbook, sheet="data"), table)
    with pytest.raises(ValueError, match=r"no sheet 'Date'. Did you mean 'Data'"):
        read_table(workbook, sheet="Date")


def test_a_saved_workbook_keeps_its_other_sheets_its_formulas_and_their_results(workbook):
    sheet, copy = read_sheet(workbook, wanted=["y"]), workbook.with_name("copy.xlsx")
    save(sheet, copy, {5: {"y": "pending"}})
    with zipfile.ZipFile(workbook) as old, zipfile.ZipFile(copy) as new:
        changed = [name for name in old.namelist() if old.read(name) != new.read(name)]
    assert changed == ["xl/worksheets/sheet2.xml"]
    assert openpyxl.load_workbook(copy)["Data"]["C5"].value == "=B5*2"
    assert cells(read_table(copy, sheet="Data")) == cells(
        sheet.table.assign(y=["5.5", "pending", ""])
    )
    with pytest.raises(ValueError, match=r"Row 6 .* holds a formula"):
        save(sheet, copy, {6: {"y": "pending"}})


def test_a_formula_that_was_never_calculated_is_not_taken_for_an_empty_cell(workbook):
    with pytest.warns(UserWarning, match="without a stored result"):
        assert read_table(workbook.with_name("plain.xlsx"), sheet="Data").double[4] == "=B4*2"


def test_text_stays_text_in_a_workbook(tmp_path):
    words = ["=1+1", "#N/A", "+CMD", "007"]
    table = pd.DataFrame({"=a": words, "id": ["1e5", "1.10", "2", "3"], "x": ["1.5", "", "2", "3"]})
    write_table(table.assign(big=10**17 + 1, y=[1.5, "pending", None, 2]), tmp_path / "t.xlsx")
    columns = list(openpyxl.load_workbook(tmp_path / "t.xlsx").active.columns)
    assert [(cell.value, cell.data_type) for cell in columns[0]] == [
        (w, "s") for w in ["=a", *words]
    ]
    assert [[cell.value for cell in column[1:3]] for column in columns[1:]] == [
        ["1e5", "1.10"],
        [1.5, None],
        ["100000000000000001"] * 2,
        [1.5, "pending"],
    ]


def test_a_saved_parquet_file_keeps_its_index_and_its_other_types(tmp_path):
    table = pd.DataFrame(
        {"n": pd.array([2**60 + 1, None], "Int64"), "y": pd.array([0.1 + 0.2, None], "Float64")},
        pd.Index(["a", "b"], name="key"),
    )
    table.to_parquet(path := tmp_path / "t.parquet")
    before, sheet = pq.read_table(path), read_sheet(path)
    assert (sheet.table.key.tolist(), sheet.table.n[1]) == (["a", "b"], 2**60 + 1)
    save(sheet, path, {2: {"y": "pending"}})
    assert pq.read_table(path).drop(["y"]).equals(before.drop(["y"]))
    assert pd.read_parquet(path).y.to_dict() == {"a": repr(0.1 + 0.2), "b": "pending"}


def test_a_save_in_another_format_has_the_same_cells(tmp_path):
    save(read_sheet(saved(tmp_path, GERMAN)), tmp_path / "t.tsv", {21: {"cost": "pending"}})
    expected = [*EXPECTED[:-1], [*EXPECTED[-1][:-1], "pending"]]
    assert cells(texts(tmp_path / "t.tsv", sep="\t")) == expected


def test_a_file_that_was_edited_meanwhile_is_not_saved_over(tmp_path):
    sheet = read_sheet(path := saved(tmp_path, CLEAN))
    os.truncate(path, 100)
    with pytest.raises(ValueError, match="has changed since it was read"):
        save(sheet, path, {20: {"cost": "pending"}})


@pytest.mark.parametrize("first", ["0,5;1,25", "1.234,5;-2,5e-3", "50 %;1 234,5"])
def test_a_first_row_of_numbers_in_any_notation_is_not_taken_for_units(tmp_path, first):
    assert len(read_table(saved(tmp_path, f"a;b\n{first}\n0,75;2,5\n0,25;3,5\n"))) == 3


def without_cell(text, row, position):
    records = list(csv.reader(text.splitlines()))
    del records[row - 1][position]
    csv.writer(copy := io.StringIO()).writerows(records)
    return copy.getvalue()


@pytest.mark.parametrize(
    ("text", "row"),
    [
        (CLEAN, 5),
        (CLEAN, 15),
        (without_cell(CLEAN, 3, 1), 5),
        (FORMS["short rows"], 5),
        (FORMS["short rows"], 15),
        (without_cell(reactions(20).to_csv(index=False), 3, 1), 5),
        (reactions(20).to_csv(index=False), 21),
        (blanked(reactions(20), 8).drop(columns="cost").to_csv(index=False), 5),
        (blanked(reactions(20), 0).to_csv(index=False), 5),
        (TABLE.assign(notes="").to_csv(index=False), 5),
    ],
    ids=range(10),
)
def test_a_line_that_lacks_a_cell_is_named_and_not_shifted(tmp_path, text, row):
    with pytest.raises(
        ValueError, match=rf"cells, as in the header, but got \d in row (3, )?{row}\."
    ):
        read_table(saved(tmp_path, without_cell(text, row, 1)))


def test_lines_may_leave_off_a_column_that_is_empty_throughout(tmp_path):
    path = saved(tmp_path, "id,y,notes\na,1\nb,pending,\nc,pending,\nd\n")
    assert read_table(path).y.tolist() == ["1", "pending", "pending", ""]


@given(st.text('a ,"\n', max_size=30))
def test_rows_and_their_cells_are_counted_as_the_csv_module_does(text):
    lines = (text + '\nend,"x"\n').splitlines(keepends=True)
    expected = list(csv.reader(lines, skipinitialspace=True))
    found = list(_records(lines, ","))
    assert "".join(record for record, _ in found) == "".join(lines)
    assert [n for _, n in found][:-1] == [max(len(row), 1) for row in expected][:-1]


def test_long_cells_are_read_and_saved_without_changing_the_csv_limit(tmp_path):
    sheet = read_sheet(path := saved(tmp_path, f'a,y\n"{"x" * 200_000}",\nb,1\n'))
    save(sheet, path, {2: {"y": "pending"}})
    assert cells(read_table(path))[1] == ["x" * 200_000, "pending"]
    assert csv.field_size_limit() == 128 * 1024


def test_an_archive_names_the_table_and_not_its_draft(tmp_path):
    for name in ("t.csv.zip", "t.csv.gz"):
        write_table(TABLE, tmp_path / name)
    with zipfile.ZipFile(tmp_path / "t.csv.zip") as archive:
        assert archive.namelist() == ["t.csv"]
    assert (tmp_path / "t.csv.gz").read_bytes()[10:16] == b"t.csv\0"


@pytest.mark.parametrize("name", ["t.csv", "t.xlsx"])
def test_the_errors_of_a_pending_row_do_not_count(tmp_path, name):
    table = pd.DataFrame({"x": [1, 2], "y": ["pending", "3"], "z": ["#VALUE!", "#DIV/0!"]})
    write_table(table, tmp_path / name)
    assert read_table(tmp_path / name).z.tolist() == ["", "#DIV/0!"]


def book_of(path, rows, dress=lambda sheet: None):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    dress(book.active)
    book.save(path)
    return path


def test_each_row_has_the_value_of_cells_merged_over_it(tmp_path):
    def merge(sheet):
        for span in ("A1:C1", "A3:A5", "B4:B5"):
            sheet.merge_cells(span)

    rows = [["Title"], ["s", "t", "y"], ["THF", 1.5, 1], [None, 1.234, 2], [], ["DMF", None, 3]]
    assert cells(read_table(book_of(tmp_path / "t.xlsx", rows, merge)))[1:] == [
        ["THF", "1.5", "1"],
        ["THF", "1.234", "2"],
        ["THF", "1.234", ""],
        ["DMF", "", "3"],
    ]


RESULTS = [["id", "y"], ["a", 1], ["b", 2], ["c", None]]


def append(path, count):
    sheet = read_sheet(path)
    lines = range(sheet.next_row, sheet.next_row + count)
    save(sheet, path, {row: {"id": f"n{row}", "y": "pending"} for row in lines})
    return read_table(path)


@pytest.mark.parametrize("total", [["Total", 3], ["Total:", "#VALUE!"], ["Ergebnis", 3]])
def test_a_total_stays_a_total_with_new_rows_below_it(tmp_path, total):
    def dress(sheet):
        if total[0] == "Ergebnis":
            sheet.add_table(Table(displayName="T", ref="A1:B5", totalsRowCount=1))

    path = book_of(tmp_path / "t.xlsx", [*RESULTS, total], dress)
    with pytest.warns(UserWarning, match=r"row 5 \(total\)"):
        assert append(path, 8).index.tolist() == [2, 3, 4, *range(6, 14)]


def test_an_excel_table_takes_in_the_new_rows(tmp_path):
    table = Table(displayName="T", ref="A1:B4")
    append(path := book_of(tmp_path / "t.xlsx", RESULTS, lambda s: s.add_table(table)), 2)
    grown = openpyxl.load_workbook(path).active.tables["T"]
    assert (grown.ref, grown.autoFilter.ref) == ("A1:B6", "A1:B6")


def test_a_table_beside_the_results_stays_as_it_is(tmp_path):
    rows = [[*row, None, word] for row, word in zip(RESULTS, ["key", "k", None, None], strict=True)]
    table = Table(displayName="T", ref="D1:D2")
    append(path := book_of(tmp_path / "t.xlsx", rows, lambda s: s.add_table(table)), 2)
    assert openpyxl.load_workbook(path).active.tables["T"].ref == "D1:D2"


def test_new_cells_have_their_columns_style(tmp_path):
    def dress(sheet):
        sheet.column_dimensions["A"].number_format = "@"
        sheet["B2"].number_format = sheet["B3"].number_format = "0.00"

    append(path := book_of(tmp_path / "t.xlsx", RESULTS, dress), 1)
    assert [cell.number_format for cell in openpyxl.load_workbook(path).active[5]] == ["@", "0.00"]


def test_the_header_of_a_wide_file_is_found_below_many_padded_notes(tmp_path):
    notes = [f"note {k}" + "," * 9000 for k in range(16)]
    lines = [",".join([*(f"x{k}" for k in range(9000)), "y"]), ",".join(["1"] * 9001)]
    (path := tmp_path / "wide.csv").write_text("\n".join([*notes, *lines]))
    assert read_table(path).columns[-1] == "y"
