import itertools
import sys

import numpy as np
import pandas as pd
import pytest
import torch

from botorch_pareto_shell import Campaign, CandidatePool
from botorch_pareto_shell.features.kinds import molecules
from botorch_pareto_shell.files import cache
from botorch_pareto_shell.models.gp.tanimoto import FingerprintTerms, tanimoto

pytest.importorskip("rdkit")

CORES = ["c1ccccc1", "C1CCCCC1", "c1ccncc1", "C(=O)O", "N(C)C", "S(=O)(=O)N"]
SMILES = ["C" * n + core for n, core in itertools.product(range(1, 9), CORES)]


def kinds(table):
    return CandidatePool(table).kinds


def morgan_counts(smiles):
    return molecules.describe_molecules(smiles)[0]


def fingerprints(pool, X):
    return X[:, : pool.layout[0].stop]


def test_similarities_are_those_of_the_whole_fingerprints_for_new_molecules_too():
    pool = CandidatePool(pd.DataFrame({"SMILES": SMILES}))
    new = ["FC(F)(F)c1ccccc1Br", SMILES[3]]
    whole, other = (torch.tensor(morgan_counts(s)).double() for s in (SMILES, new))
    assert pool.layout[0].stop < 200
    found = tanimoto(
        *(fingerprints(pool, X) for X in (pool.encode(pd.DataFrame({"SMILES": new})), pool.X))
    )
    torch.testing.assert_close(found, tanimoto(other, whole))


def test_the_gps_terms_are_those_of_the_whole_fingerprints_for_a_new_molecule():
    pool, new = CandidatePool(pd.DataFrame({"SMILES": SMILES})), ["BrCCN=S"]
    whole, other = (torch.tensor(morgan_counts(s)).double() for s in (SMILES, new))
    X, x = (fingerprints(pool, X) for X in (pool.X, pool.encode(pd.DataFrame({"SMILES": new}))))
    assert x[0, -1] > 2
    whole, other = (torch.nn.functional.pad(counts, (0, 1)) for counts in (whole, other))
    found = FingerprintTerms([slice(None)], X).with_variances(X, x)
    torch.testing.assert_close(
        found, FingerprintTerms([slice(None)], whole).with_variances(whole, other)
    )


def test_two_spellings_of_a_molecule_are_the_same_and_size_counts():
    a, b, short, long = morgan_counts(["OCC", "C(C)O", "C" * 10, "C" * 20])
    assert (a == b).all()
    assert ((short > 0) == (long > 0)).all()
    assert long.sum() > short.sum()


def test_any_column_of_smiles_serves_and_look_alikes_stay_categories():
    table = pd.DataFrame(
        {
            "ligand": CORES * 2,
            "gas": ["CO", "NO", "N", "O"] * 3,
            "grade": ["C1", "C2", "B1"] * 4,
            "rating": ["CC", "CCC", "BB", "AA"] * 3,
            "labelled": pd.Categorical(CORES * 2),
        }
    )
    assert kinds(table) == dict.fromkeys(table, "category") | {"ligand": "molecule"}


def test_an_empty_fragment_is_a_candidate():
    pool = CandidatePool(pd.DataFrame({"substituent": [*CORES, None]}))
    assert pool.usable.all()


def test_a_string_that_does_not_parse_is_named_and_set_aside():
    table = pd.DataFrame({"smiles": ["C1CC", "not one", None, *SMILES[:8]], "y": np.nan})
    table.loc[[0, 3, 4, 5], "y"] = [1e6, 1.0, 2.0, 3.0]
    with pytest.warns(UserWarning, match=r"row 0 \('C1CC'\), row 1 \('not one'\), row 2"):
        campaign = Campaign(table, {"y": "max"})
    with pytest.warns(UserWarning, match="Only 5 of the 7"):
        picks = campaign.suggest(7)
    assert sorted(picks.index) == [6, 7, 8, 9, 10]
    assert picks["y_pred"].max() < 100
    assert campaign.predict([1, 6])["y_pred"].isna().tolist() == [True, False]


def test_a_smiles_column_without_a_molecule_is_refused():
    with pytest.raises(ValueError, match="'smiles', but none parses"):
        CandidatePool(pd.DataFrame({"smiles": ["aspirin", "caffeine"]}))


def test_fingerprints_are_computed_once_and_serve_a_front(monkeypatch):
    truth = pd.DataFrame({"smiles": SMILES})
    truth["size"], truth["nitrogen"] = (
        truth.smiles.str.count("[Cc]"),
        truth.smiles.str.count("[Nn]"),
    )
    campaign = Campaign(truth.assign(size=None, nitrogen=None), {"size": "max", "nitrogen": "max"})
    monkeypatch.setattr(molecules, "describe_molecules", None)
    for _ in range(4):
        campaign.observe(truth.loc[campaign.suggest(4).index])
    assert SMILES.index("C" * 8 + "c1ccncc1") in campaign.front().index
    assert campaign.predict()["size_pred"].corr(truth["size"]) > 0.8


def test_a_search_among_molecules_is_greedy_unless_rollout_is_asked_for():
    table = pd.DataFrame({"smiles": SMILES, "active": [1, 0, 0, 1, 0] + [None] * 43})
    # With any other model, auto is greedy whatever the features.
    auto, rollout = (
        Campaign(table, hit="active", budget=30, method=method, model="neighbors").preview().iloc[0]
        for method in ("auto", "rollout")
    )
    assert auto.acq_value == pytest.approx(auto.p_hit)
    assert rollout.acq_value > 1


