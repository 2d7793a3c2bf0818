"""The table of the kinds of column."""

import pandas as pd

from .encoding import Category, Encoder, Number
from .molecules import Molecule

#: A column is of the first kind that recognises it. Every column passes for a category.
KINDS: list[type[Encoder]] = [Molecule, Number, Category]


def kind_of(column: pd.Series) -> type[Encoder]:
    return next(kind for kind in KINDS if kind.recognises(column))
