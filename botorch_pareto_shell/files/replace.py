"""The one way to replace a file: whole or not at all, and never over someone's edit."""

import os
import shutil
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from secrets import token_hex
from typing import IO, NamedTuple


class Stamp(NamedTuple):
    """How a file stood when it was looked at. ``state`` is None if there was none."""

    path: Path
    state: tuple[int, int, int] | None

    @classmethod
    def of(cls, path: Path) -> "Stamp":
        status = path.stat() if path.exists() else None
        return cls(path, status and (status.st_mtime_ns, status.st_size, status.st_ino))


class Draft(NamedTuple):
    """What ``write`` puts in an open file is to stand at ``path``, if ``unchanged`` still hold."""

    path: Path
    write: Callable[[IO[bytes]], object]
    unchanged: Sequence[Stamp] = ()

    def unless_changed(self, stamp: Stamp) -> "Draft":
        return self._replace(unchanged=[*self.unchanged, stamp])


def replace_files(*drafts: Draft) -> None:
    """Write each draft beside its file. Only when all are whole do they take the files' places."""
    _check(drafts)
    with ExitStack() as cleanup:
        # Not in a temporary folder, whose owner-only rights the file would keep on Windows.
        spares = [draft.path.resolve().with_name(f".draft-{token_hex(8)}") for draft in drafts]
        for draft, spare in zip(drafts, spares, strict=True):
            cleanup.callback(spare.unlink, missing_ok=True)
            with _naming(draft.path), spare.open("xb") as file:
                if draft.path.exists():
                    _copy_rights(draft.path, spare)
                draft.write(file)
                file.flush()
                os.fsync(file.fileno())
        _check(drafts)
        for draft, spare in zip(drafts, spares, strict=True):
            with _naming(draft.path):
                os.replace(spare, draft.path.resolve())


def check_writable(path: Path) -> None:
    """Refuse a path that cannot be written, before any work goes into it."""
    target = path.resolve()
    if path.exists() and not path.is_file():
        raise ValueError(f"Cannot write {path}: it is a folder, a pipe or a device.")
    if not target.parent.is_dir():
        raise ValueError(f"Cannot write {path}: there is no folder {path.parent}.")
    if not os.access(target.parent, os.W_OK) or (path.exists() and not os.access(path, os.W_OK)):
        raise ValueError(f"Cannot write {path}: it is read-only.")
    for program, form in (("Excel", "~${}"), ("LibreOffice", ".~lock.{}#")):
        for lock in (file.with_name(form.format(file.name)) for file in (path, target)):
            if os.path.exists(lock):
                raise ValueError(
                    f"Cannot write {path}: it is open in {program}. Close it, and run this again. "
                    f"If it is not open, delete the lock file {lock}."
                )
    if path.exists():
        with _naming(path):
            path.open("r+b").close()  # Windows refuses this while another program has the file.


def _check(drafts: Sequence[Draft]) -> None:
    for draft in drafts:
        check_writable(draft.path)
        for stamp in draft.unchanged:
            if Stamp.of(stamp.path) != stamp:
                raise ValueError(
                    f"{stamp.path} has changed since it was read, so nothing was written. "
                    "Run this again."
                )


def _copy_rights(old: Path, new: Path) -> None:
    was, now = old.stat(), new.stat()
    if (was.st_uid, was.st_gid) != (now.st_uid, now.st_gid):
        # Any member may keep the group, and only an administrator the owner.
        with suppress(OSError):
            os.chown(new, -1, was.st_gid)
            os.chown(new, was.st_uid, -1)
    shutil.copymode(old, new)


@contextmanager
def _naming(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        state = "The file is intact, as it was before" if path.exists() else "It was not made"
        raise OSError(f"Cannot write {path}: {error.strerror or error}. {state}.") from error
