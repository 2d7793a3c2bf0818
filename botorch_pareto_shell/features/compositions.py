"""Numeric features of chemical formulas."""

from collections.abc import Iterable

import pandas as pd

from ..support.errors import import_extra, listed


def composition_features(formulas: pd.Series | Iterable[str], prefix: str = "x_") -> pd.DataFrame:
    """Describe formulas such as ``Ca0.9Y0.1MnO3`` by 142 numbers, through matminer.

    They are the norms of the stoichiometry, six statistics of each Magpie property of the
    elements, and the mean valence electrons by orbital. A Series keeps its index, so
    ``table.join(composition_features(table["formula"]))`` adds them to a table.
    """
    if isinstance(formulas, str):
        raise ValueError(f"Expected a column of formulas, got the single text {formulas!r}.")
    formulas = formulas if isinstance(formulas, pd.Series) else pd.Series(list(formulas))
    compositions = {formula: _parse(formula) for formula in formulas.dropna().unique()}
    unread = formulas[[compositions.get(formula) is None for formula in formulas]]
    if len(unread):
        cases = (f"{formula!r} in row {row}" for row, formula in unread.items())
        raise ValueError(f"Expected chemical formulas such as 'Bi2Te3', got {listed(cases)}.")
    matminer = import_extra("matminer.featurizers.composition", "materials")
    featurizers = [
        matminer.Stoichiometry(),
        matminer.ElementProperty.from_preset("magpie", impute_nan=True),
        matminer.ValenceOrbital(props=["avg"], impute_nan=True),
    ]
    labels = [label for featurizer in featurizers for label in featurizer.feature_labels()]
    names = [
        prefix + label.removeprefix("MagpieData ").replace(" ", "_").replace("-", "_")
        for label in labels
    ]
    # A material measured under several conditions is featurised once.
    values = {
        formula: [value for each in featurizers for value in each.featurize(composition)]
        for formula, composition in compositions.items()
    }
    rows = [values[formula] for formula in formulas]
    return pd.DataFrame(rows, index=formulas.index, columns=names, dtype=float)


def is_formula(formula: object) -> bool:
    """Whether ``composition_features`` can read this cell."""
    return _parse(formula) is not None


def _parse(formula: object) -> object | None:
    pymatgen = import_extra("pymatgen.core", "materials")
    if not isinstance(formula, str):
        return None
    try:
        composition = pymatgen.Composition(formula, strict=True)
    except ValueError:
        return None
    return composition if composition.num_atoms > 0 else None
