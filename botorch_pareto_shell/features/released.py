"""The digest that version 0.1 saved with an Ax experiment, which was one of the encoded features.

Saved files fix all that is here: it does not follow changes to the kinds of column.
"""

import hashlib
from collections.abc import Hashable, Iterator
from functools import cache
from itertools import combinations

import numpy as np
import pandas as pd

from ..tables.cells import as_text, read_numbers, split_numbers
from .encoding import Category
from .kinds.molecules import HYDROGEN, Molecule, describe_molecules, is_named_smiles
from .kinds.numbers import holds_quantities
from .pool import CandidatePool
from .selection import LABEL, UNSHARED, parsed_columns

# The choices of features double with each column in doubt.
_MOST_IN_DOUBT = 8


def had_fingerprint(pool: CandidatePool, fingerprint: str) -> bool:
    """Whether version 0.1 gave this fingerprint to a pool made as this one was."""

    @cache
    def encoded(name: Hashable) -> np.ndarray:
        return _encoded(parsed_columns(pool.table, [name])[name])

    for names in _choices_of_features(pool):
        try:
            parts = [encoded(name) for name in names]
        except ValueError:  # It refused such a column, and so saved no experiment with it.
            continue
        digest = hashlib.sha256("\0".join(map(str, names)).encode())
        for start in range(0, len(pool), 4096):
            X = np.concatenate([part[start : start + 4096] for part in parts], axis=1, dtype=float)
            digest.update(np.floor(X * 1e6 + 0.318).tobytes())
        if digest.hexdigest() == fingerprint:
            return True
    return False


def _choices_of_features(pool: CandidatePool) -> Iterator[list[Hashable]]:
    """The pool's features, then those without what was left out then, or with what is now."""
    table, is_open = pool.table, pool.roles.candidates
    dropped = [name for name, why in pool.left_out.items() if why in (UNSHARED, LABEL)]
    names = [n for n in table if n in pool.features or n in dropped] if dropped else pool.features
    some = table[is_open] if is_open.any() else table
    mostly_empty = {name for name in names if _is_blank(some[name]).mean() > 0.5}
    was_text = [
        name
        for name in pool.features
        if pool.kinds[name] not in ("molecule", "category") and not holds_quantities(table[name])
    ]
    in_doubt = (was_text + dropped)[:_MOST_IN_DOUBT]
    for count in range(len(in_doubt) + 1):
        for changed in combinations(in_doubt, count):
            chosen = [name for name in names if (name in pool.features) != (name in changed)]
            fewer = [name for name in chosen if name not in mostly_empty]
            yield from filter(None, [chosen] if fewer == chosen else [chosen, fewer])


def _is_blank(column: pd.Series) -> np.ndarray:
    if not holds_quantities(column):
        return (as_text(column) == "").to_numpy()
    numbers, words = split_numbers(column)
    return np.isnan(numbers) & (words == "")


def _encoded(column: pd.Series) -> np.ndarray:
    text, is_named = as_text(column), is_named_smiles(column.name)
    if Molecule.recognises(text if is_named and column.dtype == "category" else column):
        codes, strings = pd.factorize(text if is_named else text.mask(text == "", HYDROGEN))
        counts = describe_molecules(strings)[0]
        return np.pad(counts[:, counts.max(0) > 0], ((0, 0), (0, 1)))[codes]
    if not holds_quantities(column):
        return Category(column).encode(column)
    values = read_numbers(column)
    known = values[~np.isnan(values)]
    values[np.isnan(values)] = np.median(known)
    return ((values - known.min()) / (np.ptp(known) or 1.0))[:, None]
