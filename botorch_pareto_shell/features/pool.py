"""A table of candidates, and its features as a tensor that is computed once."""

import warnings
from collections import defaultdict
from collections.abc import Hashable, Iterable, Mapping, Sequence
from copy import copy
from functools import cached_property
from itertools import repeat
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import torch
from torch import Tensor

from ..models.hits.graph import NeighborGraph
from ..models.layout import Block, Layout, fingerprint_spans
from ..support import limits
from ..support.errors import listed, unknown_name
from ..support.progress import report_progress
from ..support.rows import Rows
from ..tables.reading.cells import check_table, find_column
from ..tables.reading.names import is_unnamed
from .amounts import ingredients, with_zeros
from .encoding import Encoder
from .identity import digest_of, first_equal_rows
from .kinds import KINDS, kind_of
from .selection import (
    IDENTIFIER,
    LABEL,
    MOSTLY_EMPTY,
    ONLY_MEASURED,
    Roles,
    is_only_measured,
    parsed_columns,
    reasons_to_leave_out,
)
from .storage import PackedRows, pack

# Rows that are encoded at a time, on their way to being packed.
_BLOCK = 4096
# Values of one feature that are encoded at a time.
_BLOCK_VALUES = 2**22
ASKED = "as asked"


class CandidatePool:
    """The rows that can be measured.

    Args:
        table: One row for each candidate. It is copied, never changed.
        features: The columns that describe a candidate: numbers, SMILES strings, chemical
            formulas, sequences and labels. By default, every column that is not an outcome, an
            identifier, a date, a round, constant, or mostly empty for the candidates.
        outcomes: The measured columns, which are never features.
        candidates: Marks the rows not yet measured. By default, those with no outcome filled.
        ignore: Columns to leave out of the default features. A dictionary gives their reasons.
        identifier: A column known to name the rows. It is left out too, unless it holds SMILES,
            formulas or sequences.
        kinds: For any column, what to read it as in place of what it looks like: ``"number"``,
            ``"log"``, ``"linear"``, ``"category"``, ``"molecule"``, ``"formula"``, ``"sequence"``
            or ``"mutations"``. Such a column is among the default features.
        zero_if_blank: Columns of amounts in which a blank means 0. Those of a mixture are found
            without this, unless they are in ``kinds``.
        device: Where the features are kept and scored, such as ``"cuda"``.

    Attributes:
        packed: The values of ``X`` as they are kept: a byte each if all features are molecules.
        outcomes: The columns that were given as measured.
        kinds: The kind of each feature.
        zero_if_blank: The features whose blanks are read as 0.
        layout: Which columns of ``X`` encode which feature.
        left_out: The reason for each column that was not taken by default.
        usable: ``N`` booleans, false for the rows set aside because a SMILES string does not parse.
    """

    def __init__(
        self,
        table: pd.DataFrame,
        features: Iterable[Hashable] | None = None,
        *,
        outcomes: Iterable[Hashable] = (),
        candidates: np.ndarray | None = None,
        ignore: Iterable[Hashable] = (),
        identifier: Hashable | None = None,
        kinds: Mapping[Any, str] | None = None,
        zero_if_blank: Iterable[Hashable] = (),
        device: str | torch.device = "cpu",
    ) -> None:
        device = _available(device)
        limits.ROWS.check(len(check_table(table)))
        if len(table) == 0:
            raise ValueError("Expected a table with at least one row, got none.")
        why = ignore.values() if isinstance(ignore, Mapping) else repeat(ASKED)
        self.outcomes, ignore = _found(outcomes, table), _found(ignore, table)
        key = None if identifier is None else find_column(identifier, table.columns)
        roles = Roles.of(table[self.outcomes])
        self.roles = roles if candidates is None else roles._replace(candidates=candidates)
        asked, zeros = _checked(kinds or {}, table), _found(zero_if_blank, table)
        self.left_out: dict[Hashable, str] = {}
        if features is None:
            self.left_out = dict(zip(ignore, why, strict=False))
            if key is not None and key not in asked and not KINDS[kind_of(table[key])].is_structure:
                self.left_out[key] = IDENTIFIER
            names = [
                name for name in table if name not in self.outcomes and name not in self.left_out
            ]
        else:
            names = _found(features, table)
        columns = parsed_columns(table, names)
        zeros += [n for n in ingredients(columns, self.roles.candidates) if n not in asked]
        columns |= {name: with_zeros(columns[name]) for name in zeros if name in columns}
        found = {name: asked.get(name) or kind_of(column) for name, column in columns.items()}
        named = [name for name in columns if features is not None or name in asked]
        if features is None:
            classes = {name: KINDS[kind] for name, kind in found.items()}
            reasons = reasons_to_leave_out(columns, classes, self.roles)
            self.left_out |= {name: why for name, why in reasons.items() if name not in named}
        self.table = table.copy()
        self.features = [name for name in columns if name not in self.left_out]
        self.kinds = {name: found[name] for name in self.features}
        self.zero_if_blank = [name for name in self.features if name in zeros]
        self.refuse_outcomes(self.outcomes)
        for name in named:
            if is_only_measured(columns[name], self.roles, words=False):
                raise ValueError(f"The column {name!r} cannot be a feature: it is {ONLY_MEASURED}.")
        self._encoders: dict[Hashable, Encoder] = {}
        self._encode_pool(columns, device)
        for doubt in filter(None, [self._set_aside(), *_lines(e.doubts for e in self._all)]):
            warnings.warn(doubt, stacklevel=2)

    def __len__(self) -> int:
        return len(self.table)

    @cached_property
    def X(self) -> Tensor:
        """The ``N x d`` encoded features, in double precision."""
        return self.packed if self.packed.is_floating_point() else self.rows[:]

    @cached_property
    def rows(self) -> Rows:
        """``X`` for those who read it a block at a time, which spares its memory."""
        if not self.packed.is_floating_point():
            return PackedRows(self.packed, self.layout)
        # Not as a tensor, which might change: the molecules' similarities are kept between steps.
        return PackedRows(self.packed) if fingerprint_spans(self.layout) else self.packed

    def layout_for(self, outcomes: Sequence[Hashable]) -> Layout:
        """The layout for a model of these outcomes, in which each trend knows its own."""
        return self.layout

    def take(self, rows: Tensor | np.ndarray | Sequence[int]) -> Tensor:
        """``X[rows]``, without unpacking the other rows."""
        return self.rows[rows]

    def to(self, device: str | torch.device | None) -> "CandidatePool":
        """The same pool on another device. This one stays where it is."""
        if device is None or (device := _available(device)) == self.packed.device:
            return self
        moved = self._copy()
        moved.packed, moved.usable = self.packed.to(device), self.usable.to(device)
        return moved

    def with_kinds(self, kinds: Mapping[Any, str]) -> "CandidatePool":
        """The same pool with some features read as other kinds. This one stays as it is."""
        asked = {n: kind for n, kind in _checked(kinds, self.table).items() if n in self.kinds}
        if asked.items() <= self.kinds.items():
            return self
        other = self._copy()
        other.kinds = self.kinds | asked
        other._encoders = {n: encoder for n, encoder in self._encoders.items() if n not in asked}
        other._encode_pool(self.cells(self.table), self.packed.device)
        return other

    def encoded_as(self, other: "CandidatePool") -> "CandidatePool":
        """These rows on the scales of a pool with the same features. This one stays as it is."""
        pool = self._copy()
        pool.kinds, pool.left_out = other.kinds, other.left_out
        pool.zero_if_blank = other.zero_if_blank
        pool._encoders = {name: copy(encoder) for name, encoder in other._encoders.items()}
        for encoder in pool._encoders.values():
            vars(encoder)["packs"] = False  # Only the cells that it was made from fit in bytes.
        pool._encode_pool(pool.cells(pool.table), other.packed.device)
        return pool

    def encode(self, rows: pd.DataFrame) -> Tensor:
        """The features of any rows that have the feature columns, encoded as the pool's are."""
        X = self._encoded(self.cells(check_table(rows, "the rows")), slice(None))
        return torch.from_numpy(X).to(self.packed.device)

    def cells(self, rows: pd.DataFrame) -> dict[Hashable, pd.Series]:
        """The feature columns of any rows as they are read: with 0 where a blank means that."""
        found = {name: rows[find_column(name, rows.columns)] for name in self.features}
        return found | {name: with_zeros(found[name]) for name in self.zero_if_blank}

    def encoder(self, name: Hashable) -> Encoder:
        """What reads and encodes this feature."""
        return self._encoders[name]

    def is_usable(self, X: Tensor) -> Tensor:
        """Which of ``n x d`` encoded rows have every one of their molecules."""
        usable = torch.ones(len(X), dtype=torch.bool, device=X.device)
        for span in fingerprint_spans(self.layout):
            usable &= X[:, span].amax(-1) > 0
        return usable

    def refuse_outcomes(self, outcomes: Iterable[Hashable]) -> None:
        """Raise if an outcome is among the features, from which a model would read the answer."""
        if both := [name for name in outcomes if name in self.features]:
            raise ValueError(
                f"An outcome cannot be a feature too: {listed(map(repr, both))}. "
                "Name the features without it."
            )

    @cached_property
    def graph(self) -> NeighborGraph:
        """The rows' nearest neighbours, found when a model first needs them."""
        return NeighborGraph(self.rows, self.layout)

    @cached_property
    def fingerprint(self) -> str:
        """A digest of the features' names and cells, in order. Their encoding has no part in it."""
        return digest_of(self.table[name] for name in self.features)

    @cached_property
    def recipe(self) -> Tensor:
        """For each row, the position of the first row with the same cells in every feature."""
        first = first_equal_rows(self.cells(self.table).values(), np.zeros(len(self), int))
        return torch.from_numpy(first).to(self.packed.device)

    @property
    def describing(self) -> list[Hashable]:
        """The columns by which people know a row: its identifiers, then its features."""
        names = [name for name, why in self.left_out.items() if why in (IDENTIFIER, LABEL)]
        return sorted(names, key=is_unnamed) + self.features

    @property
    def report(self) -> str:
        """What is used, what is left out and which gaps are filled, in a few lines."""
        titles = defaultdict(list)
        for encoder in self._all:
            titles[encoder.title].append(encoder.name)
        used = "; ".join(f"{listed(names, 4)} (as {title})" for title, names in titles.items())
        sparse = [name for name, why in self.left_out.items() if why == MOSTLY_EMPTY]
        count = int((~self.usable).sum())
        own = {
            "Blanks read as 0": list(map(str, self.zero_if_blank)),
            "If a blank means 0 in these, give zero_if_blank": [
                str(name) for name in sparse if kind_of(self.table[name]) == "number"
            ],
            "Rows set aside": [str(count)] if count else [],
        }
        lines = _lines([*(e.notes | e.doubts for e in self._all), own])
        return "\n".join(filter(None, [f"Features: {used}.", self._left_out(), *lines]))

    @property
    def _all(self) -> list[Encoder]:
        return [self._encoders[name] for name in self.features]

    def _copy(self) -> "CandidatePool":
        other = copy(self)
        for derived in ("X", "rows", "graph", "recipe"):
            vars(other).pop(derived, None)
        return other

    def _encode_pool(self, columns: Mapping[Hashable, pd.Series], device: torch.device) -> None:
        """Make the encoders that are lacking, and with them the layout and the features."""
        blocks, width = [], 0
        for done, (name, kind) in enumerate(self.kinds.items()):
            report_progress("Encoding the features", done, len(self.kinds))
            if name not in self._encoders:
                self._encoders[name] = KINDS[kind](columns[name])
            for part, size in self._encoders[name].blocks:
                blocks.append(Block(str(name), part, width, width + size))
                width += size
        if not blocks:
            raise ValueError(f"No column describes the candidates. {self._left_out()}".strip())
        self.layout: Layout = tuple(blocks)
        limits.FEATURES.check(width)
        limits.VALUES.check(len(self) * width)
        if all(encoder.packs for encoder in self._all):
            X = np.empty((len(self), width), np.uint8)
            for rows in (slice(start, start + _BLOCK) for start in range(0, len(X), _BLOCK)):
                X[rows] = pack(self._encoded(columns, rows), self.layout)
        else:
            X = self._encoded(columns, slice(None))
        self.packed = torch.from_numpy(X).to(device)
        # Arrow's allocator would keep what reading took, which the model cannot use.
        pa.default_memory_pool().release_unused()
        self.usable = self.is_usable(self.packed)

    def _encoded(self, columns: Mapping[Hashable, pd.Series], rows: slice) -> np.ndarray:
        n, start = len(columns[self.features[0]].iloc[rows]), 0
        limits.VALUES.check(n * self.layout[-1].stop)
        X = np.empty((n, self.layout[-1].stop))
        for encoder in self._all:
            column, width = columns[encoder.name].iloc[rows], sum(w for _, w in encoder.blocks)
            # A wide one not all at once, but enough molecules to share among the cores.
            step = _BLOCK * 4 if encoder.packs else max(1, _BLOCK_VALUES // max(1, width))
            for at in range(0, n, step):
                X[at : at + step, start : start + width] = encoder.encode(
                    column.iloc[at : at + step]
                )
            start += width
        return X

    def _set_aside(self) -> str:
        rows = (~self.usable).nonzero()[:, 0].tolist()
        columns = {str(name): self.table[name] for name in self.features}
        cases = [
            f"row {self.table.index[row]} ({str(columns[block.name].iloc[row])!r})"
            for row in rows
            for block in self.layout
            if block.kind == "fingerprint" and not self.packed[row, block.start : block.stop].any()
        ]
        return f"Set aside, as the SMILES does not parse: {listed(cases, 12)}." if cases else ""

    def _left_out(self) -> str:
        reasons = [f"{name} ({reason})" for name, reason in self.left_out.items()]
        return f"Left out: {listed(reasons, 6)}." if reasons else ""


def _available(device: str | torch.device) -> torch.device:
    """The device, with its number filled in. PyTorch says why if it cannot be used."""
    try:
        return torch.empty(0, dtype=torch.double, device=device).device
    except (AssertionError, ImportError, RuntimeError, TypeError) as error:
        reason = str(error).splitlines()[0][:200]
        raise ValueError(f"Cannot compute on the device {str(device)!r}: {reason}") from None


def _found(names: Iterable[Hashable], table: pd.DataFrame) -> list[Hashable]:
    return [find_column(n, table.columns) for n in ([names] if isinstance(names, str) else names)]


def _checked(kinds: Mapping[Any, str], table: pd.DataFrame) -> dict[Hashable, str]:
    if not isinstance(kinds, Mapping):
        raise ValueError(f"Expected kinds such as {{'dose': 'log'}}, got {kinds!r}.")
    for kind in kinds.values():
        if kind not in KINDS:
            raise unknown_name("kind of column", kind, KINDS)
    return {find_column(name, table.columns): kind for name, kind in kinds.items()}


def _lines(notes: Iterable[Mapping[str, list[str]]]) -> list[str]:
    """A sentence for each heading that has cases."""
    merged: dict[str, list[str]] = defaultdict(list)
    for each in notes:
        for heading, cases in each.items():
            merged[heading] += cases
    return [f"{heading}: {listed(cases, 4)}." for heading, cases in merged.items() if cases]
