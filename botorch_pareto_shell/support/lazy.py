"""Names that load on first use, so that the command line answers without waiting for PyTorch."""

import ast
import sys
from collections.abc import Callable
from functools import partial
from importlib import import_module
from inspect import getsource
from pkgutil import resolve_name
from typing import Any


def exports(package: str) -> tuple[list[str], Callable[[str], Any], Callable[[], list[str]]]:
    """``__all__``, ``__getattr__`` and ``__dir__`` from a package's ``TYPE_CHECKING`` imports."""
    module = sys.modules[package]
    block = next(node for node in ast.parse(getsource(module)).body if isinstance(node, ast.If))
    lines = [line for line in block.body if isinstance(line, ast.ImportFrom)]
    homes = {alias.name: f".{line.module}" for line in lines for alias in line.names}

    def find(name: str) -> Any:
        if name not in homes:
            raise AttributeError(f"module {package!r} has no attribute {name!r}")
        return getattr(import_module(homes[name], package), name)

    return sorted(homes), find, lambda: sorted({*vars(module), *homes})


def load(path: str) -> Any:
    """What a path within this package names, such as ``"models:fit_gp"``."""
    return resolve_name(f"botorch_pareto_shell.{path}")


def deferred(path: str) -> Callable[..., Any]:
    """The function or class at a ``path``, which is loaded when it is called."""
    return partial(_call, path)


def _call(path: str, /, *args: Any, **kwargs: Any) -> Any:
    return load(path)(*args, **kwargs)
