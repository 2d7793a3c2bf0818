import numpy as np
import openpyxl
import pandas as pd
import pytest

from botorch_pareto_shell import write_table
from botorch_pareto_shell.files.results import refuse_erasing

TABLE = pd.DataFrame({"id": list("abcd"), "x": np.arange(4) / 7, "status": "todo"})
TABLE = TABLE.assign(y=[1.5, None, None, None], cost=[2, None, None, None])
PICKS = TABLE[1:3].assign(acq_value=0.5, y_pred=1.25, y_low=1, y_high=2)


@pytest.fixture(params=["next.csv", "next.xlsx", "next.parquet"])
def path(tmp_path, request):
    return tmp_path / request.param


@pytest.mark.parametrize("dropped", [[], ["id"]])
@pytest.mark.parametrize(
    "typed", [{"y": [50, None]}, {"notes": ["cloudy", ""]}, {"x": [65, 2 / 7]}]
)
def test_what_was_typed_is_kept_whatever_the_goal_until_the_table_has_it(path, typed, dropped):
    table, picks = TABLE.drop(columns=dropped), PICKS.drop(columns=dropped).assign(**typed)
    write_table(picks, path)
    with pytest.raises(ValueError, match=r"holds results that the table lacks: \w+ in row \d\."):
        refuse_erasing(path, [table, table[3:]], ["cost"], None)
    table = table.assign(**picks[list(typed)], status="done")
    refuse_erasing(path, [table, table[3:]], ["cost"], None)


def test_our_own_output_is_replaced_after_the_table_has_moved_on(path):
    write_table(PICKS, path)
    table = TABLE.assign(y=3.0, cost=1.0, status="done")
    refuse_erasing(path, [table, table[:1].assign(stratum=1)], ["cost"], None)


@pytest.mark.parametrize("sheet", ["results", None])
def test_another_sheet_or_a_remark_is_kept(tmp_path, sheet):
    write_table(PICKS, path := tmp_path / "next.xlsx")
    book = openpyxl.load_workbook(path)
    (book.create_sheet(sheet) if sheet else book.active).append(["Note: b gave 50"])
    book.save(path)
    with pytest.raises(ValueError, match="is not replaced, as it may hold results"):
        refuse_erasing(path, [TABLE, PICKS], ["y"], None)


def test_a_front_of_means_and_bare_numbers_is_our_own(path):
    table = TABLE.assign(id=list("aabc"), x=[1, 1, 2, 3], y=["1 nM", "2 nM", "3.2 ± 1 nM", ""])
    front = table[1:3].assign(y=[1.5, 3.2], stratum=1, n=[2, 1])
    write_table(front, path)
    refuse_erasing(path, [table, front[:0]], ["y"], None)
    write_table(front.assign(y=[1.5, 3.3]), path)
    with pytest.raises(ValueError, match="lacks: y in row"):
        refuse_erasing(path, [table, front[:0]], ["y"], None)


BEST = TABLE[:1].assign(stratum=1, why="best y, balanced, better cost", ties="3, 14")
OURS = [
    PICKS.assign(reason=["expected best y", "fills a gap"]),
    BEST,
    BEST.assign(y=1.25, n=2, p_front=0.5, ties="3"),
    pd.DataFrame({"column": ["x"], "y_share": 1.0}),
    pd.DataFrame({"outcome": "y", "value": ["THF", "2"], "predicted": 0.5, "n": 3}),
]


@pytest.mark.parametrize("old", OURS)
def test_one_command_replaces_what_another_wrote(path, old):
    write_table(old, path)
    for new in OURS:
        refuse_erasing(path, [TABLE, new], ["y", "cost"], None)


@pytest.mark.parametrize(
    ("old", "name"),
    [
        (PICKS.assign(reason=["expected best y, but cloudy", "explores"]), "reason"),
        (TABLE.assign(reason="explores"), "reason"),
        (PICKS.assign(y_pred=["1.25", "too high"]), "y_pred"),
        (BEST.assign(why="cheap"), "why"),
        (BEST.assign(ties="ask Kim"), "ties"),
        (TABLE.assign(value=3), "value"),
        (OURS[3].assign(notes="as expected"), "notes"),
        (OURS[3].assign(column="C18"), "column"),
    ],
)
def test_words_of_the_user_are_kept_under_any_of_our_headings(path, old, name):
    write_table(old, path)
    for new in OURS:
        with pytest.raises(ValueError, match=f"lacks: {name} in row"):
            refuse_erasing(path, [TABLE, new], ["y", "cost"], None)
