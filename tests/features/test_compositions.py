"""matminer needs pandas 2. Without it, our own part is tested on a stand-in for its featurisers."""

import sys
from importlib.util import find_spec
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

from botorch_pareto_shell.features.compositions import composition_features
from botorch_pareto_shell.features.kinds.stoichiometry import ELEMENTS, parse_formula

HAS_MATMINER = find_spec("matminer") is not None


def composition(formula, strict):
    if formula and not parse_formula(formula):
        raise ValueError(formula)
    return SimpleNamespace(shares=parse_formula(formula), num_atoms=len(formula))


def featuriser(label, of_element):
    def featurize(compound):
        return [sum(share * of_element(symbol) for symbol, share in compound.shares.items())]

    return lambda *_, **__: SimpleNamespace(feature_labels=lambda: [label], featurize=featurize)


@pytest.fixture(autouse=True)
def _stand_in(monkeypatch):
    number = featuriser("MagpieData mean Number", lambda symbol: ELEMENTS.index(symbol) + 1)
    featurisers = SimpleNamespace(
        Stoichiometry=featuriser("1-norm", lambda symbol: 1),
        ElementProperty=SimpleNamespace(from_preset=number),
        ValenceOrbital=featuriser("avg s valence electrons", lambda symbol: 2),
    )
    if not HAS_MATMINER:
        monkeypatch.setitem(sys.modules, "matminer.featurizers.composition", featurisers)
        monkeypatch.setitem(sys.modules, "pymatgen.core", SimpleNamespace(Composition=composition))


def test_features_keep_the_index_and_match_a_sum_by_hand():
    features = composition_features(pd.Series(["NaCl", "Bi2Te3", "Na2Cl2"], index=list("abc")))
    assert features.shape == (3, 142 if HAS_MATMINER else 3)
    assert features.columns.str.fullmatch(r"x_\w+").all()
    assert features.loc["b", "x_mean_Number"] == pytest.approx((2 * 83 + 3 * 52) / 5)
    np.testing.assert_allclose(features.loc["a"], features.loc["c"])


@pytest.mark.parametrize("cell", ["Qq2O", "steel", "", None, 3.0])
def test_a_cell_that_is_no_formula_is_named_by_its_row(cell):
    with pytest.raises(ValueError, match="in row 7"):
        composition_features(pd.Series(["NaCl", cell], index=[3, 7], dtype=object))


@pytest.mark.skipif(not HAS_MATMINER, reason="needs matminer")
def test_features_match_those_of_the_real_thermoelectrics(real_table):
    table = real_table("thermoelectrics.csv").head(40)
    theirs = table.filter(like="x_").drop(columns="x_temperature")
    ours = composition_features(table["formula"])
    np.testing.assert_allclose(ours[theirs.columns], theirs, rtol=1e-5, atol=1e-9)
