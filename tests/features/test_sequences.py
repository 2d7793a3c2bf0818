import itertools

import numpy as np
import pandas as pd
import pytest

from botorch_pareto_shell import Campaign, CandidatePool
from botorch_pareto_shell.features.kinds import kind_of, sequences

RNG, RESIDUES = np.random.default_rng(0), list(sequences.AMINO_ACIDS)
PEPTIDES = ["".join(RNG.choice(RESIDUES, n)) for n in RNG.integers(5, 25, 80)]
OLIGOS = ["".join(RNG.choice(list("ACGT"), n)) for n in RNG.integers(1, 30, 40)]


def pool(cells, name="x"):
    return CandidatePool(pd.DataFrame({name: cells}))


@pytest.mark.parametrize(
    ("cells", "title"),
    [
        (PEPTIDES, "protein sequence"),
        ([each[:3] for each in PEPTIDES], "aligned protein sequence"),
        (OLIGOS, "nucleotide sequence"),
        (["acguac", "acgucc", "ucguac"], "aligned nucleotide sequence"),
        (["WT", "A2G", "A2V", "K7R", "A2G/K7R"], "aligned protein mutations"),
        (["THF", "DMF", "DCM", "NMP", "MEK"] * 3, "category"),
        (
            ["-".join(p) for p in itertools.combinations(["Fe", "Ni", "Al", "Ti", "Cr", "Mg"], 3)],
            "formula",
        ),
        (["SMALL", "LARGE", "FAST"] * 3, "category"),
    ],
)
def test_sequences_are_told_from_acronyms(cells, title):
    assert pool(cells).report == f"Features: x (as {title})."


def test_a_few_short_peptides_are_known_by_the_columns_name_in_any_spelling():
    plain = pool(["AGK", "AWK", "DGK"], "peptide")
    assert pool(["Ala-Gly-Lys", "Ac-AWK-NH2", "dgk"], "peptide").X.equal(plain.X)
    assert kind_of(pd.Series(OLIGOS, name="barcode")) == "category"


def test_each_position_that_varies_is_a_category_and_mutations_say_the_same():
    pairs = list(itertools.product("AGV", "KRDE"))
    whole = pool([f"M{a}TEYL{b}VVGAGGVG" for a, b in pairs])
    assert [b.stop - b.start for b in whole.layout if b.kind == "category"] == [3, 4]
    assert len(whole.X[:, :7].unique(dim=0)) == 12
    changes = [[f"A2{a}"] * (a != "A") + [f"K7{b}"] * (b != "K") for a, b in pairs]
    short = pool([":".join(each) or "WT" for each in changes])
    assert short.X[:, :7].equal(whole.X[:, :7])
    with pytest.raises(ValueError, match="at the pool's positions, got 'T3A'"):
        short.encode(pd.DataFrame({"x": ["T3A"]}))


def test_words_are_counted_as_a_plain_loop_counts_them():
    encoder = sequences.Sequence(pd.Series([*OLIGOS, "ACNGT"], name="x"))
    _, (_, found) = encoder.describe([*OLIGOS, "ACNGT"])
    for row, oligo in zip(found, [*OLIGOS, "ACNGT"], strict=True):
        expected = []
        for k in (1, 2, 3):
            words = [oligo[i : i + k][::-1] for i in range(len(oligo) - k + 1)]
            every = map("".join, itertools.product("ACGT", repeat=k))
            expected += [words.count(word) / max(len(words), 1) for word in every]
        np.testing.assert_allclose(row, expected)


def test_a_model_learns_the_charge_of_peptides_of_any_length():
    charge = pd.Series([sum(map(p.count, "KR")) - sum(map(p.count, "DE")) for p in PEPTIDES])
    campaign = Campaign(pd.DataFrame({"x": PEPTIDES}).assign(y=charge[:40]), {"y": "max"})
    assert campaign.predict()["y_pred"][40:].corr(charge[40:]) > 0.8
    again = campaign.pool.encode(pd.DataFrame({"x": [PEPTIDES[3].lower()]}))
    assert again.equal(campaign.pool.take([3]))


@pytest.mark.parametrize(
    ("name", "levels"),
    [
        (
            "amine",
            "TEA DIPEA DMAP NMM DEA MEA EDA DETA TETA TEPA PEHA AMP MDEA AEP DGA PEI DMEA "
            "TMEDA HMDA IPDA MPD DMEDA",
        ),
        ("state", "AL AK AR CA CT DE FL GA HI ID IL IN IA KS KY LA ME MD MA MI MN MS MT NE"),
        ("primer", "acrylic alkyd latex shellac"),
        ("pulse_sequence", "FLASH EPI FSE RARE"),
        ("code", " ".join(each[:4] for each in PEPTIDES)),
    ],
)
def test_acronyms_words_and_codes_are_no_proteins(name, levels):
    assert kind_of(pd.Series(levels.split() * 3, name=name)) == "category"


@pytest.mark.parametrize("repeats", [1, 3])
def test_ends_and_mirrored_residues_tell_peptides_apart(repeats):
    cells = map("".join, itertools.product(["", "Ac-"], ["KLW"], "KkLl", "FWG", ["", "-NH2"]))
    assert len(pool([*cells] * repeats, "peptide").X.unique(dim=0)) == 48
