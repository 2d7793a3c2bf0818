"""The table of the kinds of column."""

import pandas as pd

from ..encoding import Category, Encoder
from .formulas import Formula
from .molecules import Molecule
from .numbers import LinearNumber, LogNumber, Number
from .sequences import Mutations, Sequence

#: A column is of the first kind that recognises it. Every column passes for a category, so the
#: kinds after that are had only by name.
KINDS: dict[str, type[Encoder]] = {
    "molecule": Molecule,
    "number": Number,
    "mutations": Mutations,
    "sequence": Sequence,
    "formula": Formula,
    "category": Category,
    "log": LogNumber,
    "linear": LinearNumber,
}


def kind_of(column: pd.Series) -> str:
    return next(name for name, kind in KINDS.items() if kind.recognises(column))
