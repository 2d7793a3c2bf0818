import sys

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from botorch_pareto_shell import Campaign, CandidatePool
from botorch_pareto_shell.features.kinds import formulas, kind_of
from botorch_pareto_shell.features.kinds.descriptors import Scale
from botorch_pareto_shell.features.kinds.stoichiometry import ELEMENTS, parse_formula
from botorch_pareto_shell.tables.reading.cells import tidy

MASSES = {"Ti": 48.0, "Al": 27.0, "V": 51.0, "Fe": 56.0, "Ni": 59.0, "Pt": 195.0, "O": 16.0}
HALIDES = [m + x for m in ("Li", "Na", "K", "Rb", "Cs") for x in ("F", "Cl", "Br", "I")]


@pytest.mark.parametrize(
    ("text", "amounts"),
    [
        ("Ba(CdAs)2", {"Ba": 1, "Cd": 2, "As": 2}),
        ("K4[Fe(CN)6]", {"K": 4, "Fe": 1, "C": 6, "N": 6}),
        ("La₀.₇Sr₀.₃MnO₃₋δ", {"La": 0.7, "Sr": 0.3, "Mn": 1, "O": 3}),
        ("La2/3Sr1/3MnO3", {"La": 2, "Sr": 1, "Mn": 3, "O": 9}),
        *[(f"CuSO4{dot}5H2O", {"Cu": 1, "S": 1, "O": 9, "H": 10}) for dot in "·.*• "],
        ("CaSO4.0.5H2O", {"Ca": 1, "S": 1, "O": 4.5, "H": 1}),
        ("FA0.5MA0.5PbI3", {"C": 1, "H": 5.5, "N": 1.5, "Pb": 1, "I": 3}),
        ("BAs", {"B": 1, "As": 1}),
        ("KOAc", {"K": 1, "C": 2, "H": 3, "O": 2}),
        ("SiP1e-05", {"Si": 1, "P": 1e-5}),
        ("Ti-6Al-4V", {"Ti": 90 / 48, "Al": 6 / 27, "V": 4 / 51}),
        ("Ti-6Al-4V (at.%)", {"Ti": 90, "Al": 6, "V": 4}),
        ("Fe70Ni30 wt%", {"Fe": 70 / 56, "Ni": 30 / 59}),
        ("5 wt% Pt/TiO2", {"Pt": 5 / 195, "Ti": 95 / 80, "O": 190 / 80}),
        *[
            (text, {"Fe": 7, "Ni": 3})
            for text in ("70Fe30Ni", "Fe 70 Ni 30", "Fe:0.7, Ni:0.3", "Fe70% Ni30%", "Fe-30at%Ni")
        ],
        *[
            (text, {"Si": 7, "Na": 6, "O": 17})
            for text in ("70SiO2-30Na2O", "70SiO2·30Na2O", "70SiO2 30Na2O", "SiO2(70)Na2O(30)")
        ],
        ("Al2O3/20SiO2", {"Al": 160, "Si": 20, "O": 280}),
        ("Al2O3/5SiO2", {"Al": 190, "Si": 5, "O": 295}),
        ("Ti6Al4V", {"Ti": 90 / 48, "Al": 6 / 27, "V": 4 / 51}),
        ("Pd(OAc)2", {"Pd": 1, "C": 4, "H": 6, "O": 4}),
        ("AcOH", {"C": 2, "H": 4, "O": 2}),
        ("Nd2Fe14B", {"Nd": 2, "Fe": 14, "B": 1}),
        ("ZnO:Al", {"Zn": 99, "O": 99, "Al": 1}),
        ("Y2O3:Eu³⁺", {"Y": 198, "O": 297, "Eu": 1}),
        ("Fe:Ni", {"Fe": 1, "Ni": 1}),
        ("SiO2-0.3Na2O", {"Si": 7, "Na": 6, "O": 17}),
    ],
)
def test_a_formula_is_read_as_it_is_meant(text, amounts):
    total = sum(amounts.values())
    assert parse_formula(tidy(text), MASSES) == pytest.approx(
        {s: n / total for s, n in amounts.items()}
    )


@pytest.mark.parametrize(
    "text", ["", "steel", "Qq2O", "Fe(O", "FeO)", "()", "Fe0", "Fe-120Ni", "7"]
)
def test_other_text_is_no_formula(text):
    assert parse_formula(text) is None


@given(st.text("FeOHNiCl0125./()[]-·%: ,wt", max_size=14))
def test_any_text_gives_fractions_or_nothing(text):
    amounts = parse_formula(text, dict.fromkeys(ELEMENTS, 2.0))
    assert amounts is None or sum(amounts.values()) == pytest.approx(1)


@pytest.mark.parametrize(
    ("cells", "kind"),
    [
        ("Mn Ce Y absent", "formula"),
        ("SiO2 TiO2 BN ZSM-5 MgO", "formula"),
        ("H2O CO2 NH3 CH4", "formula"),
        ("Fe50Ni50 Fe60Ni40 Fe70Ni30", "formula"),
        ("V1W99 V2W98 V3W97", "formula"),
        ("V2O5 B2O3 Y2O3", "formula"),
        ("Co1-B1 Co1-B2 Co2-B1", "category"),
        ("B23K4 B24K7 C23K9", "category"),
        ("S1.1 S1.2 S2.1", "category"),
        ("HeLa CHO HEK293 U2OS K562 PC3 HCC1937", "category"),
        ("B1 S12 K3", "category"),
        ("Co1 Co2 Ni1", "category"),
        ("PC12 PC13 PC14", "category"),
        ("P1W3 P2W3 P2W4", "category"),
        ("NO YES", "category"),
        ("No Yes In", "category"),
        ("B C F H", "category"),
        ("US UK CN IN", "category"),
    ],
)
def test_labels_are_not_formulas(cells, kind):
    assert kind_of(pd.Series(cells.split() * 3, name="x")) == kind


