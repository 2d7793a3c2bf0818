"""A stand-in for a GPU: it computes on the CPU, but refuses what PyTorch would refuse on CUDA."""

from weakref import WeakSet

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_leaves, tree_map

CUDA, CPU = torch.device("cuda", 0), torch.device("cpu")


def _is_device(value):
    return isinstance(value, torch.device) or (isinstance(value, str) and value in ("cuda", "cpu"))


class PretendGPU(TorchFunctionMode):
    """Marks the storage of tensors made for ``"cuda"``. ``copied`` counts the values sent back."""

    def __init__(self):
        super().__init__()
        self._storages, self.copied = WeakSet(), 0

    def holds(self, tensor):
        return tensor.untyped_storage() in self._storages

    def __torch_function__(self, func, types, args=(), kwargs=None):
        kwargs, name = kwargs or {}, func.__name__
        leaves = tree_leaves((args, kwargs))
        tensors = [leaf for leaf in leaves if isinstance(leaf, Tensor)]
        there = any(map(self.holds, tensors))
        if name == "__get__" and there and func.__self__.__name__ in ("device", "is_cpu"):
            return CUDA if func.__self__.__name__ == "device" else False
        if name in ("__set__", "device", "_has_compatible_shallow_copy_type"):
            return func(*args, **kwargs)
        if name in ("numpy", "__array__", "tolist", "cpu") and there:
            assert name in ("tolist", "cpu") or kwargs.get("force"), "NumPy cannot read a GPU"
            self.copied += args[0].numel()
        named = [torch.device(leaf).type == "cuda" for leaf in leaves if _is_device(leaf)]
        if name == "_parse_to" and (there or any(named)):
            return CUDA, *func(*args, **kwargs)[1:]
        if named or name in ("to", "type_as", "cpu", "new_tensor"):
            like = tensors[-1 if name in ("to", "type_as") else 0] if tensors else None
            there = named[0] if named else name != "cpu" and self.holds(like)
            args, kwargs = tree_map(lambda v: CPU if _is_device(v) else v, (args, kwargs))
            result = func(*args, **kwargs)
            if isinstance(result, Tensor) and self.holds(result) != there:
                result = result.clone()
        else:
            if there and name not in ("copy_", "expand_as", "view_as"):
                # A GPU's tensor may be indexed from the host, and a single number goes anywhere.
                checked = tensors[:1] if name in ("__getitem__", "__setitem__") else tensors
                stray = [t for t in checked if t.ndim and not self.holds(t)]
                assert not stray, f"{name} got tensors on two devices"
            result = func(*args, **kwargs)
        for tensor in tree_leaves(result) if there else ():
            if isinstance(tensor, Tensor):
                self._storages.add(tensor.untyped_storage())
        return result
