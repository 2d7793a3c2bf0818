import itertools

import numpy as np
import pandas as pd
import pytest

from botorch_pareto_shell import Campaign, CandidatePool

RNG = np.random.default_rng(0)


def pool(cells, **options):
    return CandidatePool(pd.DataFrame({"x": cells}), **options)


@pytest.mark.parametrize(
    ("values", "is_log"),
    [
        ([0.001, 0.003, 0.01, 0.03, 0.1, 0.3, 1], True),
        ([1, 2, 4, 8], True),
        ([1, 10, 60, 120, 300], True),
        ([0, 0.1, 1, 10], True),
        (10 ** RNG.uniform(-3, 2, 200), True),
        (RNG.lognormal(0, 1.5, 500), True),
        (RNG.random(2000), False),
        (range(1, 1001), False),
        ([40, 60, 80, 120], False),
        ([1, 2, 3, 6, 9, 12, 15, 18], False),
        ([0, 10, 20, 30, 50, 80], False),
        ([-1, 1, 10, 100, 1000], False),
        ([1, 1000], False),
    ],
)
@pytest.mark.parametrize("repeats", [1, 7])
def test_logarithms_are_taken_where_an_expert_would(values, is_log, repeats):
    assert ("log scale" in pool(np.tile(values, repeats)).report) == is_log


def test_no_dose_is_a_step_below_the_least_dose():
    made = pool([0, 0.1, 1, 10, 100])
    np.testing.assert_allclose(made.X[:, 0], [0, 0.25, 0.5, 0.75, 1])
    new = made.encode(pd.DataFrame({"x": [0.05, 1000]}))
    np.testing.assert_allclose(new[:, 0], [0.125, 1.25])


def test_the_user_overrules_the_scale():
    np.testing.assert_allclose(pool([1, 10, 100], kinds={"x": "linear"}).X[:, 0], [0, 1 / 11, 1])
    np.testing.assert_allclose(pool([4, 6, 9], kinds={"x": "log"}).X[:, 0], [0, 0.5, 1])
    assert pool([*range(20), 900], kinds={"x": "linear"}).X[19, 0] == 19 / 900


def test_log_spaced_doses_are_suggested_as_their_logarithms_are():
    logs = pd.DataFrame(itertools.product(np.arange(-3, 2.1, 0.5), repeat=2), columns=["a", "b"])
    y = np.exp(-((logs.a + 1.5) ** 2) - (logs.b + 1) ** 2)[::6]
    picks = [Campaign(t.assign(y=y), {"y": "max"}).preview(3).index for t in (logs, 10**logs)]
    assert picks[0].equals(picks[1])


@pytest.mark.parametrize(
    ("values", "typo"),
    [
        (RNG.uniform(300, 400, 60), 3637),
        (RNG.uniform(300, 400, 60), 36.37),
        (RNG.uniform(300, 400, 60), -363.7),
        (RNG.uniform(0.1, 2, 60), 1500),
        ([25, 37] * 10, 370),
        ([1, 2, 4, 8] * 5, 8000),
    ],
)
def test_a_typing_error_is_named_and_moves_no_other_row(values, typo):
    with pytest.warns(UserWarning, match=f"{typo} in x, row {len(values)}"):
        made = pool([*values, typo])
    assert made.X[:-1].equal(pool(values).X)
    assert 0 < (made.X[-1, 0] - 0.5) * np.sign(typo - values[0]) - 0.5 < 2.5
    assert made.encode(made.table).equal(made.X)


@pytest.mark.parametrize("values", [[0] * 40 + [1] * 9 + [5], [0, *range(80, 100)]])
def test_a_rare_count_or_a_control_is_no_typing_error(values):
    np.testing.assert_allclose(pool(values).X[:, 0], np.divide(values, max(values)))


@pytest.mark.parametrize("form", ["{} K", "{}°C", "{}%", "{} µM", "{} mg/mL", "{}h", "{} cycles"])
def test_numbers_with_one_unit_are_numbers(form):
    made = pool([form.format(value) for value in (10, 15.5, 20, 30)] + ["0"])
    assert made.X.equal(pool([10, 15.5, 20, 30, 0]).X)
    assert made.encode(pd.DataFrame({"x": [form.format(60), "15"]})).tolist() == [[2], [0.5]]
    with pytest.raises(ValueError, match="row 0: expected"):
        made.encode(pd.DataFrame({"x": ["3 kg"]}))


