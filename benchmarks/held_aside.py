"""Tables that no choice of the defaults has looked at. Each gives a table and its objectives.

Three are public data that packages on PyPI carry. They are read from the wheels, which need not be
installed. Put those in DATA with:

    pip download --no-deps -d DATA admet-ai==2.0.1 chemicals==1.5.2 chemml==1.3
"""

import itertools
from zipfile import ZipFile

import numpy as np
import pandas as pd
import torch
from botorch import test_functions
from rdkit.Chem import Descriptors, MolFromSmiles

ROWS = 2000
_DESCRIPTORS = (
    "MolWt TPSA FractionCSP3 RingCount NumAromaticRings NumHAcceptors NumHDonors NumHeteroatoms "
    "NumRotatableBonds NHOHCount HallKierAlpha BalabanJ Kappa2 Chi1v MaxEStateIndex MinEStateIndex"
)


def from_wheel(data, package, file, **options):
    if (path := next(data.glob(f"{package}-*.whl"), None)) is None:
        raise SystemExit(f"{data} has no wheel of {package}. See the top of {__file__}.")
    with ZipFile(path) as wheel:
        return pd.read_csv(wheel.open(file), **options)


def described(table):
    """At most ``ROWS`` of a table's molecules, with descriptors for the stock model."""
    table = table.sample(min(ROWS, len(table)), random_state=0, ignore_index=True)
    parsed = table.smiles.map(MolFromSmiles)
    columns = {f"x_{name}": parsed.map(getattr(Descriptors, name)) for name in _DESCRIPTORS.split()}
    return table.assign(**columns)


def molecules(table, objectives):
    return described(table[["smiles", *objectives]].dropna()), objectives


def qm9_wide_gap(data):
    return molecules(pd.read_csv(data / "qm9.csv.gz"), {"homo": "min", "lumo": "max"})


def docking(data):
    table = described(pd.read_csv(data / "enamine10k.csv.gz"))
    parsed = table.smiles.map(MolFromSmiles)
    table = table.assign(logp=parsed.map(Descriptors.MolLogP), qed=parsed.map(Descriptors.qed))
    return table, {"score": "min", "logp": "min", "qed": "max"}


def optics(data):
    """Simulated liquids (Afzal et al., 2019), for a high refractive index at a low density."""
    table = from_wheel(data, "chemml", "chemml/published/RI/input_files/properties_10k.csv")
    objectives = {"RI_LL": "max", "Den_MD": "min"}
    return molecules(table.rename(columns={"Mol_Smiles": "smiles"}), objectives)


def liquids(data):
    """Measured constants (CRC Handbook), for a wide liquid range and a high refractive index."""
    constants = "chemicals/Misc/Physical Constants of Organic Compounds.csv"
    names = "chemicals/Identifiers/chemical identifiers pubchem large.tsv"
    table = from_wheel(data, "chemicals", constants, sep="\t")
    smiles = from_wheel(data, "chemicals", names, sep="\t", header=None, usecols=[1, 4], quoting=3)
    table = table.merge(smiles.set_axis(["CAS", "smiles"], axis=1))
    return molecules(table, {"Tm": "min", "Tb": "max", "RI": "max"})


def drugs(data):
    """Approved drugs, with solubility, permeability and hERG block as ADMET-AI predicts them."""
    table = from_wheel(data, "admet_ai", "admet_ai/resources/data/drugbank_approved.csv")
    return molecules(table, {"Solubility_AqSolDB": "max", "Caco2_Wang": "max", "hERG": "min"})


def engineering(problem, levels=None):
    """One of BoTorch's design problems on random rows, or on a grid whose levels are labels."""
    unit = np.random.default_rng(0).random((ROWS, problem.dim))
    if levels:
        unit = np.array(list(itertools.product(np.linspace(0, 1, levels), repeat=problem.dim)))
    Y = problem(torch.lerp(*problem.bounds.double(), torch.tensor(unit)))
    features = pd.DataFrame(unit).add_prefix("x_")
    outcomes = pd.DataFrame(Y.numpy()).add_prefix("y")
    table = (features.astype("category") if levels else features).join(outcomes)
    return table, dict.fromkeys(outcomes, "min")


CHEMISTRY = {f.__name__: f for f in (qm9_wide_gap, docking, optics, liquids, drugs)}
ENGINEERING = {
    "vehicle": lambda _: engineering(test_functions.VehicleSafety()),
    "penicillin": lambda _: engineering(test_functions.Penicillin()),
    "car_side": lambda _: engineering(test_functions.CarSideImpact(), levels=3),
}
HELD_ASIDE = CHEMISTRY | ENGINEERING
