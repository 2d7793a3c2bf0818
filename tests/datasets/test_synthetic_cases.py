from math import cos, pi, sin

import numpy as np
import pytest
from sklearn.neighbors import NearestNeighbors

from botorch_pareto_shell import strata
from botorch_pareto_shell.datasets import SYNTHETIC, islands, synthetic

APPENDIX = {
    "linear": ((1, 1), lambda a, b: (a - b, a + b)),
    "circular": ((1, pi / 2), lambda a, b: (a * cos(b), a * sin(b))),
    "hyperbolic": ((10, 10), lambda a, b: (1 / a, 1 / b)),
    "bat": ((1, pi / 2), lambda a, b: [(a + 2 * abs(b - pi / 4)) * f(b) for f in (cos, sin)]),
}


@pytest.mark.parametrize("name", SYNTHETIC)
def test_cases_follow_the_papers_appendix(name):
    upper, outcomes = APPENDIX[name]
    table = synthetic(name)
    assert list(table) == ["x1", "x2", "y1", "y2"]
    np.testing.assert_allclose(table[["x1", "x2"]].max(), upper, rtol=0.01)
    expected = [outcomes(row.x1, row.x2) for row in table.itertuples()]
    np.testing.assert_allclose(table[["y1", "y2"]], expected)


def test_the_hyperbolic_front_is_the_sparse_one():
    sizes = {n: int((strata(synthetic(n)[["y1", "y2"]]) == 1).sum()) for n in SYNTHETIC}
    assert sizes.pop("hyperbolic") * 3 < min(sizes.values())


def test_a_seed_fixes_the_table():
    assert synthetic("bat", 50, seed=1).equals(synthetic("bat", 50, seed=1))
    assert not synthetic("bat", 50, seed=1).equals(synthetic("bat", 50, seed=2))


def test_bad_arguments_are_named():
    with pytest.raises(ValueError, match="Did you mean 'circular'"):
        synthetic("circle")
    with pytest.raises(ValueError, match="n_rows"):
        islands(0)


def test_island_hits_are_rare_and_have_hits_for_neighbours():
    table = islands()
    hit = table["hit"].to_numpy()
    nearest = NearestNeighbors(n_neighbors=1).fit(table[["x1", "x2"]]).kneighbors()[1][:, 0]
    assert 0.03 < hit.mean() < 0.07
    assert hit[nearest][hit == 1].mean() > 0.5
