"""The files and folders that reading a model looks at, so that a preview can tell of a change.

Each is noted before it is read, so an edit in the meantime counts as a change too.
"""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path

SUFFIXES = (".yaml", ".yml", ".sql", ".cwl")
_STATES: ContextVar[dict[Path, object] | None] = ContextVar("states", default=None)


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
    return os.path.isfile(path)  # noqa: PTH113 (Path's raises on a long name)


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
