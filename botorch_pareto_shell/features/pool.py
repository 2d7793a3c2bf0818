"""A table of candidates, and its features as a tensor that is computed once."""

import hashlib
import warnings
from collections import defaultdict
from collections.abc import Hashable, Iterable, Mapping, Sequence
from copy import copy
from functools import cached_property

import numpy as np
import pandas as pd
import pyarrow as pa
import torch
from torch import Tensor

from .. import limits
from ..errors import listed
from ..models.hits.graph import NeighborGraph
from ..models.layout import Block, Layout, fingerprint_spans
from ..progress import report_progress
from ..rows import Rows
from ..tables.cells import TEXT, check_table, find_column, plain_numbers
from ..tables.names import has_codes, is_unnamed, names_key
from .encoding import Encoder
from .kinds import kind_of
from .selection import (
    IDENTIFIER,
    LABEL,
    ONLY_MEASURED,
    Roles,
    is_only_measured,
    reasons_to_leave_out,
)
from .storage import PackedRows


class CandidatePool:
    """The rows that can be measured.

    Args:
        table: One row for each candidate. It is copied, never changed.
        features: The columns that describe a candidate. Numbers are scaled to the unit interval,
            SMILES strings become fingerprints, and other text is one-hot encoded. Give a column
            pandas' ``category`` type to have it read as labels. By default, every column that is
            not an outcome, an identifier, a date, constant, or mostly empty for the candidates.
        outcomes: The measured columns, which are never features.
        candidates: Marks the rows not yet measured. By default, those with no outcome filled.
        ignore: Columns to leave out of the default features.
        identifier: A column known to name the rows. It is left out too, unless it holds SMILES.
        device: Where the features are kept and scored, such as ``"cuda"``.

    Attributes:
        packed: The values of ``X`` as they are kept: a byte each if all features are molecules.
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
        device: str | torch.device = "cpu",
    ) -> None:
        device = _available(device)
        limits.ROWS.check(len(check_table(table)))
        if len(table) == 0:
            raise ValueError("Expected a table with at least one row, got none.")
        measured = [find_column(name, table.columns) for name in outcomes]
        roles = Roles.of(table[measured])
        roles = roles if candidates is None else roles._replace(candidates=candidates)
        self.left_out: dict[Hashable, str] = {}
        if features is None:
            ignore = [ignore] if isinstance(ignore, str) else ignore
            self.left_out = {find_column(name, table.columns): "as asked" for name in ignore}
            if identifier is not None:
                key = find_column(identifier, table.columns)
                self.left_out |= {} if kind_of(table[key]).is_structure else {key: IDENTIFIER}
            others = [name for name in table if name not in measured and name not in self.left_out]
            columns = _parsed(table, others)
        else:
            names = [features] if isinstance(features, str) else features
            columns = _parsed(table, [find_column(name, table.columns) for name in names])
        kinds = {name: kind_of(column) for name, column in columns.items()}
        if features is None:
            self.left_out |= reasons_to_leave_out(columns, kinds, roles)
        self.table = table.copy()
        self.features = [name for name in columns if name not in self.left_out]
        if not self.features:
            raise ValueError(f"No column describes the candidates. {self._left_out()}".strip())
        self.refuse_outcomes(measured)
        for name in self.features if features is not None else ():
            if is_only_measured(columns[name], roles, words=False):
                raise ValueError(f"The column {name!r} cannot be a feature: it is {ONLY_MEASURED}.")
        self._encoders: list[Encoder] = []
        self.layout: Layout = ()
        for name in self.features:
            report_progress("Encoding the features", len(self._encoders), len(self.features))
            self._encoders.append(kinds[name](columns[name]))
            for kind, width in self._encoders[-1].blocks:
                start = self.layout[-1].stop if self.layout else 0
                self.layout += (Block(str(name), kind, start, start + width),)
        limits.FEATURES.check(self.layout[-1].stop)
        dtype = np.uint8 if all(encoder.packs for encoder in self._encoders) else np.float64
        self.packed = self._encoded(columns, len(table), dtype).to(device)
        # Arrow's allocator would keep what reading took, which the model cannot use.
        pa.default_memory_pool().release_unused()
        self.usable = self.is_usable(self.packed)
        if set_aside := self._set_aside():
            warnings.warn(set_aside, stacklevel=2)

    def __len__(self) -> int:
        return len(self.table)

    @cached_property
    def X(self) -> Tensor:
        """The ``N x d`` encoded features, in double precision."""
        return self.packed.double()

    @cached_property
    def rows(self) -> Rows:
        """``X`` for those who read it a block at a time, which spares its memory."""
        return self.packed if self.packed.is_floating_point() else PackedRows(self.packed)

    def take(self, rows: Tensor | np.ndarray | Sequence[int]) -> Tensor:
        """``X[rows]``, without unpacking the other rows."""
        return self.packed[rows].double()

    def to(self, device: str | torch.device | None) -> "CandidatePool":
        """The same pool on another device. This one stays where it is."""
        if device is None or (device := _available(device)) == self.packed.device:
            return self
        moved = copy(self)
        moved.packed, moved.usable = self.packed.to(device), self.usable.to(device)
        for derived in ("X", "rows", "graph"):
            vars(moved).pop(derived, None)
        return moved

    def encode(self, rows: pd.DataFrame) -> Tensor:
        """The features of any rows that have the feature columns, encoded as the pool's are."""
        check_table(rows, "the rows")
        columns = {name: rows[find_column(name, rows.columns)] for name in self.features}
        return self._encoded(columns, len(rows), np.float64).to(self.packed.device)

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
        return NeighborGraph(self.X, self.layout)

    @cached_property
    def fingerprint(self) -> str:
        """A digest of the features, which changes with their values and the order of the rows."""
        digest = hashlib.sha256("\0".join(map(str, self.features)).encode())
        # Rounded, at an unlikely point, as a trip through a CSV file can change the last digit.
        for rows in self.packed.split(4096):
            digest.update((rows.double() * 1e6 + 0.318).floor_().numpy(force=True))
        return digest.hexdigest()

    @property
    def describing(self) -> list[Hashable]:
        """The columns by which people know a row: its identifiers, then its features."""
        names = [name for name, why in self.left_out.items() if why in (IDENTIFIER, LABEL)]
        return sorted(names, key=is_unnamed) + self.features

    @property
    def report(self) -> str:
        """What is used, what is left out and which gaps are filled, in a few lines."""
        titles, notes = defaultdict(list), defaultdict(list)
        for encoder in self._encoders:
            titles[encoder.title].append(encoder.name)
            for heading, cases in encoder.notes.items():
                notes[heading] += cases
        if count := int((~self.usable).sum()):
            notes["Rows set aside"] = [str(count)]
        used = "; ".join(f"{listed(names, 4)} (as {title})" for title, names in titles.items())
        lines = [f"{heading}: {listed(cases, 4)}." for heading, cases in notes.items() if cases]
        return "\n".join(filter(None, [f"Features: {used}.", self._left_out(), *lines]))

    def _encoded(self, columns: Mapping[Hashable, pd.Series], n: int, dtype: type) -> Tensor:
        limits.VALUES.check(n * self.layout[-1].stop)
        X: np.ndarray = np.empty((n, self.layout[-1].stop), dtype)
        start = 0
        for encoder in self._encoders:
            values = encoder.encode(columns[encoder.name])
            X[:, start : start + values.shape[1]] = values
            start += values.shape[1]
        return torch.from_numpy(X)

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


def _parsed(table: pd.DataFrame, names: list[Hashable]) -> dict[Hashable, pd.Series]:
    """These columns, with text that is all numbers converted once, and not at each look at it."""
    limits.FEATURES.check(len(names))
    limits.VALUES.check(len(names) * len(table))
    columns = {}
    for name in names:
        column = columns[name] = table[name]
        if column.dtype == object:  # It may hold anything, such as lists.
            column = columns[name] = column.astype(TEXT)
        if column.dtype == TEXT and not names_key(name) and not has_codes(column):
            numbers = plain_numbers(column)
            if numbers is not None and not np.isinf(numbers).any():
                columns[name] = pd.Series(numbers, table.index, name=name, copy=False)
    return columns
