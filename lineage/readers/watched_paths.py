"""The files and folders that reading a model looks at, so that a change can be told later.

A preview keeps each one's state from before it is read, so an edit in the meantime counts as a
change too. The stored index trusts no clock: it keeps a digest of the very bytes that were read.
"""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from functools import partial
from pathlib import Path

SUFFIXES = (".yaml", ".yml", ".sql", ".cwl")
_UNKNOWN = "?"
_STATES: ContextVar[dict[Path, object] | None] = ContextVar("states", default=None)
Sight = tuple[str, int, str]
"""A path, the bytes asked for (-1 for all, 0 to see only if it is a file), and what was seen."""
_SIGHTS: ContextVar[set[Sight] | None] = ContextVar("sights", default=None)


@contextmanager
def noting(sights: set[Sight]) -> Iterator[None]:
    token = _SIGHTS.set(sights)
    try:
        yield
    finally:
        _SIGHTS.reset(token)


def are_unchanged(sights: Iterable[Sight]) -> bool:
    with noting(again := set[Sight]()), suppress(OSError):
        for path, size, _ in sights:
            (partial(read_bytes, size=size) if size else is_file)(Path(path))
    return again == set(sights) and all(seen != _UNKNOWN for *_, seen in again)


def note(path: Path, size: int = 0, seen: str = _UNKNOWN) -> None:
    """Without `seen`, the path never counts as unchanged."""
    if (sights := _SIGHTS.get()) is not None:
        sights.add((str(path), size, seen))


def read_bytes(path: Path, size: int = -1) -> bytes:
    try:
        with path.open("rb") as file:
            content = file.read(size)
    except OSError:
        note(path)
        raise
    if _SIGHTS.get() is not None:
        from hashlib import sha256

        note(path, size, sha256(content).hexdigest())
    return content


@contextmanager
def recording(states: dict[Path, object]) -> Iterator[None]:
    token = _STATES.set(states)
    try:
        yield
    finally:
        _STATES.reset(token)


def watch(path: Path) -> None:
    if (states := _STATES.get()) is not None and path not in states:
        states[path] = state_of(path)


def is_file(path: Path) -> bool:
    """For a file that would be read if it were there."""
    watch(path)
    found = os.path.isfile(path)  # noqa: PTH113 (Path's raises on a long name)
    if _SIGHTS.get() is not None:
        note(path, 0, os.path.realpath(path) if found else "")
    return found


def state_of(path: Path) -> object:
    """A folder's is its model files and folders, so editors' swap files and logs do not count."""
    try:
        if not path.is_dir():
            found = path.stat()
            return found.st_mtime_ns, found.st_ctime_ns, found.st_size, found.st_ino
        with os.scandir(path) as entries:
            names = (e.name for e in entries if e.name.lower().endswith(SUFFIXES) or e.is_dir())
            return {name for name in names if name[0] != "."}
    except (OSError, ValueError):
        return None
