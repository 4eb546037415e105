"""Replacing a built site: whole or not at all, and never at the cost of a file that is not ours."""

import json
import os
import shutil
from collections.abc import Container, Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from lineage.atomic_folder import locked_folder, staging_folder, swap, writing_to
from lineage.model import Location, fault

_WORK = ".lineage-build"
"""In the output folder: the list of files that we wrote, and the site that is being built."""


@contextmanager
def replacing(out: Path, known: Mapping[str, Iterable[str]] | None = None) -> Iterator[Path]:
    """Yield an empty folder, whose contents replace those of the last build in `out`.

    The block may note in `known` all files of an entry of the folder, which saves listing them.
    Raises LineageError if `out` is someone else's, is being built, or cannot be written.
    """
    work = out / _WORK
    with writing_to(out):
        if (present := set(out.iterdir())) and work not in present:
            message = "this folder holds files that lineage build did not write"
            raise fault(message, Location(str(out)), "name a new or empty folder with --out")
        work.mkdir(exist_ok=True)
        with locked_folder(out, "build", work), staging_folder(work) as draft:
            yield draft
            _install(out, draft, work / "files.json", known or {})


def _install(out: Path, new: Path, record: Path, known: Mapping[str, Iterable[str]]) -> None:
    earlier = set(json.loads(record.read_bytes())) if record.exists() else set()
    written = set(_contents(new, among={path.name for path in new.iterdir()} - known.keys()))
    written.update(f"{entry}/{path}" for entry, paths in known.items() for path in paths)
    entries = sorted({path.partition("/")[0] for path in earlier | written})
    for path in _contents(out, among=entries):
        if path not in earlier:
            _carry_over(out / path, new / path)
    # Until the swap is over, files of either build may be there.
    _save(record, earlier | written)
    swap(new, out, entries)
    if not earlier <= written:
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
        message = "the site needs this name, but lineage build did not write the file"
        raise fault(message, Location(str(source)), "move it away, or name a new folder with --out")
    (target if is_folder else target.parent).mkdir(parents=True, exist_ok=True)
    if not is_folder:
        shutil.copy2(source, target, follow_symlinks=False)


def _save(record: Path, paths: set[str]) -> None:
    draft = record.with_suffix(".draft")
    draft.write_text(json.dumps(sorted(paths)), encoding="ascii")
    draft.replace(record)
