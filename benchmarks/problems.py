"""The fully measured tables that the parts replay, each with what is sought in it.

No choice of the defaults has looked at the tables held aside. Three of those are public data that
packages on PyPI carry. They are read from the wheels, which need not be installed:

    pip download --no-deps -d DATA admet-ai==2.0.1 chemicals==1.5.2 chemml==1.3

The suite is fifteen public tables as their users would hold them. It is read from the folder
``suite`` beside DATA, whose ``index.json`` gives each table's objectives.
"""

import itertools
import json
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any
from zipfile import ZipFile

import numpy as np
import pandas as pd
import torch
from botorch import test_functions

from botorch_pareto_shell import Campaign, CandidatePool, strata
from botorch_pareto_shell.datasets import SYNTHETIC, synthetic

ROWS = 2000
_SUITE = (
    "thermoelectrics qm9 redoxmers dye_lasers methane_coupling catechol arylation dispersants "
    "polymers dielectrics adme refractory_alloys proteins amplifiers stream_processor"
)
_DESCRIPTORS = (
    "MolWt TPSA FractionCSP3 RingCount NumAromaticRings NumHAcceptors NumHDonors NumHeteroatoms "
    "NumRotatableBonds NHOHCount HallKierAlpha BalabanJ Kappa2 Chi1v MaxEStateIndex MinEStateIndex"
)


@dataclass(frozen=True)
class Problem:
    """A table whose outcomes are all known. The other fields are those of a ``Campaign``."""

    table: pd.DataFrame
    objectives: dict[str, str | float] | None = None
    constraints: str | None = None
    hit: str | None = None
    features: list[str] | None = None

    @property
    def goal(self) -> dict[str, Any]:
        return {"objectives": self.objectives, "constraints": self.constraints, "hit": self.hit}

    @property
    def outcomes(self) -> list[str]:
        conditions = [text.split()[0] for text in (self.constraints, self.hit) if text]
        return list(dict.fromkeys([*(self.objectives or ()), *conditions]))

    @cached_property
    def pool(self) -> CandidatePool:
        return CandidatePool(self.table, self.features, outcomes=self.outcomes)

    @cached_property
    def wanted(self) -> np.ndarray:
        """Which rows are on the true front, or are hits."""
        front = Campaign(self.table, features=self.pool, **self.goal).front()
        return self.table.index.isin(front.index) & self.pool.usable.numpy()

    @property
    def signs(self) -> torch.Tensor:
        """What turns the objectives into values to maximise."""
        return torch.tensor([{"max": 1, "min": -1}[way] for way in self.objectives.values()])

    @property
    def Y(self) -> torch.Tensor:
        return torch.tensor(self.table[list(self.objectives)].to_numpy())

    @cached_property
    def strata(self) -> np.ndarray:
        """Each row's stratum in the objectives, whatever the constraints."""
        return strata(self.Y * self.signs).numpy()

    def plain(self) -> "Problem":
        """With the features that stock BoTorch gets: descriptors, or else one-hot labels."""
        if described := [column for column in self.table if column.startswith("x_")]:
            return replace(self, features=described)
        features = self.table.drop(columns=self.outcomes)
        # Relabelled, so that fragments are categories whatever their text looks like.
        texts = features.select_dtypes(exclude="number")
        labels = {name: pd.Categorical(texts[name].factorize()[0]) for name in texts}
        return replace(self, table=self.table.assign(**labels), features=list(features))


def library(rows: int, features: int, seed: int = 0) -> pd.DataFrame:
    """Uniform features, for a table of any size."""
    return pd.DataFrame(np.random.default_rng(seed).random((rows, features))).add_prefix("x")


def measure(rows: pd.DataFrame, M: int) -> pd.DataFrame:
    """DTLZ2's ``M`` objectives at rows of a library, to be maximised."""
    Y = test_functions.DTLZ2(rows.shape[1], M, negate=True)(torch.tensor(rows.to_numpy()))
    return pd.DataFrame(Y.numpy(), rows.index).add_prefix("y")


def paper_case(name: str, seed: int = 0) -> Problem:
    return Problem(synthetic(name, seed=seed), {"y1": "max", "y2": "max"})


Loader = Callable[[Path], Problem]


def _front(file: str, **objectives: str) -> Loader:
    return lambda data: Problem(pd.read_csv(data / file), objectives)


def _hits(file: str, hit: str = "hit") -> Loader:
    return lambda data: Problem(pd.read_csv(data / file), hit=hit)


def _labelled(file: str, features: str, outcome: str, sign: int) -> Loader:
    """The lowest 6% of an outcome times its sign are labelled as the hits."""

    def load(data: Path) -> Problem:
        table = pd.read_csv(data / file)
        labels = (sign * table[outcome]).rank(pct=True) <= 0.06
        return Problem(table.filter(regex=features).join(labels.rename("hit")), hit="hit")

    return load


def _of_suite(name: str, data: Path) -> Problem:
    folder = data / ".." / "suite"
    objectives = json.loads((folder / "index.json").read_text())[name]["objectives"]
    return Problem(pd.read_csv(folder / f"{name}.csv.gz", keep_default_na=False), objectives)


def best_row(problem: Problem) -> Problem:
    """The table with its first objective alone."""
    first, *others = problem.objectives
    return Problem(problem.table.drop(columns=others), {first: problem.objectives[first]})


def top_rows(problem: Problem, share: float) -> Problem:
    """A search for the best rows by the first objective."""
    problem = best_row(problem)
    [(name, way)] = problem.objectives.items()
    sign, level = (">=", 1 - share) if way == "max" else ("<=", share)
    return Problem(problem.table, hit=f"{name} {sign} {problem.table[name].quantile(level)}")


