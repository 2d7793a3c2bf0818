import pandas as pd
import pytest

from botorch_pareto_shell.tables.reading.money import read_costs


@pytest.mark.parametrize(
    ("cells", "costs"),
    [
        ([1, 0, 2.5], [1, 0, 2.5]),
        (["$12.50", "$ 3", "7", "$.5"], [12.5, 3, 7, 0.5]),
        (["$1,200", "$300"], [1200, 300]),
        (["£1,200.50", "£0.125"], [1200.5, 0.125]),
        (["12,50 €", "1.200 €", "1\u202f300,00 €"], [12.5, 1200, 1300]),
        (["€12.50", "3€"], [12.5, 3]),
        (["CHF 1'200", "CHF 40"], [1200, 40]),
        (["8 h", "0", "1.5 h"], [8, 0, 1.5]),
    ],
)
def test_costs_are_read_as_written(cells, costs):
    assert read_costs(pd.Series(cells)).tolist() == costs


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        ([1, None], "row 1: expected a cost, .* fill it in"),
        (["$1", "n/a"], "row 1: expected a cost"),
        ([1, -2], "row 1: expected a finite cost of 0 or more"),
        ([1, float("inf")], "finite"),
        (["$1", "-$2"], "row 1: expected a cost of 0 or more"),
        (["$1", "on request"], "row 1: expected a cost of 0 or more"),
        (["$1", "$1.2k"], "row 1"),
        (["$1", ">100"], "row 1"),
        (["$1", "€2"], r"row 1: expected a cost in \$"),
        (["1.2k", "300"], "row 1: expected a cost in k"),
        (["1.200 €", "300 €"], "row 0: .* reads one way only"),
        (["1.5 €", "2,5 €"], "row 1: .* decimal mark"),
    ],
)
def test_a_cost_that_is_in_doubt_is_named(cells, message):
    with pytest.raises(ValueError, match=message):
        read_costs(pd.Series(cells, name="price"))