def test_without_rdkit_fragments_are_categories_and_molecules_ask_for_it(monkeypatch):
    for name in ("rdkit", "rdkit.Chem"):
        monkeypatch.setitem(sys.modules, name, None)
    pool = CandidatePool(pd.DataFrame({"ligand": CORES * 3}))
    assert pool.layout[0].kind == "category"
    assert "RDKit" in pool.report
    with pytest.raises(ModuleNotFoundError, match="chemistry"):
        CandidatePool(pd.DataFrame({"smiles": SMILES}))


CHAINS = [f"{a}{'C' * n}{b}" for a in ("O", "N", "F") for n in range(1, 9) for b in ("", "Cl", "S")]


def test_fingerprints_are_the_same_from_several_processes(monkeypatch):
    expected = morgan_counts([*CHAINS, "not one"])
    monkeypatch.setattr(molecules, "_CHUNK", 10)
    monkeypatch.setattr(molecules, "_PARALLEL_FROM", 2)
    assert (morgan_counts([*CHAINS, "not one"]) == expected).all()


@pytest.mark.parametrize(
    "goal",
    [{"objectives": {"y": "max"}}, {"objectives": {"y": 9}, "method": "pnd"}, {"hit": "y > 8"}],
)
def test_a_pool_of_molecules_stays_packed_and_gives_the_same_picks(goal):
    table = pd.DataFrame({"smiles": CHAINS})
    results = pd.DataFrame({"y": table["smiles"].str.len()})[::7]
    packed, plain = CandidatePool(table), CandidatePool(table)
    plain.packed = plain.X
    picks = [
        Campaign(table, features=p, results=results, **goal).preview(3) for p in (packed, plain)
    ]
    pd.testing.assert_frame_equal(*picks)
    assert packed.fingerprint == plain.fingerprint
    assert packed.packed.dtype == torch.uint8
    assert "X" not in vars(packed)


def test_descriptors_follow_the_molecule_and_a_new_row_gets_those_of_the_pools():
    table = pd.DataFrame({"smiles": CHAINS})
    pool = CandidatePool(table)
    assert [block.kind for block in pool.layout] == ["fingerprint", "descriptors"]
    descriptors = pool.X[:, pool.layout[1].start :]
    assert ((descriptors >= 0) & (descriptors <= 1)).all()
    chem, library = (pytest.importorskip(f"rdkit.Chem{name}") for name in ("", ".Descriptors"))
    weights = np.array([library.MolWt(chem.MolFromSmiles(each)) for each in CHAINS])
    np.testing.assert_allclose(
        descriptors[:, 0], 0.5 + (weights - weights.mean()) / weights.std() / 6, atol=0.002
    )
    assert pool.encode(table).equal(pool.X)
    assert pool.encode(pd.DataFrame({"smiles": ["C(O)C"]})).equal(pool.take([CHAINS.index("OCC")]))


@pytest.mark.parametrize("blank", [None, "", "none", "-"])
def test_a_row_without_a_cosolvent_is_a_candidate(blank):
    rows = itertools.product(["CCO", "CC#N"], ["O", "CO", blank, blank, blank], [40, 60])
    table = pd.DataFrame(rows, columns=["solvent_smiles", "cosolvent_smiles", "temp"])
    pool = CandidatePool(table)
    assert pool.features == list(table)
    assert pool.usable.all()
    assert "Blanks read as no molecule: cosolvent_smiles (12)" in pool.report
    labelled = CandidatePool(table.astype({"cosolvent_smiles": "category"}))
    assert labelled.kinds["cosolvent_smiles"] == "category"


def test_a_molecules_formula_is_left_out_beside_it():
    table = pd.DataFrame({"smiles": ["C" * n + "O" for n in range(2, 9)]})
    table["formula"] = [f"C{n}H{2 * n + 2}O" for n in range(2, 9)]
    assert CandidatePool(table).left_out == {"formula": "the formula of a molecule"}


@pytest.fixture
def computed(monkeypatch):
    """The strings that RDKit is given, with chunks small enough for ``CHAINS`` to be cached."""
    strings, describe = [], molecules._describe
    monkeypatch.setattr(molecules, "_describe", lambda s: strings.extend(s) or describe(s))
    monkeypatch.setattr(molecules, "_CHUNK", 24)
    monkeypatch.setattr(molecules, "_CACHED_FROM", 24)
    return strings


def test_a_later_pool_computes_only_what_is_new(computed, monkeypatch):
    first = CandidatePool(pd.DataFrame({"smiles": CHAINS}))
    assert CandidatePool(first.table).X.equal(first.X)
    CandidatePool(pd.DataFrame({"smiles": [*CHAINS, "CBr"]}))
    assert computed == [*CHAINS, "CBr"]
    monkeypatch.setattr("rdkit.__version__", "1999.1")
    CandidatePool(first.table)
    assert computed == [*CHAINS, "CBr", *CHAINS]


def test_a_damaged_or_unwritable_cache_changes_no_feature(computed, monkeypatch):
    first = CandidatePool(pd.DataFrame({"smiles": CHAINS}))
    cut, flipped, _ = cache.folder().iterdir()
    cut.write_bytes(cut.read_bytes()[:-3])
    flipped.write_bytes(flipped.read_bytes()[:-1] + bytes([flipped.read_bytes()[-1] ^ 1]))
    assert CandidatePool(first.table).X.equal(first.X)
    assert len(computed) == len(CHAINS) + 48
    monkeypatch.setenv("PARETO_SHELL_CACHE", str(cut))
    assert CandidatePool(first.table).X.equal(first.X)


def test_the_cache_stays_within_its_size(computed, monkeypatch):
    monkeypatch.setattr(cache, "MAX_BYTES", 5000)
    CandidatePool(pd.DataFrame({"smiles": CHAINS}))
    sizes = [path.stat().st_size for path in cache.folder().iterdir()]
    assert 0 < len(sizes) < 3
    assert sum(sizes) <= 5000
