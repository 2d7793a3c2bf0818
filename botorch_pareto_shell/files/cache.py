"""Arrays that were slow to compute, kept on disk for the next command.

A file holds numbers alone, under a digest of all that they follow from. The cache is only ever a
shortcut: what cannot be read is computed again, and what cannot be written is not kept.
"""

import hashlib
import json
import os
import zlib
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np
from platformdirs import user_cache_path

from .replace import Draft, replace_files

#: Past this many bytes, the files that were used longest ago are deleted.
MAX_BYTES = 500_000_000


def folder() -> Path:
    base = os.environ.get("PARETO_SHELL_CACHE") or user_cache_path("botorch-pareto-shell")
    return Path(base) / "features"


def key_of(texts: Sequence[str]) -> str:
    return hashlib.sha256(json.dumps(texts).encode()).hexdigest()


def load(key: str, *arrays: np.ndarray) -> bool:
    """Fill the arrays with what was saved under the key, and say whether that was there."""
    path, size = folder() / f"{key}.z", sum(array.nbytes for array in arrays)
    try:
        stream = zlib.decompressobj()
        data = stream.decompress(path.read_bytes(), size + 1)
    except (OSError, zlib.error):
        return False
    if len(data) != size or not stream.eof:  # At its end zlib has verified its checksum.
        return False
    start = 0
    for array in arrays:
        array[...] = np.frombuffer(data, array.dtype, array.size, start).reshape(array.shape)
        start += array.nbytes
    with suppress(OSError):
        os.utime(path)
    return True


def save(key: str, *arrays: np.ndarray) -> None:
    data = zlib.compress(b"".join(array.tobytes() for array in arrays), 1)
    with suppress(OSError, ValueError):
        folder().mkdir(mode=0o700, parents=True, exist_ok=True)
        replace_files(Draft(folder() / f"{key}.z", lambda file: file.write(data)))
        files, total = [(path.stat(), path) for path in folder().glob("*.z")], 0
        for status, path in sorted(files, key=lambda file: -file[0].st_mtime_ns):
            total += status.st_size
            if total > MAX_BYTES:
                path.unlink()