def test_the_statistics_are_those_of_a_plain_loop():
    parsed = [parse_formula(text) for text in ("Bi2Te3", "Fe", "Ca0.9Y0.1MnO3", "NaCl")]
    found, table = formulas._statistics(*formulas._atoms(parsed)), formulas.element_table()
    assert table.loc["Fe", ["atomic_number", "d_valence", "unfilled"]].tolist() == [26, 6, 4]
    assert table["atomic_number"].tolist() == list(range(1, 97))
    for row, amounts in zip(found, parsed, strict=True):
        w, expected = np.array(list(amounts.values())), []
        for name in formulas.PROPERTIES:
            x = table.loc[list(amounts), name].to_numpy()
            spread, commonest = w @ abs(x - w @ x), x[w == w.max()].mean()
            expected += [w @ x, spread, x.min(), x.max(), np.ptp(x), commonest]
        np.testing.assert_allclose(row, [*expected, len(w), -w @ np.log(w), w.max()], 1e-5, 1e-8)


def test_a_model_of_formulas_predicts_compounds_that_it_has_not_seen():
    radius = formulas.element_table()["covalent_radius_cordero"]
    truth = pd.Series([radius[list(parse_formula(each))].sum() for each in HALIDES])
    campaign = Campaign(pd.DataFrame({"salt": HALIDES}).assign(y=truth[::3]), {"y": "max"})
    assert campaign.pool.report == "Features: salt (as formula)."
    assert campaign.predict()["y_pred"].corr(truth) > 0.9
    new = campaign.pool.encode(pd.DataFrame({"salt": ["Cl2Na2", "MgO"]}))
    assert new[0].equal(campaign.pool.X[HALIDES.index("NaCl")])
    with pytest.raises(ValueError, match="row 1: expected a chemical formula, got 'brine'"):
        campaign.pool.encode(pd.DataFrame({"salt": ["NaCl", "brine"]}))


def test_the_levels_of_a_factor_keep_their_labels():
    pool = CandidatePool(pd.DataFrame({"support": ["SiO2", "TiO2", "MgO", "BEA", "absent"] * 3}))
    assert [block.kind for block in pool.layout] == ["category", "descriptors"]
    assert pool.X[:5, :5].tolist() == np.eye(5).tolist()
    assert pool.report.endswith("not described: 'BEA' in support, row 3.")


def test_a_cell_that_is_no_formula_is_named_and_marked():
    with pytest.warns(UserWarning, match="'NaCI2x' in salt, row 20"):
        pool = CandidatePool(pd.DataFrame({"salt": [*HALIDES, "NaCI2x"]}))
    assert pool.X[:, 1].tolist() == [0] * 20 + [1]
    assert pool.X[:20, 2:].equal(CandidatePool(pd.DataFrame({"salt": HALIDES})).X)


def test_without_element_data_a_factor_is_labels_and_a_list_asks_for_it(monkeypatch):
    formulas.element_table.cache_clear()
    for name in ("mendeleev", "mendeleev.fetch"):
        monkeypatch.setitem(sys.modules, name, None)
    pool = CandidatePool(pd.DataFrame({"metal": ["Fe", "Co", "Ni"] * 3}))
    assert [block.kind for block in pool.layout] == ["category"]
    assert "'formulas' extra" in pool.report
    with pytest.raises(ModuleNotFoundError, match="'formulas' extra"):
        CandidatePool(pd.DataFrame({"salt": HALIDES}))


def test_descriptors_that_add_nothing_are_dropped_and_a_giant_squeezes_no_other():
    x = np.r_[np.arange(99.0), 1e6]
    values = np.c_[np.ones(100), x, 3 * x, -x, np.full(100, np.nan), x == 5]
    scaled = Scale(values)(values)
    assert scaled.shape == (100, 2)
    assert 0.5 < scaled[98, 0] < scaled[99, 0] == 1
    assert scaled[:, 0].std() == pytest.approx(1 / 6, abs=0.01)
    assert (scaled[:, 1] > 0.5).tolist() == (x == 5).tolist()


@pytest.mark.parametrize("repeats", [1, 3])
def test_formulas_that_differ_keep_different_features(repeats):
    phases = [f"{phase}-{salt}" for phase in "\u03b1\u03b2\u03b3" for salt in HALIDES]
    cells = [*phases, "BuOH", "tBuOH", "EtOEt"]
    pool = CandidatePool(pd.DataFrame({"solid": cells * repeats}))
    assert (pool.kinds, len(pool.X.unique(dim=0))) == ({"solid": "formula"}, len(cells))
    assert pool.encode(pool.table[::-1]).equal(pool.X.flip(0))
    assert pool.encode(pd.DataFrame({"solid": ["MgO"]})).isfinite().all()


def test_a_stray_spelling_joins_its_formula_unless_it_is_another():
    cells = ["k2co3", "NaOH.", "Co", *["K2CO3", "NaOH", "CO"] * 5]
    pool = CandidatePool(pd.DataFrame({"base": cells}))
    assert (pool.X[:3] == pool.X[3:6]).all(1).tolist() == [True, True, False]
    assert "'k2co3' read as 'K2CO3' in base" in pool.report
