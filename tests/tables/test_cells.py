import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from botorch_pareto_shell.tables.reading.cells import find_column, read_numbers
from botorch_pareto_shell.tables.reading.outcomes import read_outcome


@given(st.lists(st.floats(allow_infinity=False), max_size=6), st.sampled_from(["", " Pending"]))
def test_numbers_in_text_are_read_to_the_last_digit(numbers, word):
    table = pd.DataFrame({"y": [*(f" {number!r}\xa0" for number in numbers), word]})
    cells = read_outcome(table.y)
    np.testing.assert_array_equal(cells.values, [*numbers, np.nan])
    assert cells.pending.tolist() == [False] * len(numbers) + [bool(word)]


@pytest.mark.parametrize("typed", ["1O.5", "1.2.3", "10²", "1_000", "0x1F", "#DIV/0!", "5 mg"])
def test_what_only_looks_like_a_number_is_named(typed):
    with pytest.raises(ValueError, match=f"'x', row 1: expected a number, got '{typed}'"):
        read_numbers(pd.Series(["1", typed], name="x"))


def test_a_name_is_found_in_any_case_and_spacing_unless_two_fit():
    assert find_column("band gap", ["x", "Band\xa0 Gap "]) == "Band\xa0 Gap "
    assert find_column("t", ["t", "T"]) == "t"
    with pytest.raises(ValueError, match="fits several columns: 'Co', 'CO'"):
        find_column("co", ["Co", "CO"])
