"""Replacing a built site: whole or not at all, and never at the cost of a file that is not ours."""

import json
import os
import shutil
from collections.abc import Container, Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from lineage.model import LineageError, Location, fault

_WORK = ".lineage-build"
"""In the output folder: the list of files that we wrote, and the site that is being built."""


@contextmanager
def replacing(out: Path) -> Iterator[Path]:
    """Yield an empty folder, whose contents replace those of the last build in `out`."""
    work = out / _WORK
    try:
        if not work.is_dir() and out.exists() and any(out.iterdir()):
            raise _refusal(out, "this folder holds files that lineage build did not write")
        work.mkdir(parents=True, exist_ok=True)
        with FileLock(work / "lock", blocking=False):
            new, old = work / "new", work / "old"
            _clear(new, old)
            try:
                new.mkdir()
                yield new
                _install(out, new, old, work / "files.json")
            finally:
                _clear(new, old)
    except Timeout:
        message = "another lineage build is writing to this folder"
        raise fault(message, Location(str(out)), "wait for it to end, and try again") from None
    except OSError as error:
        fix = "make room, or name a folder that you can write to with --out"
        raise fault(f"cannot write the site: {error.strerror}", Location(str(out)), fix) from None


def _refusal(place: Path, message: str) -> LineageError:
    return fault(message, Location(str(place)), "move it away, or name a new folder with --out")


def _clear(*folders: Path) -> None:
    for folder in folders:
        if folder.exists():
            shutil.rmtree(folder)


def _install(out: Path, new: Path, old: Path, record: Path) -> None:
    earlier = set(json.loads(record.read_bytes())) if record.exists() else set()
    written = set(_contents(new))
    entries = sorted({path.partition("/")[0] for path in earlier | written})
    for path in _contents(out, among=entries):
        if path not in earlier:
            _carry_over(out / path, new / path)
    # Until the swap is over, files of either build may be there.
    _save(record, earlier | written)
    old.mkdir()
    moves = [
        move
        for name in entries
        for move in ((out / name, old / name), (new / name, out / name))
        if os.path.lexists(move[0])
    ]
    _move_all(moves)
    _save(record, written)


def _contents(
    folder: Path | str, prefix: str = "", among: Container[str] | None = None
) -> Iterator[str]:
    """The files, links and empty folders under a folder, or under some of its entries."""
    with os.scandir(folder) as listing:
        entries = [entry for entry in listing if among is None or entry.name in among]
    if prefix and not entries:
        yield prefix.rstrip("/")
    for entry in entries:
        if entry.is_dir(follow_symlinks=False):
            yield from _contents(entry.path, f"{prefix}{entry.name}/")
        else:
            yield prefix + entry.name


def _carry_over(source: Path, target: Path) -> None:
    """Keep what someone put inside one of our folders."""
    is_folder = source.is_dir() and not source.is_symlink()
    if target.is_file() or (target.is_dir() and not is_folder):
        raise _refusal(source, "the site needs this name, but lineage build did not write the file")
    (target if is_folder else target.parent).mkdir(parents=True, exist_ok=True)
    if not is_folder:
        shutil.copy2(source, target, follow_symlinks=False)


def _save(record: Path, paths: set[str]) -> None:
    draft = record.with_suffix(".draft")
    draft.write_text(json.dumps(sorted(paths), indent=0), encoding="ascii")
    draft.replace(record)


def _move_all(moves: list[tuple[Path, Path]]) -> None:
    started = []
    try:
        for source, target in moves:
            started.append((source, target))
            source.rename(target)
    except BaseException:
        for source, target in reversed(started):
            if not os.path.lexists(source):
                target.rename(source)
        raise
