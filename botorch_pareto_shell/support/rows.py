"""Rows of features that are read a block at a time, however they are kept."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Protocol, runtime_checkable

import torch
from torch import Tensor


class Rows(Protocol):
    """``N x d`` features. A tensor is one; a pool's ``rows`` are one that takes less memory."""

    @property
    def shape(self) -> torch.Size: ...

    @property
    def device(self) -> torch.device: ...

    def __len__(self) -> int: ...

    def __getitem__(self, rows: Any) -> Tensor:
        """The rows of a slice, a mask or positions, as floating-point numbers."""


@runtime_checkable
class FixedRows(Rows, Protocol):
    """Rows that never change, so that what follows from them may be kept while they exist."""

    def columns(self, columns: slice | Tensor) -> Rows:
        """Only these columns, without the cost of reading the others."""


@dataclass(frozen=True)
class WideRows:
    """Rows that are read a block at a time, with further columns on their right."""

    left: Rows
    right: Tensor

    @property
    def shape(self) -> torch.Size:
        return torch.Size([len(self), self.left.shape[-1] + self.right.shape[-1]])

    @property
    def device(self) -> torch.device:
        return self.right.device

    def __len__(self) -> int:
        return len(self.right)

    def __getitem__(self, rows: Any) -> Tensor:
        return torch.cat([self.left[rows], self.right[rows]], -1)


def blocks(X: Rows, size: int) -> Iterator[Tensor]:
    """``X``, ``size`` rows at a time. No rows give one empty block."""
    return (X[start : start + size] for start in range(0, max(1, len(X)), size))
