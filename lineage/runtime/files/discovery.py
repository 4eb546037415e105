"""Which files in the data folder belong to which table."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import partial
from pathlib import Path, PurePosixPath

from lineage.model import Diagnostics, Loading, Location, Table, fault
from lineage.runtime.files.archives import (
    ARCHIVE_ENDINGS,
    files_in,
    is_archive,
    is_litter,
    is_tar,
    printable_name,
)
from lineage.runtime.files.datafile import DataFile, extension_of, reporting_damage
from lineage.runtime.files.formats import FORMATS, UNREADABLE

Each = Callable[[Callable[[Path], list[DataFile]], list[Path]], Iterable[list[DataFile]]]
"""A `map`, which may call the function in another process."""


@dataclass(frozen=True, slots=True)
class Discovery:
    files: Mapping[str, tuple[DataFile, ...]]
    """For each loaded table, in the order of FILE."""
    unclaimed: tuple[str, ...]


def find_files(
    tables: Iterable[Table], data_folder: Path | None = None, each: Each = map
) -> Discovery:
    """The files of the tables that are loaded from files.

    Listing a tar archive reads all of it, so that is done through `each`.
    Raises LineageError when two tables claim one file by name, or an archive is damaged.
    """
    if data_folder and not data_folder.is_dir():
        fix = "name the folder of data files with --data"
        raise fault("there is no such data folder", Location(str(data_folder)), fix)
    loadings = {table: table.loading for table in tables if table.loading}
    diagnostics = Diagnostics()
    folders: dict[Path, _Folder] = {}
    files: dict[str, tuple[DataFile, ...]] = {table.name: () for table in loadings}
    for table, loading in loadings.items():
        root = data_folder or loading.data_folder
        if root is None:
            continue
        root = root.resolve()
        folder = folders.get(root) or folders.setdefault(root, _Folder(root, each))
        with diagnostics.collecting():
            if loading.files:
                files[table.name] = folder.claim_matching(loading.files)
            elif not loading.files_of:
                files[table.name] = folder.claim_by_name(table, loading)
    diagnostics.settle({})
    lenders = {
        table.name: loading.files_of
        for table, loading in loadings.items()
        if loading.files_of and not loading.files
    }
    for borrower, lender in lenders.items():
        for _ in lenders:
            lender = lenders.get(lender, lender)
        files[borrower] = files.get(lender, ())
    unclaimed = sorted(name for folder in folders.values() for name in folder.unclaimed())
    return Discovery(files, tuple(unclaimed))


class _Folder:
    """A data folder. An archive in it is opened only when a table may want its members."""

    def __init__(self, root: Path, each: Each) -> None:
        self._each = each
        paths = _walk(root, ()) if root.is_dir() else ()
        self._paths = {printable_name(path.relative_to(root).as_posix()): path for path in paths}
        self._listed: dict[str, list[DataFile]] = {}
        self._claimed: set[str] = set()
        self._owners: dict[str, str] = {}
        self._by_table: dict[str, list[str]] = {}
        for name in self._paths:
            top, slash, _ = name.partition("/")
            self._by_table.setdefault((top if slash else stem_of(top)).casefold(), []).append(name)

    def claim_by_name(self, table: Table, loading: Loading) -> tuple[DataFile, ...]:
        names = self._by_table.get(table.relation.casefold(), ())
        named = [file for name in names for file in self._files(name)]
        files = [file for file in named if looks_like_data(file.name)]
        if named and not files:
            message = f"{table.name} cannot be loaded from this kind of file"
            fix = loading.fix("save it as CSV", "name it with `files`")
            raise named[0].fault(message, fix=fix)
        for file in files:
            owner = self._owners.setdefault(file.name, table.name)
            if owner != table.name:
                message = f"both {owner} and {table.name} claim this file by its name"
                fix = loading.fix("rename one table", "give each its own glob with `files`")
                raise file.fault(message, fix=fix)
        return self._claim(files)

    def claim_matching(self, globs: Sequence[str]) -> tuple[DataFile, ...]:
        patterns = [PurePosixPath(glob.casefold()).parts for glob in globs]
        return self._claim(file for pattern in patterns for file in self._matching(pattern))

    def unclaimed(self) -> Iterator[str]:
        for name in self._paths:
            inside = [file.name for file in self._listed.get(name, ())] or [name]
            yield from (each for each in inside if each not in self._claimed)

    def _matching(self, pattern: tuple[str, ...]) -> Iterator[DataFile]:
        archives = [pattern[:end] for end, part in enumerate(pattern, 1) if is_archive(part)]
        for name in self._paths:
            if _matches(name, pattern):
                files = self._files(name)
                yield from (f for f in files if not f.member or looks_like_data(f.name))
            elif any(_matches(name, archive) for archive in archives):
                yield from (f for f in self._files(name) if _matches(f.name, pattern))

    def _files(self, name: str) -> list[DataFile]:
        if name not in self._listed:
            each = self._each if is_tar(name) else map
            [self._listed[name]] = each(partial(files_in, name=name), [self._paths[name]])
        return self._listed[name]

    def _claim(self, files: Iterable[DataFile]) -> tuple[DataFile, ...]:
        by_name = {file.name: file for file in files}
        self._claimed.update(by_name)
        return tuple(by_name[name] for name in sorted(by_name))


def _walk(folder: Path, above: tuple[Path, ...]) -> Iterator[Path]:
    """Follows links to folders, unless they lead in a circle."""
    real = folder.resolve()
    if real in above:
        return
    with reporting_damage(str(folder)):
        paths = sorted(path for path in folder.iterdir() if not is_litter(path.name))
    for path in paths:
        yield from _walk(path, (*above, real)) if path.is_dir() else [path]


def stem_of(name: str) -> str:
    """A file's name without its format and compression: `a` for `a.csv.gz`."""
    ending = next((end for end in (*ARCHIVE_ENDINGS, ".gz") if name.lower().endswith(end)), "")
    bare = name[: len(name) - len(ending)]
    known = extension_of(bare) in FORMATS or extension_of(bare) in UNREADABLE
    return PurePosixPath(bare).stem if known else bare


def looks_like_data(name: str) -> bool:
    """Nested archives and spreadsheets count: reading them fails, so no data is passed over."""
    extension = extension_of(name)
    is_note = stem_of(PurePosixPath(name).name).lower() in ("readme", "license")
    is_data = extension in FORMATS or extension in UNREADABLE or is_archive(name)
    return is_data and not (is_note and extension in ("", ".txt"))


def _matches(name: str, pattern: tuple[str, ...]) -> bool:
    """A glob in which `*` stays within one folder and `**` crosses any number."""
    parts = name.casefold().split("/")
    reached = {0}
    for piece in pattern:
        if piece == "**":
            reached = set(range(min(reached), len(parts) + 1))
        else:
            reached = {i + 1 for i in reached if i < len(parts) and fnmatchcase(parts[i], piece)}
        if not reached:
            return False
    return len(parts) in reached
