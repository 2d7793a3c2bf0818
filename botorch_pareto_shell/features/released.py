"""The digest that version 0.1 saved with an Ax experiment, which was one of the encoded features.

Saved files fix all that is here: it does not ask what kind a column is taken for today.
"""

import hashlib
import re
from collections.abc import Hashable, Iterator
from functools import cache
from importlib.util import find_spec
from itertools import chain, combinations, islice

import numpy as np
import pandas as pd

from ..tables.reading.cells import as_text, as_words, read_numbers, split_numbers
from ..tables.reading.vocabulary import SMILES
from .encoding import MAX_LEVELS, hardly_repeats, sample_of, stray_spellings
from .kinds.molecules import HYDROGEN, describe_molecules, is_named_smiles
from .kinds.numbers import holds_quantities
from .pool import ASKED, CandidatePool
from .selection import DAY_NUMBERS, ONLY_MEASURED, ROUND, parsed_columns

# The choices of features double with each column in doubt.
_MOST_CHOICES = 256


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
    """The pool's features, then those with other labels or records, the fewest changes first."""
    yield pool.features
    table, is_open = pool.table, pool.roles.candidates
    names = [n for n in table if n in pool.features or pool.left_out.get(n, ASKED) != ASKED]
    some = table[is_open] if is_open.any() else table
    mostly_empty = {name for name in names if _is_blank(some[name]).mean() > 0.5}
    labels = [n for n in names if not holds_quantities(table[n]) and not _held_molecules(table[n])]
    likely = [n for n in pool.features if n not in labels or not hardly_repeats(table[n])]
    labels = [name for name in labels if table[name].nunique() <= MAX_LEVELS]
    # It took numbers that tell of a run for features, if the open rows had them too.
    of_runs = [n for n in names if pool.left_out.get(n) in (ROUND, DAY_NUMBERS, ONLY_MEASURED)]
    doubtful = [n for n in of_runs if holds_quantities(table[n]) and n not in mostly_empty] + labels
    changes = chain.from_iterable(combinations(doubtful, k) for k in range(len(doubtful) + 1))
    for changed in islice(changes, _MOST_CHOICES):
        chosen = [name for name in names if (name in likely) != (name in changed)]
        fewer = [name for name in chosen if name not in mostly_empty]
        yield from filter(None, [chosen] if fewer == chosen else [chosen, fewer])


def _is_blank(column: pd.Series) -> np.ndarray:
    if not holds_quantities(column):
        return (as_text(column) == "").to_numpy()
    numbers, words = split_numbers(column)
    return np.isnan(numbers) & (words == "")


def _looked_like_smiles(column: pd.Series) -> bool:
    cells = [] if column.dtype == "category" else sample_of(column)
    matching = [cell for cell in cells if SMILES.fullmatch(cell)]
    structured = sum(bool(re.search(r"[(=#\[]|c\d|CC", cell)) for cell in matching)
    return len(matching) >= 0.8 * len(cells) and 2 * structured >= len(cells) > 0


def _held_molecules(column: pd.Series) -> bool:
    cells, is_named = sample_of(column), is_named_smiles(column.name)
    if not cells or not (is_named or _looked_like_smiles(column)):
        return False
    if find_spec("rdkit") is None:
        return hardly_repeats(column)
    return is_named or describe_molecules(cells)[0].any(1).mean() >= 0.8


def _encoded(column: pd.Series) -> np.ndarray:
    text, is_named = as_text(column), is_named_smiles(column.name)
    if _held_molecules(column):
        codes, strings = pd.factorize(text if is_named else text.mask(text == "", HYDROGEN))
        counts = describe_molecules(strings)[0]
        return np.pad(counts[:, counts.max(0) > 0], ((0, 0), (0, 1)))[codes]
    if not holds_quantities(column):
        codes, words = as_words(column)
        slips = {} if _looked_like_smiles(column) else stray_spellings(column)
        levels, found = np.unique([slips.get(word, word) for word in words], return_inverse=True)
        if len(levels) > MAX_LEVELS:
            raise ValueError(column.name)
        return found[codes, None] == np.arange(len(levels))
    values = read_numbers(column)
    known = values[~np.isnan(values)]
    values[np.isnan(values)] = np.median(known)
    return ((values - known.min()) / (np.ptp(known) or 1.0))[:, None]
