"""Writing an output folder's files all at once, or not at all.

New files are written to a draft inside the folder, and renamed into place when all are complete.
So a full disk or Ctrl-C leaves the folder as it was. Which files may go is for the caller to say.
"""

import os
import shutil
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from filelock import FileLock, Timeout

from lineage.model import Location, fault

_DRAFT, _LOCK = ".lineage-draft-", ".lineage-lock"


def write_files(folder: Path, contents: Mapping[Path, bytes], remove: Iterable[Path] = ()) -> None:
    """Write and remove these files, all of which are in the folder. Raises LineageError."""
    with writing_to(folder), staging_folder(folder) as draft:
        for path, content in contents.items():
            drafted = draft / path.relative_to(folder)
            drafted.parent.mkdir(parents=True, exist_ok=True)
            drafted.write_bytes(content)
        swap(draft, folder, [path.relative_to(folder) for path in (*contents, *remove)])


@contextmanager
def writing_to(folder: Path) -> Iterator[None]:
    """Create the folder. Raises LineageError for an OSError, here or in the block."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        yield
    except OSError as error:
        message = f"cannot write to this folder: {error.strerror or error}"
        fix = "make room, or use a folder that you can write to"
        raise fault(message, Location(str(folder)), fix) from None


@contextmanager
def staging_folder(inside: Path) -> Iterator[Path]:
    """An empty folder for `swap`, which is removed afterwards with all that it replaced."""
    with TemporaryDirectory(prefix=_DRAFT, dir=inside) as scratch:
        draft = Path(scratch, "new")
        draft.mkdir()
        yield draft


@contextmanager
def locked_folder(folder: Path, command: str, drafts: Path | None = None) -> Iterator[None]:
    """Keep a second `command` out, and remove the drafts of killed ones. Raises LineageError.

    `drafts` is where they are made, if not in the folder itself.
    """
    inside = drafts or folder
    try:
        with FileLock(inside / _LOCK, blocking=False):
            try:
                for draft in inside.glob(f"{_DRAFT}*"):
                    shutil.rmtree(draft)
                yield
            finally:
                with suppress(OSError):
                    (inside / _LOCK).unlink()
    except Timeout:
        message = f"another lineage {command} is writing to this folder"
        raise fault(message, Location(str(folder)), "wait for it to end, and try again") from None


def swap(draft: Path, folder: Path, names: Sequence[Path | str]) -> None:
    """Put the draft's entries in the place of the folder's. A name that the draft lacks goes."""
    away = [(folder / name, draft.with_name(f"old-{at}")) for at, name in enumerate(names)]
    into_place = [(draft / name, folder / name) for name in names]
    started = []
    try:
        for source, target in (*away, *into_place):
            if os.path.lexists(source):
                target.parent.mkdir(parents=True, exist_ok=True)
                started.append((source, target))
                source.rename(target)
    except BaseException:
        for source, target in reversed(started):
            if not os.path.lexists(source):
                target.rename(source)
        raise
