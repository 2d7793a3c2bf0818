"""Whether a model has changed since something was worked out from it."""

from collections.abc import Iterable
from types import ModuleType
from typing import Any

import numpy as np
import torch
from gpytorch.priors import Prior
from torch import Tensor

# Attributes that hold no part of a model: PyTorch's bookkeeping, and GPyTorch's caches.
_IGNORED = {*vars(torch.nn.Module()), "prediction_strategy", "_memoize_cache", "_priors"}
_IGNORED -= {"_parameters", "_buffers", "_modules"}
_PLAIN = {type(None), bool, int, float, str, slice}


class Snapshot:
    """A copy of all that some objects hold: parameters, buffers, plain attributes and members."""

    def __init__(self, *objects: object) -> None:
        self._held = [_copied(value) for value in _contents(objects, [], set())]

    def matches(self, *objects: object) -> bool:
        """Whether these are the same objects, and hold the same."""
        now = _contents(objects, [], set())
        return len(now) == len(self._held) and all(
            a is b or is_same(a, b) for a, b in zip(now, self._held, strict=True)
        )


def is_same(a: object, b: object) -> bool:
    """Tensors and arrays are compared by value, and all else by identity."""
    if isinstance(a, Tensor) and isinstance(b, Tensor):
        return a.dtype == b.dtype and a.device == b.device and torch.equal(a, b)
    if isinstance(a, np.ndarray) and isinstance(b, np.ndarray):
        return np.array_equal(a, b)
    return a is b


def _copied(value: object) -> object:
    if isinstance(value, Tensor):
        return value.detach().clone()
    return value.copy() if isinstance(value, np.ndarray) else value


def _contents(values: Iterable[Any], found: list[object], seen: set[int]) -> list[object]:
    """Append the values to ``found``, each followed by what it holds."""
    for value in values:
        if type(value) in _PLAIN:
            found.append(value)
        elif isinstance(value, (list, tuple, set, dict)):
            if value:
                _contents(value.values() if isinstance(value, dict) else value, found, seen)
        else:
            found.append(value)
            held = getattr(value, "__dict__", None)
            if held and id(value) not in seen and not isinstance(value, (type, ModuleType, Prior)):
                seen.add(id(value))
                _contents([held[name] for name in held if name not in _IGNORED], found, seen)
    return found
