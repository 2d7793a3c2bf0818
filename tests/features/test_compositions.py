import numpy as np
import pandas as pd
import pytest

from botorch_pareto_shell.features.compositions import composition_features

pytest.importorskip("matminer")


def test_features_keep_the_index_and_match_a_sum_by_hand():
    features = composition_features(pd.Series(["NaCl", "Bi2Te3", "Na2Cl2"], index=list("abc")))
    assert features.shape == (3, 142)
    assert features.loc["b", "x_mean_Number"] == pytest.approx((2 * 83 + 3 * 52) / 5)
    np.testing.assert_allclose(features.loc["a"], features.loc["c"])


@pytest.mark.parametrize("cell", ["Qq2O", "steel", "", None, 3.0])
def test_a_cell_that_is_no_formula_is_named_by_its_row(cell):
    with pytest.raises(ValueError, match="in row 7"):
        composition_features(pd.Series(["NaCl", cell], index=[3, 7], dtype=object))


def test_features_match_those_of_the_real_thermoelectrics(real_table):
    table = real_table("thermoelectrics.csv").head(40)
    theirs = table.filter(like="x_").drop(columns="x_temperature")
    ours = composition_features(table["formula"])
    np.testing.assert_allclose(ours[theirs.columns], theirs, rtol=1e-5, atol=1e-9)
