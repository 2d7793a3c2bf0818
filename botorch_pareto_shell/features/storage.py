"""How a pool keeps its features."""

from typing import Any

import numpy as np
from torch import Tensor

from ..models.layout import Layout

#: A byte holds a count as it is, and a descriptor as so many steps from 0 to 1.
STEPS = 255


class PackedRows:
    """``FixedRows`` kept as bytes, and unpacked as they are read. Doubles are read as they are."""

    def __init__(self, values: Tensor, layout: Layout = ()) -> None:
        self._values, self.shape, self.device = values, values.shape, values.device
        self._spans = _descriptor_spans(layout)

    def __len__(self) -> int:
        return len(self._values)

    def __getitem__(self, rows: Any) -> Tensor:
        X = self._values[rows].double()
        for span in self._spans:
            X[..., span] /= STEPS
        return X

    def columns(self, columns: slice | Tensor) -> "PackedRows":
        """Only these columns, without the cost of unpacking the others."""
        is_scaled = np.zeros(self.shape[-1], bool)
        for span in self._spans:
            is_scaled[span] = True
        at = columns if isinstance(columns, slice) else columns.numpy(force=True)
        edges = np.flatnonzero(np.diff(is_scaled[at], prepend=False, append=False))
        part = PackedRows(self._values[:, columns])
        part._spans = [slice(*ends) for ends in edges.reshape(-1, 2).tolist()]
        return part


def pack(X: np.ndarray, layout: Layout) -> np.ndarray:
    """The bytes from which ``PackedRows`` gives ``X`` back."""
    packed = X.astype(np.uint8)
    for span in _descriptor_spans(layout):
        packed[:, span] = np.rint(X[:, span] * STEPS)
    return packed


def _descriptor_spans(layout: Layout) -> list[slice]:
    return [slice(block.start, block.stop) for block in layout if block.kind == "descriptors"]
