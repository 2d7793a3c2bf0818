import numpy as np
import pytest

from botorch_pareto_shell.tables.extremes import far_sides

USUAL = [3.2, 1.8, 5.2, 8, 11.9, 52.4, 21, 32.6, 13.1, 71.7, 19.1, 29.7, 42.4, 17, np.nan]
MOSTLY_LOW = [0, 0.5, 1, 1.5, 2, 2, 3, 3, 4, 22.8, 29.7, 32.6, 42.4, 52.4, 71.7]


@pytest.mark.parametrize(
    ("others", "typed"),
    [
        (USUAL, [19_100]),
        (USUAL, [19_100, 22_800]),
        ([*USUAL, 25], [19_100, 1e12, 8000]),
        (USUAL, [19_100, -22_800]),
        (MOSTLY_LOW, [19_100]),
    ],
)
def test_typing_errors_do_not_hide_each_other(others, typed):
    assert far_sides(np.r_[typed, others]).tolist() == [*np.sign(typed), *[0] * len(others)]


def test_long_tails_and_the_actives_of_a_screen_are_not_far():
    rng = np.random.default_rng(0)
    assert not far_sides(np.r_[rng.uniform(0, 5, 20), 80, 90, 95]).any()
    assert np.mean([far_sides(10 ** rng.normal(0, 1.5, 20)).any() for _ in range(300)]) < 0.02
