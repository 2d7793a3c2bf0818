"""The groups among which finds should be spread: the levels of a column, or Murcko scaffolds."""

import hashlib
from collections.abc import Hashable, Mapping
from typing import NamedTuple

import numpy as np
import pandas as pd

from ..files import cache
from ..support.errors import import_extra, listed
from ..support.progress import report_progress
from ..tables.goals import SCAFFOLD, Goal
from ..tables.reading.cells import as_text, with_columns
from ..tables.wording import counted
from .identity import first_equal_rows
from .kinds import kind_of
from .kinds.molecules import parsed

# Molecules in one file of the cache, and the fewest that are kept there.
_CHUNK, _CACHED_FROM = 2000, 500


class Grouping(NamedTuple):
    """Rows are grouped by the cells of one column, or by the scaffolds of their molecules."""

    columns: list[Hashable]
    by_scaffold: bool

    @classmethod
    def of(
        cls, table: pd.DataFrame, goal: Goal, kinds: Mapping[Hashable, str]
    ) -> "Grouping | None":
        """As the goal asks. The molecules are those among the features' ``kinds``, or else any."""
        if goal.diverse is None:
            return None
        if goal.diverse in table.columns:
            return cls([goal.diverse], False)
        molecules = [name for name in table if kinds.get(name) == "molecule"] or [
            name
            for name in table.columns.difference(goal.outcomes, sort=False)
            if kind_of(table[name]) == "molecule"
        ]
        if goal.diverse != SCAFFOLD or not molecules:
            raise ValueError(
                f"Expected a column of SMILES, or one of groups, for diverse={goal.diverse!r}. "
                f"The table has {listed(map(repr, table.columns), 12)}."
            )
        return cls(molecules, True)

    def codes(self, table: pd.DataFrame) -> np.ndarray:
        """For each row, the position of the first of its group. A blank is a group of its own."""
        columns = [as_text(table[name]) for name in self.columns]
        if self.by_scaffold:
            keys = np.stack([_scaffold_digests(column) for column in columns], 1)
            _, first, inverse = np.unique(keys, axis=0, return_index=True, return_inverse=True)
            return first[inverse.ravel()]
        first = first_equal_rows([table[self.columns[0]]], np.zeros(len(table), int))
        return np.where(columns[0] == "", np.arange(len(table)), first)

    def names(self, rows: pd.DataFrame) -> pd.Series:
        """What each row's group is called."""
        columns = [as_text(rows[name]) for name in self.columns]
        if self.by_scaffold:
            parts = zip(*(scaffolds(column.tolist()) for column in columns), strict=True)
            names = [".".join(filter(None, each)) or "no ring" for each in parts]
            return pd.Series(names, rows.index, str, SCAFFOLD)
        cells = columns[0].iloc[self.codes(rows)] if len(rows) else columns[0]
        names = [cell or f"row {label}" for label, cell in cells.items()]
        return pd.Series(names, rows.index, str, self.columns[0])

    def labelled(self, rows: pd.DataFrame) -> pd.DataFrame:
        """The rows, with a column of their scaffolds if those are the groups."""
        return (
            with_columns(rows, {SCAFFOLD: self.names(rows).to_numpy()})
            if self.by_scaffold
            else rows
        )

    def summary(self, rows: pd.DataFrame) -> str:
        """How the rows fall into groups, as ``2 groups: A (3), B (1)``."""
        counts = self.names(rows).value_counts()
        total = counted(len(counts), "scaffold" if self.by_scaffold else "group")
        cases = listed((f"{name} ({count})" for name, count in counts.items()), 4)
        return f"{total}: {cases}" if cases else total


def scaffolds(smiles: list[str]) -> list[str]:
    """Each molecule's rings and what links them (Bemis and Murcko, 1996), or "" without a ring."""
    murcko = import_extra("rdkit.Chem.Scaffolds.MurckoScaffold", "chemistry")
    return ["" if m is None else murcko.MurckoScaffoldSmiles(mol=m) for m in parsed(smiles)]


def _scaffold_digests(column: pd.Series) -> np.ndarray:
    """A number for each cell's scaffold. Unlike its text, that can be kept on disk."""
    codes, texts = pd.factorize(column)
    digests = np.zeros(len(texts), np.int64)
    recipe = f"Murcko {import_extra('rdkit', 'chemistry').__version__}"
    for start in range(0, len(texts), _CHUNK):
        report_progress("Finding scaffolds", start, len(texts))
        chunk, found = texts[start : start + _CHUNK].tolist(), digests[start : start + _CHUNK]
        key = cache.key_of([recipe, *chunk]) if len(texts) >= _CACHED_FROM else None
        if key is None or not cache.load(key, found):
            hashes = (hashlib.sha256(text.encode()).digest()[:8] for text in scaffolds(chunk))
            found[:] = np.frombuffer(b"".join(hashes), np.int64)
            if key is not None:
                cache.save(key, found)
    return digests[codes]
