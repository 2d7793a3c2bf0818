"""A table of candidates, and its features as a tensor that is computed once."""

import hashlib
import warnings
from collections.abc import Hashable, Iterable
from functools import cached_property
from itertools import accumulate, pairwise

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from ..errors import listed
from ..models.graph import NeighborGraph
from ..models.layout import Block, Layout, fingerprint_spans
from .cells import check_table, find_column, read_numbers
from .encoding import fit_encoder
from .molecules import looks_like_smiles
from .selection import reasons_to_leave_out


class CandidatePool:
    """The rows that can be measured.

    Args:
        table: One row for each candidate. It is copied, never changed.
        features: The columns that describe a candidate. Numbers are scaled to the unit interval,
            SMILES strings become fingerprints, and other text is one-hot encoded. Give a column
            pandas' ``category`` type to have it read as labels. By default, every column that is
            not an outcome, an identifier, constant, or mostly empty for the candidates.
        outcomes: The measured columns, which are never features.
        candidates: Marks the rows not yet measured. By default, all.

    Attributes:
        X: The ``N x d`` encoded features.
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
    ) -> None:
        self.table = check_table(table).copy()
        if len(table) == 0:
            raise ValueError("Expected a table with at least one row, got none.")
        measured = [find_column(name, table.columns) for name in outcomes]
        self.left_out: dict[Hashable, str] = {}
        if features is None:
            others = table.drop(columns=measured)
            unmeasured = np.ones(len(table), bool) if candidates is None else candidates
            self.left_out = reasons_to_leave_out(others, unmeasured)
            features = [name for name in others.columns if name not in self.left_out]
        names = [features] if isinstance(features, str) else features
        self.features = list(dict.fromkeys(find_column(name, table.columns) for name in names))
        if not self.features:
            raise ValueError(f"No column describes the candidates. {self._left_out()}".strip())
        self.refuse_outcomes(measured)
        self._encoders = [fit_encoder(self.table[name]) for name in self.features]
        ends = pairwise(accumulate((encoder.width for encoder in self._encoders), initial=0))
        self.layout: Layout = tuple(
            Block(str(encoder.name), encoder.kind, *span)
            for encoder, span in zip(self._encoders, ends, strict=True)
        )
        self.X = self.encode(self.table)
        self.usable = self.is_usable(self.X)
        if set_aside := self._set_aside():
            warnings.warn(set_aside, stacklevel=2)

    def __len__(self) -> int:
        return len(self.table)

    def encode(self, rows: pd.DataFrame) -> Tensor:
        """The features of any rows that have the feature columns, encoded as the pool's are."""
        check_table(rows, "the rows")
        X = np.empty((len(rows), self.layout[-1].stop))
        for encoder, block in zip(self._encoders, self.layout, strict=True):
            name = encoder.name if encoder.name in rows else find_column(encoder.name, rows.columns)
            X[:, block.start : block.stop] = encoder.encode(rows[name])
        return torch.from_numpy(X)

    def is_usable(self, X: Tensor) -> Tensor:
        """Which of ``n x d`` encoded rows have every one of their molecules."""
        usable = torch.ones(len(X), dtype=torch.bool, device=X.device)
        for span in fingerprint_spans(self.layout):
            usable &= X[:, span].sum(-1) > 0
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
        for rows in self.X.split(4096):
            digest.update((rows * 1e6 + 0.318).floor_().numpy(force=True))
        return digest.hexdigest()

    @property
    def report(self) -> str:
        """What is used, what is left out and which gaps are filled, in a few lines."""
        kinds: dict[str, list[str]] = {}
        for block in self.layout:
            kinds.setdefault(block.kind, []).append(block.name)
        used = "; ".join(f"{listed(names, 4)} (as {kind})" for kind, names in kinds.items())
        gaps = [
            f"{encoder.name} ({count})"
            for encoder in self._encoders
            if encoder.kind == "number"
            and (count := np.isnan(read_numbers(self.table[encoder.name])).sum())
        ]
        filled = f"Gaps filled with the median: {listed(gaps, 4)}." if gaps else ""
        fragments = [
            encoder.name
            for encoder in self._encoders
            if encoder.kind == "category" and looks_like_smiles(self.table[encoder.name])
        ]
        hint = f"These look like SMILES, which only RDKit can read: {listed(fragments, 4)}."
        count = int((~self.usable).sum())
        aside = f"Rows set aside: {count}." if count else ""
        lines = [self._left_out(), filled, aside, hint if fragments else ""]
        return "\n".join(filter(None, [f"Features: {used}.", *lines]))

    def _set_aside(self) -> str:
        rows = (~self.usable).nonzero()[:, 0].tolist()
        cases = [
            f"row {self.table.index[row]} ({str(self.table[name].iloc[row])!r})"
            for row in rows
            for name, block in zip(self.features, self.layout, strict=True)
            if block.kind == "fingerprint" and not self.X[row, block.start : block.stop].any()
        ]
        return f"Set aside, as the SMILES does not parse: {listed(cases, 12)}." if cases else ""

    def _left_out(self) -> str:
        reasons = [f"{name} ({reason})" for name, reason in self.left_out.items()]
        return f"Left out: {listed(reasons, 6)}." if reasons else ""
