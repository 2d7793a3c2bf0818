"""The paper's two real tables, read from their publishers and featurised once."""

from collections.abc import Callable
from importlib.metadata import PackageNotFoundError, distribution
from os import PathLike
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from platformdirs import user_cache_path

from ..features.compositions import composition_features, is_formula
from ..files.delimited import write_delimited
from ..files.replace import Draft, replace_files
from ..pareto import shell_mask
from ..support.errors import import_extra

Folder = str | PathLike[str] | None

_UCSB_COLUMNS = {
    "composition": "formula",
    "S [muV/K]": "seebeck_sq",
    "rho (ohm.cm)": "resistivity",
    "kappa [W/mK]": "kappa",
    "T [K]": "x_temperature",
}
_QM9_COLUMNS = {"SMILES": "smiles", "HOMO_au": "homo", "LUMO_au": "lumo"}


def thermoelectrics(cache: Folder = None) -> pd.DataFrame:
    """The thermoelectrics of Gaultois et al. (2013), which matminer downloads and verifies.

    Maximise ``seebeck_sq`` (in (uV/K)^2), and minimise ``resistivity`` (ohm cm) and ``kappa``
    (W/(m K)). The features start with ``x_``: the temperature in K, and those of ``formula``.
    Rows that lack one of these, or whose formula cannot be read, are left out.
    """

    def build(folder: Path) -> pd.DataFrame:
        matminer = import_extra("matminer.datasets", "materials")
        raw = matminer.load_dataset("ucsb_thermoelectrics", data_home=str(folder))
        table = raw[list(_UCSB_COLUMNS)].rename(columns=_UCSB_COLUMNS)
        numbers = table.columns.drop("formula")
        table[numbers] = table[numbers].apply(pd.to_numeric, errors="coerce")
        table = table[table["formula"].map(is_formula)].dropna()
        table["seebeck_sq"] **= 2
        return table.join(_informative(composition_features(table["formula"])))

    return _cached("thermoelectrics", build, cache)


def figure_of_merit(table: pd.DataFrame) -> pd.Series:
    """``zT = S^2 T / (rho kappa)`` of each row of the thermoelectrics.

    It is not a column of that table, where it would be taken for a feature and give the
    outcomes away.
    """
    in_si_units = 1e-12 / 1e-2
    ratio = table["seebeck_sq"] * table["x_temperature"] / table["resistivity"] / table["kappa"]
    return (in_si_units * ratio).rename("zT")


def qm9(shell: int | None = 25, cache: Folder = None) -> pd.DataFrame:
    """The molecules of Ramakrishnan et al. (2014), from the first author's ``qm9pack``.

    Maximise ``homo`` and minimise ``lumo`` (in hartree). As in the paper the first ``shell``
    strata are kept, with RDKit descriptors of ``smiles`` as the features that start with ``x_``.
    ``shell=None`` gives all 130,831 molecules, with ``smiles`` as their only feature.
    """

    def build(_: Path) -> pd.DataFrame:
        parts = [pd.read_csv(path, usecols=list(_QM9_COLUMNS)) for path in _qm9_files()]
        table = pd.concat(parts, ignore_index=True).rename(columns=_QM9_COLUMNS)
        if shell is None:
            return table
        table = table[shell_mask(table[["homo", "lumo"]].to_numpy() * [1, -1], shell).numpy()]
        return table.join(_informative(_descriptors(table["smiles"])))

    return _cached("qm9" if shell is None else f"qm9_{shell}strata", build, cache)


def _qm9_files() -> list[Path]:
    # Found through its metadata, since importing qm9pack fails on current setuptools.
    try:
        package = distribution("qm9pack")
    except PackageNotFoundError:
        raise ModuleNotFoundError(
            "This needs qm9pack, which comes with the 'qm9' extra of botorch-pareto-shell. "
            'In its checkout, run: pip install ".[qm9]"'
        ) from None
    return sorted(Path(str(package.locate_file("qm9pack/data"))).glob("qm9_part*.csv"))


def _descriptors(smiles: pd.Series) -> pd.DataFrame:
    chem = import_extra("rdkit.Chem", "qm9")
    describe = import_extra("rdkit.Chem.Descriptors", "qm9").CalcMolDescriptors
    rows = [describe(chem.MolFromSmiles(text)) for text in smiles]
    return pd.DataFrame(rows, index=smiles.index, dtype=float).add_prefix("x_")


def _informative(features: pd.DataFrame) -> pd.DataFrame:
    return features.loc[:, np.isfinite(features).all() & (features.nunique() > 1)]


def _cached(name: str, build: Callable[[Path], pd.DataFrame], cache: Folder) -> pd.DataFrame:
    folder = user_cache_path("botorch-pareto-shell") if cache is None else Path(cache)
    path = folder / f"{name}.csv.gz"
    if not path.exists():
        folder.mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(dir=folder) as downloads:
            table = build(Path(downloads))
        replace_files(Draft(path, lambda file: write_delimited(table, file, path)))
    return pd.read_csv(path)
