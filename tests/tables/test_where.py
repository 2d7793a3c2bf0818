import operator

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from botorch_pareto_shell.tables.reading.where import rows_meeting

TABLE = pd.DataFrame(
    {
        "temp": [90, 105, 120, None],
        "ligand": ["XPhos", "2,2'-bipy", "C=O", "salt and pepper"],
        "Time in h": ["1", "2.0", "2", "8"],
        "wash and dry": ["yes", "no", "yes", ""],
        "hold": ["30 min", "60 min", "90 min", "0"],
        "lot": ["007", "7", "1.10", "1.1"],
        "x": [0.1, 0.1 + 0.2, 100.0, 105.0],
        "metal": ["Co", "CO", "Ni", None],
        "dopant": ["Co", "Ni", "Ni", None],
        "ok": [True, False, True, False],
        "quality": ["poor", "good", "fair", "good"],
    },
    index=[7, 5, 3, 1],
)


@pytest.mark.parametrize(
    ("condition", "rows"),
    [
        (None, [0, 1, 2, 3]),
        ("temp <= 105", [0, 1]),
        ("105>temp", [0]),
        ("90 < TEMP ≤ 120", [1, 2]),
        ("temp = 105", [1]),
        ("105 == temp", [1]),
        ("temp != 105", [0, 2, 3]),
        ('temp == ""', [3]),
        ("temp in [90, 120,]", [0, 2]),
        ("ligand != xphos", [1, 2, 3]),
        ("ligand == 2,2'-bipy", [1]),
        ("ligand == C=O", [2]),
        ("ligand == 'salt and pepper'", [3]),
        ("""ligand not in ("2,2'-bipy", C=O)""", [0, 3]),
        ("time in h == 2", [1, 2]),
        ("`Time in h` in (1, 8)", [0, 3]),
        ("wash and dry and temp > 90", [2]),
        ("not 'wash and dry'", [1]),
        ("ok == no & x > 1", [3]),
        ("hold >= 60 minutes", [1, 2]),
        ("hold == 30", [0]),
        ("lot == 007", [0]),
        ("lot == 1.10", [2]),
        ("x <= 0.3", [0, 1]),
        ("x == 0.3", [1]),
        ("metal == Co", [0]),
        ("metal == dopant", [0, 2]),
        ("metal <> dopant", [1, 3]),
        ("x < temp", [0, 1, 2]),
        ("quality >= fair", [1, 2, 3]),
        (["temp >= 105", "ligand != C=O"], [1]),
    ],
)
def test_a_condition_picks_these_rows(condition, rows):
    met = rows_meeting(TABLE, condition, {"quality": ["poor", "fair", "good"]})
    assert np.flatnonzero(met).tolist() == rows


@pytest.mark.parametrize(
    ("condition", "message"),
    [
        ("tmep <= 105", "no column 'tmep'. Did you mean 'temp'"),
        ("90 < tmep", "Did you mean 'temp'"),
        ("ligand != XPos", "no ligand of 'XPos'. Did you mean 'XPhos'"),
        ("ligand in (XPhos, SPhos)", "'SPhos'"),
        ("temp == 95", "no temp of '95'"),
        ("metal == co", "no metal of 'co'"),
        ("ligand < 3", "Expected numbers in one unit in 'ligand'"),
        ("hold < 1 h", "1 h is in h, but 'hold' is in min"),
        ("temp < 90 or x > 1", "in quotes"),
        ("temp <", "Expected a form"),
        ("temp =< 3", "Expected a form|no column"),
        ("temp ==", "Expected a level"),
        ("temp", "yes or no"),
        ("temp in 90, 105", "Expected a form"),
        ("", "Expected a form"),
        ("print(1) > 0", "no column"),
        ({"temp": 90}, "as text"),
        ([3], "as text"),
    ],
)
def test_a_bad_condition_is_named(condition, message):
    with pytest.raises(ValueError, match=message):
        rows_meeting(TABLE, condition)


SIGNS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
SIGNS |= {"==": operator.eq, "!=": operator.ne}


@given(st.lists(st.integers(-9, 9), min_size=1), st.sampled_from(list(SIGNS)), st.booleans())
def test_comparisons_agree_with_python(numbers, sign, as_text):
    a, b = pd.Series(numbers) / 4, pd.Series(numbers[::-1]) / 4
    table = pd.DataFrame({"a": a, "b": b}).astype(str if as_text else float)
    for text, expected in [
        (f"a {sign} {a[0]}", SIGNS[sign](a, a[0])),
        (f"{a[0]}{sign}a", SIGNS[sign](a[0], a)),
        (f"a {sign} b", SIGNS[sign](a, b)),
    ]:
        assert rows_meeting(table, text).tolist() == expected.tolist()