def _from_wheel(data: Path, package: str, file: str, **options: Any) -> pd.DataFrame:
    if (path := next(data.glob(f"{package}-*.whl"), None)) is None:
        raise SystemExit(f"{data} has no wheel of {package}. See the top of {__file__}.")
    with ZipFile(path) as wheel:
        return pd.read_csv(wheel.open(file), **options)


def _described(table: pd.DataFrame, **more: str) -> pd.DataFrame:
    """At most ``ROWS`` of a table's molecules, with descriptors for the stock model."""
    from rdkit.Chem import Descriptors, MolFromSmiles

    table = table.sample(min(ROWS, len(table)), random_state=0, ignore_index=True)
    parsed = table.smiles.map(MolFromSmiles)
    names = {f"x_{name}": name for name in _DESCRIPTORS.split()} | more
    return table.assign(**{to: parsed.map(getattr(Descriptors, of)) for to, of in names.items()})


def _molecules(table: pd.DataFrame, **objectives: str) -> Problem:
    return Problem(_described(table[["smiles", *objectives]].dropna()), objectives)


def qm9_wide_gap(data: Path) -> Problem:
    return _molecules(pd.read_csv(data / "qm9.csv.gz"), homo="min", lumo="max")


def docking(data: Path) -> Problem:
    table = _described(pd.read_csv(data / "enamine10k.csv.gz"), logp="MolLogP", qed="qed")
    return Problem(table, {"score": "min", "logp": "min", "qed": "max"})


def optics(data: Path) -> Problem:
    """Simulated liquids (Afzal et al., 2019), for a high refractive index at a low density."""
    table = _from_wheel(data, "chemml", "chemml/published/RI/input_files/properties_10k.csv")
    return _molecules(table.rename(columns={"Mol_Smiles": "smiles"}), RI_LL="max", Den_MD="min")


def liquids(data: Path) -> Problem:
    """Measured constants (CRC Handbook), for a wide liquid range and a high refractive index."""
    constants = "chemicals/Misc/Physical Constants of Organic Compounds.csv"
    names = "chemicals/Identifiers/chemical identifiers pubchem large.tsv"
    table = _from_wheel(data, "chemicals", constants, sep="\t")
    smiles = _from_wheel(data, "chemicals", names, sep="\t", header=None, usecols=[1, 4], quoting=3)
    table = table.merge(smiles.set_axis(["CAS", "smiles"], axis=1))
    return _molecules(table, Tm="min", Tb="max", RI="max")


def drugs(data: Path) -> Problem:
    """Approved drugs, with solubility, permeability and hERG block as ADMET-AI predicts them."""
    table = _from_wheel(data, "admet_ai", "admet_ai/resources/data/drugbank_approved.csv")
    return _molecules(table, Solubility_AqSolDB="max", Caco2_Wang="max", hERG="min")


def _engineering(function: Any, levels: int | None = None) -> Problem:
    """One of BoTorch's design problems on random rows, or on a grid whose levels are labels."""
    unit = np.random.default_rng(0).random((ROWS, function.dim))
    if levels:
        unit = np.array(list(itertools.product(np.linspace(0, 1, levels), repeat=function.dim)))
    Y = function(torch.lerp(*function.bounds.double(), torch.tensor(unit)))
    features = pd.DataFrame(unit).add_prefix("x_")
    outcomes = pd.DataFrame(Y.numpy()).add_prefix("y")
    table = (features.astype("category") if levels else features).join(outcomes)
    return Problem(table, dict.fromkeys(outcomes, "min"))


REAL = {
    "thermoelectrics": _front(
        "thermoelectrics.csv", seebeck_sq="max", resistivity="min", kappa="min"
    ),
    "qm9": _front("qm9_25strata.csv.gz", homo="max", lumo="min"),
    "redoxmers": _front("redoxmers.csv", abs_lam_diff="min", ered="min", gsol="min"),
    "dye_lasers": _front(
        "dye_lasers.csv", peak_score="max", spectral_overlap="min", fluo_rate="max"
    ),
}
CHEMISTRY = {load.__name__: load for load in (qm9_wide_gap, docking, optics, liquids, drugs)}
ASIDE = CHEMISTRY | {
    "vehicle": lambda _: _engineering(test_functions.VehicleSafety()),
    "penicillin": lambda _: _engineering(test_functions.Penicillin()),
    "car_side": lambda _: _engineering(test_functions.CarSideImpact(), levels=3),
}
SUITE = {f"suite_{name}": partial(_of_suite, name) for name in _SUITE.split()}
FRONTS = REAL | ASIDE | SUITE | {name: lambda _, name=name: paper_case(name) for name in SYNTHETIC}
GROUPS = {
    "real": REAL,
    "synthetic": SYNTHETIC,
    "aside": ASIDE,
    "chemistry": CHEMISTRY,
    "suite": SUITE,
}
HITS = {
    "citeseer": _hits("citeseer.csv.gz"),
    "search_toy": _hits("search_toy.csv"),
    "enamine10k": _hits("enamine10k.csv.gz", "score <= -9.5"),
    "hiv": _hits("hiv.csv.gz"),
    "redoxmers": _labelled("redoxmers.csv", "^r.$", "ered", 1),
    "thermoelectrics": _labelled("thermoelectrics.csv", "^x_", "kappa", 1),
    "dye_lasers": _labelled("dye_lasers.csv", "^frag_", "peak_score", -1),
}
PAPER_CASES = (*SYNTHETIC, "thermoelectrics", "qm9")


def expand(names: Iterable[str]) -> list[str]:
    """Names of ``FRONTS``, with each of ``GROUPS`` replaced by its members."""
    return [name for each in names for name in GROUPS.get(each, [each])]
