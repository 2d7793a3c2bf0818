"""How a pool keeps its features."""

from typing import Any

from torch import Tensor


class PackedRows:
    """``Rows`` kept in a compact type, and unpacked as they are read."""

    def __init__(self, values: Tensor) -> None:
        self._values, self.shape, self.device = values, values.shape, values.device

    def __len__(self) -> int:
        return len(self._values)

    def __getitem__(self, rows: Any) -> Tensor:
        return self._values[rows].double()
