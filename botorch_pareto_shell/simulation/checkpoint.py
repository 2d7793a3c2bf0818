"""Finished repeats on disk, so that an interrupted study goes on where it stopped."""

import re
from functools import partial
from importlib.metadata import version
from os import PathLike
from pathlib import Path
from types import CodeType, FunctionType

import joblib
import numpy as np
import pandas as pd
from torch import Tensor
from torch.nn import Module

from ..files.replace import Draft, replace_files


class Checkpoint:
    """A folder with one NumPy file a repeat, named by a digest of all that decides its numbers.

    A study with other data or settings finds none of these files, so a folder is safe to share.
    """

    def __init__(self, folder: str | PathLike[str], settings: object) -> None:
        self._folder = Path(folder)
        self._folder.mkdir(parents=True, exist_ok=True)
        self._digest = joblib.hash([version("botorch-pareto-shell"), _described(settings)])

    def load(self, name: str, method: object, repeat: int) -> pd.DataFrame | None:
        path = self._path(name, method, repeat)
        return pd.DataFrame(np.load(path)) if path.exists() else None

    def save(self, name: str, method: object, repeat: int, lines: pd.DataFrame) -> None:
        records = lines.to_records(index=False)
        replace_files(Draft(self._path(name, method, repeat), partial(np.save, arr=records)))

    def _path(self, name: str, method: object, repeat: int) -> Path:
        digest = joblib.hash([self._digest, _described(method)])[:16]
        readable = re.sub(r"\W+", "_", name)[:40]
        return self._folder / f"{readable}-{digest}-{repeat}.npy"


def _described(thing: object, outer: tuple[FunctionType, ...] = ()) -> object:
    """What identifies a setting in any process.

    A function is its code and the values that it closes over. Its pickle would not do: that is
    only a name if it is importable, and has the kernel's process number if it is from a notebook.
    """
    if isinstance(thing, FunctionType):
        if thing in outer:
            return thing.__qualname__
        cells = [cell.cell_contents for cell in thing.__closure__ or ()]
        parts = [thing.__code__, thing.__defaults__, thing.__kwdefaults__, cells]
        return _described(parts, (*outer, thing))
    if isinstance(thing, CodeType):
        return [thing.co_code, thing.co_names, _described(thing.co_consts)]
    if isinstance(thing, partial):
        return _described([thing.func, thing.args, thing.keywords], outer)
    if isinstance(thing, Module):
        return _described([type(thing), vars(thing)], outer)
    if isinstance(thing, dict):
        return _described(list(thing.items()), outer)
    if isinstance(thing, list | tuple):
        return [_described(item, outer) for item in thing]
    if isinstance(thing, Tensor):
        thing = thing.numpy(force=True)
    return repr(thing) if isinstance(thing, type) else joblib.hash(thing)