def test_mixed_units_are_named():
    with pytest.raises(ValueError, match=r"mixes units: h \(as in row 1\), min \(as in row 0\)"):
        pool(["30 min", "1 h", "2 h"] * 3)
    with pytest.raises(ValueError, match=r"mixes units.*kinds=\{'x': 'category'\}"):
        pool(["1mM", "2M", "3mM"] * 3)


@pytest.mark.parametrize(
    "units",
    ["day,days,d", "h,hr,hours", "uM,µM,μM", "°C,° C,ºC", "mg/ml,mg / mL,mg/mL", "eq,equiv.,eq."],
)
def test_spellings_of_one_unit_are_one_unit(units):
    cells = [f"{number} {unit}" for number, unit in enumerate(units.split(","), 1)]
    assert pool(cells).X[:, 0].tolist() == [0, 0.5, 1]


@pytest.mark.parametrize(
    "levels",
    [
        *map(str.split, ["1a 2a 3a", "1g 1h 1i", "1d 1g 1h 1m", "2K 5K 10K 400", "2F 3F 4F"]),
        ["2 Me", "3 Me", "4 Me"],
        ["60 °C", "80 °C", "rt"],
    ],
)
def test_labels_that_start_with_a_number_are_labels(levels):
    assert pool(levels * 3).kinds == {"x": "category"}


def mixtures(names, total=100):
    shares = RNG.dirichlet(np.ones(2), 80).round(2) * total
    rows = [dict(zip(RNG.choice(names, 2, replace=False), row, strict=True)) for row in shares]
    return pd.DataFrame(rows).replace(0, np.nan)


@pytest.mark.parametrize(
    "table",
    [
        mixtures(list("ABCDE")),
        mixtures(list("ABCDE")).assign(temp=RNG.uniform(300, 400, 80), filler=RNG.random(80)),
        mixtures(list("ABC"), 1).join(mixtures(list("XYZ"))),
        mixtures(["oil_g", "wax_g", "gum_g", "salt_g"]).mul(RNG.uniform(1, 3, 80), axis=0),
    ],
)
@pytest.mark.parametrize("blank", [np.nan, "-"])
def test_an_ingredient_that_is_blank_is_absent(table, blank):
    written = table.astype(object).where(table.notna(), blank)
    made = CandidatePool(written)
    assert made.X.equal(CandidatePool(table.fillna(0)).X)
    assert made.encode(written).equal(made.X)
    assert "Blanks read as 0" in made.report


def test_a_blank_is_no_known_amount_unless_the_user_says_that_it_is_0():
    table = pd.DataFrame({"temp": [40, 60] * 4, "additive": [None, None, 0, 0, 1, 1, 2, 2]})
    unknown = CandidatePool(table)
    assert len(unknown.X.unique(dim=0)) == 8
    assert not unknown.zero_if_blank
    assert CandidatePool(table, zero_if_blank="additive").X.equal(CandidatePool(table.fillna(0)).X)


def test_a_true_extreme_is_learnt_apart_from_the_other_rows():
    grid = [*itertools.product([1, 2, 3, 4], range(40, 140, 2)), (24, 80), (24, 100)]
    table = pd.DataFrame(grid, columns=["hours", "T"])
    y = (4 * table.hours + table["T"] / 20)[(table.index % 13 == 0) | (table.hours == 24)]
    with pytest.warns(UserWarning, match="24 in hours"):
        campaign = Campaign(table.assign(y=y), {"y": "max"})
    rows = pd.DataFrame({"hours": [4, 5, 12, 16, 24, 48], "T": 90})
    assert (campaign.pool.encode(rows)[:, 0].diff() > 0).all()
    assert campaign.predict(rows).y_pred[[0, 4]].tolist() == pytest.approx([20.5, 100.5], abs=3)


@pytest.mark.parametrize("names", ["P V I", "a_mm b_mm c_mm", "purity_% humidity_% porosity_%"])
def test_a_property_that_is_blank_is_unknown(names):
    values = np.where(RNG.random((90, 3)) < 0.35, np.nan, RNG.uniform(20, 90, (90, 3)))
    assert not CandidatePool(pd.DataFrame(values, columns=names.split())).zero_if_blank
    assert CandidatePool(pd.DataFrame(values, columns=["Cr", "V", "Mo"])).zero_if_blank
